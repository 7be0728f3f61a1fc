"""The manual's snippets for consumers."""

import json

import psycopg
import standardwebhooks

from harness import free_port, install, wait_until
from harness.manual import block
from system.check.shop import TOKEN
from system.inbox.clients import ACK, Stream, consumer
from system.incidents.shop import PLACE_ORDER, column, serve


def test_a_stream_and_an_http_subscription(desk, db, topic):
    orders, payments = topic("orders"), topic("payments")
    receipts = serve(desk, lambda request: 204)
    stream = Stream(desk.sidecar(block("subscriptions.md", "receipts:"), topics=f"{orders},{payments}"))
    db.emit(orders, type="order.repriced")
    created = db.emit(orders, type="order.created")
    assert stream.take().event_id == created
    receipts.wait_for(db.emit(payments))


def test_a_signed_request_and_a_response_with_statements(lab, desk, db, kafka, source):
    desk.shell(block("subscriptions.md", "whsec_"))
    secret = desk.folder / "signing-secret"
    answer = desk.local(block("subscriptions.md", "shipment.created")).encode()
    endpoint = serve(desk, lambda request: (200, ACK, answer))
    consumer(lab, http={"url": endpoint.url, "signing_secret_file": str(secret), "allow_statements": True})
    [request] = endpoint.wait_for(db.emit(source, payload='{"total": 1}'))

    given = {"secret": secret.read_text().strip(), "body": request.body, "headers": dict(request.headers)}
    names = desk.python(block("subscriptions.md", ".verify("), standardwebhooks=standardwebhooks, **given)
    assert names["payload"] == {"total": 1}
    assert kafka.wait_for(desk.topic("shipping"))[0].headers["ce_type"] == "shipment.created"
    assert column(db, "select order_id from shipments") == [42]


def test_claim(db, migrated):
    begin, claim, work = block("consumers.md", "aftercommit.claim(").split("\n", 2)
    cursor = psycopg.RawCursor(db.connect())
    for _ in range(2):
        cursor.execute(begin)
        [is_first] = cursor.execute(claim, ["an-idempotency-key"]).fetchone()
        cursor.execute(work if is_first else "rollback")
    assert column(db, "select order_id from shipments") == [42]


def test_retrying_dead_events_in_sql(lab, desk, db, source):
    stream = Stream(consumer(lab))
    id = db.emit(source)
    stream.answer("reject", stream.next())
    wait_until(lambda: db.value("select true from aftercommit.inbox_parked_events where state = 'dead'"))
    desk.sql(block("consumers.md", "inbox_retry("))
    assert stream.take().event_id == id


def test_checks_by_grpcurl_and_in_sql(lab, desk, db, kafka, topic):
    orders = topic("orders")
    desk.places["orders:7465"] = desk.places["0.0.0.0:7465"] = f"127.0.0.1:{free_port()}"
    desk.file("/run/secrets/check-token", f"{TOKEN}\n")
    desk.certify()
    desk.provide(install("grpcurl"))
    desk.sidecar(block("checks.md", "entities:"))
    desk.sql(PLACE_ORDER)
    token = kafka.wait_for(orders)[0].headers["ce_committoken"]

    asked = desk.shell(block("checks.md", "grpcurl"), env={"COMMIT_TOKEN": token})
    assert json.loads(asked.stdout)["answers"] == [
        {"presence": "PRESENCE_PRESENT", "matches": True, "columns": {"status": "created"}}
    ]

    role = desk.places["checker"] = db.create_role("checker")
    desk.sql(block("checks.md", "grant usage"))
    cursor, query = psycopg.RawCursor(db.connect(role)), block("checks.md", "caught_up")
    assert [cursor.execute(query, [token, id]).fetchone() for id in (42, 43)] == [
        (True, "created"),
        (True, None),
    ]
