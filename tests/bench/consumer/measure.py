"""The engine by itself: how far keys run in parallel, and whether memory stays bounded."""

import argparse
import json
import random
import sys
import time
import uuid

from bench.meter import peak_megabytes
from bench.rig import Rig, Trial
from harness import program, wait_until

LEAST_GAIN = 20
MOST_MEGABYTES = 128
EFFECT = "create table effect (event_id text, payload text)"
PROGRESS = "select coalesce(sum(next_offset), 0) from aftercommit.inbox_positions"


def fill(trial, events, keys, size):
    rng = random.Random(1)
    trial.create_topics()
    for first in range(0, events, 50_000):
        records = []
        for n in range(first, min(first + 50_000, events)):
            headers = {
                "ce_specversion": "1.0",
                "ce_id": str(uuid.UUID(int=rng.getrandbits(128))),
                "ce_source": "bench",
                "ce_type": "bench",
                "ce_time": "2030-01-01T00:00:00.000000Z",
                "content-type": "application/json",
            }
            payload = json.dumps({"n": n, "filler": rng.randbytes(size // 2 - 12).hex()})
            records.append({"key": str(rng.randrange(keys)), "value": payload, "headers": headers})
        trial.rig.kafka.produce(trial.topics[0], records)


def consume(trial, events, *arguments):
    """Runs a new subscription through `events`. Gives its rate after the first tenth, and its peak memory."""
    with trial.database() as db, db.connect() as connection:
        db.execute(EFFECT)
        environment = {
            "AFTERCOMMIT_DATABASE_URL": db.url,
            "AFTERCOMMIT_KAFKA_BROKERS": trial.rig.kafka.brokers,
        }
        command = [program("bench-consumer"), arguments[0], trial.topics[0], trial.rig.name("group")]
        consumer = trial.spawn([*command, *arguments[1:]], environment)
        consumer.wait_log("partitions")

        def reach(count):
            def progress():
                done = connection.execute(PROGRESS).fetchone()[0]
                return done >= count and (int(done), time.monotonic())

            return wait_until(progress, 900, f"{count} events")

        (first, began), (last, ended) = reach(events // 10), reach(events)
        megabytes = peak_megabytes(consumer.pid)
        assert consumer.stop() == 0
        rows, distinct = db.rows("select count(*), count(distinct event_id) from effect")[0]
        parked = db.value("select count(*) from aftercommit.inbox_parked")
        assert rows == distinct and rows + parked >= events
        return (last - first) / (ended - began), megabytes


def show(title, rate, megabytes):
    print(f"{title:58} {rate:9,.0f} events/s {megabytes:5.0f} MB", flush=True)
    return rate, megabytes


def measure(rig, events):
    figures = []
    with Trial(rig, partitions=1) as trial:
        fill(trial, events // 10, 1000, 256)
        for workers, count in ((1, min(events // 10, 1000)), (32, events // 10)):
            title = f"5 ms handler, one partition, 1,000 keys, workers: {workers}"
            figures.append(show(title, *consume(trial, count, "record", workers, 5)))
    for count, size, label in ((events, 256, "256 B"), (max(events // 500, 100), 500_000, "500 KB")):
        with Trial(rig) as trial:
            fill(trial, count, 1000, size)
            for mode, title in (
                ("record", "one insert each"),
                ("batch", "batches"),
                ("reject", "all parked"),
            ):
                figures.append(
                    show(f"backlog of {count:,} of {label}, {title}", *consume(trial, count, mode))
                )
    gain, megabytes = figures[1][0] / figures[0][0], max(megabytes for _, megabytes in figures)
    print(f"32 workers are {gain:.1f} times as fast as one; the most memory was {megabytes:.0f} MB")
    return gain >= LEAST_GAIN and megabytes < MOST_MEGABYTES


def main():
    parser = argparse.ArgumentParser("./run bench-engine", description=__doc__)
    parser.add_argument("--events", type=int, default=500_000, help="the size of the backlog")
    rig = Rig(parser.parse_args())
    with rig.exits:
        rig.start()
        return 0 if measure(rig, rig.options.events) else 1


if __name__ == "__main__":
    sys.exit(main())
