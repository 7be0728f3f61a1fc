"""The manual's commands for operators, each in the situation that it is for."""

import json
import re
import shlex
import time
from pathlib import Path

from harness import wait_until
from harness.manual import block
from system.debezium.tables import OUTBOX, insert
from system.incidents.shop import PLACE_ORDER, published, serve
from system.operate.tools import POISON, audit, await_parked, small_topic


def shape(text):
    return re.sub(r"\d+", "0", text)


class Billing:
    """A subscription whose service answers with `status`."""

    def __init__(self, desk, topic, status):
        self.status = status
        self.topic = topic("orders.payments")
        self.endpoint = serve(desk, lambda request: self.status)
        keys = {"topics": [self.topic], "retry.backoff": "1h", "retry.max_backoff": "1h"}
        keys["http"] = {"url": self.endpoint.url}
        self.sidecar = desk.lab.sidecar(config={"subscriptions": {"billing": keys}})


def test_status_doctor_and_a_replay(desk, db, sidecar):
    desk.sql(PLACE_ORDER)
    sidecar.cli("wait")
    assert "canary" in desk.shell(block("runbook.md", "aftercommit status"), sidecar).stdout
    assert re.search(r"\b1 event", desk.shell(block("operations.md", "--resend"), sidecar).stdout)


def test_the_output_that_is_shown_is_what_is_printed(desk, db, source, topic):
    billing, story = Billing(desk, topic, 422), block("operations.md", "$ aftercommit events")
    db.emit(billing.topic, "70412", "payment.captured", id=re.search(r"id=(\S+)", story)[1])
    db.emit(billing.topic, "70412", "payment.refunded")
    await_parked(billing.sidecar, "--state", "dead", count=1)
    await_parked(billing.sidecar, "--state", "held", count=1)
    billing.sidecar.cli("wait", "--ignore-parked")
    for session in (story, block("operations.md", "$ aftercommit status")):
        command, shown = session.removeprefix("$ ").removesuffix("...\n").split("\n", 1)
        printed = (
            desk.shell(command, billing.sidecar).stdout.replace(f"{source}.", "").replace(source, "orders")
        )
        assert shape(printed).startswith(shape(shown))


def test_a_dead_event_is_retried(desk, db, topic):
    billing = Billing(desk, topic, 422)
    db.emit(billing.topic, payload="the payload", id="ID")
    await_parked(billing.sidecar, "--state", "dead", count=1)
    billing.status = 204
    assert "the payload" in desk.shell(block("runbook.md", "parked show"), billing.sidecar).stdout
    billing.endpoint.wait_for("ID", 2)


def test_a_failing_subscription_is_paused_and_resumed(desk, db, topic):
    billing = Billing(desk, topic, 503)
    id = db.emit(billing.topic)
    wait_until(lambda: db.value("select true from aftercommit.inbox_parked_events where state = 'waiting'"))
    billing.status = 204
    desk.shell(block("runbook.md", "aftercommit pause"), billing.sidecar)
    assert len(billing.endpoint.of(id)) == 2


def test_a_held_topic_is_released(lab, desk, db, kafka, topic):
    sidecar = lab.sidecar(relay_create_topics=False, relay_cursor_topic=topic("cursor", "compact"))
    id = db.emit(desk.topic("orders"))
    await_parked(sidecar, "--relay", count=1)
    sidecar.stop()  # Or it could be first to retry.
    orders = topic("orders")
    commands = lab.background(desk.shell, block("runbook.md", "aftercommit wait\n"), sidecar)
    wait_until(lambda: audit(db) or commands.done())
    sidecar.start()
    commands.result(60)
    assert [record.id for record in kafka.read(orders)] == [id]


def test_a_refused_event_is_retried_replaced_or_skipped(lab, desk, db, kafka, sidecar):
    small_topic(kafka, orders := desk.topic("orders"))
    db.emit(orders, payload=POISON, id="ID")
    behind = db.emit(orders)
    await_parked(sidecar, "--relay", count=2)
    sidecar.stop()
    desk.file("smaller.json", "{}")
    desk.shell(block("runbook.md", "parked replace"), sidecar)
    sidecar.start().cli("wait")
    assert len(audit(db)) == 3
    assert [record.id for record in kafka.read(orders)] == [behind]


