"""P1: an event exists if and only if its transaction committed."""

import psycopg
import pytest

from harness.database import emit

pytestmark = pytest.mark.usefixtures("sidecar")


def published(lab):
    return [record.id for record in lab.published()]


def test_p1_only_a_commit_publishes(lab, db, source):
    connection = db.connect(autocommit=False)
    emit(connection, source, id="rolled back")
    connection.rollback()
    emit(connection, source, id="committed")
    connection.commit()
    emit(connection, source, id="failed")
    with pytest.raises(psycopg.errors.DivisionByZero):
        connection.execute("select 1 / 0")
    connection.commit()
    emit(connection, source, id="disconnected")
    connection.close()
    assert published(lab) == ["committed"]


def test_p1_savepoints_take_back_only_their_own_events(lab, db, source):
    connection = db.connect(autocommit=False)
    connection.execute("savepoint first")
    emit(connection, source, id="undone first")
    connection.execute("rollback to first")
    emit(connection, source, id="1")
    with connection.transaction():
        emit(connection, source, id="2")
        with connection.transaction(force_rollback=True):
            emit(connection, source, id="undone inner")
            connection.execute("set constraints all immediate")
    with connection.transaction(force_rollback=True), connection.transaction():
        emit(connection, source, id="released, then undone")
    emit(connection, source, id="3")
    connection.commit()
    assert published(lab) == ["1", "2", "3"]


def test_p1_procedures_and_exception_blocks_are_transactions_too(lab, db, source):
    db.execute("""
        create procedure work(topic text) language plpgsql as $$
        begin
          begin
            perform aftercommit.emit(topic, 'k', 't', 'p', id => 'caught');
            raise 'no';
          exception when others then null;
          end;
          perform aftercommit.emit(topic, 'k', 't', 'p', id => '1');
          commit;
          perform aftercommit.emit(topic, 'k', 't', 'p', id => 'rolled back');
          rollback;
          perform aftercommit.emit(topic, 'k', 't', 'p', id => '2');
          commit and chain;
          perform aftercommit.emit(topic, 'k', 't', 'p', id => '3');
        end $$""")
    db.execute("call work(%s)", [source])
    assert published(lab) == ["1", "2", "3"]


def test_p1_a_function_with_its_own_settings_loses_no_event(lab, db, source):
    db.execute("""create function announce(topic text, id text) returns text language sql
                  set work_mem = '1MB' return aftercommit.emit(topic, 'k', 't', 'p', id => id)""")
    with db.connect(autocommit=False) as connection:
        connection.execute("select announce(%s, '1')", [source])
        emit(connection, source, id="2")
        connection.execute("select announce(%s, '3')", [source])
    assert published(lab) == ["1", "2", "3"]


@pytest.mark.parametrize("timing", ["not deferrable", "initially deferred"])
def test_p1_a_users_trigger_can_emit(lab, db, source, timing):
    db.execute(f"""
        create table orders (id int);
        create function announce() returns trigger language plpgsql as $$
          begin perform aftercommit.emit('{source}', 'k', 't', 'p', id => new.id::text); return null; end $$;
        create constraint trigger announce after insert on orders {timing}
          for each row execute function announce()""")
    db.execute("insert into orders values (1), (2)")
    with db.connect(autocommit=False) as connection:
        emit(connection, source, id="3")
        connection.execute("insert into orders values (4)")
    assert published(lab) == ["1", "2", "3", "4"]


def test_w4_a_deferred_constraint_that_fails_at_commit_leaves_no_event(lab, db, source):
    db.execute("create table orders (id int unique initially deferred)")
    connection = db.connect(autocommit=False)
    emit(connection, source, id="failed")
    connection.execute("insert into orders values (1), (1)")
    with pytest.raises(psycopg.errors.UniqueViolation):
        connection.commit()
    emit(connection, source, id="next")
    connection.commit()
    assert published(lab) == ["next"]


@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_p1_a_prepared_transaction_publishes_only_when_committed(lab, db, source, ending):
    connection = db.connect()
    connection.execute("begin")
    emit(connection, source, id="prepared")
    connection.execute(f"prepare transaction '{source}'")
    connection.close()
    db.emit(source, id="other")
    assert published(lab) == ["other"]
    db.execute(f"{ending} prepared '{source}'")
    assert published(lab) == (["other", "prepared"] if ending == "commit" else ["other"])
