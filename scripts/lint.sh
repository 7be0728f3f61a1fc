#!/usr/bin/env bash
# Run clang-format, clang-tidy, ruff, mypy, shellcheck, buf and actionlint on the given files, by default all
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need_packages git clang-format-22 clang-tidy-22 shellcheck
need_python
cd "$ROOT"
files=("$@")
((${#files[@]})) || mapfile -t files < <(git ls-files --cached --others --exclude-standard)
failed=()

# check PATTERN COMMAND...: runs the command on the files that match.
check() {
    matching "$1" "${files[@]}" | xargs -r "${@:2}" || failed+=("$2")
}

# clang-tidy needs each file's compile command and the generated headers, so it sees what the build compiles.
tidy() {
    local folder=${AFTERCOMMIT_TEST_BUILD:-build-asan} file
    [[ -n $(matching '\.c$' "${files[@]}") ]] || return 0
    build_folder "$folder" || return
    for file in $(matching '\.c$' "${files[@]}"); do
        if grep -qF "\"$ROOT/$file\"" "$folder/compile_commands.json"; then echo "$file"; fi
    done | xargs -r -n 4 -P "$(nproc)" clang-tidy-22 --quiet --removed-arg=-fzero-init-padding-bits=unions -p "$folder" 2> >(grep -v ' generated\.$' >&2)
}

# One run for each folder, because examples in different folders share module names.
types() {
    local folder status=0
    for folder in $(matching '\.py$' "${files[@]}" | grep -v '^tests/' | xargs -r dirname | sort -u); do
        mypy --no-error-summary "$folder"/*.py || status=1
    done
    return $status
}

protos() {
    local prefix
    [[ -n $(matching '^proto/' "${files[@]}") ]] || return 0
    prefix=$(need_conda buf=1.66.0) && "$prefix/bin/buf" lint proto
}

workflows() {
    local prefix
    [[ -n $(matching '^\.github/' "${files[@]}") ]] || return 0
    prefix=$(need_conda actionlint=1.7.12) && "$prefix/bin/actionlint"
}

check '\.[ch]$' clang-format-22 --dry-run --Werror
check '\.py$' ruff format --quiet --check
check '\.py$' ruff check --quiet
check '(\.(ba)?sh|(^|/)run)$' shellcheck --external-sources
protos || failed+=(buf)
workflows || failed+=(actionlint)
types || failed+=(mypy)
tidy || failed+=(clang-tidy)

((${#failed[@]} == 0)) || die "lint failed: ${failed[*]}"
echo "lint passed"
