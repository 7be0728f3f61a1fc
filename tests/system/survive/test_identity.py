"""A clone of the database, a lost cursor and another Kafka: the stops that need a person."""

import pytest

from harness import wait_until
from system.survive import topics, watch
from system.survive.watch import QUICK, await_health, await_ids, await_more, await_stop, ids


def start_clone(lab, db, **settings):
    clone = db.on(lab.backup(db.postgres).start())
    return clone, lab.sidecar(clone, **settings)


def terms_in_kafka(kafka, topic):
    """A leader that is fenced takes a new term, and its cursors say so."""
    return {record.json()["term"] for record in kafka.read(topic, "read_uncommitted")}


def test_r11_a_clone_never_fences_the_original(lab, kafka, source, delivery):
    settings = {"delivery": delivery, "relay_lease": "1s"}
    db = lab.database(lab.postgres())
    lab.sidecar(db, **settings)
    writers = lab.writers(db, rate=100)
    await_more(db)
    cursors = topics.cursor_topic(db)
    before = terms_in_kafka(kafka, cursors)

    clone, staging = start_clone(lab, db, **settings)
    stopped = clone.emit(f"{source}.staging")
    await_stop(staging, "clone")
    assert staging.is_ready()
    assert kafka.read(f"{source}.staging") == []
    writers.verify()

    # The original may only be resting, so the stop outlasts it.
    assert staging.stop() == 0
    await_stop(staging.start(), "clone")

    staging.cli("resume")
    assert ids(lab.published(f"{source}.staging", clone)) == [stopped]
    lab.published(f"{source}.production", db)
    assert terms_in_kafka(kafka, cursors) == before


@pytest.mark.parametrize("setting", [watch.long_form("cursor_topic"), "transactional_id"])
def test_r11_a_clone_of_an_idle_outbox_keeps_off_the_names_in_its_settings(lab, kafka, source, setting):
    settings = {"relay_lease": "1s", f"relay_{setting}": f"{source}.production"}
    db = lab.database(lab.postgres())
    await_health(lab.sidecar(db, **settings))
    cursors = topics.cursor_topic(db)
    before = terms_in_kafka(kafka, cursors)
    clone, staging = start_clone(lab, db, **settings)
    await_stop(staging, "clone")
    staging.cli("resume")
    watch.await_state(staging, "stopped", f"relay.{setting} is still its original's")

    assert staging.stop() == 0
    lab.sidecar(clone, **settings | {f"relay_{setting}": f"{source}.staging"})
    lab.published(db=clone)
    lab.published(db=db)
    assert terms_in_kafka(kafka, cursors) == before


@pytest.mark.soak
def test_r11_a_clone_passes_for_a_restore_while_the_original_is_down(lab, source):
    """A known edge. The two still never publish as one outbox."""
    db = lab.database(lab.postgres())
    original = lab.sidecar(db, **QUICK)
    lab.published(db=db)
    assert original.stop() == 0
    clone, _ = start_clone(lab, db, **QUICK)
    lab.published(db=clone)
    await_stop(original.start(), "clone")


def test_r11_the_cursor_topic_is_deleted_between_runs(lab, db, kafka, source, delivery):
    sidecar = lab.sidecar(delivery=delivery, **QUICK)
    before = db.emit(source)
    await_ids(kafka, source, [before])
    assert sidecar.stop() == 0
    kafka.delete_topics([topics.cursor_topic(db)])

    waiting = db.emit(source)
    await_stop(sidecar.start(), "the cursor is gone")
    assert sidecar.is_ready()
    assert ids(kafka.read(source)) == [before]

    sidecar.cli("resume")
    assert ids(lab.published()) == [before, waiting]
    await_health(sidecar)
    assert topics.config_of(kafka, topics.cursor_topic(db), "cleanup.policy") == "compact"


def test_r11_the_cursor_topic_is_deleted_under_a_running_leader(lab, db, kafka, source):
    """The broker creates topics on demand, which must not bring back a cursor topic that forgets."""
    sidecar = lab.sidecar(**QUICK)
    writers = lab.writers(rate=100)
    await_more(db)
    cursors = topics.cursor_topic(db)
    kafka.admin.delete_topics([cursors])[cursors].result(60)
    await_stop(sidecar, "the cursor is gone")
    writers.advance(20)
    sidecar.cli("resume")
    await_more(db)
    assert set(writers.check().faults()) <= {"repeated"}
    assert topics.config_of(kafka, cursors, "cleanup.policy") == "compact"


def test_r11_kafka_is_replaced(lab, db, kafka, source, broker):
    sidecar = lab.sidecar(**QUICK)
    old = db.emit(source)
    await_ids(kafka, source, [old])
    assert sidecar.stop() == 0

    waiting = db.emit(source)
    moved = lab.sidecar(kafka=broker, **QUICK)
    await_stop(moved, "this is Kafka cluster")
    assert not [topic for topic in broker.client.topics() if source in topic]

    moved.cli("resume")
    assert ids(lab.published(kafka=broker.client)) == [waiting]
    await_health(moved)


def test_r11_kafka_is_replaced_at_the_same_address_under_a_running_leader(lab, db, source, broker):
    doomed = lab.kafka_cluster(proxied=True)
    sidecar = lab.sidecar(kafka=doomed, **QUICK)
    await_ids(doomed.client, source, [db.emit(source)])
    watch.await_drained(db)
    doomed.kill()
    doomed.nodes[0].proxy.retarget(broker.nodes[0].port)
    waiting = db.emit(source)
    await_stop(sidecar, "this is Kafka cluster")
    assert broker.client.read(source) == []
    sidecar.cli("resume")
    assert ids(lab.published(kafka=broker.client)) == [waiting]


def test_r11_one_sidecar_with_the_wrong_brokers_stops_nobody_else(lab, db, kafka, source, broker):
    right = lab.sidecar(**QUICK)
    lab.published()
    assert right.stop() == 0
    wrong = lab.sidecar(kafka=broker, **QUICK)
    await_stop(wrong, "this is Kafka cluster")

    right.start()
    event = db.emit(source)
    assert ids(lab.published()) == [event]
    wait_until(lambda: db.value("select stop_kind is null from aftercommit.outbox"), what="the stop to end")
    assert broker.client.read(source) == []
