"""Aftercommit's side: the optimised build, with default settings."""

import contextlib
import http.client
import time

from bench.rig import figures
from harness.build import program
from harness.sidecar import variable
from stack.host import free_port


class Sidecar:
    def __init__(self, trial, db, **settings):
        self._trial = trial
        self._admin = f"127.0.0.1:{free_port()}"
        self.socket = trial.rig.folder / f"{trial.rig.name('socket')}.sock"
        settings = {
            "source": trial.name,
            "database_url": db.url,
            "kafka_brokers": trial.rig.kafka.brokers,
            "socket": self.socket,
            "admin_listen": self._admin,
            **settings,
        }
        self._env = {variable(key): str(value) for key, value in settings.items()} | trial.rig.options.env

    def cli(self, *words):
        process = self._trial.spawn([program("aftercommit"), *words], self._env)
        assert process.wait(None) == 0, process.log

    def __enter__(self):
        self.process = self._trial.spawn([program("aftercommit"), "run"], self._env)
        self.pid = self.process.pid
        return self

    def __exit__(self, *_):
        self.process.stop()

    def check(self):
        assert self.process.running, f"the sidecar exited:\n{self.process.log[-2000:]}"

    def _is_ready(self):
        with contextlib.closing(http.client.HTTPConnection(self._admin)) as connection:
            try:
                connection.request("GET", "/readyz")
                return connection.getresponse().status == 200
            except OSError:
                return False

    def wait_ready(self):
        while not self._is_ready():
            self.check()
            time.sleep(0.002)
        return self


class Aftercommit:
    sql = "select aftercommit.emit($1::text, $2::text, $3::text, $4::text)"

    def prepare(self, trial):
        Sidecar(trial, trial.db).cli("migrate")

    def fill(self, trial, events, per_txn=1):
        options = {"way": "pipeline", "url": trial.db.url, "sql": self.sql, "per_txn": per_txn}
        figures(trial.load("write", events=events, **options))

    @contextlib.contextmanager
    def draining(self, trial):
        """Starts on a copy of the backlog, so that one filling serves every repeat."""
        with trial.database(template=trial.db.name) as copy, Sidecar(trial, copy) as sidecar:
            yield sidecar

    @contextlib.contextmanager
    def relaying(self, trial, exactly_once=None, aim=None):
        """Exactly-once, the default, unless it is false."""
        settings = {"delivery": "at-least-once"} if exactly_once is False else {}
        with Sidecar(trial, trial.db, **settings) as sidecar:
            sidecar.wait_ready()
            leading = "select 1 from aftercommit.sidecar where state = 'leading'"
            sidecar.process.wait_for(lambda: trial.db.rows(leading), what="the relay to lead")
            yield sidecar

    def start_seconds(self, trial):
        began = time.monotonic()
        with Sidecar(trial, trial.db) as sidecar:
            sidecar.wait_ready()
            return time.monotonic() - began
