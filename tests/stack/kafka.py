"""An Apache Kafka cluster in a folder. Each node is both broker and controller."""

import base64
import os
import signal
import subprocess
import uuid
from pathlib import Path

from stack.host import Daemon, free_port, install, remove_folder

# The quick compiler and the simplest collector start in half the time; benchmarks need the full ones.
LIGHT_JVM = ["-Xms128m", "-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
FULL_JVM = ["-Xms1g", "-Xmx1g", "-XX:+UseParallelGC"]
LOGGING = [
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
]
STARTED = "Kafka Server started"


def java(release, main_class, *arguments, options=LIGHT_JVM):
    """The command that runs a class from Kafka's jars."""
    return ["java", *options, *LOGGING, "-cp", f"{install(release)}/*", main_class, *map(str, arguments)]


class Broker:
    """One node. Clients are told `advertised_port`; `ports` holds each listener's real port by name."""

    def __init__(self, folder, node_id, release, listeners=(), jvm=LIGHT_JVM):
        self.id = node_id
        self.release = release
        self.folder = folder / f"node-{node_id}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.properties_path = self.folder / "server.properties"
        self.ports = {name: free_port() for name in ("CLIENT", "INTERNAL", "CONTROLLER", *listeners)}
        self.port = self.advertised_port = self.ports["CLIENT"]
        self.daemon = Daemon(self.folder)
        self._jvm = jvm
        self._starts = 0

    def configure(self, properties):
        """Adds or overrides properties, from the next start on."""
        with self.properties_path.open("a") as file:
            file.writelines(f"{name}={value}\n" for name, value in properties.items())

    def launch(self, detach=False):
        self.daemon.start(
            java(self.release, "kafka.Kafka", self.properties_path, options=self._jvm),
            start_new_session=detach,
        )
        self._starts = self.daemon.log.count(STARTED)

    def wait_started(self):
        self.daemon.wait_for(lambda: self.daemon.log.count(STARTED) > self._starts)

    def start(self):
        self.launch()
        self.wait_started()

    def stop(self):
        self.daemon.stop(signal.SIGTERM)

    def kill(self):
        self.daemon.stop(signal.SIGKILL)

    def freeze(self):
        self.daemon.signal(signal.SIGSTOP)

    def thaw(self):
        self.daemon.signal(signal.SIGCONT)


class Kafka:
    """`listeners` maps further listeners' names to their protocols, such as {"SECURE": "SASL_SSL"}.

    `release` is `kafka` or `kafka-current`.
    """

    def __init__(self, folder, nodes=1, listeners=None, jvm=LIGHT_JVM, release=None):
        release = release or os.environ.get("AFTERCOMMIT_TEST_KAFKA", "kafka")
        self.folder = Path(folder)
        self._listeners = listeners or {}
        self.nodes = [Broker(self.folder, i + 1, release, self._listeners, jvm) for i in range(nodes)]

    @property
    def brokers(self):
        return ",".join(f"127.0.0.1:{node.advertised_port}" for node in self.nodes)

    def address(self, listener):
        return ",".join(f"127.0.0.1:{node.ports[listener]}" for node in self.nodes)

    def _properties(self, node):
        copies = min(len(self.nodes), 3)
        protocols = dict.fromkeys(node.ports, "PLAINTEXT") | self._listeners
        advertised = node.ports | {"CLIENT": node.advertised_port}
        return {
            "node.id": node.id,
            "process.roles": "broker,controller",
            "log.dirs": node.folder / "data",
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in node.ports.items()),
            "advertised.listeners": ",".join(
                f"{name}://127.0.0.1:{port}" for name, port in advertised.items()
            ),
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in protocols.items()),
            "inter.broker.listener.name": "INTERNAL",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(
                f"{n.id}@127.0.0.1:{n.ports['CONTROLLER']}" for n in self.nodes
            ),
            "num.partitions": 6,
            "default.replication.factor": copies,
            "min.insync.replicas": min(copies, 2),
            "offsets.topic.num.partitions": copies,
            "offsets.topic.replication.factor": copies,
            "transaction.state.log.num.partitions": copies,
            "transaction.state.log.replication.factor": copies,
            "transaction.state.log.min.isr": min(copies, 2),
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            "log.cleaner.backoff.ms": 1000,
        }

    def init(self, properties=None, format_arguments=()):
        """Formats the nodes. `format_arguments` go to Kafka's storage tool, such as `--add-scram`."""
        cluster_id = base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        for node in self.nodes:
            node.configure(self._properties(node) | (properties or {}))
            arguments = ["format", "-t", cluster_id, "-c", node.properties_path, *format_arguments]
            done = subprocess.run(
                java(node.release, "kafka.tools.StorageTool", *arguments), capture_output=True, text=True
            )
            if done.returncode != 0:
                raise RuntimeError(f"could not format {node.folder}: {done.stderr}{done.stdout}")
        return self

    def start(self, detach=False):
        """Starts the nodes that are not running."""
        stopped = [node for node in self.nodes if not node.daemon.pid]
        for node in stopped:
            node.launch(detach)
        for node in stopped:
            node.wait_started()
        return self

    def stop(self):
        for node in self.nodes:
            node.stop()

    def kill(self):
        for node in self.nodes:
            node.kill()

    def restart(self):
        self.stop()
        return self.start()

    def destroy(self):
        self.kill()
        remove_folder(self.folder)
