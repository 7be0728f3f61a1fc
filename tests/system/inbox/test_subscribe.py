"""Inbox.Subscribe."""

import time

import pytest
from grpc import StatusCode

from harness import wait_until
from system.inbox.clients import NAME, Endpoint, Stream, consumer, dead_letters

pytestmark = pytest.mark.threads


def insert(value):
    return {"sql": "insert into effects values ($1)", "params": [{"text": value}], "expect_rows": 1}


def effects(db):
    return sorted(value for (value,) in db.rows("select * from effects"))


def test_a_delivery_carries_the_whole_record(lab, db, kafka, source):
    stream = Stream(consumer(lab, types=["order.*"]))
    db.emit(source, "k", "invoice.sent", "{}")
    id = db.emit(
        source, "k", "order.created", b"\0\xff", subject="42", content_type="a/b", headers={"tenant": "a"}
    )
    delivery = stream.take()
    record = kafka.read(source)[1]
    assert (delivery.event_id, delivery.idempotency_key, delivery.consumer) == (id, id, NAME)
    assert (delivery.type, delivery.source, delivery.subject) == ("order.created", source, "42")
    assert (delivery.key, delivery.payload, delivery.attempt, delivery.timeout_ms) == (
        b"k",
        b"\0\xff",
        1,
        30_000,
    )
    assert (delivery.topic, delivery.partition, delivery.offset) == (source, 0, record.offset)
    assert [(header.name, header.value) for header in delivery.headers] == record.raw_headers
    assert (delivery.time, delivery.commit_token, delivery.content_type) == tuple(
        record.headers[name] for name in ("ce_time", "ce_committoken", "content-type")
    )
    assert not delivery.HasField("check")

    headers = [("ce_type", b"order.deleted"), ("null", None), ("empty", b"")]
    kafka.produce(source, [{"key": None, "value": None, "headers": headers}])
    tombstone = stream.take()
    assert not tombstone.HasField("key") and not tombstone.HasField("payload")
    assert [header.HasField("value") for header in tombstone.headers] == [True, False, True]
    kafka.produce(source, [{"key": b"", "value": b"", "headers": headers}])
    empty = stream.take()
    assert empty.HasField("key") and empty.HasField("payload")


def test_the_window_bounds_deliveries_and_waiting_uses_no_attempts(lab, db, kafka, source):
    sidecar = consumer(lab, **{"retry.max_attempts": 1})
    ids = {db.emit(source, str(key)) for key in range(8)}
    kafka.wait_for(source, 8)
    first = Stream(sidecar, window=3)
    held = [first.next() for _ in range(3)]
    assert first.is_quiet()
    first.answer("ack", held[1])
    held.append(first.next())
    assert first.is_quiet()

    second = Stream(sidecar)
    held += [second.take() for _ in range(4)]
    assert {delivery.event_id for delivery in held} == ids
    assert {delivery.attempt for delivery in held} == {1}


def test_c1_a_retry_holds_its_key_only_and_a_rejection_is_final(lab, db, source):
    stream = Stream(consumer(lab), window=8)
    k1, k2 = db.emit(source, "k"), db.emit(source, "k")
    first = stream.next()
    assert first.event_id == k1
    l1 = db.emit(source, "l")
    rejected = stream.next()
    assert rejected.event_id == l1
    stream.answer("reject", rejected, reason="no such address")

    stream.answer("retry", first)
    second = stream.next()
    asked_at = time.monotonic()
    stream.answer("retry", second, after_ms=700, reason="busy")
    third = stream.take()
    assert time.monotonic() - asked_at >= 0.69
    assert [(d.event_id, d.attempt) for d in (second, third, stream.take())] == [(k1, 2), (k1, 3), (k2, 1)]
    assert dead_letters(lab) == {l1: "no such address"}


def test_c3_a_broken_stream_is_an_attempt_and_a_goodbye_is_not(lab, db, source):
    sidecar = consumer(lab, **{"retry.max_attempts": 3})
    id = db.emit(source)
    leaving = Stream(sidecar)
    assert leaving.next().attempt == 1
    leaving.close()
    assert leaving.end()[0] == StatusCode.OK

    for attempt in (1, 2, 3):
        dying = Stream(sidecar)
        assert dying.next().attempt == attempt
        dying.call.cancel()
    assert "stream broke" in dead_letters(lab)[id]


def test_an_overrun_is_redelivered_and_its_late_answer_ignored(lab, db, source):
    db.execute("create table effects (value text)")
    sidecar = consumer(lab, timeout="1s")
    hung = Stream(sidecar, window=4)
    id = db.emit(source)
    overrun = hung.next()
    # The overrun must come only once the other stream has opened.
    hung.answer("extend", overrun, timeout_ms=60_000)
    healthy = Stream(sidecar)
    db.emit(source, "other")
    healthy.take()
    hung.answer("extend", overrun, timeout_ms=1)

    again = healthy.next()
    healthy.answer("extend", again, timeout_ms=60_000)
    assert (again.event_id, again.attempt) == (id, 2)
    hung.answer("ack", overrun, statements=[insert("late")])
    hung.answer("ack", again, statements=[insert("not mine")])
    hung.close()
    assert hung.end()[0] == StatusCode.OK
    healthy.answer("ack", again, statements=[insert("in time")])
    assert wait_until(lambda: effects(db)) == ["in time"]


