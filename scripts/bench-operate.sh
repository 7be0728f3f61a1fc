#!/usr/bin/env bash
# Time status, events and the console with ten million retained events: bench-operate (see --help)
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

build_folder build
AFTERCOMMIT_TEST_BUILD=build run_module bench.operate "$@"
