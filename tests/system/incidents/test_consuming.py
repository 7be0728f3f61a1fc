"""The incidents of docs/incidents.md that show in a consumer. Each test has the failure, then the fix."""

import json
import threading
import urllib.error
import urllib.request

import psycopg
import pytest

from harness import free_port, wait_until
from harness.manual import block
from system.check.shop import TOKEN, Replica
from system.incidents.conftest import TABLES
from system.incidents.shop import PLACE_ORDER, Shipping, column, has_order, serve, without_check

PARKED = "select count(*) from aftercommit.inbox_parked_events where state = %s"


def place_order(desk, id, db=None):
    desk.sql(PLACE_ORDER.replace("42", str(id)), db)


def post(url, headers=None):
    return urllib.request.urlopen(urllib.request.Request(url, b"{}", headers or {}), timeout=60).status


def test_incident_5_a_payment_callback_arrives_before_its_order(desk, db, topic):
    def mark_paid(request):
        db.execute("update orders set status = 'paid' where id = %s", [request.headers["ce-subject"]])
        return 200

    topic("orders.payments")
    handler = serve(desk, mark_paid)
    sidecar = desk.sidecar(block("incidents.md", "payments:"))

    with db.connect() as writer, writer.transaction():
        writer.execute("insert into orders (id) values (1), (42)")
        assert post(handler.url, {"ce-subject": "1"}) == 200
        desk.sql(block("incidents.md", "payment.received"))
        wait_until(lambda: db.value(PARKED, ["waiting"]), what="the early callback to be parked")
    sidecar.cli("wait", "--all-subscriptions")
    assert db.rows("select id, status from orders order by id") == [(1, "created"), (42, "paid")]
    assert [request.headers["ce-subject"] for request in handler.requests] == ["1", "42"]


def test_incident_6_a_consumer_reads_a_lagging_replica(lab, desk, db, source, topic):
    topic("orders")
    replica = Replica(lab)
    replica.primary.execute(TABLES)
    lab.sidecar(replica.primary)
    replica.pause()
    shipping = Shipping(desk, has_order(replica.db))
    desk.file("/run/secrets/replica-url", replica.url)
    config = block("incidents.md", "replica-url")

    trusting = desk.sidecar(without_check(config), source=f"{source}-shipping")
    place_order(desk, 1, replica.primary)
    assert shipping.outcome(1) == "dropped"
    trusting.stop()

    desk.sidecar(config, source=f"{source}-shipping")
    place_order(desk, 42, replica.primary)
    wait_until(lambda: db.value(PARKED, ["waiting"]), what="the event to wait for the replica")
    replica.resume()
    assert shipping.outcome(42) == "shipped"
    assert shipping.dropped == [1]


def test_incident_7_a_calls_b_and_c_asks_b(lab, desk, db, source, topic):
    orders = topic("orders")
    desk.places["orders:7465"] = desk.places["0.0.0.0:7465"] = f"127.0.0.1:{free_port()}"
    desk.file("/run/secrets/check-token", TOKEN)
    desk.certify()
    owner = desk.sidecar(block("checks.md", "entities:"))
    shipping, config = Shipping(desk, has_order(db)), block("incidents.md", "orders:7465")
    as_shipping = {"db": lab.database(), "source": f"{source}-shipping"}

    # Checkout has an outbox, and has listed a topic that is not its own.
    trusting = desk.sidecar(without_check(config), **as_shipping)
    announcer = lab.database()
    lab.sidecar(announcer, source=f"{source}-checkout", topics=orders)
    with db.connect() as accepted, accepted.transaction():
        accepted.execute("insert into orders (id) values (1)")
        announcer.emit(orders, "1", "order.created")
        assert shipping.outcome(1) == "dropped"
    trusting.stop()

    checkout = lab.database()
    lab.sidecar(checkout, start=False, source=f"{source}-checkout").cli("migrate")
    with pytest.raises(psycopg.Error) as refusal:
        checkout.emit(orders, "42", "order.created")
    assert refusal.value.sqlstate == "AC001"
    checking = desk.sidecar(config, **as_shipping)
    with db.connect() as accepted:
        accepted.execute(desk.local(PLACE_ORDER).removesuffix("commit;\n"))
        owner.cli("wait")
        checking.cli("wait", "--all-subscriptions")
        assert (shipping.shipped, shipping.dropped) == ([], [1])
        accepted.execute("commit")
    assert shipping.outcome(42) == "shipped"
    assert shipping.requests[-1].headers["aftercommit-presence"] == "present"


def test_incident_9_an_order_is_cancelled_while_its_event_is_in_a_backlog(desk, db, topic, migrated):
    topic("orders")
    shipping, config = Shipping(desk, has_order(db)), block("incidents.md", "when:")

    def work_off(config, cancelled, kept):
        place_order(desk, cancelled)
        place_order(desk, kept)
        db.execute("update orders set status = 'cancelled' where id = %s", [cancelled])
        sidecar = desk.sidecar(config)
        sidecar.cli("wait", "--all-subscriptions")
        sidecar.stop()

    work_off(without_check(config), cancelled=1, kept=2)
    assert sorted(shipping.shipped) == [1, 2]

    work_off(config, cancelled=3, kept=4)
    assert sorted(shipping.shipped) == [1, 2, 4]
    assert db.value("select skipped_state from aftercommit.inbox_subscriptions") == 1


class MailService:
    """Hangs until `answer` is set, and then fails until it is `mended`."""

    def __init__(self, desk):
        self.answer, self.mended, self.sent = threading.Event(), False, []
        self.endpoint = serve(desk, self._handle, "https://mail.example.com")
        desk.lab.defer(self.answer.set)

    def _handle(self, request):
        self.answer.wait()
        if not self.mended:
            return 503
        self.sent.append((request.headers["authorization"], json.loads(request.body)))
        return 200


def test_incident_10_the_email_service_hangs_and_then_fails(lab, desk, db, topic):
    topic("orders.mail")
    mail = MailService(desk)
    requests = mail.endpoint.requests

    def order_and_mail():
        with db.connect() as writer, writer.transaction():
            writer.execute("insert into orders (id) values (1)")
            post(mail.endpoint.url)

    ordering = lab.background(order_and_mail)
    wait_until(lambda: requests)
    assert column(db, "select id from orders") == []
    mail.answer.set()
    assert isinstance(ordering.exception(60), urllib.error.HTTPError)
    assert column(db, "select id from orders") == []

    mail.answer.clear()
    requests.clear()
    desk.file("/run/secrets/mail", "Bearer KEY\n")
    desk.places["backoff: 10s"] = "backoff: 10ms"
    sidecar = desk.sidecar(block("incidents.md", "mail.example.com/v1"))
    desk.sql(block("incidents.md", "mail.requested"))
    wait_until(lambda: requests)
    assert column(db, "select id from orders for update nowait") == [42]
    mail.answer.set()
    wait_until(lambda: db.value(PARKED, ["dead"]), what="the attempts to run out")
    assert len(requests) == 5

    mail.mended = True
    assert "HTTP 503" in desk.shell(block("incidents.md", "parked retry"), sidecar).stdout
    sidecar.cli("wait", "--all-subscriptions")
    assert mail.sent == [("Bearer KEY", {"to": "ada@example.com"})]
    assert column(db, "select id from orders") == [42]
