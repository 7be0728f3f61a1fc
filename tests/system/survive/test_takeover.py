"""Many sidecars, one leader."""

import statistics
import time

import pytest

from harness import free_port, wait_until
from system.survive import watch
from system.survive.watch import LONG_LEASE, QUICK, await_leader, await_more, await_state


@pytest.mark.threads
def test_p4_a_follower_takes_over_from_a_killed_and_from_a_frozen_leader(lab, db, delivery):
    sidecars = [lab.sidecar(delivery=delivery, **QUICK) for _ in range(3)]
    writers = lab.writers(rate=200)
    await_more(db)

    await_leader(sidecars).kill()
    await_leader(sidecars)
    await_more(db)

    frozen = await_leader(sidecars)
    frozen.freeze()
    await_leader([sidecar for sidecar in sidecars if sidecar is not frozen])
    await_more(db)
    frozen.thaw()
    await_leader(sidecars)
    await_more(db)
    watch.verify(writers, delivery)


@watch.BOTH_MODES
def test_r13_a_clean_stop_hands_over_without_waiting_for_the_lease_or_repeating(lab, db, delivery):
    sidecars = [lab.sidecar(delivery=delivery, relay_lease=LONG_LEASE) for _ in range(3)]
    writers = lab.writers(rate=200)
    for _ in range(2):
        await_more(db)
        assert await_leader(sidecars).stop() == 0
    await_more(db)
    writers.verify()


def test_p3_a_leader_frozen_in_the_middle_of_a_large_read_does_not_block_its_successor(lab, source):
    """PostgreSQL cannot finish sending, so whatever that transaction has locked stays locked.

    A Unix socket's buffers are as small as a real network's; those of loopback would swallow the page.
    """
    postgres = lab.postgres(unix_socket_directories=f"@{source}")
    db = lab.database(postgres)
    paused = f"{source}.paused"
    url = f"host=@{source} port={postgres.port} user={db.name} dbname={db.name}"
    first = lab.sidecar(database_url=url, relay_lease="1s")
    first.cli("pause", "--topic", paused)

    gate = db.connect(autocommit=False)
    first.cli("pause")
    large = db.emit(source, "k", "large", b"x" * 900_000)
    # The commit makes the leader look once, and that empty read must not be the one that meets the lock.
    resting = """select true from pg_stat_activity where application_name = 'aftercommit relay'
                 and query like '%%idle_ms%%' and query_start > %s::timestamptz + interval '500 ms'"""
    emitted = db.value("select now()")
    wait_until(lambda: db.value(resting, [emitted]), what="the leader to rest")
    gate.execute("lock table aftercommit.event")
    db.execute("update aftercommit.outbox set paused = false")
    reading = "select true from pg_stat_activity where wait_event = 'relation' and query like '%read_page%'"
    wait_until(lambda: db.value(reading), what="the leader to ask for the page")
    first.freeze()
    gate.rollback()
    db.await_wait("ClientWrite")
    lab.sidecar(db, **QUICK)
    assert watch.ids(lab.published(db=db)) == [large]


def test_p6_a_leader_that_cannot_reach_kafka_gives_way_to_one_that_can(lab, db, broker):
    settings = {"relay_lease": LONG_LEASE, "relay_timeout": "2s"}
    cut_off = await_state(lab.sidecar(kafka=broker, **settings), "leading")
    other = lab.sidecar(kafka=broker.client, **settings)
    writers = lab.writers(kafka=broker.client, rate=200)
    await_more(db)

    broker.nodes[0].proxy.silence()
    await_state(other, "leading")
    await_more(db)
    await_state(cut_off, "following")
    broker.nodes[0].proxy.heal()
    writers.verify()


def test_p6_a_leader_that_cannot_reach_its_replicas_gives_way(lab, db, kafka, source):
    nowhere = db.url_for(port=free_port())
    stuck = await_state(lab.sidecar(relay_lease=LONG_LEASE, relay_replicas=nowhere), "leading")
    lab.sidecar(relay_lease=LONG_LEASE)
    event = db.emit(source)
    assert watch.ids(lab.published()) == [event]
    await_state(stuck, "following")


def test_p7_takeover_works_through_pgbouncer(lab, db):
    url = db.url_for(port=lab.pgbouncer(db, default_pool_size=4).port)
    sidecars = [lab.sidecar(database_url=url, **QUICK) for _ in range(3)]
    writers = lab.writers(url=url, rate=200)
    await_more(db)
    frozen = await_leader(sidecars)
    frozen.freeze()
    others = [sidecar for sidecar in sidecars if sidecar is not frozen]
    await_leader(others).kill()
    await_leader(others)
    await_more(db)
    frozen.thaw()
    await_more(db)
    writers.verify()


@pytest.mark.soak
@pytest.mark.parametrize(("end", "target_s"), [("kill", 5), ("freeze", 5), ("stop", 0.5)])
def test_takeover_time(lab, db, kafka, source, end, target_s):
    """From the signal until a consumer has an event from the successor, with default settings."""
    kafka.create_topic(source)
    sidecars = [lab.sidecar() for _ in range(2)]
    times = []
    with kafka.reader(source) as reader:

        def round_trip():
            event = db.emit(source)
            wait_until(lambda: event in watch.ids(reader.poll()), interval=0)

        for _ in range(7):
            round_trip()
            leader = await_leader(sidecars)
            started = time.monotonic()
            getattr(leader, end)()
            round_trip()
            times.append(time.monotonic() - started)
            leader.kill()
            leader.start()
    print(f"takeover after {end}: median {statistics.median(times):.2f} s, longest {max(times):.2f} s")
    assert statistics.median(times) < target_s
