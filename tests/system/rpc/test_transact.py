"""Outbox.Transact."""

import pytest
from aftercommit.v1 import outbox_pb2

from system.rpc.calls import Code, Outbox, fails, insert, keys, sql, stored, values


def write(talk, outbox, order_id):
    return talk.execute(insert(order_id), events=[outbox.event(str(order_id))])


def test_p1_savepoints_undo_rows_and_events(lab, db, outbox):
    talk = outbox.transact()
    talk.step(begin={"isolation": outbox_pb2.ISOLATION_REPEATABLE_READ})
    talk.step(savepoint='odd "name"; commit')
    write(talk, outbox, 1)
    talk.step(rollback_to='odd "name"; commit')
    kept = write(talk, outbox, 2)
    talk.step(savepoint="s")
    failure = write(talk, outbox, 2).failure
    assert (failure.code, failure.sqlstate, failure.constraint) == (
        Code.ALREADY_EXISTS.value[0],
        "23505",
        "clé 100%",
    )
    assert failure.HasField("statement")
    assert "an earlier step failed" in write(talk, outbox, 3).failure.message
    talk.step(rollback_to="s")
    talk.step(release="s")
    [seen] = talk.execute(sql("select id, current_setting('transaction_isolation') from orders")).results
    assert values(seen) == [["2", "repeatable read"]]
    assert stored(db) == lab.published() == []
    assert talk.step(commit={}).committed
    assert talk.call.code() == Code.OK
    assert (stored(db), [record.id for record in lab.published()]) == ([2], kept.event_ids)


def test_p1_only_a_clean_commit_commits(lab, db, outbox):
    def started():
        talk = outbox.transact()
        write(talk, outbox, 1)
        return talk

    assert not started().step(rollback={}).committed
    for bad in (sql("select 1 / 0"), sql("delete from orders where false", expect_rows=1)):
        talk = started()
        code = next(code for code in Code if code.value[0] == talk.execute(bad).failure.code)
        with fails(code, "an earlier step failed") as told:
            talk.step(commit={})
        assert told.outcome == "not-committed"
    for step in ({"execute": {"statements": [sql("commit")]}}, {"begin": {}}, {"savepoint": ""}, {}):
        with fails(Code.INVALID_ARGUMENT):
            started().step(**step)
    with fails(Code.OUT_OF_RANGE):
        started().execute(sql("select generate_series(1, 1e12), repeat('x', 1000)"))
    talk = started()
    talk.close()
    with fails(Code.ABORTED, "before `commit`"):
        next(talk.call)
    assert stored(db) == lab.published() == []


@pytest.mark.threads
def test_w5_a_caller_that_vanishes_or_idles_is_rolled_back(lab, db):
    sidecar = lab.sidecar(rpc_timeout="10m", rpc_idle_timeout="10m")
    outbox = Outbox(sidecar)
    proxy = lab.proxy(sidecar.socket)

    def cancel(talk):
        talk.call.cancel()

    def idle(talk):
        with fails(Code.DEADLINE_EXCEEDED, "idle for 1000 ms") as told:
            next(talk.call)
        assert told.outcome == "not-committed"

    endings = [(0, cancel), (0, lambda _: proxy.cut()), (1000, idle), (1000, lambda _: proxy.strand())]
    for order_id, (idle_ms, end) in enumerate(endings):
        talk = Outbox(sidecar, sidecar.channel(proxy.address)).transact()
        talk.send(outbox_pb2.TransactRequest(begin={"idle_timeout_ms": idle_ms}))
        write(talk, outbox, order_id)
        assert next(talk.call).event_ids
        end(talk)
        db.execute(f"set lock_timeout = '60s'; insert into orders values ({order_id})")
    proxy.cut()
    assert lab.published() == []


def test_w5_a_busy_caller_meets_the_total_deadline(lab, db):
    outbox = Outbox(lab.sidecar(rpc_timeout="1s"))
    talk = outbox.transact()
    with fails(Code.DEADLINE_EXCEEDED, "deadline passed"):
        write(talk, outbox, 1)
        while True:
            talk.execute(sql("select pg_sleep(0.05)"))
    assert stored(db) == []


def test_w5_a_frozen_sidecar_does_not_keep_the_locks(lab, db):
    outbox = Outbox(lab.sidecar(rpc_idle_timeout="1s"))
    write(outbox.transact(), outbox, 1)
    outbox.sidecar.freeze()
    db.execute("set lock_timeout = '60s'; insert into orders values (1)")


def test_open_transactions_cannot_starve_commit(lab, db):
    outbox = Outbox(lab.sidecar(rpc_transactions=2, rpc_connections=1, rpc_idle_timeout="1m"))
    talks = [outbox.transact() for _ in range(2)]
    for order_id, talk in enumerate(talks):
        write(talk, outbox, order_id)
    with fails(Code.RESOURCE_EXHAUSTED) as told:
        outbox.transact().step(begin={})
    assert told.outcome == "not-committed"
    outbox.order(5)
    for talk in talks:
        talk.step(commit={})
    outbox.transact().step(rollback={})
    assert stored(db) == [0, 1, 5]


def test_w3_a_key_settles_a_lost_commit(lab, db):
    proxy = lab.proxy(db.postgres.port)
    outbox = Outbox(lab.sidecar(database_url=db.url_for(port=proxy.port)))
    talk = outbox.transact()
    assert not talk.step(begin={"idempotency_key": "k"}).replayed
    write(talk, outbox, 1)
    proxy.drop_reply_after(b"reset session authorization")
    with fails(Code.UNKNOWN) as told:
        talk.step(commit={})
    assert told.outcome == "unknown"
    again = outbox.transact().step(begin={"idempotency_key": "k"})
    assert again.replayed and again.committed
    assert stored(db) == keys(lab.published()) == [1]
