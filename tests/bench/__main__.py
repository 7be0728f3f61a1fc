import argparse
import contextlib
import itertools
import signal
import sys
import traceback
from pathlib import Path

from bench.aftercommit import Aftercommit
from bench.callers import LibpqCallers, SdkCallers
from bench.consumers import SdkConsumer, SpringConsumer
from bench.debezium import TUNINGS, Debezium
from bench.report import chart, markdown
from bench.results import Results
from bench.rig import Rig, warm_up
from bench.rows import ROWS
from harness.build import BUILD


def parse_options():
    parser = argparse.ArgumentParser(
        "./run bench",
        description="Measures Aftercommit and its peers in turn on a private PostgreSQL and Apache Kafka.",
        epilog=f"Rows: {', '.join(ROWS)}.",
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="by default all; `report` only prints the results so far")
    add("--chart", type=Path, metavar="FILE", help="also write the results as an SVG chart")
    add("--events", type=int, default=1_000_000, help="the size of a backlog; other sizes follow from it")
    add("--seconds", type=float, default=8, help="the length of a timed load")
    add("--repeats", type=int, default=3)
    add("--only", choices=["aftercommit", "peer"])
    add("--tune", action="store_true", help="try Debezium's tunings first, and keep the best for later runs")
    add("--env", action="append", default=[], metavar="NAME=VALUE", help="a variable for the sidecar")
    add("--results", type=Path, default=BUILD / "bench.json", metavar="FILE")
    options = parser.parse_intermixed_args()
    if unknown := set(options.rows) - {*ROWS, "report"}:
        parser.error(f"no such row: {', '.join(unknown)}. {parser.epilog}")
    if min(options.events, options.seconds, options.repeats) <= 0 or not all("=" in v for v in options.env):
        parser.error("sizes must be positive, and --env takes NAME=VALUE")
    options.env = dict(variable.split("=", 1) for variable in options.env)
    return options


def shown(label, sample):
    numbers = (f"{name}={value:,.{0 if value >= 1000 else 2}f}" for name, value in sample.items())
    print(f"{label}:", *numbers, flush=True)
    return sample


def choose_tuning(name, debezium, samples, results):
    aim, figure = ROWS[name].tunes
    tried = []
    for tuning in TUNINGS[aim]:
        debezium.tuned[aim] = tuning
        tried.append(
            {"tuning": tuning, figure: shown(f"{name}, {list(tuning.values())}", next(samples))[figure]}
        )
    tried.sort(key=lambda attempt: attempt[figure], reverse=figure == "rate")
    results.data["tunings"][name] = tried


def measure(rig, name, label, side, results):
    row, facts = ROWS[name], {}
    with contextlib.closing(row.measure(rig, side)) as samples:
        if isinstance(side, Debezium):
            side.tuned = {aim: tunings[0] for aim, tunings in TUNINGS.items()}
            if row.tunes and rig.options.tune:
                choose_tuning(name, side, samples, results)
            if row.tunes and (tried := results.data["tunings"].get(name)):
                side.tuned[row.tunes[0]] = tried[0]["tuning"]
            facts["tuning"] = side.tuned[row.tunes[0] if row.tunes else "throughput"]
        counted = itertools.islice(samples, row.trial_runs, row.trial_runs + rig.options.repeats)
        taken = [shown(f"{name}, {label}", sample) for sample in counted]
    results.record(rig, name, label, taken, **facts)


def compare(rig, results):
    """Returns the measurements that failed."""
    failed = []
    sides = {
        "Debezium": (Aftercommit(), Debezium(rig)),
        "libpq": (SdkCallers(), LibpqCallers()),
        "Spring Kafka": (SdkConsumer(), SpringConsumer(rig)),
    }
    for name in rig.options.rows or ROWS:
        for label, side in zip(("aftercommit", "peer"), sides[ROWS[name].peer], strict=True):
            try:
                if rig.options.only in (None, label):
                    measure(rig, name, label, side, results)
            except Exception:
                traceback.print_exc()
                failed.append(f"{name} ({label})")
    return failed


def run(options, results):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rig = Rig(options)
    with rig.exits:
        rig.start()
        if options.only != "peer":
            warm_up(rig, Aftercommit(), Aftercommit().relaying)
        return compare(rig, results)


def main():
    options = parse_options()
    results = Results(options.results)
    failed = [] if "report" in options.rows else run(options, results)
    if "machine" not in results.data:
        sys.exit(f"{options.results} holds no results")
    print(markdown(results.data))
    if options.chart:
        options.chart.write_text(chart(results.data))
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


main()
