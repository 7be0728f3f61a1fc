"""P2: nobody sees an event before its rows are readable and safe."""

import time

import pytest

from harness import checker
from harness.database import emit

# Showing that nothing happens takes a window of time. A slow machine weakens these tests, but cannot fail them.
WINDOW_S = 1


@pytest.fixture
def replicated(lab):
    """A database whose synchronous standby streams through a proxy."""
    primary = lab.postgres()
    db = lab.database(primary)
    db.execute("create table orders (id int)")
    link = lab.proxy(primary.port)
    lab.standby(primary, synchronous=True, port=link.port)
    return db, link


def place_order(db, topic, synchronous_commit):
    with db.connect(autocommit=False) as connection:
        connection.execute(f"set synchronous_commit = {synchronous_commit}")
        connection.execute("insert into orders values (1)")
        emit(connection, topic, id="order")


def assert_stays_unpublished(kafka, topic):
    time.sleep(WINDOW_S)
    assert "order" not in [record.id for record in kafka.read(topic, "read_uncommitted")]


def test_p2_a_commit_that_waits_for_a_synchronous_standby_is_not_published(lab, replicated, kafka, source):
    db, link = replicated
    lab.sidecar(db)
    assert lab.published(db=db) == []
    link.silence()
    commit = lab.background(place_order, db, source, "on")
    db.await_wait("SyncRep")
    assert_stays_unpublished(kafka, source)
    assert not commit.done()

    link.heal()
    commit.result(60)
    assert [record.id for record in lab.published(db=db)] == ["order"]


@pytest.mark.parametrize("level", ["off", "local"])
def test_p2_a_commit_that_did_not_wait_is_held_until_the_standby_has_it(
    lab, replicated, kafka, source, level
):
    db, link = replicated
    db.execute(f'alter database "{db.name}" set synchronous_commit = {level}')
    lab.sidecar(db)
    assert lab.published(db=db) == []
    link.silence()
    place_order(db, source, level)
    assert db.value("select count(*) from orders") == 1
    assert_stays_unpublished(kafka, source)

    link.heal()
    assert [record.id for record in lab.published(db=db)] == ["order"]


@pytest.mark.parametrize("interrupt", ["pg_cancel_backend", "pg_terminate_backend"])
def test_p2_interrupting_the_relays_wait_for_the_standby_publishes_nothing(
    lab, replicated, kafka, source, interrupt
):
    """PostgreSQL then makes the commit visible, and a cancelled one even succeeds with only a warning."""
    db, link = replicated
    lab.sidecar(db)
    assert lab.published(db=db) == []
    link.silence()
    place_order(db, source, "local")
    for _ in range(8):
        for pid in db.await_wait("SyncRep"):
            db.execute(f"select {interrupt}(%s)", [pid], user="postgres")
    assert_stays_unpublished(kafka, source)

    link.heal()
    assert [record.id for record in lab.published(db=db)] == ["order"]


def test_p2_a_published_events_rows_survive_a_crash_under_asynchronous_commit(lab, kafka, source):
    postgres = lab.postgres(synchronous_commit="off", wal_writer_delay="10s")
    db = lab.database(postgres)
    db.execute("create table orders (id int)")
    lab.sidecar(db)
    assert lab.published(db=db) == []
    with kafka.reader(source, "read_uncommitted") as reader:
        place_order(db, source, "off")
        while "order" not in [record.id for record in reader.poll()]:
            pass
        postgres.crash()
    postgres.start()
    assert db.value("select count(*) from orders") == 1
    assert [record.id for record in lab.published(db=db)] == ["order"]


@pytest.mark.threads
def test_p2_a_consumer_finds_every_row_the_moment_it_gets_the_event(lab, sidecar, db, kafka, source):
    writers = lab.writers(count=8)
    witness = checker.Witness(kafka, source, db.url)
    lab.defer(witness.stop)
    sidecar.wait_for(lambda: witness.seen >= 800)
    assert witness.stop() == []
    writers.verify()
