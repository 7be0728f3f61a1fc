"""P5: events come out in the order of their rows' versions, however the writers behave."""

import random
from pathlib import Path

import psycopg
import pytest

from harness import checker, install
from harness.database import emit
from harness.writers import EMIT, SqlWriter, new_change
from stack.postgres import LIGHT

# Bumps the key's version only at commit, from a deferred trigger that is queued after the outbox's own.
DEFERRED_BUMP = f"""
create table requests (topic text, key text, mark text);
create function bump() returns trigger language plpgsql as $body$
  begin execute $bump$ {checker.BUMP} $bump$ using new.topic, new.key, new.mark; return null; end $body$;
create constraint trigger bump after insert on requests initially deferred for each row execute function bump()
"""


class DeferredWriter(SqlWriter):
    def bump(self, connection, topic, key, mark):
        connection.execute("insert into requests values ($1, $2, $3)", [topic, key, mark])


class TwoPhaseWriter(SqlWriter):
    def commit(self, connection):
        name = f"{connection.info.dbname}/{connection.info.backend_pid}"
        connection.execute(f"prepare transaction '{name}'")
        connection.autocommit = True
        connection.execute(f"commit prepared '{name}'")
        connection.autocommit = False


IMMEDIATE = "set constraints all immediate"
HABITS = {
    "plain": lambda db: SqlWriter(db.url),
    "immediate before emit": lambda db: SqlWriter(db.url, before=IMMEDIATE),
    "immediate after emit": lambda db: SqlWriter(db.url, after=IMMEDIATE),
    "immediate again and again": lambda db: SqlWriter(
        db.url, before=IMMEDIATE, after=f"{IMMEDIATE}; {IMMEDIATE}"
    ),
    "immediate, undone": lambda db: SqlWriter(db.url, after=f"savepoint s; {IMMEDIATE}; rollback to s"),
    "reset all": lambda db: SqlWriter(db.url, after="reset all; discard sequences"),
    "replica role": lambda db: SqlWriter(
        db.url_for("postgres"), session="set session_replication_role = replica"
    ),
    "deferred trigger": lambda db: DeferredWriter(db.url),
    "immediate, then a deferred trigger": lambda db: DeferredWriter(
        db.url, after=f"{IMMEDIATE}; set constraints all deferred"
    ),
    "two phases": lambda db: TwoPhaseWriter(db.url),
}


@pytest.mark.parametrize("habit", HABITS)
def test_p5_a_writer_that_emits_and_then_waits_for_the_row_comes_second(
    lab, migrated, db, kafka, source, habit
):
    db.execute(f"{checker.TABLES}; {DEFERRED_BUMP}")
    first, second = db.connect(autocommit=False, cursor_factory=psycopg.RawCursor), HABITS[habit](db)
    lab.defer(second.close)
    key, mark, payload = new_change("k")
    first.execute(checker.BUMP, [source, key, mark])
    outcome = lab.background(second.write, source, [new_change(key), new_change(key)], True)
    db.await_wait("Lock")
    first.execute(EMIT, [source, key, payload])
    first.commit()
    assert outcome.result(60) == "committed"

    migrated.start()
    verdict = checker.check(db, kafka, source)
    assert (verdict.committed, verdict.faults()) == (3, {})


def test_w2_a_lower_transaction_id_that_updates_the_row_later_comes_second(lab, migrated, db, source):
    db.execute("create table orders as select 0 as version")
    a, b = db.connect(autocommit=False), db.connect(autocommit=False)
    emit(a, source, id="a")
    emit(b, source, id="b")
    transaction_id = "select pg_current_xact_id()::text::bigint"
    assert a.execute(transaction_id).fetchone() < b.execute(transaction_id).fetchone()
    for connection in (b, a):
        connection.execute("update orders set version = version + 1")
        connection.commit()
    migrated.start()
    assert [record.id for record in lab.published()] == ["b", "a"]


def test_p5_transactions_that_do_not_overlap_keep_their_order_across_sessions(lab, migrated, db, source):
    sessions = [db.connect() for _ in range(3)]
    ids = [emit(sessions[i % 3], source) for i in range(300)]
    migrated.start()
    assert [record.id for record in lab.published()] == ids


def test_p5_one_transaction_keeps_its_order_whatever_runs_between_its_events(lab, sidecar, db, kafka, source):
    kafka.create_topic(source, partitions=1)
    steps = [
        "reset all",
        IMMEDIATE,
        "set constraints all deferred",
        "discard sequences",
        "savepoint s",
        "select",
    ]
    rng, connection, ids = random.Random(3), db.connect(autocommit=False), []
    for _ in range(200):
        for _ in range(rng.randint(1, 8)):
            ids.append(emit(connection, source, rng.choice(["a", "b", None])))
            for step in rng.choices(steps, k=rng.randint(0, 2)):
                connection.execute(step)
        connection.commit()
    assert [record.id for record in lab.published()] == ids


def test_p5_writers_of_every_habit_share_hot_keys(lab, sidecar, db):
    db.execute(DEFERRED_BUMP)
    writers = lab.writers(writers=[habit(db) for habit in HABITS.values()], keys=3, rate=None)
    writers.advance(3000)
    writers.verify()
    assert set(writers.outcomes) == {"committed", "rolled back"}


def test_p5_serializable_writers_keep_their_order(lab, sidecar, db):
    session = "set default_transaction_isolation = serializable"
    writers = lab.writers(writers=[SqlWriter(db.url, session=session) for _ in range(6)])
    writers.advance(500)
    writers.verify()


def test_p7_emit_never_makes_serializable_transactions_conflict(lab, db, source):
    db.execute(f'alter database "{db.name}" set default_transaction_isolation = serializable')
    lab.sidecar()
    sessions = [db.connect(autocommit=False) for _ in range(3)]
    ids = []
    for round in range(100):
        for session in sessions:
            ids.append(emit(session, source))
            if round % 2:
                session.execute(IMMEDIATE)
        for session in sessions:
            session.commit()
    assert [record.id for record in lab.published()] == ids


@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_w1_an_open_transaction_holds_back_nobody_and_follows_or_never(lab, sidecar, db, source, ending):
    slow = db.connect(autocommit=False)
    emit(slow, source, id="slow")
    quick = []
    for _ in range(3):
        quick.append(db.emit(source))
        assert [record.id for record in lab.published()] == quick
    getattr(slow, ending)()
    assert [record.id for record in lab.published()] == quick + (["slow"] if ending == "commit" else [])


def test_w7_no_order_depends_on_a_clock(lab, source):
    install("apt", "libfaketime")
    offset = lab.sockets / "clock"
    lab.sockets.chmod(0o755)
    offset.write_text("+0")
    faked = {
        "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"))),
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    db = lab.database(lab.empty_postgres().init(**LIGHT).start(env=faked))
    sidecar = lab.sidecar(db)
    writers = lab.writers(db)
    for hours in (1, 2, 3):
        writers.advance()
        before = db.value("select now()")
        offset.with_suffix(".new").write_text(f"-{hours}h")
        offset.with_suffix(".new").replace(offset)
        assert db.value("select now()") < before
        if hours == 2:
            sidecar.kill()
            sidecar.start()
    writers.advance()
    writers.verify()