def test_c2_a_long_job_extends_its_deadline(lab, db, source):
    stream = Stream(consumer(lab, timeout="2s"), window=2)
    db.emit(source)
    following = db.emit(source)
    job = stream.next()
    for _ in range(15):
        stream.answer("extend", job)
        assert stream.is_quiet(0.2)
    stream.answer("ack", job)
    assert stream.next().event_id == following


def test_p4_an_ack_commits_statements_and_events_once(lab, db, kafka, source):
    db.execute("create table effects (value text)")
    stream = Stream(consumer(lab))
    shipped = {"topic": f"{source}.shipments", "key": "1", "type": "shipped", "json": "{}"}
    id = db.emit(source)

    failing = [
        {"statements": [insert("rolled back"), {"sql": "select 1 / 0"}], "events": [shipped]},
        {"statements": [insert("escaped"), {"sql": "commit"}, {"sql": "select 1 / 0"}]},
        {"statements": [insert("not owned")], "events": [shipped | {"topic": "someone-elses"}]},
    ]
    for attempt, work in enumerate(failing, 1):
        assert stream.take(**work).attempt == attempt
    stream.take(statements=[insert("once")], events=[shipped])

    kafka.produce(source, [{"key": b"k", "value": b"{}", "headers": [("ce_id", id), ("ce_source", source)]}])
    last = db.emit(source)
    assert stream.take().event_id == last
    assert effects(db) == ["once"]
    assert len(lab.published(shipped["topic"])) == 1


def test_p4_the_services_own_claim_does_not_collide_with_the_engines(lab, db, source):
    sidecar = consumer(lab)
    db.emit(source)
    following = db.emit(source)
    claims = []
    for survives in (False, True):
        stream = Stream(sidecar)
        delivery = stream.next()
        claims.append(
            db.value("select aftercommit.claim(%s, %s)", [delivery.consumer, delivery.idempotency_key])
        )
        stream.answer("ack", delivery) if survives else stream.call.cancel()
    assert claims == [True, False]
    assert stream.next().event_id == following


def test_a_stopping_sidecar_waits_for_answers_and_sends_no_more(lab, db, source):
    db.execute("create table effects (value text)")
    sidecar = consumer(lab, sidecar={"shutdown_timeout": "50s"})
    channel = sidecar.channel()
    unopened, stream = Stream(sidecar, name=None, channel=channel), Stream(sidecar, window=4, channel=channel)
    db.emit(source)
    following = db.emit(source)
    held = stream.next()
    stopped = lab.background(sidecar.stop)
    wait_until(lambda: not sidecar.is_ready())
    assert stream.is_quiet()
    stream.answer("ack", held, statements=[insert("drained")])
    assert stream.end()[0] == unopened.end()[0] == StatusCode.UNAVAILABLE
    assert stopped.result(60) == 0
    assert effects(db) == ["drained"]

    delivery = Stream(sidecar.start()).take()
    assert (delivery.event_id, delivery.attempt) == (following, 1)


def test_a_client_that_breaks_the_protocol_is_told_how(lab, source):
    subscriptions = {
        NAME: {"topics": [source]},
        "mail": {"topics": [source], "http": {"url": Endpoint(lab).url}},
    }
    sidecar = lab.sidecar(config={"subscriptions": subscriptions})
    assert Stream(sidecar, name="typo").end() == (
        StatusCode.NOT_FOUND,
        'the sidecar\'s config has no subscription "typo"',
    )
    assert Stream(sidecar, name="mail").end()[0] == StatusCode.FAILED_PRECONDITION
    for name, step, cause in [
        (None, {"ack": {"delivery_id": 1}}, "first request"),
        (NAME, {"open": {"subscription": NAME}}, "after `open`"),
        (NAME, {"ack": {}}, "delivery_id"),
        (NAME, {"reject": {"delivery_id": 1, "reason": "\0"}}, "NUL"),
    ]:
        stream = Stream(sidecar, name=name)
        stream.send(**step)
        code, details = stream.end()
        assert code == StatusCode.INVALID_ARGUMENT and cause in details


def test_services_that_give_a_subscription_one_name_each_get_every_event(lab, db, source):
    streams = [Stream(consumer(lab)), Stream(consumer(lab, lab.database(), {"source": f"{source}-other"}))]
    id = db.emit(source)
    assert [stream.take().event_id for stream in streams] == [id, id]


def test_a_broken_set_up_spares_writes_and_needs_no_restart(lab, db, source, migrated):
    db.execute("alter function aftercommit.inbox_register rename to missing")
    sidecar = consumer(lab)
    stream = Stream(sidecar)
    sidecar.wait_log("error .*could not register")
    id = db.emit(source)
    lab.kafka.wait_for(source)
    db.execute("alter function aftercommit.missing rename to inbox_register")
    assert stream.take().event_id == id
