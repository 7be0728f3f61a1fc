"""Clean-up removes what is published and old, and nothing else."""

from harness import wait_until
from system.survive import load, topics, watch
from system.survive.watch import await_ids, ids


def count(db, table):
    return db.value(f"select count(*) from aftercommit.{table}")


def test_r8_a_days_rows_expire_at_once_in_small_steps_that_block_no_writer(lab, db, kafka, source, sidecar):
    expiring = 30_000
    load.fill(db, f"{source}.bulk", expiring, per_transaction=20_000)
    watch.await_drained(db)
    assert sidecar.stop() == 0
    assert count(db, "event") == expiring
    db.execute(
        """update aftercommit.batch set published_at = published_at - interval '25 hours';
           create table deletions (txn xid8 default pg_current_xact_id(), size bigint);
           create function note_deletion() returns trigger language plpgsql as $$
             begin insert into public.deletions (size) select count(*) from gone; return null; end $$;
           create trigger note after delete on aftercommit.event referencing old table as gone
             for each statement execute function note_deletion()"""
    )
    # A lone writer waits for a lock only if clean-up holds one.
    writers = lab.writers(count=1, rate=200, url=db.url + "?options=-clock_timeout%3D1")
    lab.sidecar(topic_grace="1s")
    wait_until(lambda: db.value("select sum(size) from deletions") == expiring, what="the old events to go")

    verdict = writers.verify()
    assert writers.outcomes["unknown"] == 0
    assert count(db, "event") == verdict.committed
    assert (
        db.value("select max(size) from (select sum(size) as size from deletions group by txn) t") <= 10_000
    )


def test_r8_p3_unsent_parked_and_delayed_events_outlive_retention(lab, db, kafka, source):
    small = kafka.create_topic(f"{source}.small", 1, {"max.message.bytes": 1000})
    replica = lab.proxy(db.postgres.port)
    sidecar = lab.sidecar(retention="0s", relay_replicas=db.url_for(port=replica.port))
    parked = [db.emit(small, "k", "t", "x" * size) for size in (2000, 1)]
    delayed = db.value(
        "select aftercommit.emit(%s, 'k', 't', '', deliver_at => now() + interval '1 day')", [source]
    )
    watch.await_parked(db, parked)
    load.fill(db, f"{source}.bulk", 100)
    [*_, last] = kafka.wait_for(f"{source}.bulk", 100)
    lab.published(f"{source}.bulk")
    watch.await_drained(db)

    # Batches are now sealed and go no further.
    replica.refuse()
    sealed = db.emit(source)
    watch.await_state(sidecar, "failing")
    unsealed = db.emit(source)
    db.execute("update aftercommit.batch set sealed_at = sealed_at - interval '1 year'")
    done = "select count(*) from aftercommit.batch where published_at is not null"
    wait_until(lambda: db.value(done) == 1, what="clean-up")
    assert db.value("select aftercommit.visible(%s)", [last.headers["ce_committoken"]]) is True
    assert sidecar.stop() == 0

    topics.set_limit(kafka, small, 100_000)
    watch.retry_now(db)
    db.execute("update aftercommit.delayed set deliver_at = now()")
    sidecar = lab.sidecar(retention="0s")
    assert ids(await_ids(kafka, source, [delayed])) == [sealed, unsealed, delayed]
    assert ids(await_ids(kafka, small, parked)) == parked
    assert watch.notices(sidecar, "rewind") == []


def test_r8_every_table_returns_to_its_resting_size(lab, db, kafka, source, delivery):
    settings = {"retention": "0s", "topic_grace": "1s", "delivery": delivery, "relay_lease": "1s"}
    first = lab.sidecar(topics=f"{source},retired", **settings)
    writers = lab.writers()
    watch.await_more(db, 200)
    writers.verify()
    first.kill()
    db.execute("update aftercommit.sidecar set seen_at = now() - interval '1 day'")

    sidecar = lab.sidecar(topics=source, **settings)
    lab.published()
    resting = {"event": 1, "batch": 1, "stamp": 0, "hold": 0, "owned": 1, "sidecar": 1}
    wait_until(lambda: {table: count(db, table) for table in resting} == resting, what="clean-up")
    assert watch.notices(sidecar, "rewind") == []
