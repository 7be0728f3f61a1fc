#!/usr/bin/env bash
# Time every operation at small and large shapes: bench-wide [OPERATION...] (see --help)
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

build_folder build bench
AFTERCOMMIT_TEST_BUILD=build run_module bench.wide "$@"
