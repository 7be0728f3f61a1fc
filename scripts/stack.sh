#!/usr/bin/env bash
# Start or stop a throwaway PostgreSQL and Apache Kafka: stack up|down DIR
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need_tool "$PYTHON" 3 add_python
PYTHONPATH=$ROOT/tests exec "$PYTHON" -m stack "$@"
