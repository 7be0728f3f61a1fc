#!/bin/sh
# Generates the package `aftercommitv1` beside the examples. It needs Go and protoc.
set -eu
cd "$(dirname "$0")"
proto=../../../proto
module=$(go list -m)
options=module=$module
for file in "$proto"/aftercommit/v1/*.proto; do
    options="$options,M${file#"$proto"/}=$module/aftercommitv1"
done
protoc -I "$proto" "$proto"/aftercommit/v1/*.proto \
    --plugin="protoc-gen-go=$(go tool -n protoc-gen-go)" --go_out=. --go_opt="$options" \
    --plugin="protoc-gen-go-grpc=$(go tool -n protoc-gen-go-grpc)" --go-grpc_out=. --go-grpc_opt="$options"
