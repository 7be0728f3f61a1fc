#!/usr/bin/env bash
# Measure Aftercommit and its peers side by side: bench [ROW... | report] (see --help)
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

build_folder build bench
need_python
AFTERCOMMIT_TEST_BUILD=build PYTHONPATH=$ROOT/tests exec python -m bench "$@"
