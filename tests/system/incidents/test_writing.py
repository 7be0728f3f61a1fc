"""The incidents of docs/incidents.md that begin in the writer. Each test has the failure, then the fix."""

import signal
import sys
import threading
from collections import Counter

import grpc
import psycopg
import pytest
from aftercommit.v1 import outbox_pb2, outbox_pb2_grpc, work_pb2
from google.protobuf import json_format

from harness import wait_until
from harness.manual import block
from system.incidents.shop import PLACE_ORDER, Shipping, column, has_order, published, send, serve

SHIPPING = "subscriptions: {shipping: {topics: [orders], http: {url: 'http://127.0.0.1:8080'}}}"
WRITER = """
import os, signal, sys, psycopg, confluent_kafka
connection = psycopg.connect(sys.argv[1], autocommit=True)
{transaction}
if sys.argv[2] == "crash":
    os.kill(os.getpid(), signal.SIGKILL)
{hook}
"""
HOOK = """
producer = confluent_kafka.Producer({{"bootstrap.servers": "{brokers}"}})
producer.produce(topic="orders", key="{id}", headers={{"ce_type": "order.created"}})
producer.flush()
"""


def test_incident_1_a_message_is_consumed_before_the_commit(desk, db, topic):
    orders = topic("orders")
    shipping = Shipping(desk, has_order(db))
    desk.sidecar(SHIPPING)
    writer = db.connect()

    with writer.transaction():
        writer.execute("insert into orders (id) values (1)")
        send(desk, "orders", 1)
        assert shipping.outcome(1) == "dropped"

    writer.execute(desk.local(PLACE_ORDER).removesuffix("commit;\n"))
    db.emit(orders, "1")  # A later event passes while the transaction is open.
    wait_until(lambda: shipping.shipped)
    writer.execute("commit")
    assert shipping.outcome(42) == "shipped"
    assert shipping.dropped == [1]


def test_incident_2_a_rollback_leaves_an_orphan_file(desk, db, topic):
    invoices, bucket = topic("orders.invoices"), desk.folder / "bucket"
    bucket.mkdir()
    serve(desk, lambda request: (bucket / request.headers["ce-partitionkey"]).touch() or 204)
    sidecar = desk.sidecar(block("incidents.md", "invoices:"))
    order = block("incidents.md", "invoice.requested")
    db.execute("alter table orders add constraint too_small check (total > 10)")

    def files():
        sidecar.cli("wait", "--all-subscriptions")
        return sorted(path.name for path in bucket.iterdir())

    with pytest.raises(psycopg.errors.CheckViolation), db.connect() as writer, writer.transaction():
        send(desk, "orders.invoices", 1)
        writer.execute("insert into orders (id, total) values (1, 9.90)")
    wait_until((bucket / "1").exists)
    assert column(db, "select id from orders") == []

    with pytest.raises(psycopg.errors.CheckViolation):
        desk.sql(order)
    assert files() == ["1"]
    db.execute("alter table orders drop constraint too_small")
    desk.sql(order)
    assert files() == ["1", "42"]
    assert len(desk.lab.kafka.read(invoices)) == 2


def test_incident_3_a_crash_comes_between_the_commit_and_the_hook(lab, desk, db, kafka, topic, migrated):
    topic("orders")

    def write(transaction, hook, fate):
        program = desk.local(WRITER.format(transaction=transaction, hook=hook))
        return lab.run([sys.executable, "-c", program, db.url, fate], check=False).returncode

    for id, fate, status in ((1, "live", 0), (2, "crash", -signal.SIGKILL)):
        insert = f"connection.execute('insert into orders (id) values ({id})')"
        assert write(insert, HOOK.format(brokers=kafka.brokers, id=id), fate) == status
    assert write(block("incidents.md", "connection.transaction()"), "", "crash") == -signal.SIGKILL

    migrated.start()
    assert column(db, "select id from orders order by id") == [1, 2, 42]
    assert [key for key, _ in published(desk, "orders")] == [1, 42]


