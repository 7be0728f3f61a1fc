#!/usr/bin/env bash
# Run pytest on what is already built: pytest [ARGUMENTS]
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need_python
cd "$ROOT"
exec python -m pytest "$@"
