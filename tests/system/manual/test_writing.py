"""The manual's snippets for writers."""

import pytest
from aftercommit.v1 import outbox_pb2, outbox_pb2_grpc
from google.protobuf import json_format

from harness import install
from harness.manual import block
from system.trace.test_trace import Collector


def test_emitting_from_sql(lab, desk, db, topic, sidecar):
    orders = topic("orders")
    desk.sql(block("README.md", "aftercommit.emit("))
    desk.sql(block("emit.md", "insert into orders"))
    assert [(r.key, r.json()) for r in lab.published(orders)] == [(b"42", {"total": 9.9})] * 2
    assert db.value("select id from orders") == 42


def test_the_schema_script_and_the_grants_let_weak_roles_work(lab, desk, db, kafka, source):
    roles = {"orders_sidecar": db.create_role("sidecar"), "orders_service": db.create_role("service")}
    desk.places |= roles | {"--source orders": f"--source {source}"}
    desk.provide(db.postgres.bin / "psql")
    desk.shell(block("emit.md", "migrate --print"), env={"OWNER_URL": db.url})
    desk.sql(block("emit.md", "grant usage"))
    lab.sidecar(database_url=db.url_for(roles["orders_sidecar"]))
    desk.sql(block("README.md", "aftercommit.emit("), user=roles["orders_service"])
    assert kafka.wait_for(desk.topic("orders"))[0].key == b"42"


def test_commit_by_grpcurl(lab, desk, db, topic, sidecar):
    orders = topic("orders")
    desk.provide(install("grpcurl"))
    desk.places["/tmp/aftercommit-$(id -u)/rpc.sock"] = sidecar.socket
    answer = desk.shell(block("rpc.md", "grpcurl")).stdout
    [record] = lab.published(orders)
    assert record.id in answer
    assert db.value("select id from orders") == 42


def test_commit_with_a_generated_id(lab, desk, db, topic, sidecar):
    orders = topic("orders")
    db.execute("""alter table orders alter id add generated always as identity (start 7);
                  create table lines (order_id bigint)""")
    request = json_format.Parse(desk.local(block("rpc.md", "from_rows")), outbox_pb2.CommitRequest())
    outbox_pb2_grpc.OutboxStub(sidecar.channel()).Commit(request, 60)
    [record] = lab.published(orders)
    assert (record.key, record.json()) == (b"7", {"id": 7, "total": pytest.approx(9.9)})
    assert db.value("select order_id from lines") == 7


def test_tracing(lab, desk, topic):
    orders, collector = topic("orders"), Collector(lab)
    desk.places["http://collector:4318"] = collector.env.pop("OTEL_EXPORTER_OTLP_ENDPOINT")
    lab.sidecar(env=collector.env | desk.exports(block("tracing.md", "export ")))
    desk.sql(block("tracing.md", "traceparent"))
    [record] = lab.published(orders)
    assert [span.name for span in collector.trace(record.headers["traceparent"])] == [f"send {orders}"]
