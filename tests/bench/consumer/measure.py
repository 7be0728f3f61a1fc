"""The engine by itself: how far keys run in parallel, and whether memory stays bounded."""

import argparse
import json
import random
import sys
import uuid

from bench.meter import peak_megabytes
from bench.rig import Rig, Trial
from harness import program, wait_until

LEAST_GAIN = 20
MOST_MEGABYTES = 128
EFFECT = "create table effect (event_id text, payload text, n bigserial)"
# Positions trail the work by as many events as are in memory, so they would flatter the rate.
PROGRESS = """select (select last_value from effect_n_seq where is_called), sum(next_offset)
              from aftercommit.inbox_positions"""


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
    """Runs a new subscription through `events`. The first tenth is left out of its rate and CPU time."""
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
                inserted, position = connection.execute(PROGRESS).fetchone()
                done = inserted or position or 0
                return done >= count and (int(done), trial.rig.read_meters(consumer=consumer.pid))

            return wait_until(progress, 900, f"{count} events")

        (first, began), (last, ended) = reach(events // 10), reach(events)
        megabytes = peak_megabytes(consumer.pid)
        assert consumer.stop() == 0
        rows, distinct = db.rows("select count(*), count(distinct event_id) from effect")[0]
        parked = db.value("select count(*) from aftercommit.inbox_parked")
        assert rows == distinct and rows + parked >= events
        return ended.since(began, max(last - first, 1)) | {"memory_mb": megabytes}


def show(title, sample):
    cpu = "{consumer_cpu_us:6.0f} + {database_cpu_us:.0f} us of CPU each".format(**sample)
    print(f"{title:52} {sample['rate']:8,.0f} events/s {sample['memory_mb']:4.0f} MB {cpu}", flush=True)
    return sample


def measure_keys(rig, events):
    events //= 10
    with Trial(rig, partitions=1) as trial:
        fill(trial, events, 1000, 256)
        title = "5 ms handler, one partition, 1,000 keys, "
        one = show(title + "1 worker", consume(trial, min(events, 1000), "record", 1, 5))
        many = show(title + "32 workers", consume(trial, events, "record", 32, 5))
    print(f"32 workers are {many['rate'] / one['rate']:.1f} times as fast as one")
    return many["rate"] >= LEAST_GAIN * one["rate"]


def measure_memory(rig, events):
    samples = []
    for count, size, label in ((events, 256, "256 B"), (max(events // 500, 100), 500_000, "500 KB")):
        with Trial(rig) as trial:
            fill(trial, count, 1000, size)
            for mode, title in (
                ("record", "one insert each"),
                ("batch", "batches"),
                ("reject", "all parked"),
            ):
                samples.append(show(f"backlog of {count:,} of {label}, {title}", consume(trial, count, mode)))
    return all(sample["memory_mb"] < MOST_MEGABYTES for sample in samples)


def main():
    parts = {"keys": measure_keys, "memory": measure_memory}
    parser = argparse.ArgumentParser("./run bench-engine", description=__doc__)
    parser.add_argument("--events", type=int, default=500_000, help="the size of the backlog")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    rig = Rig(options)
    with rig.exits:
        rig.start()
        print("CPU time is the consumer's and then the database's.")
        met = [
            measure(rig, options.events) for name, measure in parts.items() if options.only in (None, name)
        ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
