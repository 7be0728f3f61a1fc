"""The build folder under test."""

import importlib
import os
import subprocess
import sys

from stack.host import ROOT

BUILD = ROOT / os.environ.get("AFTERCOMMIT_TEST_BUILD", "build-asan")
STUBS = BUILD / "python"
sys.path.insert(0, str(STUBS))


def program(name):
    return BUILD / "bin" / name


def generate_stubs():
    """Makes `aftercommit.v1.*_pb2` and `*_pb2_grpc` importable."""
    protos = sorted((ROOT / "proto" / "aftercommit").rglob("*.proto"))
    stamp = STUBS / ".complete"
    if not protos or (stamp.exists() and all(p.stat().st_mtime < stamp.stat().st_mtime for p in protos)):
        return
    STUBS.mkdir(parents=True, exist_ok=True)
    options = [f"-I{ROOT / 'proto'}", f"--python_out={STUBS}", f"--grpc_python_out={STUBS}"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *protos], check=True)
    stamp.touch()
    importlib.invalidate_caches()
