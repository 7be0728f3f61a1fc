"""The servers that all sides share, and one measurement's use of them."""

import contextlib
import itertools
import json
import shutil
import tempfile
import time
from pathlib import Path

from confluent_kafka import IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import NewTopic, OffsetSpec

from bench.meter import Reading
from harness.build import program
from harness.database import Database
from harness.kafka import KafkaClient
from harness.process import Process
from stack.host import wait_until
from stack.kafka import FULL_JVM, Kafka
from stack.postgres import Postgres

# Durable, as by default. No checkpoint falls into a measurement, because each starts with one.
POSTGRES = {
    "shared_buffers": "2GB",
    "wal_level": "logical",
    "wal_buffers": "64MB",
    "min_wal_size": "4GB",
    "max_wal_size": "16GB",
    "checkpoint_timeout": "1h",
    "logical_decoding_work_mem": "1GB",
    "jit": "off",
}
KAFKA = {
    "log.segment.delete.delay.ms": 0,
    "transaction.remove.expired.transaction.cleanup.interval.ms": 3600000,
}
ORDERS = "create table orders (id bigint primary key, customer text not null, total numeric not null)"
POLL_S = 0.025
SETTLE_S = 1
PATIENCE_S = 300


class Rig:
    def __init__(self, options):
        self.options = options
        self.exits = contextlib.ExitStack()
        self._numbers = itertools.count(1)

    def _folder(self, parent):
        folder = Path(tempfile.mkdtemp(prefix="aftercommit-bench-", dir=parent))
        self.exits.callback(shutil.rmtree, folder)
        return folder

    def start(self):
        self.folder = self._folder(None)
        self.folder.chmod(0o755)
        self.ledgers = self._folder("/dev/shm")
        self.postgres = Postgres(self.folder / "postgres")
        self.exits.callback(self.postgres.destroy)
        self.postgres.init(**POSTGRES).start()
        self.postgres.sql("create role bench login")
        self.cluster = Kafka(self.folder / "kafka", jvm=FULL_JVM)
        self.exits.callback(self.cluster.destroy)
        self.cluster.init(KAFKA).start()
        self.kafka = KafkaClient(self.cluster.brokers)

    def name(self, kind):
        return f"{kind}{next(self._numbers)}"

    def spawn(self, command, env=None, **options):
        return Process(command, self.folder / self.name(Path(command[0]).name), env or {}, **options)

    def read_meters(self, **pids):
        servers = {"database": self.postgres.daemon.pid, "kafka": self.cluster.nodes[0].daemon.pid}
        return Reading.of(pids | servers)


def figures(process):
    """Waits for a load program, and returns what it printed."""
    if process.wait(None) != 0:
        raise RuntimeError(f"{process.name} failed: {process.stderr[-2000:]}")
    return json.loads(process.stdout)


class Trial(contextlib.ExitStack):
    """A database, topics and a ledger of events, all removed at the end. `shape` is in load/workload.h."""

    def __init__(self, rig, partitions=6, **shape):
        super().__init__()
        self.rig = rig
        self.name = rig.name("bench")
        self.partitions = partitions
        self.shape = {
            "topics": 1,
            "writers": 1,
            "topic": self.name,
            "ledger": rig.ledgers / self.name,
        } | shape
        self.topics = [f"{self.name}.{i}" for i in range(self.shape["topics"])]
        self.callback(self.shape["ledger"].unlink, missing_ok=True)
        self.callback(self.delete_topics)
        self.db = self.enter_context(self.database())
        self.db.execute(ORDERS)

    @contextlib.contextmanager
    def database(self, template="template1"):
        name, sql = self.rig.name("db"), self.rig.postgres.sql
        sql(f"create database {name} owner bench template {template} strategy file_copy")
        try:
            yield BenchDatabase(self.rig.postgres, name)
        finally:
            sql(f"drop database {name} with (force)")

    def create_topics(self):
        kafka = self.rig.kafka
        for created in kafka.admin.create_topics(
            [NewTopic(t, self.partitions) for t in self.topics]
        ).values():
            created.result()
        wait_until(
            lambda: set(self.topics) <= set(kafka.topics()) and self._answers(), what="the topics' leaders"
        )

    def _answers(self):
        with contextlib.suppress(KafkaException):
            return self.offsets(timeout_s=1) == 0

    def delete_topics(self):
        if topics := [topic for topic in self.rig.kafka.topics() if f"{self.name}." in topic]:
            self.rig.kafka.delete_topics(topics)

    def offsets(self, committed=True, timeout_s=60):
        """The sum of the partitions' ends."""
        ends = {
            TopicPartition(t, p): OffsetSpec.latest() for t in self.topics for p in range(self.partitions)
        }
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        found = self.rig.kafka.admin.list_offsets(ends, isolation_level=level, request_timeout=timeout_s)
        return sum(end.result().offset for end in found.values())

    def spawn(self, command, env=None, **options):
        process = self.rig.spawn(command, env, **options)
        self.callback(process.kill)
        return process

    def load(self, command, **options):
        """Starts a command of bench-load."""
        words = [f"{name}={value}" for name, value in (self.shape | options).items()]
        return self.spawn([program("bench-load"), command, *words])

    def verifier(self, **options):
        return self.load("verify", brokers=self.rig.kafka.brokers, partitions=self.partitions, **options)

    def settle(self):
        """Writes out what the preparation left in memory."""
        self.rig.postgres.sql("checkpoint")

    def watch_drain(self, events, relay):
        """Times a drain by the topics' ends, so that no consumer takes CPU from it."""
        return watch(self.rig, events, relay, lambda: self.offsets(committed=False), self.offsets)


def warm_up(rig, side, relay_for):
    """Has the JVMs compile both the path of a backlog and that of single events."""
    bulk = {"way": "pipeline", "events": min(rig.options.events, 600_000)}
    for load in (bulk, {"rate": 2000, "ms": int(rig.options.seconds * 1000)}):
        with Trial(rig, writers=2) as trial:
            side.prepare(trial)
            trial.create_topics()
            with relay_for(trial) as relay:
                relay.wait_ready()
                verifier = trial.verifier()
                figures(trial.load("write", url=trial.db.url, sql=side.sql, **load))
                figures(verifier)


class BenchDatabase(Database):
    def url_for(self, user=None, port=None):
        return super().url_for(user or "bench", port)


def watch(rig, events, worker, started, progress):
    """Measures from the last look at which `started()` was false until `progress()` reached its end."""
    first = last = checked = rig.read_meters(relay=worker.pid)
    done, running = 0, False
    while True:
        reading = rig.read_meters(relay=worker.pid)
        if not (running := running or started()):
            first = reading
        elif (now := progress()) != done:
            last, done = rig.read_meters(relay=worker.pid), now
        # Transaction markers take offsets too, so the count is reached a little before the end.
        elif done >= events and reading.at - last.at > SETTLE_S:
            return last.since(first, events)
        if reading.at - max(last.at, checked.at) > 2 * SETTLE_S:
            worker.check()
            checked = reading
            assert reading.at - last.at < PATIENCE_S, f"stuck at {done} of {events} events"
        time.sleep(POLL_S)
