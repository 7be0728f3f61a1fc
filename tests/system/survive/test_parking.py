"""Events and topics that Kafka refuses wait in the database, and go out in order once it takes them."""

import pytest
from confluent_kafka.admin import NewTopic

from harness import wait_until
from harness.database import emit
from system.survive import load, topics, watch
from system.survive.watch import QUICK, await_ids, await_parked, ids

LIMIT = 2000
LARGE = "x" * 5000


def emit_around(db, topic, *culprit, **named):
    """One transaction in which key `bad` has the culprit in the middle. Returns the ids by key."""
    with db.connect(autocommit=False) as connection:
        first, other = emit(connection, topic, "bad"), emit(connection, topic, "good")
        bad = [
            first,
            emit(connection, topic, "bad", "culprit", *culprit, **named),
            emit(connection, topic, "bad"),
        ]
        return bad, [other, emit(connection, topic, "good")]


@pytest.mark.threads
@pytest.mark.parametrize(
    "culprit", [{"payload": LARGE}, {"headers": {"baggage": LARGE}}], ids=["payload", "headers"]
)
def test_r4_an_event_over_its_topics_limit_parks_only_its_key(lab, db, kafka, source, delivery, culprit):
    kafka.create_topic(source, 1, {"max.message.bytes": LIMIT})
    sidecar = lab.sidecar(delivery=delivery)
    bad, good = emit_around(db, source, **culprit)
    bad.append(db.emit(source, "bad"))
    good.append(db.emit(source, "good"))

    assert ids(lab.published()) == [bad[0], *good]
    await_parked(db, bad[1:])
    watch.await_hold(sidecar, source, "keys", "too large")

    topics.set_limit(kafka, source, 100_000)
    bad.append(db.emit(source, "bad"))
    await_ids(kafka, source, bad)
    bad.append(db.emit(source, "bad"))
    records = lab.published()
    assert (ids(records, "bad"), ids(records, "good")) == (bad, good)
    wait_until(lambda: not db.value("select count(*) from aftercommit.hold"), what="the hold to go")


@watch.BOTH_MODES
def test_r4_the_limit_is_lowered_under_a_running_leader(lab, db, kafka, source, delivery):
    kafka.create_topic(source, 1)
    lab.sidecar(delivery=delivery)
    earlier = db.emit(source, "early", "large", LARGE)
    await_ids(kafka, source, [earlier])
    topics.set_limit(kafka, source, LIMIT)
    bad, good = emit_around(db, source, LARGE)

    assert ids(lab.published()) == [earlier, bad[0], *good]
    await_parked(db, bad[1:])


def test_r4_a_null_key_meets_a_compacted_topic(lab, db, kafka, source, delivery):
    kafka.create_topic(source, 1)
    lab.sidecar(delivery=delivery)
    earlier = db.emit(source, None)
    await_ids(kafka, source, [earlier])
    topics.reconfigure(kafka, source, "cleanup.policy", "compact")
    with db.connect(autocommit=False) as connection:
        before, keyless, after = (emit(connection, source, key) for key in ("a", None, "b"))

    assert ids(lab.published()) == [earlier, before, after]
    await_parked(db, [keyless])
    topics.reconfigure(kafka, source, "cleanup.policy", "delete")
    await_ids(kafka, source, [keyless])
    assert ids(lab.published()) == [earlier, before, after, keyless]


def test_r4_events_at_the_very_limit_pass_and_one_byte_more_is_parked(lab, db, kafka, source, migrated):
    kafka.create_topic(source, 1, {"max.message.bytes": LIMIT})
    with db.connect(autocommit=False) as connection:
        events = [emit(connection, source, f"{size}", "t", "x" * size) for size in range(1550, 1800)]
    migrated.start()
    passed = lab.published()
    assert 0 < len(passed) < len(events)
    assert ids(passed) == events[: len(passed)]
    await_parked(db, events[len(passed) :])

    largest = {"key": passed[-1].key, "headers": passed[-1].raw_headers}
    with pytest.raises(Exception, match="too large"):
        kafka.produce(source, [{"value": passed[-1].value + b"x", **largest}])


@watch.BOTH_MODES
def test_r4_a_topic_with_a_small_limit_takes_a_backlog_of_small_events(
    lab, db, kafka, source, migrated, delivery
):
    """Kafka's limit is on a batch of records, so each event fits and any ten together do not."""
    kafka.create_topic(source, 2, {"max.message.bytes": LIMIT})
    writers = lab.writers(rate=0)
    writers.advance(500)
    writers.stop()
    lab.sidecar(delivery=delivery)
    writers.verify()
    assert db.value("select count(*) from aftercommit.hold") == 0


@watch.BOTH_MODES
def test_p3_no_record_is_lost_on_a_topic_that_was_just_created(lab, db, kafka, source, delivery):
    """A broker that is not ready refuses a producer's first batch, and may take the second that follows it.

    librdkafka then reports both as delivered. Small batches and many partitions make that likely.
    """
    lab.sidecar(delivery=delivery, config={"kafka": {"properties": {"batch.size": 500}}})
    lab.published()
    for number in range(4):
        topic = f"{source}.{number}"
        kafka.admin.create_topics([NewTopic(topic, 30)])[topic].result(60)
        load.fill(db, topic, 600, keys=100)
        seen = list(dict.fromkeys((record.key, int(record.id)) for record in lab.published(topic)))
        assert sorted(seen, key=lambda event: event[0]) == sorted((b"%d" % (i % 100), i) for i in range(600))


