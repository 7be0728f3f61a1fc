"""Everything that one test starts, and its orderly end."""

import contextlib
import itertools
import secrets
import shutil
import signal
import subprocess
import tempfile
import threading
from concurrent.futures import Future
from pathlib import Path

from harness.build import BUILD
from harness.database import Database
from harness.kafka import KafkaClient
from harness.process import SANITIZER_REPORT, Process
from harness.proxy import Proxy
from harness.sidecar import Sidecar
from harness.writers import SqlWriter, Writers
from stack.host import ROOT, install
from stack.kafka import Kafka
from stack.pgbouncer import PgBouncer
from stack.postgres import LIGHT, Postgres

SANITIZERS = {
    "ASAN_OPTIONS": "detect_leaks=1:quarantine_size_mb=16:handle_abort=1",
    "UBSAN_OPTIONS": "print_stacktrace=1:halt_on_error=1",
    # A sidecar whose shutdown_timeout has passed exits without joining its threads.
    "TSAN_OPTIONS": f"report_thread_leaks=0:second_deadlock_stack=1:suppressions={ROOT}/tests/tsan/suppressions.txt",
}
TSAN_SHIM = BUILD / "lib" / "libc11_threads.so"
CRASHES = (-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGABRT, -signal.SIGFPE, -signal.SIGILL, -signal.SIGPIPE)
# A killed node keeps its partitions, and cannot register again, until its session has run out.
QUICK_FAILOVER = {"broker.heartbeat.interval.ms": 400, "broker.session.timeout.ms": 4000}
BARRIER = "test.barrier"


