#!/usr/bin/env bash
# Check the promises under a seeded schedule of faults: chaos [--seed N] [--minutes M] [--rate R]
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

export AFTERCOMMIT_TEST_BUILD=${AFTERCOMMIT_TEST_BUILD:-build}
build_folder "$AFTERCOMMIT_TEST_BUILD"
run_module chaos "$@"
