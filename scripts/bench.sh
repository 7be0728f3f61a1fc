#!/usr/bin/env bash
# Measure Aftercommit and its peers side by side: bench [ROW... | report] (see --help)
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

build_folder build bench
AFTERCOMMIT_TEST_BUILD=build run_module bench "$@"
