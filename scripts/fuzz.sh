#!/usr/bin/env bash
# Fuzz the parsers, a minute each: fuzz [--quick | --seconds N] [HARNESS...]
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

folder=$ROOT/build-fuzz
limit=(-max_total_time=60)
corpora=$folder/corpus
case "${1:-}" in
--quick) # A fixed number of inputs, from the seeds alone.
    limit=(-runs=10000 -seed=1)
    corpora=$folder/quick
    rm -rf "$corpora"
    shift
    ;;
--seconds)
    limit=("-max_total_time=$2")
    shift 2
    ;;
esac
harnesses=("$@")
((${#harnesses[@]})) || mapfile -t harnesses < <(basename -s _fuzz.c "$ROOT"/tests/fuzz/*_fuzz.c)

need_build_packages
need_packages clang-22 libclang-rt-22-dev llvm-22
[[ -f $folder/build.ninja ]] ||
    CC=clang-22 cmake -S "$ROOT" -B "$folder" -G Ninja -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG="-O1 -g1" \
        -DAFTERCOMMIT_SANITIZE="address,fuzzer-no-link" \
        -DCMAKE_C_FLAGS="-fsanitize-ignorelist=$ROOT/tests/fuzz/ignorelist.txt" >&2
ninja -k 0 -C "$folder" "${harnesses[@]/#/fuzz.}" >&2

failed=()
for name in "${harnesses[@]}"; do
    mkdir -p "$corpora/$name"
    if "$folder/bin/fuzz.$name" "${limit[@]}" -timeout=60 -max_len=4096 -artifact_prefix="$folder/$name-" \
        "$corpora/$name" "$ROOT/tests/fuzz/seeds/$name" >"$folder/$name.log" 2>&1; then
        echo "$name: $(grep DONE "$folder/$name.log")"
    else
        grep -v '^#[0-9]' "$folder/$name.log" | tail -n 60
        failed+=("$name")
    fi
done
((${#failed[@]} == 0)) || die "fuzzing failed: ${failed[*]}"
