# shellcheck shell=bash
# What the scripts share. Each need_* function installs what is missing and writes only to standard error,
# except that those which fill a folder print its path.
set -euo pipefail
shopt -s inherit_errexit

ROOT=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/aftercommit
# shellcheck source=scripts/toolchain.bash
source "$ROOT/scripts/toolchain.bash"

die() {
    echo "$*" >&2
    exit 1
}

# locked NAME COMMAND...: runs the command while no other script holds the lock of that name.
locked() {
    mkdir -p "$CACHE"
    (
        flock 9
        "${@:2}" 9>&-
    ) 9>"$CACHE/$1.lock"
}

# digest: a short hash of standard input, so that a changed pin gets a new folder.
digest() {
    sha256sum | cut -c1-12
}

fill_once() {
    [[ -e $1/.complete ]] && return
    rm -rf "$1"
    mkdir -p "$(dirname "$1")"
    "$2" "$1" "${@:3}" >&2
    touch "$1/.complete"
}

# cached FOLDER FUNCTION [ARGUMENTS]: has `FUNCTION FOLDER ARGUMENTS` fill the folder once, and prints its path.
cached() {
    [[ -e $1/.complete ]] || locked "$(basename "$1")" fill_once "$@"
    echo "$1"
}

apt_install() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    echo "installing Debian packages: $*"
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# need_packages PACKAGE...
need_packages() {
    local installed package missing=()
    installed=$(dpkg-query -W -f '${Package} ${db:Status-Status}\n' "$@" 2>/dev/null || true)
    for package in "$@"; do
        grep -qxF "$package installed" <<<"$installed" || missing+=("$package")
    done
    ((${#missing[@]} == 0)) || locked apt apt_install "${missing[@]}" >&2
}

need_build_packages() {
    need_tool cc 16 add_gcc
    need_tool cmake 4.4 add_cmake
    need_packages build-essential ninja-build pkg-config libgrpc-dev libprotobuf-c-dev \
        protobuf-c-compiler protobuf-compiler libprotobuf-dev libpq-dev librdkafka-dev libcmocka-dev \
        libevent-dev libcurl4-openssl-dev libjansson-dev libyaml-dev uthash-dev libssl-dev
    # Debian 13 lacks this package; deploy/Dockerfile brings its files from Debian 12.
    [[ -d /usr/share/grpc-proto ]] || need_packages grpc-proto
}

# fill_venv FOLDER PYTHON PIP_ARGUMENTS...
fill_venv() {
    "$2" -m venv "$1"
    "$1/bin/pip" install --quiet "${@:3}"
}

# need_venv REQUIREMENTS_FILE: prints a Python environment with those packages.
need_venv() {
    need_tool "$PYTHON" 3 add_python
    cached "$CACHE/$PYTHON-$(digest <"$1")" fill_venv "$PYTHON" -r "$1"
}

# need_python: puts the tests' Python and its tools on PATH.
need_python() {
    local venv
    venv=$(need_venv "$ROOT/tests/requirements.txt")
    export PATH=$venv/bin:$PATH
}

# run_module MODULE ARGUMENTS...: becomes a Python program of tests/.
run_module() {
    need_python
    PYTHONPATH=$ROOT/tests exec python -m "$@"
}

fill_jars() {
    need_tool mvn 3.10 add_maven
    mvn --batch-mode --quiet -f "$2" -DoutputDirectory="$1" -DincludeScope=runtime "$DEPENDENCY_PLUGIN:copy-dependencies"
}

# need_jars POM_FILE: prints a folder with the jars that the file depends on.
need_jars() {
    need_tool java 25 add_java
    cached "$CACHE/jars-$(digest <"$1")" fill_jars "$1"
}

# Debian 12 has no micromamba, so conda's own installer library fetches it.
fill_micromamba() {
    fill_venv "$1/rattler" /usr/bin/python3 py-rattler==0.30.2
    "$1/rattler/bin/python" "$ROOT/scripts/fetch_micromamba.py" "$1/prefix"
}

fill_conda() {
    local micromamba
    if ! micromamba=$(command -v micromamba); then
        need_packages python3-venv
        micromamba=$(cached "$CACHE/micromamba" fill_micromamba)/prefix/bin/micromamba
    fi
    "$micromamba" create --yes --quiet --root-prefix "$CACHE/mamba" --prefix "$1" \
        --override-channels --channel conda-forge "${@:2}"
}

# need_conda SPEC...: prints a prefix with those conda-forge packages.
need_conda() {
    local parent=$CACHE
    # PostgreSQL will not run as root, and no other user can read root's home.
    [[ $EUID == 0 && $1 == postgresql* ]] && parent=/var/cache/aftercommit
    cached "$parent/conda-${1%%=*}-$(digest <<<"$*")" fill_conda "$@"
}

# build_folder FOLDER [TARGET...]: configures and builds a folder of the project's root, as its name says.
build_folder() {
    local folder=$ROOT/$1 options=() prefix
    need_build_packages
    case $1 in
    build) ;;
    build-asan) options=(-DAFTERCOMMIT_SANITIZE=address) ;;
    build-tsan) options=(-DAFTERCOMMIT_SANITIZE=thread) ;;
    build-current)
        prefix=$(bash "$ROOT/scripts/install.sh" librdkafka-current)
        options=("-DCMAKE_PREFIX_PATH=$prefix" "-DCMAKE_BUILD_RPATH=$prefix/lib")
        ;;
    *) die "unknown build folder $1: choose build, build-asan, build-tsan or build-current" ;;
    esac
    [[ -f $folder/build.ninja ]] ||
        cmake -S "$ROOT" -B "$folder" -G Ninja -DCMAKE_BUILD_TYPE=RelWithDebInfo "${options[@]}" >&2
    ninja -C "$folder" "${@:2}" >&2
}

# matching PATTERN FILE...: prints the files that exist and whose names match the extended regular expression.
matching() {
    local file
    for file in "${@:2}"; do
        if [[ -f $file && $file =~ $1 ]]; then echo "$file"; fi
    done
}