@watch.BOTH_MODES
def test_r5_a_missing_topic_holds_only_itself_until_it_is_created(lab, db, kafka, source, delivery):
    missing = f"{source}.missing"
    kafka.create_topic(source)
    sidecar = lab.sidecar(delivery=delivery, relay_create_topics=False, relay_lease=watch.LONG_LEASE)
    flowing, held = lab.writers(count=2, rate=100), lab.writers(topic=missing, count=2, rate=100)
    held.advance(50)
    flowing.advance(50)
    flowing.verify()
    assert missing not in kafka.topics()
    watch.await_hold(sidecar, missing, "topic", "Unknown topic")

    kafka.create_topic(missing)
    kafka.wait_for(missing, 1)
    held.advance(50)
    held.verify()
    await_parked(db, [])


def test_r5_a_topic_is_deleted_and_created_again(lab, db, kafka, source, delivery):
    doomed = kafka.create_topic(f"{source}.doomed")
    kafka.create_topic(source)
    lab.sidecar(delivery=delivery, relay_create_topics=False, **QUICK)
    await_ids(kafka, doomed, [db.emit(doomed)])
    watch.await_drained(db)
    kafka.delete_topics([doomed])

    held = [db.emit(doomed) for _ in range(5)]
    other = db.emit(source)
    assert set(ids(lab.published())) == {other}
    await_parked(db, held)

    kafka.create_topic(doomed, 2)
    held.append(db.emit(doomed))
    await_ids(kafka, doomed, held)
    assert ids(lab.published(doomed)) == held


def test_r5_a_topic_is_replaced_between_two_events(lab, db, kafka, source, delivery):
    """The new topic knows nothing of the producer's sequence numbers, and has fewer partitions."""
    kafka.create_topic(source)
    lab.sidecar(delivery=delivery, relay_create_topics=False, **QUICK)
    await_ids(kafka, source, [db.emit(source, f"k{i}") for i in range(12)])
    watch.await_drained(db)
    kafka.delete_topics([source])
    kafka.create_topic(source, 2)
    writers = lab.writers(rate=200)
    writers.advance(100)
    watch.verify(writers, delivery)


@watch.BOTH_MODES
@pytest.mark.parametrize("moment", ["hold_events", "park", watch.long_form("advance")])
def test_p4_a_crash_while_parking_or_retrying_changes_nothing(lab, db, kafka, source, delivery, moment):
    """The leader dies as it sends the named call, which PostgreSQL still carries out."""
    kafka.create_topic(source, 1, {"max.message.bytes": LIMIT})
    proxy = lab.proxy(db.postgres.port)
    sidecar = lab.sidecar(
        start=False, database_url=db.url_for(port=proxy.port), delivery=delivery, relay_lease="300ms"
    )
    sidecar.cli("migrate")

    def request(call):
        is_prepared = call in ("advance", "read_page")
        return (f"\0{call}\0" if is_prepared else f".{call}(").encode()

    def crash_at(call, after=None):
        def arm():
            proxy.on_request(request(call), lambda: sidecar.kill())

        if after and after != call:
            proxy.on_request(request(after), arm)
        else:
            arm()
        sidecar.start(ready=False)
        assert sidecar.wait() < 0

    bad, good = emit_around(db, source, LARGE)
    crash_at(moment, after="hold_events")
    bad += [db.emit(source, "bad") for _ in range(20)]
    await_ids(kafka, sidecar.start().settings["source"], good)
    await_parked(db, bad[1:])
    assert sidecar.stop() == 0

    topics.set_limit(kafka, source, 100_000)
    watch.retry_now(db)
    crash_at("read_page" if moment == "park" else "advance", after="read_page")
    bad.append(db.emit(source, "bad"))
    sidecar.start()
    await_ids(kafka, source, bad)
    records = lab.published()
    seen = ids(records) if delivery == "exactly-once" else list(dict.fromkeys(ids(records)))
    assert [id for id in seen if id in bad] == bad
    assert [id for id in seen if id in good] == good


def test_r14_more_partitions_are_reported(lab, db, kafka, source):
    kafka.create_topic(source, 2)
    sidecar = lab.sidecar()
    writers = lab.writers(rate=50)
    watch.await_more(db, 10)
    topics.add_partitions(kafka, source, 5)
    [notice] = wait_until(lambda: watch.notices(sidecar, "partitions"), what="the notice")
    assert f'"{source}" went from 2 to 5 partitions' in notice
    kafka.wait_for(source, 1)
    wait_until(lambda: any(record.partition >= 2 for record in kafka.read(source)), what="keys to move")
    assert set(writers.check().faults()) <= {"out_of_order"}


def test_r14_a_change_while_no_sidecar_ran_is_reported(lab, db, kafka, source, sidecar):
    lab.published()
    assert sidecar.stop() == 0
    assert watch.notices(sidecar, "partitions") == []
    topics.add_partitions(kafka, source, 9)
    sidecar.start()
    lab.published()
    [notice] = watch.notices(sidecar, "partitions")
    assert "to 9 partitions" in notice
