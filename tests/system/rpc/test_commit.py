"""Outbox.Commit, with the stock Python client and grpcurl."""

import datetime
import json
import uuid

import pytest
from aftercommit.v1 import outbox_pb2, work_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from harness import wait_until
from system.rpc.calls import TIMEOUT, TRACEPARENT, Code, Outbox, fails, insert, keys, sql, stored, values


def test_grpcurl_needs_no_proto_file(lab, db, sidecar, kafka, source):
    request = {
        "idempotency_key": "req-42",
        "statements": [
            {
                "sql": "insert into orders(id, total) values ($1, $2)",
                "params": [{"text": "42"}, {"text": "9.90"}],
                "expect_rows": 1,
            }
        ],
        "events": [{"topic": source, "key": "42", "type": "order.created", "json": '{"total": 9.90}'}],
    }
    target = ("-plaintext", f"unix:{sidecar.socket}")
    answer = json.loads(
        lab.grpcurl("-d", json.dumps(request), *target, "aftercommit.v1.Outbox/Commit").stdout
    )
    [record] = kafka.wait_for(source, 1)
    assert (record.key, record.value, [record.id]) == (b"42", b'{"total": 9.90}', answer["eventIds"])
    assert uuid.UUID(record.id).version == 4
    assert {"aftercommit.v1.Outbox", "grpc.health.v1.Health"} <= set(
        lab.grpcurl(*target, "list").stdout.split()
    )
    assert "rpc Transact" in lab.grpcurl(*target, "describe").stdout
    v1alpha = ProtoReflectionDescriptorDatabase(sidecar.channel())
    assert (
        v1alpha.FindFileContainingSymbol("aftercommit.v1.Outbox.Commit").name == "aftercommit/v1/outbox.proto"
    )
    with pytest.raises(KeyError):
        v1alpha.FindFileContainingSymbol("aftercommit.v1.Outboxes")


def test_health_follows_the_database(lab, db):
    proxy = lab.proxy(db.postgres.port)
    outbox = Outbox(lab.sidecar(database_url=db.url_for(port=proxy.port)))
    health = health_pb2_grpc.HealthStub(outbox.sidecar.channel())
    status = health_pb2.HealthCheckResponse
    watch = health.Watch(health_pb2.HealthCheckRequest(service="aftercommit.v1.Outbox"), timeout=TIMEOUT)
    assert next(watch).status == status.SERVING
    with fails(Code.NOT_FOUND):
        health.Check(health_pb2.HealthCheckRequest(service="other"))
    proxy.refuse()
    assert next(watch).status == health.Check(health_pb2.HealthCheckRequest()).status == status.NOT_SERVING
    with fails(Code.UNAVAILABLE) as told:
        outbox.order(1)
    assert told.outcome == "not-committed"
    proxy.heal()
    assert next(watch).status == status.SERVING
    outbox.order(1)


def test_parameters_and_rows_keep_their_values(outbox):
    params = ("", "é'; --", b"", b"\0\xff", None, -(2**63), 0.1, float("inf"), False)
    query = (
        "select $1::text, $2::text as named, $3, $4, $5::int, $6::bigint, $7::numeric, $8::float8, $9::bool"
    )
    one, none, many = outbox.commit(
        sql(query, *params),
        sql("select id from orders"),
        sql("insert into orders select generate_series(1, 3);"),
    ).results
    assert values(one) == [["", "é'; --", b"", b"\0\xff", None, str(-(2**63)), "0.1", "Infinity", "f"]]
    assert (one.columns[1].name, one.columns[1].type_oid) == ("named", 25)
    assert (len(none.columns), none.row_count, many.row_count) == (1, 0, 3)


