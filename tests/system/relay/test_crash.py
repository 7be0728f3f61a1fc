"""P3 and P4: a relay that dies or stalls at the worst moment loses nothing and repeats nothing."""

import random
import time

import pytest

from harness import checker, wait_until
from harness.database import emit

LEASE = "500ms"

# Holds up whoever marks a batch as done, for as long as the test holds advisory lock 1.
GATE = """
create function wait_at_gate() returns trigger language plpgsql
  as 'begin perform pg_advisory_xact_lock_shared(1); return new; end';
create trigger gate before update on aftercommit.batch for each row execute function wait_at_gate()
"""


def ids_of(records):
    return [record.id for record in records]


@pytest.mark.parametrize(
    "kills", [12, pytest.param(300, marks=[pytest.mark.soak, pytest.mark.timeout(3600)])]
)
def test_p5_hot_keys_come_once_and_in_order_through_repeated_kills(lab, source, kills):
    sidecar = lab.sidecar(relay_lease=LEASE)
    writers = lab.writers(count=16, keys=20, rate=1500)
    rng = random.Random(5)
    for _ in range(kills):
        # Each life gets as far as publishing, and ends at some point of a later Kafka transaction.
        lab.published(f"{source}.probe")
        time.sleep(rng.uniform(0, 0.05))
        sidecar.kill()
        sidecar.start()
    writers.verify()


def test_r2_a_leader_killed_before_marking_its_batch_done_is_not_repeated(lab, db, kafka, source):
    sidecar = lab.sidecar(relay_lease=LEASE)
    db.execute(GATE)
    gate = db.connect()
    gate.execute("select pg_advisory_lock(1)")
    with db.connect(autocommit=False) as connection:
        ids = [emit(connection, source) for _ in range(5)]
    assert ids_of(kafka.wait_for(source, 5)) == ids
    [marking] = db.await_wait("advisory")
    sidecar.kill()
    db.execute("select pg_terminate_backend(%s, 60000)", [marking])
    assert db.value("select count(*) from aftercommit.batch where published_at is null") == 1

    gate.close()
    ids.append(db.emit(source))
    sidecar.start()
    assert ids_of(lab.published()) == ids


@pytest.mark.threads
def test_r2_a_leader_frozen_inside_a_kafka_transaction_cannot_commit_it_later(lab, db, source):
    cluster = lab.kafka_cluster(proxied=True)
    leader = lab.sidecar(kafka=cluster, relay_lease=LEASE)
    assert lab.published(kafka=cluster.client) == []
    frozen = cluster.nodes[0].proxy.on_request(b"freeze now", leader.freeze)
    ids = [db.emit(source, payload="freeze now")]
    assert frozen.wait(60)
    wait_until(lambda: ids[0] in ids_of(cluster.client.read(source, "read_uncommitted")))

    ids.append(db.emit(source))
    successor = lab.sidecar(kafka=cluster, relay_lease=LEASE)
    assert ids_of(lab.published(kafka=cluster.client)) == ids
    leader.thaw()
    ids.append(db.emit(source))
    successor.stop()
    ids.append(db.emit(source))
    assert ids_of(lab.published(kafka=cluster.client)) == ids


@pytest.mark.threads
def test_r2_leaders_frozen_past_their_lease_and_thawed_repeat_and_reorder_nothing(lab, source):
    sidecars = [lab.sidecar(relay_lease=LEASE) for _ in range(2)]
    writers = lab.writers(count=8)
    for turn in range(6):
        writers.advance(50)
        sidecars[turn % 2].freeze()
        lab.published(f"{source}.probe")
        sidecars[turn % 2].thaw()
    writers.advance(50)
    writers.verify()


def test_p4_a_huge_transaction_resumes_where_the_killed_relay_left_it(lab, migrated, db, kafka, source):
    count = 100_000
    kafka.create_topic(source, partitions=1)
    db.execute(
        "select count(aftercommit.emit(%s, 'k', 't', 'p', id => i::text)) from generate_series(1, %s) i",
        [source, count],
    )
    migrated.settings["relay_lease"] = LEASE
    with kafka.reader(source) as reader:
        migrated.start().wait_for(reader.poll)
        migrated.kill()
    migrated.start()
    assert [int(id) for id in ids_of(lab.published())] == list(range(1, count + 1))


@pytest.mark.parametrize("stall", ["prepared", "inside its commit"])
def test_p3_a_commit_that_ends_long_after_taking_its_position_is_not_skipped(lab, sidecar, db, source, stall):
    slow, gate = db.connect(), db.connect()
    gate.execute("select pg_advisory_lock(1)")
    db.execute("""
        create table orders (id int);
        create function wait_at_gate() returns trigger language plpgsql
          as 'begin perform pg_advisory_xact_lock(1); return null; end';
        create constraint trigger gate after insert on orders initially deferred
          for each row execute function wait_at_gate()""")
    slow.execute("begin")
    emit(slow, source, id="slow")
    if stall == "prepared":
        slow.execute(f"prepare transaction '{source}'")
    else:
        slow.execute("insert into orders values (1)")
        commit = lab.background(slow.execute, "commit")
        db.await_wait("advisory")

    writers = lab.writers(topic=f"{source}.others")
    writers.advance(1000)
    writers.verify()
    assert lab.published() == []
    if stall == "prepared":
        slow.execute(f"commit prepared '{source}'")
    else:
        gate.close()
        commit.result(60)
    assert ids_of(lab.published()) == ["slow"]


def test_at_least_once_uses_no_kafka_transaction_and_repeats_nothing_in_good_weather(lab, db, kafka, source):
    kafka.create_topic(source, partitions=1)
    lab.sidecar(delivery="at-least-once")
    writers = lab.writers()
    writers.advance(300)
    verdict = writers.verify()
    # A transaction's marker would take an offset.
    assert [record.offset for record in kafka.read(source)] == list(range(verdict.committed))


def test_p3_at_least_once_may_repeat_after_a_kill_but_loses_and_reorders_nothing(lab, db, kafka, source):
    sidecar = lab.sidecar(delivery="at-least-once", relay_lease=LEASE)
    writers = lab.writers(count=8, rate=1500)
    for _ in range(4):
        lab.published(f"{source}.probe")
        sidecar.kill()
        sidecar.start()
    assert set(writers.check().faults()) <= {"repeated"}
    marks = {}
    for record in kafka.read(source):
        assert marks.setdefault(checker.mark_of(record), record.id) == record.id


def test_p4_a_rollout_between_the_delivery_modes_loses_and_repeats_nothing(lab):
    sidecar = lab.sidecar()
    writers = lab.writers()
    for delivery in ("at-least-once", "exactly-once"):
        writers.advance()
        lab.published(f"{lab.source}.probe")
        successor = lab.sidecar(delivery=delivery)
        assert sidecar.stop() == 0
        sidecar = successor
    writers.advance()
    writers.verify()
