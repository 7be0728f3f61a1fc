"""Consuming with an inbox and one insert per event: the C SDK against Spring Kafka."""

import contextlib
import subprocess
from pathlib import Path

from bench.aftercommit import Aftercommit
from bench.debezium import HEAP
from bench.meter import peak_megabytes
from bench.rig import Trial, watch
from harness.build import program
from stack.host import install
from stack.kafka import LOGGING

SPRING = Path(__file__).with_name("spring")
# The sequence shows progress at no cost, and afterwards the order of the effects.
EFFECT = "create table effect (event_id text, payload text, place bigserial)"
INBOX = """create table inbox (consumer text collate "C", event_id text collate "C",
                               claimed_at timestamptz not null default now(), primary key (consumer, event_id))"""
PROGRESS = "select last_value - (not is_called)::int from effect_place_seq"
CHECK = """
select count(*), count(distinct n), count(distinct event_id), count(*) filter (where n < previous)
from (select *, lag(n) over (partition by {lanes} order by place) as previous
      from (select event_id, place, (payload::json ->> 'n')::bigint as n from effect) e) e
"""
# Threads, of which the six partitions can use no more, and max.poll.records.
SPRING_TUNINGS = {
    "record": [(6, 500), (3, 500)],
    "batch": [(6, 500), (6, 5000), (3, 500), (3, 2000), (2, 5000)],
}


class Worker:
    def __init__(self, process):
        self.pid = process.pid
        self.check = lambda: process.wait_for(lambda: process.running)


class SdkConsumer:
    @contextlib.contextmanager
    def consuming(self, trial, db, mode):
        environment = {
            "AFTERCOMMIT_DATABASE_URL": db.url,
            "AFTERCOMMIT_KAFKA_BROKERS": trial.rig.kafka.brokers,
        }
        process = trial.spawn(
            [program("bench-consumer"), mode, trial.topics[0], trial.rig.name("group")], environment
        )
        yield Worker(process)
        process.stop()


class SpringConsumer:
    def __init__(self, rig):
        self._rig = rig
        self._process = None
        self.tuning = None

    def _tell(self, *words):
        if not self._process:
            jars = install("jars", SPRING / "pom.xml")
            command = [
                "java",
                *HEAP,
                "-XX:+UseParallelGC",
                *LOGGING,
                "-cp",
                f"{jars}/*",
                SPRING / "Inbox.java",
            ]
            self._process = self._rig.spawn(command, stdin=subprocess.PIPE, text=True)
            self._rig.exits.callback(self._process.kill)
        print(*words, file=self._process.popen.stdin, flush=True)

    @contextlib.contextmanager
    def consuming(self, trial, db, mode):
        db.execute(INBOX)
        group, url = (
            self._rig.name("group"),
            f"jdbc:postgresql://127.0.0.1:{db.postgres.port}/{db.name}?user=bench",
        )
        self._tell(mode, self._rig.kafka.brokers, trial.topics[0], group, *self.tuning, url)
        try:
            yield Worker(self._process)
        finally:
            self._tell("end")
            self._process.wait_log(f"ended {group}\n")


def publish(trial, events):
    """Fills the trial's topics with Aftercommit's records."""
    side = Aftercommit()
    side.prepare(trial)
    trial.create_topics()
    side.fill(trial, events, per_txn=100)
    with side.relaying(trial) as sidecar:
        sidecar.cli("wait")


def _consume_once(trial, side, mode, events):
    with trial.database() as db, db.connect() as connection:
        db.execute(EFFECT)
        trial.settle()

        def progress():
            return connection.execute(PROGRESS).fetchone()[0]

        with side.consuming(trial, db, mode) as worker:
            sample = watch(trial.rig, events, worker, progress, progress) | {
                "memory_mb": peak_megabytes(worker.pid)
            }
        assert db.rows(CHECK.format(lanes="n % 10000")) == [(events, events, events, 0)], (
            "an effect is missing, repeated or out of order"
        )
        return sample


def _tune(trial, spring, mode, events):
    def rate(tuning):
        spring.tuning = tuning
        found = _consume_once(trial, spring, mode, events)["rate"]
        print(f"Spring Kafka by {mode}, with {tuning}: {found:,.0f} events/s", flush=True)
        return found

    rate(SPRING_TUNINGS[mode][0])  # For the JIT.
    spring.tuning = max(SPRING_TUNINGS[mode], key=rate)


def consume(rig, side, mode, share):
    events = max(int(rig.options.events * share), 2)
    with Trial(rig, writers=2) as trial:
        publish(trial, events)
        if isinstance(side, SpringConsumer):
            _tune(trial, side, mode, events)
        while True:
            yield _consume_once(trial, side, mode, events)
