"""The comparisons. A row is a function of the rig and one side that yields a sample for each repeat."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from bench.callers import commit
from bench.consumers import consume
from bench.meter import peak_megabytes
from bench.rig import Trial, figures

LEAD_IN_MS = 1500
MAX_LAG_MS = 1000


def drain(rig, side, share=1.0, size=256, per_txn=1):
    events = max(int(rig.options.events * share), 2)
    with Trial(rig, writers=2, size=size) as trial:
        side.prepare(trial)
        side.fill(trial, events, per_txn)
        while True:
            trial.create_topics()
            trial.settle()
            with side.draining(trial) as relay:
                sample = trial.watch_drain(events, relay) | {"memory_mb": peak_megabytes(relay.pid)}
            figures(trial.verifier(lazy=1))
            trial.delete_topics()
            yield sample


def offer(trial, side, relay, lazy=0, meanwhile=None, **load):
    """Business transactions under a consumer's eye: for the usual time, or from before `meanwhile` until after."""
    rig = trial.rig
    trial.settle()
    verifier = trial.verifier(lazy=lazy, skip_ms=LEAD_IN_MS)
    if not meanwhile:
        load["ms"] = int(rig.options.seconds * 1000) + LEAD_IN_MS
    before = rig.read_meters(relay=relay.pid)
    writers = trial.load("write", url=trial.db.url, sql=side.sql, row=1, **load)
    if meanwhile:
        time.sleep(LEAD_IN_MS / 1000)
        meanwhile()
        time.sleep(rig.options.seconds / 2)
        writers.stop()
    written, arrived = figures(writers), figures(verifier)
    sample = rig.read_meters(relay=relay.pid).since(before, written["events"], written["seconds"])
    return arrived | written | sample | {"memory_mb": peak_megabytes(relay.pid)}


def transactions(rig, side):
    """Flat out if the relay keeps up with that; otherwise the highest offered rate at which it does."""

    def attempt(rate):
        with Trial(rig, writers=16) as trial:
            side.prepare(trial)
            trial.create_topics()
            with side.relaying(trial) as relay:
                return offer(trial, side, relay, lazy=1, rate=int(rate))

    while True:
        best = attempt(0)
        if best["p99_ms"] > MAX_LAG_MS:
            low, high, best, tries = 0, best["rate"], None, 0
            while tries < 3 or not best:
                sample = attempt(rate := low + (high - low) * (0.5 if best else 0.8))
                low, high, best = (
                    (rate, high, sample) if sample["p99_ms"] <= MAX_LAG_MS else (low, rate, best)
                )
                tries += 1
                assert high > 10, "the lag is too long at any rate"
        yield best


def latency(rig, side, exactly_once, bulk=False):
    while True:
        with Trial(rig, writers=8) as trial:
            side.prepare(trial)
            trial.create_topics()
            meanwhile = None
            if bulk:
                trial.db.execute(f"""create table unrelated with (autovacuum_enabled = off) as
                                     select i as id, 0 as version from generate_series(1, {5 * rig.options.events}) i""")
                meanwhile = partial(trial.db.execute, "update unrelated set version = version + 1")
            with side.relaying(trial, exactly_once, "latency") as relay:
                sample = offer(trial, side, relay, meanwhile=meanwhile, rate=1000)
        yield sample


def idle(rig, side):
    with Trial(rig) as trial:
        side.prepare(trial)
        with side.relaying(trial) as relay:
            time.sleep(min(rig.options.seconds, 3))
            while True:
                before = rig.read_meters(relay=relay.pid)
                time.sleep(rig.options.seconds / 2)
                after = rig.read_meters(relay=relay.pid)
                used = {
                    name: (after.cpu[name] - cpu) * 100 / (after.at - before.at)
                    for name, cpu in before.cpu.items()
                }
                yield {"cpu_percent": used["relay"] + used["database"]} | {
                    f"{n}_percent": u for n, u in used.items()
                }


def start(rig, side):
    with Trial(rig) as trial:
        side.prepare(trial)
        while True:
            yield {"start_ms": side.start_seconds(trial) * 1000}


class Row(NamedTuple):
    measure: Callable
    peer: str = "Debezium"
    tunes: tuple[str, str] | None = None  # The aim of Debezium's tunings, and the figure that picks one.
    trial_runs: int = (
        0  # Not counted: they pay for untouched memory, and for paths that the broker has yet to compile.
    )


THROUGHPUT, LATENCY = ("throughput", "rate"), ("latency", "p99_ms")

# In an order that starts Kafka Connect seldom.
ROWS = {
    "drain": Row(drain, tunes=THROUGHPUT, trial_runs=1),
    "drain-batched": Row(partial(drain, per_txn=1000), tunes=THROUGHPUT, trial_runs=1),
    "drain-large": Row(partial(drain, share=0.05, size=16384), tunes=THROUGHPUT, trial_runs=1),
    "transactions": Row(transactions, tunes=THROUGHPUT),
    "latency": Row(partial(latency, exactly_once=False), tunes=LATENCY),
    "latency-bulk": Row(partial(latency, exactly_once=False, bulk=True), tunes=LATENCY),
    "idle": Row(idle),
    "latency-exactly-once": Row(partial(latency, exactly_once=True), tunes=LATENCY, trial_runs=3),
    "start": Row(start),
    "commit": Row(partial(commit, callers=32, row=1), "libpq"),
    "commit-events": Row(partial(commit, callers=64, row=0), "libpq"),
    "consumer": Row(partial(consume, mode="record", share=0.05), "Spring Kafka"),
    "consumer-batch": Row(partial(consume, mode="batch", share=0.3), "Spring Kafka"),
}
