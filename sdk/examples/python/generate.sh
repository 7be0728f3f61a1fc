#!/bin/sh
# Generates the package `aftercommit` beside the examples. It needs: pip install grpcio-tools
set -eu
cd "$(dirname "$0")"
python3 -m grpc_tools.protoc -I ../../../proto --python_out=. --grpc_python_out=. \
    ../../../proto/aftercommit/v1/*.proto
