#!/usr/bin/env bash
# Build and test: test [unit | system | threads | current | java | soak | roots | PYTEST ARGUMENTS]
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

# suite FOLDER CTEST_ARGUMENTS...
suite() {
    build_folder "$1"
    ctest --test-dir "$ROOT/$1" --no-tests=error "${@:2}"
}

folder=${AFTERCOMMIT_TEST_BUILD:-build-asan}
passed=$(for option in "${@:2}"; do printf "%q " "$option"; done)
case "${1:-all}" in
all)
    suite "$folder" --output-on-failure --label-exclude pytest
    suite "$folder" --verbose --tests-regex '^system$'
    ;;
unit) suite "$folder" --output-on-failure --label-exclude pytest "${@:2}" ;;
system | java | soak | roots) PYTEST_ADDOPTS=$passed suite "$folder" --verbose -C "$1" --tests-regex "^$1\$" ;;
threads) PYTEST_ADDOPTS=$passed suite build-tsan --verbose -C threads --tests-regex '^threads$' ;;
current) PYTEST_ADDOPTS=$passed suite build-current --verbose -C current --tests-regex '^current$' ;;
*)
    build_folder "$folder"
    exec bash "$ROOT/scripts/pytest.sh" "$@"
    ;;
esac