def test_payloads_and_keys_pass_untouched(outbox, kafka, source):
    registry_framed = b"\x00\x00\x00\x00\x2a\x00\x0a\x03\xff\x00\xfe"
    events = [
        outbox.event(data=registry_framed, content_type="application/x-protobuf", subject="s", id="own"),
        outbox.event(json=' {"b": 1e999,\n"a": "\\u0000"} '),
        outbox.event(text=""),
        outbox.event(data=b""),
        outbox.event(),
        outbox.event(key=None, text="no key"),
        outbox.event(key="", text="empty key"),
        outbox.event(key=None, key_bytes=b"\0\xff", text="bytes key", headers={"h": 'é"\\', "empty": ""}),
    ]
    for calls in ([events], [[event] for event in events]):
        ids = [id for some in calls for id in outbox.commit(events=some, wait_until_published=True).event_ids]
        found = {record.id: record for record in kafka.read(source)}
        records = [found[id] for id in ids]
        assert [r.value for r in records[:5]] == [registry_framed, events[1].json.encode(), b"", b"", None]
        assert [r.key for r in records[5:]] == [None, b"", b"\0\xff"]
        assert [r.headers.get("content-type") for r in records[:4]] == [
            "application/x-protobuf",
            "application/json",
            "text/plain; charset=utf-8",
            None,
        ]
        assert (records[0].id, records[0].headers["ce_subject"]) == ("own", "s")
        assert (records[7].headers["h"], records[7].headers["empty"]) == ('é"\\', "")


def test_generated_ids_reach_later_statements_and_events(lab, db, outbox):
    db.execute(
        "create table lines (order_id bigint, n int, tags text[], at timestamptz, raw bytea, doc jsonb)"
    )
    lines = """insert into lines select $1, n, '{a,b}', '2030-01-02 03:04:05+00', '\\x00ff', '{"x": 1}'
               from generate_series(1, 2) n returning *, 'line-' || n as "R \"\"1" """
    first = {"statement": 0, "key_column": "id"}
    each = {"statement": 1, "key_column": "order_id"}
    response = outbox.commit(
        sql("insert into orders (total) values (9.90) returning id, total"),
        sql(lines, {"statement": 0, "column": "id"}),
        sql("select id from orders where false"),
        events=[
            outbox.event(None, from_rows=first | {"row_as_json": True}),
            outbox.event(
                None, from_rows=each | {"row_as_json": True, "id_column": 'R "1', "subject_column": "n"}
            ),
            outbox.event(None, from_rows=each | {"payload_column": "raw"}),
            outbox.event(None, from_rows=each | {"payload_column": "doc"}),
            outbox.event(from_rows={"statement": 2}),
        ],
    )
    records = lab.published()
    assert [(r.id, r.key) for r in records] == [(id, b"1") for id in response.event_ids]
    assert records[0].value == b'{"id":1,"total":9.90}'
    expected = db.rows(
        """select to_jsonb(l) || jsonb_build_object('R "1', 'line-' || n) from lines l order by n"""
    )
    assert [(r.json(),) for r in records[1:3]] == expected
    assert (records[2].id, records[2].headers["ce_subject"]) == ("line-2", "2")
    assert [r.value for r in records[3:]] == [b"\0\xff"] * 2 + [b'{"x": 1}'] * 2
    assert records[5].headers["content-type"] == "application/json"


def test_p1_p8_a_failed_call_writes_and_announces_nothing(lab, db, outbox):
    outbox.order(1)
    two_rows = sql("select id from orders")
    endless = sql("select generate_series(1, 1e12), repeat('x', 1000)")
    for statements, event, code, sqlstate, index in [
        ([insert(1)], {}, Code.ALREADY_EXISTS, "23505", "1"),
        (
            [sql("update orders set note = 'x' where id = 7", expect_rows=1)],
            {},
            Code.FAILED_PRECONDITION,
            None,
            "1",
        ),
        ([sql("delete from orders", expect_rows=0), insert(3)], {}, Code.FAILED_PRECONDITION, None, "1"),
        ([sql("insert into orders (id) values (null)")], {}, Code.FAILED_PRECONDITION, "23502", "1"),
        ([sql("select 1"), sql("select nothing")], {}, Code.INVALID_ARGUMENT, "42703", "2"),
        ([sql("select $1::int, $2::int", 1)], {}, Code.INVALID_ARGUMENT, "08P01", "1"),
        ([sql("select * from pg_authid")], {}, Code.PERMISSION_DENIED, "42501", "1"),
        (
            [two_rows, sql("select $1", {"statement": 1, "column": "id"})],
            {},
            Code.FAILED_PRECONDITION,
            None,
            "2",
        ),
        (
            [two_rows, sql("select $1", {"statement": 1, "column": "no"})],
            {},
            Code.INVALID_ARGUMENT,
            None,
            "2",
        ),
        ([], {"from_rows": {"statement": 0}}, Code.INVALID_ARGUMENT, None, "0"),
        (
            [sql("select generate_series(1, 10001)")],
            {"from_rows": {"statement": 1}},
            Code.OUT_OF_RANGE,
            None,
            None,
        ),
        ([endless], {}, Code.OUT_OF_RANGE, None, "1"),
        ([sql("select 1", expect_rows=2), endless], {}, Code.FAILED_PRECONDITION, None, "1"),
        ([], {"topic": "someone-elses"}, Code.PERMISSION_DENIED, "AC001", None),
        ([], {"topic": "no spaces"}, Code.INVALID_ARGUMENT, "AC002", None),
        ([], {"data": b"x" * 5_000_000}, Code.INVALID_ARGUMENT, "AC003", None),
        ([], {"headers": {"ce_id": "x"}}, Code.INVALID_ARGUMENT, "AC004", None),
    ]:
        with fails(code) as told:
            outbox.commit(insert(2), *statements, events=[outbox.event("2"), outbox.event("2", **event)])
        assert (told.outcome, told.sqlstate, told.statement) == ("not-committed", sqlstate, index)
        if sqlstate == "23505":
            assert told.constraint == "cl%C3%A9 100%25"
    assert stored(db) == keys(lab.published()) == [1]


