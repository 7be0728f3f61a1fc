"""Much that waits, or lingers, costs the rest nothing. test_soak.py has the full sizes, and times them."""

import datetime

import pytest

from harness.database import emit
from harness.rpc_writer import RpcWriter
from system.survive import load, topics, watch

MANY = 20_000
TOMORROW = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=1)


def cost_of_round_trips(db, kafka, sidecar, topic, count=30):
    """The rows that a sidecar reads from its start to its stop, with that many deliveries in between."""
    before = load.rows_read(db)
    sidecar.start()
    load.round_trips(db, kafka, topic, count)
    assert sidecar.stop() == 0
    return load.rows_read(db) - before


@pytest.mark.parametrize("per_transaction", [100, 6000], ids=["backlog", "one transaction"])
def test_r6_memory_is_bounded_and_calls_are_answered(lab, db, kafka, source, migrated, per_transaction):
    count, size = 6000, 40_000
    bulk = kafka.create_topic(f"{source}.bulk")
    load.fill(db, bulk, count, size, per_transaction)
    migrated.start()
    writers = lab.writers(writers=[RpcWriter([migrated])], rate=50)
    load.verify_filled(kafka, bulk, count)
    writers.advance(5)
    writers.verify()
    assert migrated.memory_bytes("VmHWM") < count * size * 0.75


@pytest.mark.parametrize("lingering", ["snapshot", "writer"])
def test_r7_rows_that_vacuum_must_keep_are_not_read_again(lab, db, kafka, source, migrated, lingering):
    bulk = kafka.create_topic(f"{source}.bulk")
    kafka.create_topic(source)
    old = db.connect(autocommit=False)
    old.execute("set transaction isolation level repeatable read")
    late = emit(old, source, "late") if lingering == "writer" else old.execute("select")
    db.execute(
        f"""do $$ begin for i in 1..{MANY} loop
              set local synchronous_commit = off; perform aftercommit.emit('{bulk}', 'k', 't', ''); commit;
            end loop; end $$"""
    )
    # Publishing them costs a few reads each. Walking over their remains for each delivery would cost hundreds.
    migrated.start()
    watch.await_drained(db)
    load.round_trips(db, kafka, source, 100)
    old.commit()
    assert (late in watch.ids(lab.published())) == (lingering == "writer")
    assert migrated.stop() == 0
    assert load.rows_read(db) < 80 * MANY


@pytest.mark.parametrize("held", ["topic", "key"])
def test_p6_many_held_events_cost_other_deliveries_nothing(lab, db, kafka, source, held):
    bulk, keys = f"{source}.bulk", 1 if held == "key" else load.KEYS
    kafka.create_topic(source)
    if held == "key":
        kafka.create_topic(bulk, config={"max.message.bytes": 100})
    sidecar = lab.sidecar(relay_create_topics=False)
    load.fill(db, bulk, MANY, keys=keys)
    watch.await_drained(db)
    assert sidecar.stop() == 0
    assert len(watch.parked(db)) >= MANY - 1

    assert cost_of_round_trips(db, kafka, sidecar, source) < MANY

    if held == "key":
        topics.set_limit(kafka, bulk, 1_000_000)
    else:
        kafka.create_topic(bulk)
    watch.retry_now(db)
    sidecar.start()
    load.verify_filled(kafka, bulk, MANY, keys)


def test_p6_many_delayed_events_cost_other_deliveries_nothing(lab, db, kafka, source, migrated):
    kafka.create_topic(source)
    load.fill(db, f"{source}.later", MANY, deliver_at=TOMORROW)
    assert cost_of_round_trips(db, kafka, migrated, source) < MANY

    db.execute("update aftercommit.delayed set deliver_at = now()")
    migrated.start()
    load.verify_filled(kafka, f"{source}.later", MANY)
