"""Times `status`, `events` and the console's requests on a database full of retained events."""

import argparse
import contextlib
import hashlib
import json
import os
import shutil
import statistics
import tempfile
import time
import urllib.error
import urllib.request
import uuid
from pathlib import Path

import psycopg

from bench.meter import cpu_seconds
from harness.build import program
from harness.process import Process
from harness.proxy import Proxy
from stack.host import free_port, wait_until
from stack.postgres import Postgres

TOKEN = "the-benchmarks-token"
POSTGRES = {"shared_buffers": "1GB", "wal_level": "minimal", "max_wal_senders": 0, "max_wal_size": "8GB"}


class Bench:
    """Kafka is away, as it may be when an operator looks. Nothing that is timed uses it."""

    def __init__(self, options, exits):
        self.options = options
        self.folder = Path(tempfile.mkdtemp(prefix="aftercommit-bench-"))
        self.folder.chmod(0o755)
        exits.callback(shutil.rmtree, self.folder)
        self.postgres = Postgres(self.folder / "postgres")
        exits.callback(self.postgres.destroy)
        self.postgres.init(**POSTGRES).start()
        self.db = exits.enter_context(psycopg.connect(self.postgres.url(), autocommit=True))
        kafka = Proxy(self.postgres.port)
        kafka.refuse()
        self.env = {
            "AFTERCOMMIT_SOURCE": "orders",
            "AFTERCOMMIT_DATABASE_URL": self.postgres.url(),
            "AFTERCOMMIT_KAFKA_BROKERS": f"127.0.0.1:{kafka.port}",
            "AFTERCOMMIT_SOCKET": str(self.folder / "sidecar.sock"),
            "AFTERCOMMIT_ADMIN_LISTEN": f"127.0.0.1:{free_port()}",
            "AFTERCOMMIT_ADMIN_TOKEN": TOKEN,
        }

    def load(self, name, **variables):
        settings = "".join(f"\\set {key} {value}\n" for key, value in variables.items())
        self.postgres.sql(settings + Path(__file__).with_name(name).read_text())

    def digest(self):
        """Does at once what the sidecars would have done along the way."""
        pid = self.db.info.backend_pid
        before = cpu_seconds(pid)
        self.db.execute("do $$ begin while aftercommit.op_digest() loop commit; end loop; end $$")
        cpu_us = (cpu_seconds(pid) - before) * 1e6 / self.options.events
        size = self.db.execute("select pg_total_relation_size('aftercommit.digest')").fetchone()[0]
        print(
            f"Digests: {cpu_us:.1f} µs of database CPU and {size / self.options.events:.0f} bytes per event."
        )

    def spawn(self, *arguments):
        return Process([program("aftercommit"), *arguments], self.folder / arguments[0], self.env)

    def command(self, *arguments, found=None):
        process = self.spawn(*arguments, "--json")
        assert process.popen.wait() in (0, 3), process.log
        assert found is None or len(json.loads(process.stdout)["events"]) == found, process.log

    def request(self, path, fields=None):
        url = f"http://{self.env['AFTERCOMMIT_ADMIN_LISTEN']}/{path}"
        body = None if fields is None else json.dumps(fields).encode()
        request = urllib.request.Request(url, body, {"Authorization": f"Bearer {TOKEN}"})
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()
        except urllib.error.HTTPError as error:
            assert json.load(error)["health"] == "stalled"

    def is_up(self):
        with contextlib.suppress(OSError):
            return self.request("healthz")

    def sidecar_cpu_seconds(self):
        """Of the database processes that serve the sidecar's HTTP requests."""
        names = ["aftercommit status", "aftercommit console"]
        pids = self.db.execute("select pid from pg_stat_activity where application_name = any (%s)", [names])
        return sum(cpu_seconds(pid) for (pid,) in pids)

    def table(self, title, cases):
        print(f"\n| {title} | Median, ms | Worst, ms | Database CPU, ms |\n|---|--:|--:|--:|")
        for name, case in cases.items():
            case(0)
            times = []
            before = self.sidecar_cpu_seconds()
            for i in range(1, self.options.repeats + 1):
                time.sleep(0.05)
                began = time.perf_counter()
                case(i)
                times.append((time.perf_counter() - began) * 1000)
            cpu_ms = (self.sidecar_cpu_seconds() - before) * 1000 / len(times)
            cpu = "" if name.startswith("`") else f"{cpu_ms:.0f}"
            print(f"| {name} | {statistics.median(times):.0f} | {max(times):.0f} | {cpu} |", flush=True)


def cases(bench):
    """Each repeat looks for another event."""
    events = bench.options.events

    def order(i):
        return str((i + 1) * 104729 % (events // 3))

    def id(i):
        return str(uuid.UUID(hashlib.md5(str((i + 1) * 1299709 % events).encode()).hexdigest()))

    def any_field(i):
        for field in ("id", "key", "subject", "type"):
            bench.request("api/events", {field: order(i)})

    return {
        "`status`": lambda i: bench.command("status"),
        "`events`": lambda i: bench.command("events", found=20),
        "`events ID`": lambda i: bench.command("events", id(i), found=1),
        "`events --key`": lambda i: bench.command("events", "--key", order(i)),
        "`events --subject`": lambda i: bench.command("events", "--subject", f"orders/{order(i)}"),
        "`events --type`, a rare one": lambda i: bench.command("events", "--type", "order.disputed"),
        "`events --until`": lambda i: bench.command("events", "--until", f"{i % 11 + 1}h", found=20),
        "/metrics": lambda i: bench.request("metrics"),
        "Console: status and charts": lambda i: (bench.request("statusz"), bench.request("statusz/history")),
        "Console: newest events": lambda i: bench.request("api/events", {}),
        "Console: search by id": lambda i: bench.request("api/events", {"id": id(i)}),
        "Console: search in all four fields": any_field,
        "Console: parked events": lambda i: bench.request("api/parked", {}),
    }


def main():
    parser = argparse.ArgumentParser(prog="./run bench-operate", description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000, help="retained events")
    parser.add_argument("--batch", type=int, default=100, help="transactions per batch")
    parser.add_argument(
        "--stuck", type=int, default=1_000_000, help="backlog, parked and delayed events, each"
    )
    parser.add_argument("--repeats", type=int, default=20)
    options = parser.parse_args()
    with contextlib.ExitStack() as exits:
        bench = Bench(options, exits)
        assert bench.spawn("migrate").wait() == 0
        bench.load("fill.sql", events=options.events, batch=options.batch)
        bench.digest()
        exits.callback(bench.spawn("run").stop)
        wait_until(bench.is_up)
        print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}.")
        timed = cases(bench)
        bench.table(f"{options.events:,} retained", timed)
        if options.stuck:
            bench.load("incident.sql", events=options.stuck)
            names = [
                "`status`",
                "/metrics",
                "Console: newest events",
                "Console: search by id",
                "Console: parked events",
            ]
            bench.table(
                f"And {options.stuck:,} each of backlog, parked and delayed", {n: timed[n] for n in names}
            )


main()