def test_malformed_requests_are_refused(lab, db, outbox):
    good = outbox_pb2.CommitRequest(statements=[insert(1)], events=[outbox.event("1")]).SerializeToString()

    def plus(**fields):
        return good + outbox_pb2.CommitRequest(**fields).SerializeToString()

    raw = outbox.sidecar.channel().unary_unary("/aftercommit.v1.Outbox/Commit")
    for request, cause in [
        (b"", "no statements"),
        (good[:-1], "not a valid"),
        (good + b"\xff" * 11, "not a valid"),
        (good + b"\x10\x01", "not a valid"),
        (good + b"\xf8\x07\x01", "no field number 127"),
        (good + b"\x0a\x01\xff", "idempotency_key is not UTF-8"),
        (good + b"\x1a\x00" * 200_000, "elements"),
        (
            plus(statements=[sql("delete from orders\0 where id = 5")]),
            "Statement.sql is not UTF-8, or holds a NUL",
        ),
        (plus(statements=[sql("")]), "statements[1]"),
        (plus(statements=[sql("select $1", {"statement": 1, "column": "a"})]), "earlier statement"),
        (plus(events=[work_pb2.Event(type="t")]), "events[1]: the event has no topic"),
        (plus(events=[outbox.event(json="{'a': 1}")]), "malformed at byte 1"),
        (plus(events=[outbox.event(json="[" * 100_000)]), "nested"),
        (plus(events=[outbox.event(from_rows={"statement": 1})]), "does not have"),
        (plus(events=[outbox.event(from_rows={"key_column": "id"})]), "both"),
        (plus(events=[outbox.event(deliver_at={"seconds": 2**62})]), "deliver_at"),
        (plus(events=[outbox.event()] * 10_000), "10001 events"),
        (plus(isolation=9), "isolation"),
        (plus(idempotency_key="k" * 256), "idempotency_key"),
    ]:
        with fails(Code.INVALID_ARGUMENT, cause) as told:
            raw(request, timeout=TIMEOUT)
        assert told.outcome == "not-committed"
    with fails(Code.RESOURCE_EXHAUSTED):
        raw(plus(events=[outbox.event(data=b"x" * (17 << 20))]), timeout=TIMEOUT)
    with fails(Code.UNIMPLEMENTED):
        outbox.sidecar.channel().unary_unary("/aftercommit.v1.Outbox/Other")(good, timeout=TIMEOUT)
    assert stored(db) == lab.published() == []


def test_p1_sql_cannot_end_the_transaction(lab, db, outbox):
    db.execute("create procedure early() language plpgsql as 'begin commit; end'")
    for text in (
        "commit",
        "COMMIT AND CHAIN",
        "/* /* */ select */ end",
        "-- select\rabort",
        "; commit",
        "select 1; commit",
        "prepare transaction 'x'",
        "call early()",
        "do 'begin commit; end'",
        "copy orders from stdin",
        "set search_path = x",
        "create index concurrently on orders (note)",
    ):
        with fails(Code.INVALID_ARGUMENT) as told:
            outbox.commit(insert(1), sql(text), events=[outbox.event("1")])
        assert told.outcome == "not-committed"
    assert stored(db) == lab.published() == []


