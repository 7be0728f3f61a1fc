#!/usr/bin/env bash
# Measure the consumer's parallel keys and its memory: bench-engine [--events N] [--only keys|memory]
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

build_folder build bench-consumer
AFTERCOMMIT_TEST_BUILD=build run_module bench.consumer.measure "$@"
