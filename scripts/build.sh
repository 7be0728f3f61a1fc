#!/usr/bin/env bash
# Build the sidecar and the SDK: build [FOLDER [TARGET...]], by default into build/
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

build_folder "${1:-build}" "${@:2}"
