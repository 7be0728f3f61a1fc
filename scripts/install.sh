#!/usr/bin/env bash
# Install a server or tool that tests use, and print its path: install NAME
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

# Only what Debian lacks is linked here: conda's other libraries would shadow Debian's for the whole build.
fill_librdkafka() {
    local conda
    conda=$(need_conda librdkafka=2.14.1)
    mkdir -p "$1/include" "$1/lib/pkgconfig"
    ln -s "$conda/include/librdkafka" "$1/include/"
    ln -s "$conda"/lib/librdkafka.so* "$conda/lib/libsasl2.so.3" "$1/lib/"
    printf 'Name: rdkafka\nDescription: librdkafka\nVersion: 2.14.1\nCflags: -I%s\nLibs: -L%s -lrdkafka\n' \
        "$1/include" "$1/lib" >"$1/lib/pkgconfig/rdkafka.pc"
}

fill_debian() {
    need_packages debootstrap
    debootstrap --variant=minbase "$2" "$1"
    rm -r "$1"/var/cache/apt/archives/*.deb
}

case "${1:-}" in
postgres)
    need_packages postgresql-15
    echo /usr/lib/postgresql/15/bin
    ;;
postgres-current)
    prefix=$(need_conda postgresql=18)
    echo "$prefix/bin"
    ;;
pgbouncer)
    need_packages pgbouncer
    echo /usr/sbin/pgbouncer
    ;;
kafka) need_jars "$ROOT/tests/stack/pom.xml" ;;
kafka-current) need_jars "$ROOT/tests/stack/current-pom.xml" ;;
librdkafka-current) cached "$CACHE/librdkafka-2.14.1" fill_librdkafka ;;
grpcurl)
    prefix=$(need_conda grpcurl=1.9.3)
    echo "$prefix/bin/grpcurl"
    ;;
kubernetes)
    prefix=$(need_conda kubernetes-server=1.34 kubernetes-client=1.34 etcd kubernetes-helm kustomize)
    echo "$prefix/bin"
    ;;
go) need_tool go 1.26 add_go ;;
maven)
    need_tool java 25 add_java
    need_tool mvn 3.10 add_maven
    ;;
debian) cached "$CACHE/debian-$2" fill_debian "$2" ;;
apt) need_packages "${@:2}" ;;
conda) need_conda "${@:2}" ;;
jars) need_jars "$2" ;;
*) die "usage: ./run install postgres | postgres-current | pgbouncer | kafka | kafka-current | librdkafka-current | grpcurl | kubernetes | go | maven
       ./run install apt PACKAGE... | conda SPEC... | jars POM_FILE | debian RELEASE" ;;
esac
