"""Rebalances, stops, outages and restores."""

import pytest

from harness import wait_until
from system.consumer.shop import Shop, record

IMPATIENT_GROUP = {"max.poll.interval.ms": 2000}


@pytest.fixture
def gate(lab):
    """Handlers that are told to wait or block go on once this file exists."""
    path = lab.folder / "gate"
    lab.defer(path.touch)
    return path


def wait_seconds(shop, seconds):
    """Waits until a consumer has been at work for that much longer."""
    query = "select max(seen_at) > %s + make_interval(secs => %s) from aftercommit.inbox_owners"
    began = shop.db.value("select now()")
    wait_until(lambda: shop.db.value(query, [began, seconds]), what=f"{seconds} s")


@pytest.mark.threads
def test_c2_slow_handlers_and_long_backoffs_survive_members_coming_and_going(lab, gate):
    shop = Shop(lab, partitions=2)
    shop.script(
        f"case when id = 'K1' then 'wait {gate}' when id = 'B1' and attempt = 1 then 'fail 600000' end"
    )
    shop.send(
        *(record(id, partition=0) for id in ("K1", "K2")), *(record(id, partition=1) for id in ("B1", "B2"))
    )
    options = {"properties": IMPATIENT_GROUP, "max_attempts": 2, "batch_size": 1, "drain_ms": 100}
    first = shop.start(**options)
    shop.wait_called("K1")
    shop.wait_parked(B1="waiting")
    wait_seconds(shop, 2.5)
    assert "max.poll" not in first.log

    shop.start(**options)
    shop.wait_owners(2)
    assert first.stop() == 0
    shop.wait_called("K1", 2)
    shop.operate("retry", [shop.parked()["B1"].id])
    gate.touch()
    handled = shop.wait_handled(4)
    assert [id for id in handled if id[0] == "K"] == ["K1", "K2"]
    assert [id for id in handled if id[0] == "B"] == ["B1", "B2"]
    assert set(shop.calls("K1")) == {1}
    assert shop.calls("B1") == [1, 2]


def test_a_stop_lets_running_handlers_finish_and_starts_no_others(shop, gate):
    shop.script(f"case id when 'K1' then 'wait {gate}' end")
    shop.send("K1", "K2")
    consumer = shop.start(drain_ms=60_000)
    shop.wait_called("K1")
    consumer.signal(15)
    wait_seconds(shop, 0.3)
    gate.touch()
    assert consumer.wait() == 0
    assert shop.handled() == ["K1"]
    assert shop.status().consumers == 0
    shop.start()
    assert shop.wait_handled(2) == ["K1", "K2"]
    assert (shop.calls("K1"), shop.calls("K2")) == ([1], [1])


def test_c2_a_retry_that_is_cancelled_in_a_query_gets_its_attempt_back(shop):
    shop.script("case attempt when 1 then 'fail' else 'sql select pg_sleep(600)' end")
    shop.send("K1")
    consumer = shop.start(drain_ms=100, max_attempts=2)
    shop.db.await_wait("PgSleep")
    assert shop.parked()["K1"].attempts == 2
    assert consumer.stop() == 0
    assert (shop.parked()["K1"].state, shop.parked()["K1"].attempts) == ("waiting", 1)


@pytest.mark.threads
def test_p6_a_stuck_handler_holds_only_its_key_however_many_events_it_has(shop, gate):
    shop.script(f"case id when 'K100' then 'block {gate}' end")
    stuck = [f"K{n}" for n in range(2500)]
    others = [f"L{n}" for n in range(2500)]
    shop.send(*(r for n in range(2500) for r in (stuck[n], record(others[n], key=str(n % 50)))))
    shop.start(workers=2)
    wait_until(lambda: set(others) <= set(shop.handled()), what="the other keys")
    gate.touch()
    assert [id for id in shop.wait_handled(5000) if id[0] == "K"] == stuck
    shop.wait_status(retries=0, waiting=0, held=0, lag=0)


def test_p4_p5_a_frozen_owner_does_no_harm_when_it_thaws(shop, gate):
    shop.script(f"case id when 'K1' then 'block {gate}' end")
    shop.send("K1", "K2", "K3", "L1")
    frozen = shop.start(workers=1, batch_size=1)
    shop.wait_called("K1")
    frozen.freeze()
    shop.start()
    assert shop.wait_handled(1) == ["L1"]
    gate.touch()
    frozen.thaw()
    shop.send("K4")
    assert [id for id in shop.wait_handled(5) if id != "L1"] == ["K1", "K2", "K3", "K4"]


