"""Streaming standbys: failover with and without loss, and waiting for replicas."""

import pytest

from harness import checker, wait_until
from system.survive import watch
from system.survive.watch import QUICK, await_ids, await_more, ids


def both(db, standby):
    """A URL that finds whichever server takes writes."""
    hosts = ",".join(f"127.0.0.1:{server.port}" for server in (db.postgres, standby))
    return f"postgresql://{db.name}@{hosts}/{db.name}"


def await_replay(primary, standby):
    written = primary.sql("select pg_current_wal_lsn()")
    wait_until(lambda: standby.sql(f"select pg_last_wal_replay_lsn() >= '{written}'") == "t", what="replay")


def visible(db, record):
    return db.value("select aftercommit.visible(%s)", [record.headers["ce_committoken"]])


@pytest.mark.parametrize("commits", ["on", "off"])
def test_r9_failover_to_a_synchronous_standby_loses_and_repeats_nothing(lab, commits):
    """Even if the writers do not wait for the standby: what was published is there."""
    primary = lab.postgres(synchronous_commit=commits)
    db = lab.database(primary)
    link = lab.proxy(primary.port)
    standby = lab.standby(primary, synchronous=True, port=link.port)
    sidecars = [lab.sidecar(database_url=both(db, standby), **QUICK) for _ in range(2)]
    writers = lab.writers(db, url=both(db, standby), rate=200)
    await_more(db)

    link.silence()
    db.await_wait("SyncRep", 3 if commits == "on" else 1)
    primary.crash()
    link.refuse()
    survivor = db.on(standby.promote())
    await_more(survivor)
    writers.verify(survivor)
    assert watch.notices(sidecars[0], "rewind") == []


@pytest.mark.parametrize(
    ("delivery", "pooled"),
    [("exactly-once", True), watch.long_form("exactly-once", False), watch.long_form("at-least-once", False)],
)
def test_r9_failover_to_a_standby_that_missed_the_tail_is_reported(lab, kafka, source, delivery, pooled):
    primary = lab.postgres()
    db = lab.database(primary)
    link, address = lab.proxy(primary.port), lab.proxy(primary.port)
    standby = lab.standby(primary, port=link.port)
    port = lab.pgbouncer(db.on(address)).port if pooled else address.port
    sidecar = lab.sidecar(database_url=db.url_for(port=port), delivery=delivery, **QUICK)
    writers = lab.writers(db, rate=200)
    await_more(db)
    await_replay(primary, standby)

    link.refuse()
    await_more(db, 100)
    writers.stop()
    [*_, lost] = await_ids(kafka, f"{source}.tail", [db.emit(f"{source}.tail")])
    survivor = db.on(standby.promote())
    address.retarget(standby.port)
    primary.crash()

    writers = lab.writers(survivor, rate=200)
    writers.advance(200)
    verdict = writers.check()
    assert (verdict.lost, bool(verdict.phantom)) == ([], True), str(verdict)
    ledger = checker.read_ledger(survivor, source)
    survived = [mark for mark in checker.read_marks(kafka, source, ledger) if mark in ledger]
    assert checker.judge(ledger, survived).out_of_order == []
    [notice] = watch.notices(sidecar, "rewind")
    assert "rewound" in notice
    assert visible(survivor, lost) is None
    watch.await_health(sidecar)


def test_r9_an_idle_leader_notices_a_rewind_that_a_pooler_hides(lab, kafka, source):
    """No query of the relay fails, and new positions are below those that it has passed."""
    primary = lab.postgres()
    db = lab.database(primary)
    address = lab.proxy(primary.port)
    bouncer = lab.pgbouncer(db.on(address))
    sidecar = lab.sidecar(database_url=db.url_for(port=bouncer.port))
    lab.published(db=db)
    restored = db.on(lab.backup(primary).start())
    for _ in range(50):
        db.emit(source)
    before = ids(lab.published(db=db))
    watch.await_drained(db)

    sidecar.freeze()
    address.retarget(restored.postgres.port)
    primary.stop()
    after = restored.emit(source)
    sidecar.thaw()
    assert ids(lab.published(db=restored)) == [*before, after]
    assert watch.notices(sidecar, "rewind")


def test_p2_events_wait_for_the_named_replicas(lab, kafka, source):
    primary = lab.postgres()
    db = lab.database(primary)
    replicas = [db.on(lab.standby(primary)) for _ in range(2)]
    sidecar = lab.sidecar(db, relay_replicas=" ".join(replica.url for replica in replicas), **QUICK)
    writers = lab.writers(db, rate=200)
    await_replay(primary, replicas[1].postgres)
    witness = checker.Witness(kafka, source, replicas[1].url)
    lab.defer(witness.stop)
    await_more(db)

    replicas[1].postgres.sql("select pg_wal_replay_pause()")
    watch.await_stall(sidecar, "replica 2")
    assert sidecar.is_ready()
    replicas[1].postgres.sql("select pg_wal_replay_resume()")
    await_more(db)

    replicas[0].postgres.stop()
    watch.await_stall(sidecar, "replica 1")
    replicas[0].postgres.start()
    verdict = writers.verify()
    wait_until(lambda: witness.seen >= verdict.committed, what="the witness")
    assert witness.stop() == []
    watch.await_health(sidecar)
