"""Events with `deliver_at`, through SQL."""

import datetime

from harness.database import emit

FAR = "2999-01-01"


def soon(db, seconds):
    return db.value("select clock_timestamp()") + datetime.timedelta(seconds=seconds)


def test_a_delayed_event_goes_out_whole_and_never_early(sidecar, db, kafka, source):
    due = soon(db, 1.5)
    db.emit(source, "k", "reminder", {"a": 1}, id="late", subject="s", headers={"h": "v"}, deliver_at=due)
    [record] = kafka.wait_for(source)
    assert db.value("select clock_timestamp()") >= due
    assert (record.id, record.key, record.json()) == ("late", b"k", {"a": 1})
    assert (record.headers["ce_subject"], record.headers["h"]) == ("s", "v")
    assert db.value("select aftercommit.visible(%s)", [record.headers["ce_committoken"]]) is True


def test_a_delayed_event_holds_back_nobody_and_a_past_time_is_no_delay(lab, sidecar, db, source):
    db.emit(source, id="far", deliver_at=FAR)
    db.emit(source, id="never", deliver_at="infinity")
    db.emit(source, id="past", deliver_at="2001-01-01")
    db.emit(source, id="now")
    assert [record.id for record in lab.published()] == ["past", "now"]


def test_p5_delayed_events_are_ordered_by_when_they_fall_due(migrated, db, kafka, source):
    with db.connect(autocommit=False) as connection:
        # One statement, so that a slow machine cannot let the times pass between the calls.
        connection.execute(
            """select aftercommit.emit(%s, 'k', 't', 'p', id => id,
                                       deliver_at => statement_timestamp() + ms * interval '1 ms')
               from (values ('4', 2002), ('1', 2000), ('2', 2001), ('3', 2001)) v (id, ms)""",
            [source],
        )
    migrated.start()
    assert [record.id for record in kafka.wait_for(source, 4)] == ["1", "2", "3", "4"]


def test_p1_a_delayed_event_can_be_rolled_back_or_cancelled(lab, migrated, db, kafka, source):
    connection = db.connect(autocommit=False)
    due = soon(db, 2)
    emit(connection, source, id="cancelled", deliver_at=due)
    emit(connection, source, id="kept", deliver_at=due)
    assert connection.execute("select aftercommit.cancel('cancelled')").fetchone() == (True,)
    with connection.transaction(force_rollback=True):
        emit(connection, source, id="rolled back", deliver_at=due)
        assert connection.execute("select aftercommit.cancel('kept')").fetchone() == (True,)
    connection.commit()

    migrated.start()
    kafka.wait_for(source)
    assert [record.id for record in lab.published()] == ["kept"]
    assert db.rows("select aftercommit.cancel('kept'), aftercommit.cancel('unknown')") == [(False, False)]


def test_p3_a_delayed_event_that_commits_after_its_time_still_goes_out(sidecar, db, kafka, source):
    slow = db.connect(autocommit=False)
    emit(slow, source, id="slow", deliver_at=soon(db, 0.3))
    db.emit(source, id="quick", deliver_at=soon(db, 0.6))
    kafka.wait_for(source)
    slow.commit()
    assert [record.id for record in kafka.wait_for(source, 2)] == ["quick", "slow"]


def test_p6_an_open_cancellation_holds_back_no_other_event(lab, migrated, db, kafka, source):
    due = soon(db, 2)
    db.emit(source, id="in doubt", deliver_at=due)
    cancelling = db.connect(autocommit=False)
    assert cancelling.execute("select aftercommit.cancel('in doubt')").fetchone() == (True,)
    db.emit(source, id="other", deliver_at=due + datetime.timedelta(milliseconds=1))
    migrated.start()
    assert [record.id for record in kafka.wait_for(source)] == ["other"]
    cancelling.rollback()
    assert [record.id for record in kafka.wait_for(source, 2)] == ["other", "in doubt"]


def test_p4_delayed_events_go_out_once_through_crashes(lab, db, kafka, source):
    sidecar = lab.sidecar(relay_lease="1s")
    db.execute(
        """select aftercommit.emit(%s, 'k', 't', 'p', id => i::text,
                                   deliver_at => now() + interval '1 s' + i * interval '2 ms')
           from generate_series(1, 2000) i""",
        [source],
    )
    for wanted in (100, 900):
        kafka.wait_for(source, wanted)
        sidecar.kill()
        sidecar.start()
    kafka.wait_for(source, 2000)
    assert [int(record.id) for record in lab.published()] == list(range(1, 2001))
