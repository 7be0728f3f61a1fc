"""One worker of a distributed Kafka Connect, with Debezium's PostgreSQL connector."""

import json
import signal
import urllib.error
import urllib.request
from pathlib import Path

from stack.host import Daemon, free_port, install, wait_until
from stack.kafka import LIGHT_JVM, LOGGING

POM = Path(__file__).with_name("connect-pom.xml")
STRING_CONVERTER = "org.apache.kafka.connect.storage.StringConverter"
JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"


def outbox_connector(postgres, database, name, table="public.outbox"):
    """The settings of a connector with the outbox event router. Its slot and topic prefix are `name`."""
    return {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.hostname": "127.0.0.1",
        "database.port": postgres.port,
        "database.user": "postgres",
        "database.dbname": database,
        "topic.prefix": name,
        "slot.name": name,
        "plugin.name": "pgoutput",
        "publication.autocreate.mode": "filtered",
        "table.include.list": table,
        "snapshot.mode": "no_data",
        "transforms": "outbox",
        "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
    }


class Connect:
    """`name` is the group's, and starts the names of its three topics."""

    def __init__(self, folder, brokers, name, properties=None, jvm=LIGHT_JVM):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.daemon = Daemon(self.folder)
        self.url = f"http://127.0.0.1:{free_port()}"
        self._jvm = jvm
        self._jars = install("jars", POM)
        self._properties = {
            "bootstrap.servers": brokers,
            "listeners": self.url,
            "group.id": name,
            "key.converter": STRING_CONVERTER,
            "value.converter": STRING_CONVERTER,
            "plugin.discovery": "service_load",
            "scheduled.rebalance.max.delay.ms": 0,
            "offset.storage.partitions": 1,
            "status.storage.partitions": 1,
            **{f"{kind}.storage.topic": f"{name}.{kind}" for kind in ("config", "offset", "status")},
            **{f"{kind}.storage.replication.factor": 1 for kind in ("config", "offset", "status")},
            **(properties or {}),
        }

    def start(self):
        path = self.folder / "worker.properties"
        path.write_text("".join(f"{name}={value}\n" for name, value in self._properties.items()))
        main = "org.apache.kafka.connect.cli.ConnectDistributed"
        self.daemon.start(["java", *self._jvm, *LOGGING, "-cp", f"{self._jars}/*", main, path])
        self.daemon.wait_for(lambda: self._try("GET", "/health"))
        return self

    def stop(self):
        self.daemon.stop(signal.SIGTERM)

    def kill(self):
        self.daemon.stop(signal.SIGKILL)

    def _send(self, method, path, body):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Content-Type": "application/json"})
        request.method = method
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as reply:
            return json.loads(reply.read() or "true")

    def _try(self, method, path):
        try:
            return self._send(method, path, None)
        except OSError:
            return None

    def request(self, method, path, body=None):
        """Calls the REST API, again if the group is rebalancing."""

        def answer():
            try:
                return [self._send(method, path, body)]
            except urllib.error.HTTPError as refusal:
                if refusal.code != 409:
                    raise RuntimeError(f"{method} {path}: {refusal.read().decode()}") from None

        return wait_until(answer, what=f"{method} {path}")[0]

    def state(self, name):
        """The connector's and its task's states. Fails if either has."""
        status = self._try("GET", f"/connectors/{name}/status")
        parts = [status["connector"], *status["tasks"]] if status else []
        for part in parts:
            assert part["state"] != "FAILED", part.get("trace")
        return [part["state"] for part in parts]

    def add(self, name, settings):
        self.request(
            "PUT", f"/connectors/{name}/config", {key: str(value) for key, value in settings.items()}
        )

    def remove(self, name):
        self.request("DELETE", f"/connectors/{name}")
