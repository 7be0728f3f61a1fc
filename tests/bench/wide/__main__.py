"""Times each operation at its usual shape, and with one thing changed at a time."""

import argparse
import signal
import sys
import traceback

from bench.rig import Rig
from bench.wide.case import Case
from bench.wide.parts import OPERATIONS
from bench.wide.shapes import SHAPES
from harness.build import generate_stubs

HEADING = """| Shape | Events | Events/s | MB/s | CPU per event, µs | Database, µs | Peak memory, MB |
|---|--:|--:|--:|--:|--:|--:|"""


def parse_options():
    parser = argparse.ArgumentParser(
        "./run bench-wide", description=__doc__, epilog=f"Operations: {', '.join(OPERATIONS)}."
    )
    parser.add_argument("operations", nargs="*", metavar="OPERATION", help="by default all")
    parser.add_argument("--shape", action="append", metavar="LABEL", help="only this one, such as '900 KB'")
    parser.add_argument("--env", action="append", default=[], metavar="NAME=VALUE", help="for the sidecar")
    options = parser.parse_intermixed_args()
    if unknown := set(options.operations) - set(OPERATIONS):
        parser.error(f"no such operation: {', '.join(unknown)}. {parser.epilog}")
    if unknown := set(options.shape or []).difference(*SHAPES.values()):
        parser.error(f"no such shape: {', '.join(unknown)}")
    if not all("=" in variable for variable in options.env):
        parser.error("--env takes NAME=VALUE")
    options.env = dict(variable.split("=", 1) for variable in options.env)
    return options


def measure(rig, name, label, shape):
    with Case(rig, shape) as case:
        sample = OPERATIONS[name](case)
    cells = [shape.events, sample["rate"], sample["rate"] * shape.size / 1e6]
    cells += [sample[figure] for figure in ("relay_cpu_us", "database_cpu_us", "memory_mb")]
    numbers = (f"{cell:,.{0 if cell >= 10 else 1}f}" for cell in cells)
    print(f"| {label} |", " | ".join(numbers), "|", flush=True)


def measure_all(rig):
    """Returns the cases that failed."""
    failed = []
    for name in rig.options.operations or OPERATIONS:
        print(f"\n### {name}\n\n{HEADING}")
        for label, shape in SHAPES[name].items():
            try:
                if label in (rig.options.shape or [label]):
                    measure(rig, name, label, shape)
            except Exception:
                traceback.print_exc()
                failed.append(f"{name} ({label})")
    return failed


def main():
    rig = Rig(parse_options())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    generate_stubs()
    with rig.exits:
        rig.start()
        failed = measure_all(rig)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