def test_a_handler_that_leaves_its_transaction_idle_too_long_fails(shop, gate):
    shop.script(f"case attempt when 1 then 'block {gate}' end")
    shop.send("K1")
    shop.start(timeout_ms=500)
    shop.wait_called("K1")
    idle = "select count(*) from pg_stat_activity where datname = current_database() and query like 'select handle%'"
    wait_until(lambda: shop.db.value(idle) == 0, what="the server to end the transaction")
    gate.touch()
    assert shop.wait_handled(1) == ["K1"]
    assert shop.calls("K1") == [1, 2]


def test_c8_what_a_restore_loses_is_consumed_again(lab):
    primary = lab.postgres()
    shop = Shop(lab, lab.database(primary), partitions=2)
    proxy = lab.proxy(primary.port)
    shop.start(url=shop.db.url_for(port=proxy.port))
    shop.send("K1", "L1")
    shop.wait_status(handled=2, lag=0)
    backup = lab.backup(primary)
    shop.send("K2", "L2", "K3")
    shop.wait_status(handled=5, lag=0)

    primary.crash()
    shop.db = shop.db.on(backup.start())
    assert sorted(shop.handled()) == ["K1", "L1"]
    proxy.retarget(backup.port)
    shop.send("K4")
    handled = shop.wait_handled(6)
    assert sorted(handled, key=lambda id: id[0]) == ["K1", "K2", "K3", "K4", "L1", "L2"]


def test_c8_a_restore_that_breaks_no_connection_is_noticed_too(shop):
    tables = ["effect", *(f"aftercommit.inbox_{name}" for name in ("owners", "positions", "handled"))]
    shop.start()
    shop.send("K1")
    shop.wait_status(handled=1, lag=0)
    shop.db.execute(";".join(f"create table saved{i} as table {name}" for i, name in enumerate(tables)))
    shop.send("K2")
    shop.wait_status(handled=2, lag=0)
    restore = "delete from {0}; insert into {0} overriding system value table saved{1}"
    shop.db.execute(
        "select aftercommit.inbox_lock(1, true);"
        + ";".join(restore.format(n, i) for i, n in enumerate(tables))
    )
    shop.send("K3")
    assert shop.wait_handled(3) == ["K1", "K2", "K3"]


def test_a_database_outage_uses_no_attempts(lab, shop):
    proxy = lab.proxy(shop.db.postgres.port)
    proxy.refuse()
    consumer = shop.start(url=shop.db.url_for(port=proxy.port), max_attempts=1)
    consumer.wait_log("could not connect to PostgreSQL")
    proxy.heal()
    shop.script("case id when 'K1' then 'sql select pg_advisory_xact_lock(1)' end")
    holder = shop.db.connect()
    holder.execute("select pg_advisory_lock(1)")
    shop.send("K1", "K2")
    shop.db.await_wait("advisory")
    proxy.refuse()
    consumer.wait_log("could not keep its place")
    holder.close()
    proxy.heal()
    assert shop.wait_handled(2) == ["K1", "K2"]
    assert {effect.attempt for effect in shop.effects()} == {1}


def test_p7_it_works_through_pgbouncer_and_under_a_serializable_default(lab, shop):
    shop.db.execute(f"alter database {shop.db.name} set default_transaction_isolation = serializable")
    bouncer = lab.pgbouncer(shop.db, default_pool_size=3)
    shop.script("case when id like '%7' and attempt = 1 then 'fail' when id = 'Z1' then 'give_up' end")
    ids = [f"{key}{n}" for n in range(50) for key in "ABCDEF"]
    shop.send(*ids, "Z1")
    shop.start(url=shop.db.url_for(port=bouncer.port))
    assert sorted(shop.wait_handled(300), key=lambda id: id[0]) == sorted(ids, key=lambda id: id[0])
    assert [letter.id for letter in shop.kafka.wait_for(f"{shop.topic}-dlt", 1)] == ["Z1"]


def test_a_set_up_that_cannot_work_ends_the_run_with_its_cause(shop):
    stranger = shop.db.url_for(shop.db.create_role("stranger"))
    for options, cause in (
        ({"url": stranger}, "migrate --print"),
        ({"topics": "a b"}, "not a topic's name"),
        ({"properties": {"no.such.property": 1}}, "no.such.property"),
    ):
        consumer = shop.start(**options)
        assert consumer.wait() == 1
        assert cause in consumer.log