class Lab:
    """`shared()` returns the shared PostgreSQL and a client of the shared Kafka."""

    def __init__(self, folder, shared=None):
        self.folder = folder
        self.source = "t" + secrets.token_hex(5)
        self.sockets = Path(tempfile.mkdtemp(prefix="ac-", dir="/tmp"))
        self.processes = []
        self._shared = shared
        self._db = self._kafka = None
        self._numbers = itertools.count(1)
        self._daemons = []
        self._clients = contextlib.ExitStack()
        self._servers = contextlib.ExitStack()
        self._servers.callback(shutil.rmtree, self.sockets)

    def _name(self, kind):
        return f"{kind}-{next(self._numbers)}"

    def defer(self, function):
        """Calls the function at the end, before processes and servers stop."""
        self._clients.callback(function)

    def background(self, function, *arguments):
        """Calls the function in a thread, and returns its `Future`."""
        future = Future()

        def call():
            try:
                future.set_result(function(*arguments))
            except Exception as failure:
                future.set_exception(failure)

        threading.Thread(target=call, daemon=True).start()
        return future

    @property
    def db(self):
        """The test's database on the shared PostgreSQL."""
        self._db = self._db or self.database()
        return self._db

    @property
    def kafka(self):
        """A client of the shared Kafka. Topics with the source in their name are deleted at the end."""
        if not self._kafka:
            self._kafka = self._shared()[1]
            self._servers.callback(self._delete_topics)
        return self._kafka

    def _delete_topics(self):
        if topics := [topic for topic in self._kafka.topics() if self.source in topic]:
            self._kafka.delete_topics(topics)

    def database(self, postgres=None):
        """A new database, on a private cluster or by default on the shared one."""
        database = Database(postgres or self._shared()[0], f"{self.source}_{next(self._numbers)}").create()
        if not postgres:
            self._servers.callback(database.drop)
        self.defer(database.disconnect)
        return database

    def sanitizer_options(self):
        """Variables that send the reports of a process, and of its children, to where `close` finds them."""
        options = {name: f"{value}:log_path={self.folder}/sanitizer" for name, value in SANITIZERS.items()}
        return options | ({"LD_PRELOAD": str(TSAN_SHIM)} if TSAN_SHIM.exists() else {})

    def spawn(self, command, env=None, name=None, **options):
        """Starts a `Process`. If it still runs at the end it gets SIGTERM."""
        prefix = self.folder / f"{name or Path(command[0]).name}.{len(self.processes) + 1}"
        process = Process(command, prefix, self.sanitizer_options() | (env or {}), **options)
        self.processes.append(process)
        return process

    def run(self, command, env=None, check=True, timeout=60, **options):
        """Runs a `Process` to its end."""
        process = self.spawn(command, env, **options)
        status = process.wait(timeout)
        assert status == 0 or not check, f"{process.command} exited with {status}:\n{process.log[-4000:]}"
        return process

    def grpcurl(self, *arguments, **options):
        return self.run([install("grpcurl"), *arguments], **options)

    def sidecar(self, db=None, kafka=None, start=True, ready=True, **settings):
        """A `Sidecar` of this test's source, by default on `self.db` and the shared Kafka."""
        settings.setdefault("source", self.source)
        settings.setdefault("ownership_topic", f"{self.source}-owners")
        if "database_url" not in settings:
            settings["database_url"] = (db or self.db).url
        if "kafka_brokers" not in settings:
            settings["kafka_brokers"] = (kafka or self.kafka).brokers
        sidecar = Sidecar(self, self._name("sidecar"), **settings)
        return sidecar.start(ready) if start else sidecar

    def published(self, topic=None, db=None, kafka=None):
        """The records of everything committed so far, found by sending a last event after them.

        A test can so assert that something was not published without guessing how long to wait.
        """
        topic, kafka = topic or self.source, kafka or self.kafka
        last = (db or self.db).emit(topic, "barrier", BARRIER)
        kafka.wait_for(topic, lambda records: any(record.id == last for record in records))
        return [record for record in kafka.read(topic) if record.headers.get("ce_type") != BARRIER]

    def writers(self, db=None, kafka=None, topic=None, count=4, url=None, writers=None, **options):
        """Starts `Writers`: `count` plain SQL ones unless `writers` are given. The schema must be there."""
        db = db or self.db
        writers = writers or [SqlWriter(url or db.url) for _ in range(count)]
        running = Writers(db, kafka or self.kafka, topic or self.source, writers, **options)
        self.defer(running.cancel)
        return running

    def proxy(self, target, **options):
        """A `Proxy` to a port, or to a Unix socket from another one."""
        listen = None if isinstance(target, int) else self.sockets / self._name("proxy")
        proxy = Proxy(target, listen, **options)
        self._servers.callback(proxy.refuse)
        return proxy

    def _own(self, server, *daemons):
        self._servers.callback(server.destroy)
        self._daemons += daemons
        for daemon in daemons:
            self._servers.callback(self._keep_log, daemon)
        return server

    def _keep_log(self, daemon):
        if daemon.log_path.exists():
            shutil.copy(daemon.log_path, self.folder / f"{self._name(daemon.log_path.parent.name)}.log")

    def empty_postgres(self, release=None):
        """A `Postgres` with no data yet."""
        postgres = Postgres(self.folder / self._name("postgres"), release)
        return self._own(postgres, postgres.daemon)

    def postgres(self, release=None, **settings):
        """A running private cluster."""
        return self.empty_postgres(release).init(**(LIGHT | settings)).start()

    def backup(self, original):
        """A base backup of a cluster, not yet started."""
        return self.empty_postgres(original.release).copy_from(original)

    def standby(self, primary, synchronous=False, name=None, port=None, **settings):
        """A streaming standby. `port` is where it reaches the primary, such as a proxy's."""
        name = name or f"standby{next(self._numbers)}"
        standby = self.backup(primary).follow(primary, name, port).configure(**settings).start()
        primary.await_standby(name, synchronous)
        return standby

    def pgbouncer(self, db=None, users=(), **settings):
        """A `PgBouncer` in transaction mode; connect to `db.url_for(port=bouncer.port)`."""
        db = db or self.db
        bouncer = PgBouncer(
            self.folder / self._name("pgbouncer"), db.postgres.port, [db.name, *users], **settings
        )
        return self._own(bouncer, bouncer.daemon).start()

    def kafka_cluster(
        self, nodes=1, properties=None, listeners=None, format_arguments=(), proxied=False, release=None
    ):
        """A running private `Kafka`, with a `KafkaClient` as `client`.

        If `proxied`, every client reaches each node through that node's `proxy`.
        """
        cluster = Kafka(self.folder / self._name("kafka"), nodes, listeners, release=release)
        self._own(cluster, *(node.daemon for node in cluster.nodes))
        for node in cluster.nodes if proxied else ():
            node.proxy = self.proxy(node.port)
            node.advertised_port = node.proxy.port
        cluster.init(QUICK_FAILOVER | (properties or {}), format_arguments).start()
        cluster.client = KafkaClient(cluster.brokers)
        return cluster

    def logs(self):
        """Titles and ends of the logs that explain a failure."""
        logs = [(process.name, process.log[-6000:]) for process in self.processes[-12:]]
        logs += [(str(d.log_path), d.log[-2000:]) for d in self._daemons if d.log_path.exists()]
        return [(title, text) for title, text in logs if text]

    def _stop_processes(self):
        """Stops them gently, so that the leak check runs, and yields what was wrong with any."""
        for process in self.processes:
            process.signal(signal.SIGTERM)
            process.thaw()
        for process in self.processes:
            try:
                status = process.wait(60)
            except subprocess.TimeoutExpired:
                process.kill()
                yield f"{process.name} ignored SIGTERM for a minute:\n{process.log[-4000:]}"
                continue
            if report := process.sanitizer_report():
                yield f"{process.name}:\n{report}"
            elif status in CRASHES:
                yield f"{process.name} died of {signal.Signals(-status).name}:\n{process.log[-4000:]}"
        for path in self.folder.glob("sanitizer.*"):
            if SANITIZER_REPORT.search(report := path.read_text(errors="replace")):
                yield report[:12000]

    def close(self):
        """Stops everything. Fails if any process crashed, hung or had a sanitizer report."""
        with self._servers:
            try:
                self._clients.close()
            finally:
                problems = list(self._stop_processes())
        if problems:
            raise AssertionError("\n\n".join(problems))
