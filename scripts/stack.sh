#!/usr/bin/env bash
# Start or stop a throwaway PostgreSQL and Apache Kafka: stack up|down DIR
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need_packages python3
PYTHONPATH=$ROOT/tests exec /usr/bin/python3 -m stack "$@"