def test_incident_4_two_copies_of_a_request_meet_at_a_unique_key(lab, desk, db, topic, sidecar):
    topic("orders.tasks")
    outbox = outbox_pb2_grpc.OutboxStub(sidecar.channel())

    def race(handle):
        """Neither copy inserts until both have come that far."""
        with db.connect() as gate, gate.transaction():
            gate.execute("lock orders in share mode")
            copies = [lab.background(handle) for _ in range(2)]
            db.await_wait("Lock", 2)
        return sorted(copy.result(60) for copy in copies)

    def send_and_insert():
        assert not has_order(db)(1)
        for task in ("card.charge", "stock.reserve"):
            send(desk, "orders.tasks", 1, task)
        try:
            db.execute("insert into orders (id) values (1)")
        except psycopg.errors.UniqueViolation:
            return "refused"
        return "done"

    def commit():
        try:
            return "replayed" if outbox.Commit(request, 60).replayed else "done"
        except grpc.RpcError as error:
            return error.code().name

    def tasks(id):
        return Counter(type for key, type in published(desk, "orders.tasks") if key == id)

    assert race(send_and_insert) == ["done", "refused"]
    assert tasks(1) == {"card.charge": 2, "stock.reserve": 2}

    text = block("incidents.md", "request-7")
    request = json_format.Parse(desk.local(text), outbox_pb2.CommitRequest())
    assert race(commit) == ["done", "replayed"]
    assert tasks(42) == {"card.charge": 1, "stock.reserve": 1}

    request = json_format.Parse(desk.local(text.replace("42", "43")), outbox_pb2.CommitRequest())
    request.ClearField("idempotency_key")
    assert race(commit) == ["ALREADY_EXISTS", "done"]
    assert tasks(43) == {"card.charge": 1, "stock.reserve": 1}


def test_incident_8_a_long_import_meets_a_bad_row(lab, desk, db, kafka, topic, sidecar):
    orders = topic("orders")
    mended = [(str(id), "9.90") for id in range(1000)]
    spoiled = [*mended[:750], ("750", "nine"), *mended[751:]]
    other = db.connect(options="-c lock_timeout=100ms")
    touch_first_order = "insert into orders (id) values (0) on conflict (id) do update set status = 'paid'"

    with pytest.raises(psycopg.DataError), db.connect() as importer, importer.transaction():
        insert = "insert into orders (id, total) values (%s, %s)"
        importer.cursor().executemany(insert, spoiled[:500])
        with pytest.raises(psycopg.errors.LockNotAvailable):
            other.execute(touch_first_order)
        importer.cursor().executemany(insert, spoiled[500:])
    assert db.value("select count(*) from orders") == 0

    def run(rows):
        names = vars(outbox_pb2) | vars(work_pb2) | {"outbox": outbox_pb2_grpc.OutboxStub(sidecar.channel())}
        return desk.python(block("incidents.md", "ImportRequest"), **names, rows=rows)["progress"].committed

    def with_a_pause():
        yield from spoiled[:500]
        go_on.wait()
        yield from spoiled[500:]

    go_on = threading.Event()
    lab.defer(go_on.set)
    first = lab.background(run, with_a_pause())
    kafka.wait_for(orders, 500)
    other.execute(touch_first_order)
    go_on.set()
    assert first.exception(60).code() == grpc.StatusCode.INVALID_ARGUMENT
    assert db.value("select count(*) from orders") == 750

    assert run(mended) == db.value("select count(*) from orders") == 1000
    assert [key for key, _ in published(desk, "orders")] == list(range(1000))


def test_incident_11_stuck_orders_are_compensated_twice(lab, desk, db, topic, sidecar):
    topic("orders.refunds")
    db.execute("""insert into orders select i, 9.90, 'paid', now() - interval '1 day' from generate_series(1, 300) i;
                  insert into shipments select generate_series(1, 100);
                  insert into orders (id, status) values (301, 'paid')""")
    command = block("incidents.md", "reconcile refunds")
    stuck = range(101, 301)

    def refunds(wanted):
        return Counter(key for key, type in published(desk, "orders.refunds") if type == wanted)

    for _ in range(2):
        rows = db.rows(command.split('"')[1])
        records = [{"key": str(id), "headers": {"ce_type": "by.script"}} for id, _ in rows]
        lab.kafka.produce(desk.topic("orders.refunds"), records)
    assert refunds("by.script") == dict.fromkeys(stuck, 2)

    assert "200" in desk.shell(f"{command.strip()} --dry-run", sidecar).stdout
    assert not refunds("refund.requested")
    with db.connect() as gate, gate.transaction():
        gate.execute("lock shipments")
        people = [lab.background(desk.shell, command, sidecar) for _ in range(2)]
        db.await_wait("Lock", 2)
    for person in people:
        person.result(60)
    desk.shell(command, sidecar)
    assert refunds("refund.requested") == dict.fromkeys(stuck, 1)
