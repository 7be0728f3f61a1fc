#!/usr/bin/env bash
# Format the given files, by default those with uncommitted changes
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need_packages git clang-format-22
need_python
cd "$ROOT"
files=("$@")
((${#files[@]})) || mapfile -t files < <(
    git diff --name-only HEAD
    git ls-files --others --exclude-standard
)

matching '\.[ch]$' "${files[@]}" | xargs -r clang-format-22 -i
matching '\.py$' "${files[@]}" | xargs -r ruff check --quiet --select I --fix
matching '\.py$' "${files[@]}" | xargs -r ruff format --quiet