def test_the_consoles_token(lab, desk):
    sidecar = lab.sidecar(start=False)
    script = block("operations.md", "ADMIN_TOKEN").replace("aftercommit run", "exec aftercommit run")
    sidecar.process = desk.spawn(script, sidecar)
    sidecar.wait_ready()
    token = re.search(r"ADMIN_TOKEN=(\w+)", Path(f"/proc/{sidecar.pid}/environ").read_text())[1]
    assert sidecar.http("POST", "/api/events", "{}").status == 401
    assert sidecar.http("POST", "/api/events", "{}", {"Authorization": f"Bearer {token}"}).status == 200


def test_a_scheduled_reconcile(desk, db, kafka, topic):
    orders = topic("orders")
    db.execute("insert into orders values (1), (2); insert into shipments values (1)")
    desk.sidecar(block("operations.md", "reconciles:"))
    kafka.wait_for(orders)
    assert published(desk, "orders") == [(2, "order.unshipped")]


def test_a_claim_and_the_warning_of_two_owners(lab, desk, kafka, source):
    owners = f"{source}-owners"
    rival = json.loads(block("ownership.md", "expires_ms"))
    sidecar = lab.sidecar(topics=",".join(rival["topics"]), ownership_interval="100ms")
    assert (
        kafka.wait_for(owners)[0].json() | {"service": "orders", "expires_ms": rival["expires_ms"]} == rival
    )
    rival |= {
        "service": "billing",
        "topics": ["orders.eu.paid"],
        "expires_ms": int(time.time() + 3600) * 1000,
    }
    kafka.produce(owners, [{"key": "billing/1", "value": json.dumps(rival)}])
    sidecar.wait_log(re.escape(block("ownership.md", "both claim").replace('"orders"', f'"{source}"')))


def test_adopting_an_outbox_table(desk, db, migrated):
    db.execute(OUTBOX)
    commands = block("debezium.md", "--dry-run")
    migrated.cli("migrate", topics=desk.exports(commands.splitlines()[0])["AFTERCOMMIT_TOPICS"])
    assert "create trigger" in desk.shell(commands, migrated).stdout.lower()
    with db.connect() as service, service.transaction():
        insert(service, "order")
        assert service.execute("select topic from aftercommit.pending()").fetchall() == [
            ("outbox.event.order",)
        ]


def test_the_cutover_and_the_way_back(lab, desk, source):
    """pg_recvlogical stands in for the connector; debezium/test_debezium.py has the real one."""
    db = lab.database(lab.postgres(wal_level="logical"))
    admin = {"AFTERCOMMIT_DATABASE_URL": db.url_for("postgres")}
    options = shlex.split(
        "--start -S debezium -o proto_version=1 -o publication_names=dbz_publication -f - -F 1 -s 1"
    )

    def sql(text):
        desk.sql(text, db, "postgres")

    def connector():
        sql(block("debezium.md", "pg_create_logical_replication_slot"))
        return lambda: lab.spawn([db.postgres.bin / "pg_recvlogical", "-d", db.url_for("postgres"), *options])

    db.execute(OUTBOX)
    sql("create publication dbz_publication for all tables")
    reader, service = connector()(), db.connect()
    reader.wait_log(insert(service, source))

    sql(block("debezium.md", "drop publication"))
    sidecar = lab.sidecar(db, topics="outbox.event.*")
    desk.shell(block("debezium.md", "outbox --slot"), sidecar, admin)
    ours = insert(service, source)
    reader.kill()
    wait_until(lambda: not db.value("select active from pg_replication_slots"))
    sql(block("debezium.md", "pg_drop_replication_slot"))

    start = connector()
    desk.shell(block("debezium.md", "--undo"), sidecar, admin)
    theirs = insert(service, source)
    reader = start()
    reader.wait_log(theirs)
    assert ours not in reader.stdout
    assert [record.id for record in lab.published(f"outbox.event.{source}", db)] == [ours]
