"""What black-box tests use to run the product and its surroundings. See docs/testing.md."""

import os

from harness.build import BUILD, program
from stack.host import ROOT, free_port, install, wait_until

__all__ = ["BUILD", "ROOT", "free_port", "install", "program", "wait_until"]

# Otherwise gRPC runs its fork handlers for each process that a test starts, and logs each lost connection.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
os.environ["GRPC_VERBOSITY"] = "ERROR"
