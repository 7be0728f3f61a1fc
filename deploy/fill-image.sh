#!/usr/bin/env bash
# Copies the installed program and all that it needs to run into an empty folder: fill-image.sh FOLDER
set -euo pipefail
image=$1

mkdir -p "$image"/var/lib/dpkg
mapfile -t libraries < <(ldd /usr/bin/aftercommit | grep -o '/[^ ]*')
files=(/usr/bin/aftercommit "${libraries[@]}" /usr/lib/*/ossl-modules/legacy.so)
cp --parents --dereference "${files[@]}" /etc/{os-release,debian_version,nsswitch.conf} "$image"
cp --parents --archive /etc/ssl /usr/lib/ssl /usr/share/ca-certificates /usr/share/common-licenses "$image"

# Each package's licence, and its version for scanners.
for package in $(realpath "${files[@]}" | xargs dpkg-query --search | grep -v '^diversion' | cut -d: -f1 | sort -u) \
    ca-certificates; do
    cp --parents --dereference "/usr/share/doc/$package/copyright" "$image"
    { dpkg-query --status "$package" && echo; } >>"$image/var/lib/dpkg/status"
done

echo 'aftercommit:x:65532:65532::/nonexistent:' >"$image/etc/passwd"
echo 'aftercommit:x:65532:' >"$image/etc/group"
install -d -o 65532 -g 65532 "$image/var/run/aftercommit"
install -d -m 1777 "$image/tmp"
