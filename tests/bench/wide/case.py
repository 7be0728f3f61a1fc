"""One measurement of one operation: its shape, and the trial, sidecar and client that it runs on."""

import contextlib
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.aftercommit import Aftercommit, Sidecar
from bench.meter import peak_megabytes
from bench.rig import Trial, figures
from harness.build import STUBS
from harness.proxy import Proxy


@dataclass(frozen=True)
class Shape:
    events: int
    size: int = 1000
    topics: int = 1
    keys: int = 1000
    callers: int = 1
    per_call: int = 1  # Events in a transaction, or lookups in a check.
    per_step: int = 1  # Events in one step of Transact, or in one item of Import.
    subscriptions: int = 1
    workers: int = 0  # These three are the C consumer's; 0 is its default.
    handler_ms: int = 0
    batch_size: int = 0
    round_trip_ms: int = 0  # Added to each one to the database.
    python: bool = False


class Case(Trial):
    def __init__(self, rig, shape):
        partitions = 6 if shape.topics == 1 and not shape.handler_ms else 1
        super().__init__(
            rig, partitions, writers=shape.callers, size=shape.size, topics=shape.topics, keys=shape.keys
        )
        self.wanted = shape
        self.files = Path(self.enter_context(tempfile.TemporaryDirectory(dir=rig.folder)))
        self.url = self.db.url
        if shape.round_trip_ms:
            proxy = Proxy(rig.postgres.port, delay_s=shape.round_trip_ms / 2000)
            self.callback(proxy.refuse)
            self.url = self.db.url_for(port=proxy.port)
        Aftercommit().prepare(self)
        self.create_topics()

    def fill(self):
        """Commits the events, as a backlog."""
        Aftercommit().fill(self, self.wanted.events, per_txn=max(1, min(100, 1_000_000 // self.wanted.size)))

    def publish(self):
        self.fill()
        with Sidecar(self, self.db) as sidecar:
            sidecar.cli("wait")

    @contextlib.contextmanager
    def sidecar(self, config=None, **settings):
        (self.files / "config.yaml").write_text(json.dumps(config or {}))
        with Sidecar(
            self, self.db, database_url=self.url, config=self.files / "config.yaml", **settings
        ) as sidecar:
            yield sidecar.wait_ready()

    def _python(self, command, **options):
        words = [f"{name}={value}" for name, value in (self.shape | options).items()]
        return self.spawn(
            [sys.executable, Path(__file__).with_name("client.py"), command, *words],
            {"PYTHONPATH": str(STUBS)},
        )

    def caller(self, **options):
        """Gives a function that makes the calls, and returns how many seconds they took."""
        shape = self.wanted
        options = {"events": shape.events, "per_txn": shape.per_call, "per_step": shape.per_step} | options
        if not shape.python:
            return lambda: figures(self.load("write", **options))["seconds"]
        options["path"] = self.files / "events"
        figures(self.load("write", **options | {"way": "file"}))
        return lambda: figures(self._python("write", **options))["seconds"]

    def receiver(self, **options):
        """Starts a subscriber. Gives a function that waits for it, and returns the seconds from first to last."""
        if not self.wanted.python:
            process = self.load("receive", **options)
            return lambda: figures(process)["seconds"]
        path = self.files / self.rig.name("received")
        process = self._python("receive", events=self.wanted.events, path=path, **options)

        def finish():
            seconds = figures(process)["seconds"]
            figures(self.load("receive", via="file", path=path))
            return seconds

        return finish

    def measure(self, pid, work):
        """`work()` returns the seconds that count, or else all of them do."""
        before = self.rig.read_meters(relay=pid)
        seconds = work()
        sample = self.rig.read_meters(relay=pid).since(before, self.wanted.events, seconds)
        return sample | {"memory_mb": peak_megabytes(pid)}

    def await_value(self, query, wanted, process):
        with self.db.connect() as connection:
            process.wait_for(lambda: connection.execute(query).fetchone()[0] == wanted, 300, query)

    def verify_topics(self):
        figures(self.verifier())
