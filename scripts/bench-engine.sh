#!/usr/bin/env bash
# Measure the consumer's parallel keys and its memory: bench-engine [--events N] [--only keys|memory]
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

build_folder build bench-consumer
need_python
AFTERCOMMIT_TEST_BUILD=build PYTHONPATH=$ROOT/tests exec python "$ROOT/tests/bench/consumer/measure.py" "$@"
