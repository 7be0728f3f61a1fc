"""The full sizes of test_scale.py and test_retention.py. Run them on the optimised build, with -s for figures."""

import datetime
import statistics
import time

import pytest

from harness import wait_until
from harness.database import emit
from system.survive import load, watch
from system.survive.test_lifecycle import commit

pytestmark = [pytest.mark.soak, pytest.mark.timeout(1800)]

MILLION = 1_000_000
MEMORY_BOUND = 100 << 20


@pytest.fixture
def db(lab):
    """On a cluster of its own, where no other test's snapshot or load interferes."""
    return lab.database(lab.postgres(shared_buffers="256MB", max_wal_size="4GB"))


def assert_flat(before, after):
    assert statistics.median(after) < 2 * statistics.median(before) + 0.02


@pytest.mark.parametrize(
    ("count", "size", "per_transaction"),
    [(200_000, 10_000, 100), (MILLION, 100, MILLION)],
    ids=["2 GB", "one transaction"],
)
def test_r6_a_huge_backlog_goes_out_in_bounded_memory(lab, db, kafka, source, count, size, per_transaction):
    bulk = kafka.create_topic(f"{source}.bulk")
    sidecar = lab.sidecar(db, start=False)
    sidecar.cli("migrate")
    load.fill(db, bulk, count, size, per_transaction)
    horizon = db.value("select aftercommit.horizon()")
    sidecar.start()
    started, calls = time.monotonic(), []
    while not db.value("select aftercommit.drained(%s)", [horizon]):
        asked = time.monotonic()
        commit(sidecar, source).result()
        calls.append(time.monotonic() - asked)
        time.sleep(0.1)
    peak = sidecar.memory_bytes("VmHWM")
    print(
        f"drained in {time.monotonic() - started:.0f} s, peak {peak >> 20} MiB; calls {load.summary(calls)}"
    )
    load.verify_filled(kafka, bulk, count)
    assert peak < MEMORY_BOUND
    assert statistics.median(calls) < 0.1


def test_r7_latency_stays_flat_for_ten_minutes_of_an_old_snapshot_and_an_open_writer(lab, db, kafka, source):
    kafka.create_topic(source)
    sidecar = lab.sidecar(db)
    snapshot, writer = db.connect(autocommit=False), db.connect(autocommit=False)
    pump = load.Pump(lab, db, f"{source}.bulk", rate=500)
    before = load.round_trips(db, kafka, source, 200)
    print(f"before: {load.summary(before)}")
    snapshot.execute("set transaction isolation level repeatable read; select")
    late = emit(writer, source, "late")

    started = time.monotonic()
    for minute in range(2, 11, 2):
        time.sleep(max(0, started + 60 * minute - time.monotonic()))
        after = load.round_trips(db, kafka, source, 200)
        print(
            f"minute {minute}: {load.summary(after)}, {pump.count} events, {sidecar.memory_bytes() >> 20} MiB"
        )
    writer.commit()
    assert late in watch.ids(lab.published(db=db))
    assert_flat(before, after)


def test_r8_the_size_levels_off_under_sustained_load(lab, db, source):
    """Retention and autovacuum's pause are both shortened, so that a minute stands for days."""
    db.postgres.configure(autovacuum_naptime="2s")
    lab.sidecar(db, retention="20s")
    pump = load.Pump(lab, db, source, rate=1000)
    query = """select sum(pg_total_relation_size(oid))::bigint from pg_class
               where relnamespace = 'aftercommit'::regnamespace and relkind = 'r'"""
    sizes = []
    for _ in range(8):
        time.sleep(30)
        sizes.append(db.value(query))
    print(f"{pump.count} events; MB every 30 s: {[round(size / 1e6, 1) for size in sizes]}")
    assert sizes[-1] < 1.25 * max(sizes[:4])


def test_p6_a_million_held_events_slow_nobody(lab, db, kafka, source):
    bulk = f"{source}.bulk"
    kafka.create_topic(source)
    sidecar = lab.sidecar(db, relay_create_topics=False)
    before = load.round_trips(db, kafka, source, 200)
    load.fill(db, bulk, MILLION)
    watch.await_drained(db, 600)
    assert db.value("select count(*) from aftercommit.parked") >= MILLION - 1
    held = load.round_trips(db, kafka, source, 200)

    kafka.create_topic(bulk)
    watch.retry_now(db)
    started = time.monotonic()
    releasing = load.round_trips(db, kafka, source, 50)
    wait_until(lambda: not db.value("select true from aftercommit.hold limit 1"), 900, "the hold to go", 1)
    print(
        f"none held: {load.summary(before)}; a million: {load.summary(held)}; released in",
        f"{time.monotonic() - started:.0f} s, with {load.summary(releasing)};",
        f"peak {sidecar.memory_bytes('VmHWM') >> 20} MiB",
    )
    load.verify_filled(kafka, bulk, MILLION)
    assert_flat(before, held)
    assert sidecar.memory_bytes("VmHWM") < MEMORY_BOUND


def test_a_delayed_event_is_on_time_with_a_million_waiting(lab, db, kafka, source):
    kafka.create_topic(source)
    lab.sidecar(db)
    now = datetime.datetime.now
    load.fill(db, f"{source}.later", MILLION, deliver_at=now(datetime.UTC) + datetime.timedelta(days=1))
    lateness = []
    with kafka.reader(source) as reader:
        load.round_trips(db, kafka, source, 1)
        for _ in range(100):
            due = now(datetime.UTC) + datetime.timedelta(milliseconds=200)
            event = db.emit(source, deliver_at=due)
            wait_until(lambda event=event: event in watch.ids(reader.poll()), interval=0)
            lateness.append((now(datetime.UTC) - due).total_seconds())
    print(f"late by {load.summary(lateness)}")
    assert min(lateness) >= 0
    assert statistics.quantiles(lateness, n=10)[-1] < 0.1
