#!/usr/bin/env bash
# Build the Debian packages: package [FOLDER]
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need_build_packages
need_packages dpkg-dev file
folder=$ROOT/build-package
cmake -S "$ROOT" -B "$folder" -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX=/usr -DAFTERCOMMIT_TESTS=OFF
ninja -C "$folder" package
mkdir -p "${1:-$ROOT/build}"
cp -v "$folder"/*.deb "${1:-$ROOT/build}"