def test_traceparent_reaches_the_record(lab, outbox):
    own = TRACEPARENT.replace("0af7", "1111")
    context = [("traceparent", TRACEPARENT), ("tracestate", "a=b")]
    outbox.commit(events=[outbox.event(), outbox.event(headers={"traceparent": own})], metadata=context)
    outbox.commit(events=[outbox.event()], metadata=[("traceparent", "junk"), ("tracestate", "a=b")])
    found = [(r.headers.get("traceparent"), r.headers.get("tracestate")) for r in lab.published()]
    assert found == [(TRACEPARENT, "a=b"), (own, None), (None, None)]


def test_events_can_be_delayed_and_cancelled(lab, db, outbox, kafka, source):
    def after(seconds, id):
        return outbox.event(
            id=id, deliver_at=datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=seconds)
        )

    events = [after(3600, "moved"), after(3600, "cancelled"), after(-1, "due")]
    assert (
        outbox.commit(events=events, wait_until_published=True).publication == outbox_pb2.PUBLICATION_PENDING
    )
    with fails(Code.INVALID_ARGUMENT):
        outbox.commit(cancel_ids=["moved"], events=[outbox.event(topic="?")])
    assert [record.id for record in lab.published()] == ["due"]
    sooner = after(0.5, "moved")
    assert outbox.commit(cancel_ids=["moved", "due", "cancelled"], events=[sooner]).cancelled == [
        True,
        False,
        True,
    ]
    kafka.wait_for(source, lambda records: any(record.id == "moved" for record in records))
    assert datetime.datetime.now(datetime.UTC) >= sooner.deliver_at.ToDatetime(datetime.UTC)
    assert db.value("select count(*) from aftercommit.delayed") == 0


@pytest.mark.threads
def test_waiting_ends_when_published_or_parked(outbox, kafka, source):
    waiting = [outbox.order(n, wait_until_published=True, future=True) for n in range(20)]
    assert {call.result().publication for call in waiting} == {outbox_pb2.PUBLICATION_PUBLISHED}
    assert keys(kafka.read(source)) == list(range(20))
    kafka.create_topic(f"{source}.small", 1, {"max.message.bytes": "1000"})
    refused = outbox.event(
        topic=f"{source}.small", data=uuid.uuid4().bytes + b"".join(uuid.uuid4().bytes for _ in range(500))
    )
    assert (
        outbox.commit(events=[refused], wait_until_published=True).publication
        == outbox_pb2.PUBLICATION_PARKED
    )
    assert outbox.order(20, wait_until_published=True).publication == outbox_pb2.PUBLICATION_PUBLISHED


def test_p7_writes_need_no_kafka_and_a_slow_publish_is_no_failure(lab, db):
    absent = lab.proxy(db.postgres.port)
    absent.refuse()
    outbox = Outbox(lab.sidecar(kafka_brokers=f"127.0.0.1:{absent.port}", rpc_timeout="2s"))
    assert outbox.order(1, wait_until_published=True).publication == outbox_pb2.PUBLICATION_PENDING
    waiting = outbox.order(2, wait_until_published=True, future=True)
    wait_until(lambda: stored(db) == [1, 2])
    outbox.sidecar.stop()
    assert waiting.result().publication == outbox_pb2.PUBLICATION_PENDING
    lab.sidecar()
    assert keys(lab.published()) == [1, 2]


def test_an_idempotency_key_is_forgotten_only_after_its_retention(lab, db):
    outbox = Outbox(lab.sidecar(rpc_idempotency_retention="1h", retention="1s"))
    for key, age in {"old": "61 minutes", "young": "45 minutes"}.items():
        outbox.commit(sql("select 1"), idempotency_key=key)
        db.execute(f"update aftercommit.request set at = at - interval '{age}' where key = '{key}'")
    wait_until(lambda: db.value("select count(*) from aftercommit.request") < 2, what="a key to expire")
    assert outbox.commit(sql("select 1"), idempotency_key="young").replayed
    assert not outbox.commit(sql("select 1"), idempotency_key="old").replayed
