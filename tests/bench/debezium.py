"""Debezium's side: its outbox event router in a distributed Kafka Connect."""

import contextlib
import time

from bench.rig import figures, warm_up
from stack.connect import Connect, outbox_connector
from stack.host import wait_until

# Insert-only, and with a payload that is neither parsed nor compressed: the cheapest form of the usual table.
TABLE = """
create table outbox (id uuid primary key, aggregatetype text not null, aggregateid text not null,
                     type text not null, payload text) with (toast_tuple_target = 8160);
alter table outbox alter payload set storage external
"""
INSERT = "insert into outbox values (gen_random_uuid(), $1, $2, $3, $4)"
HEAP = ["-Xms256m", "-Xmx2g"]  # As Kafka's own start script sets it.
COMMON = {
    "transforms.outbox.route.topic.replacement": "${routedByValue}",
    "extended.headers.enabled": "false",
    "tombstones.on.delete": "false",
    "max.queue.size.in.bytes": 256 << 20,
    "producer.override.enable.idempotence": "true",
    "producer.override.acks": "all",
    "producer.override.max.in.flight.requests.per.connection": 5,
    "producer.override.max.request.size": 8 << 20,
}


def tuning(poll_ms, batch, linger_ms, batch_bytes, compression="none", collector="Parallel"):
    return {
        "collector": collector,
        "poll.interval.ms": poll_ms,
        "max.batch.size": batch,
        "max.queue.size": 4 * batch,
        "producer.override.linger.ms": linger_ms,
        "producer.override.batch.size": batch_bytes,
        "producer.override.compression.type": compression,
    }


# The first of each list is used until `--tune` has chosen.
TUNINGS = {
    "throughput": [
        tuning(10, 8192, 20, 512 << 10),
        tuning(10, 8192, 20, 512 << 10, "lz4"),
        tuning(1, 8192, 5, 128 << 10),
        tuning(5, 16384, 50, 512 << 10),
        tuning(10, 32768, 100, 900 << 10, "lz4"),
        tuning(10, 8192, 20, 512 << 10, collector="G1"),
    ],
    "latency": [
        tuning(1, 8192, 0, 16 << 10),
        tuning(1, 8192, 1, 64 << 10),
        tuning(2, 8192, 0, 16 << 10),
        tuning(5, 8192, 0, 16 << 10),
        tuning(1, 8192, 0, 16 << 10, collector="G1"),
    ],
}


class Connector:
    """Runs on a slot of its own: a copy of `backlog`, or else a new one."""

    def __init__(self, worker, trial, settings, backlog=None):
        self._worker = worker
        self._trial = trial
        self._backlog = backlog
        self._name = trial.rig.name("connector")
        self._settings = outbox_connector(trial.rig.postgres, trial.db.name, self._name) | COMMON | settings
        self._slot = f"from pg_replication_slots where slot_name = '{self._name}'"

    @property
    def pid(self):
        return self._worker.daemon.pid

    def _sql(self, query):
        return self._trial.db.value(query, user="postgres")

    def __enter__(self):
        if self._backlog:
            self._sql(f"select pg_copy_logical_replication_slot('{self._backlog}', '{self._name}')")
        self._worker.add(self._name, self._settings)
        return self

    def __exit__(self, *_):
        self._worker.remove(self._name)
        wait_until(lambda: not self._sql(f"select active {self._slot}"), what="the slot to be released")
        self._sql(f"select pg_drop_replication_slot(slot_name) {self._slot}")

    def check(self):
        self._worker.state(self._name)

    def wait_ready(self):
        streaming = f"select 1 from pg_stat_replication where state <> 'startup' and pid in (select active_pid {self._slot})"
        wait_until(lambda: self.check() or self._sql(streaming), 180, "Debezium to stream")
        return self


class Debezium:
    """`tuned` holds the tuning for each aim."""

    sql = INSERT

    def __init__(self, rig):
        self._rig = rig
        self._worker = self._kind = None
        self.tuned = {aim: tunings[0] for aim, tunings in TUNINGS.items()}
        rig.exits.callback(self.rest)

    def rest(self):
        if self._worker:
            self._worker.kill()
        self._worker = self._kind = None

    def _start_worker(self, exactly_once, collector):
        self.rest()
        name = self._rig.name("connect")
        properties = {"exactly.once.source.support": "enabled" if exactly_once else "disabled"}
        jvm = [*HEAP, f"-XX:+Use{collector}GC"]
        self._worker = Connect(self._rig.folder / name, self._rig.kafka.brokers, name, properties, jvm)
        self._worker.start()

    def _connector(self, trial, aim, exactly_once=False, backlog=None):
        """Exactly-once and the collector are the worker's, so a change of either takes a new one."""
        settings = dict(self.tuned[aim])
        kind = (bool(exactly_once), settings.pop("collector"))
        if exactly_once:
            settings |= {"exactly.once.support": "required", "transaction.boundary": "poll"}
        if self._kind != kind:
            self._start_worker(*kind)
            warm_up(self._rig, self, lambda trial: Connector(self._worker, trial, settings))
            self._kind = kind
        return Connector(self._worker, trial, settings, backlog)

    def prepare(self, trial):
        trial.db.execute(f"{TABLE}; create publication dbz_publication for table outbox")

    def fill(self, trial, events, per_txn=1):
        create = f"select pg_create_logical_replication_slot('{trial.name}', 'pgoutput')"
        trial.db.execute(create, user="postgres")
        options = {"way": "pipeline", "url": trial.db.url, "sql": INSERT, "per_txn": per_txn}
        figures(trial.load("write", events=events, **options))

    def draining(self, trial):
        return self._connector(trial, "throughput", backlog=trial.name)

    @contextlib.contextmanager
    def relaying(self, trial, exactly_once=None, aim="throughput"):
        """At-least-once, its fastest mode, unless `exactly_once`."""
        with self._connector(trial, aim, exactly_once) as connector:
            yield connector.wait_ready()

    def start_seconds(self, trial):
        """Of a worker that has its connector already, until it streams."""
        settings = dict(self.tuned["throughput"])
        self._start_worker(False, settings.pop("collector"))
        with Connector(self._worker, trial, settings) as connector:
            connector.wait_ready()
            self._worker.stop()
            began = time.monotonic()
            self._worker.start()
            connector.wait_ready()
            return time.monotonic() - began
