"""The Spring Boot example, compiled and run."""

import http.client
import json
import os
import shutil
import signal

import pytest

from harness import ROOT, free_port, install, wait_until
from harness.manual import block
from stack.kafka import LIGHT_JVM

pytestmark = pytest.mark.java

EXAMPLE = ROOT / "sdk/examples/spring"
CUSTOMER = 'O\'Neil "é😀" \\ ?'


def start_example(lab, db, kafka, source):
    """Returns the process, and a function that sends it a request."""
    jars, classes, port = install("jars", EXAMPLE / "pom.xml"), lab.folder / "classes", free_port()
    options = ["--release", "25", "-parameters", "-proc:none", *(f"-J{option}" for option in LIGHT_JVM)]
    lab.run(["javac", *options, "-cp", f"{jars}/*", "-d", classes, *EXAMPLE.rglob("*.java")], timeout=200)
    settings = {
        "server.port": port,
        "spring.datasource.url": f"jdbc:postgresql://127.0.0.1:{db.postgres.port}/{db.name}?user={db.name}",
        "spring.kafka.bootstrap-servers": kafka.brokers,
        "spring.kafka.consumer.group-id": source,
        "orders.topic": source,
    }
    path = f"{classes}:{EXAMPLE}/src/main/resources:{jars}/*"
    flags = [f"--{name}={value}" for name, value in settings.items()]
    process = lab.spawn(["java", *LIGHT_JVM, "-cp", path, "example.orders.Application", *flags])
    process.wait_log("Started Application", timeout=240)

    def request(method, path, body):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        lab.defer(connection.close)
        connection.request(
            method, path, json.dumps(body), {"Content-Type": "application/json", "Tenant": 'a"b'}
        )
        return connection.getresponse().status

    return process, request


@pytest.mark.timeout(600)
def test_p1_p4_emit_in_a_jpa_transaction_and_claim_in_a_listener(lab, sidecar, db, kafka, source):
    kafka.create_topic(source, partitions=1)
    process, request = start_example(lab, db, kafka, source)

    def shipments(count):
        query = "select * from shipments order by 1"
        return process.wait_for(lambda: len(rows := db.rows(query)) >= count and rows, 120)

    assert request("POST", "/orders", {"customer": CUSTOMER, "total": 9.9}) == 200
    assert request("PUT", "/orders/1/total", -1) == 500
    assert request("PUT", "/orders/1/total", 12) == 200
    created, repriced = lab.published()
    assert (created.key, created.json()) == (b"1", {"customer": CUSTOMER, "total": 9.9})
    assert (created.headers["content-type"], created.headers["ce_tenant"]) == ("application/json", 'a"b')
    assert (repriced.headers["ce_type"], repriced.json()["total"]) == ("order.repriced", 12)
    assert shipments(1) == [(1, CUSTOMER, 'a"b')]

    # A repeat is skipped, and an attempt that fails gives its claim back.
    db.execute("""create sequence attempts;
                  alter table shipments add check (order_id = 1 or nextval('attempts') > 1)""")
    kafka.produce(source, [{"key": created.key, "value": created.value, "headers": created.raw_headers}])
    assert request("POST", "/orders", {"customer": "second", "total": 1}) == 200
    assert shipments(2) == [(1, CUSTOMER, 'a"b'), (2, "second", 'a"b')]
    assert db.value("select last_value from attempts") == 2


@pytest.mark.timeout(900)
def test_the_manuals_commands_run_the_example(lab, desk, sidecar, db, kafka, source):
    install("maven")
    install("apt", "curl")
    shutil.copytree(EXAMPLE, desk.folder / "sdk/examples/spring")
    kafka.create_topic(source, partitions=1)
    port = free_port()
    desk.places |= {
        "5432/app?user=app": f"{db.postgres.port}/{db.name}?user={db.name}",
        "127.0.0.1:9092": kafka.brokers,
        "127.0.0.1:8080": f"127.0.0.1:{port}",
    }
    env = {"SERVER_PORT": str(port), "ORDERS_TOPIC": source, "SPRING_KAFKA_CONSUMER_GROUPID": source}
    shell = desk.spawn(block("spring.md", "mvn "), env=env, start_new_session=True)
    lab.defer(lambda: os.killpg(shell.pid, signal.SIGKILL))
    assert shell.wait(800) == 0, shell.log
    assert wait_until(lambda: db.rows("select * from shipments"), 120) == [(1, "Ada", "acme")]
