"""Commit when replies are lost, commits fail, servers change and callers pile up."""

import time

import grpc
import pytest
from aftercommit.v1 import outbox_pb2

from harness import wait_until
from system.rpc.calls import ORDERS, TRACEPARENT, Code, Outbox, fails, insert, keys, sql, stored, values

COUNT_UP = "insert into orders (note) values ('x') returning id"
LOCK = "select pg_advisory_xact_lock(1)"
LEFT_OPEN = """select count(*) from pg_stat_activity
               where datname = current_database() and application_name = 'aftercommit rpc' and state <> 'idle'"""


def hold_lock(db):
    holder = db.connect(autocommit=False)
    holder.execute(LOCK)
    return holder


def proxied(lab, db, **settings):
    proxy = lab.proxy(db.postgres.port)
    return proxy, Outbox(lab.sidecar(database_url=db.url_for(port=proxy.port), **settings))


def test_w3_a_repeat_gets_the_first_result_and_another_body_is_refused(lab, db, outbox):
    def call(names="ab", parent=TRACEPARENT, text=COUNT_UP, **fields):
        event = outbox.event("1", headers=dict.fromkeys(names, "v") | {"traceparent": parent})
        return outbox.commit(sql(text), events=[event], idempotency_key="once", **fields)

    with fails(Code.INVALID_ARGUMENT):
        call(text="select nothing")
    first, again = call(), call("ba", TRACEPARENT.replace("0af7", "1111"), wait_until_published=True)
    assert (first.replayed, again.replayed) == (False, True)
    assert (again.results, again.event_ids) == (first.results, first.event_ids)
    with fails(Code.INVALID_ARGUMENT, "different request"):
        call("abc")
    assert stored(db) == keys(lab.published()) == [1]
    assert db.value("select aftercommit.expire_requests(3600000)") == 0
    assert db.value("select aftercommit.expire_requests(0)") == 1
    assert not call().replayed


@pytest.mark.threads
@pytest.mark.parametrize("statements", [[sql(COUNT_UP)], []], ids=["with a statement", "events only"])
def test_w3_concurrent_repeats_commit_once(lab, outbox, statements):
    calls = [
        outbox.commit(
            *statements,
            events=[outbox.event(str(n % 4))],
            idempotency_key=f"k{n % 4}",
            isolation=outbox_pb2.ISOLATION_SERIALIZABLE,
            future=True,
        )
        for n in range(40)
    ]
    responses = [call.result() for call in calls]
    assert sum(not response.replayed for response in responses) == 4
    assert sorted({r.event_ids[0] for r in responses}) == sorted(record.id for record in lab.published())


def test_w3_not_committed_committed_and_unknown_are_distinct(lab, db):
    proxy, outbox = proxied(lab, db)
    proxy.drop_reply_after(b"insert into orders")
    with fails(Code.UNAVAILABLE) as told:
        outbox.order(1, idempotency_key="k")
    assert (told.outcome, stored(db)) == ("not-committed", [])
    for call in (
        lambda: outbox.order(1, idempotency_key="k"),
        lambda: outbox.commit(events=[outbox.event("2")], idempotency_key="e"),
    ):
        proxy.cut()
        proxy.drop_reply_after(b"reset session authorization")
        with fails(Code.UNKNOWN) as told:
            call()
        assert told.outcome == "unknown"
        assert call().replayed
    assert (stored(db), keys(lab.published())) == ([1], [1, 2])


def test_w3_a_lost_grpc_reply_is_replayed(lab, db, sidecar):
    proxy = lab.proxy(sidecar.socket)
    holder = hold_lock(db)
    request = {"events": [Outbox(sidecar).event("1")], "idempotency_key": "k"}
    lost = Outbox(sidecar, sidecar.channel(proxy.address)).commit(
        sql(LOCK), sql(COUNT_UP), future=True, **request
    )
    db.await_wait("advisory")
    proxy.strand()
    holder.commit()
    wait_until(lambda: stored(db))
    proxy.cut()
    assert lost.code() == Code.UNAVAILABLE
    again = Outbox(sidecar).commit(sql(LOCK), sql(COUNT_UP), **request)
    assert (again.replayed, values(again.results[1])) == (True, [["1"]])
    assert stored(db) == keys(lab.published()) == [1]


def test_w3_nothing_is_called_committed_before_the_synchronous_standby_has_it(lab):
    primary = lab.postgres()
    db = lab.database(primary)
    db.execute(ORDERS)
    link = lab.proxy(primary.port)
    lab.standby(primary, synchronous=True, port=link.port)
    impatient = Outbox(lab.sidecar(db, rpc_timeout="1s"))
    patient = Outbox(lab.sidecar(db))
    import_request = outbox_pb2.ImportRequest(import_key="i", items=[{"statements": [insert(2)]}])

    def transact(outbox):
        talk = outbox.transact()
        return talk.step(begin={"idempotency_key": "t"}).replayed or talk.step(commit={})

    calls = [
        lambda outbox: outbox.order(1, idempotency_key="c"),
        lambda outbox: list(outbox.stub.Import(iter([import_request]))),
        transact,
    ]
    link.silence()
    for _ in ("first", "repeat"):
        attempts = [lab.background(call, impatient) for call in calls]
        # On a busy machine the deadline can also pass before the commit has begun.
        assert {attempt.exception().code() for attempt in attempts} <= {Code.UNKNOWN, Code.DEADLINE_EXCEEDED}
    link.heal()
    for call in calls:
        call(patient)
    assert (stored(db), keys(lab.published(db=db))) == ([1, 2], [1])


def test_w4_a_failure_at_commit_leaves_nothing(lab, db):
    db.execute("""create table lines (order_id bigint references orders deferrable initially deferred);
                  insert into orders values (100)""")
    outbox = Outbox(lab.sidecar(rpc_connections=1))
    backend = outbox.value("select pg_backend_pid()")
    with fails(Code.FAILED_PRECONDITION) as told:
        outbox.commit(
            insert(1), sql("insert into lines values (7)"), events=[outbox.event("1")], idempotency_key="k"
        )
    assert (told.outcome, told.sqlstate, told.constraint, told.statement) == (
        "not-committed",
        "23503",
        "lines_order_id_fkey",
        None,
    )

    rival = db.connect(autocommit=False)
    rival.execute("set transaction isolation level serializable; select count(*) from orders")
    rival.execute(f"insert into orders values (101); {LOCK}")
    skewed = outbox.commit(
        sql("select count(*) from orders"),
        insert(2),
        sql(LOCK),
        events=[outbox.event("2")],
        isolation=outbox_pb2.ISOLATION_SERIALIZABLE,
        future=True,
    )
    db.await_wait("advisory")
    rival.commit()
    with fails(Code.ABORTED) as told:
        skewed.result()
    assert (told.outcome, told.sqlstate) == ("not-committed", "40001")

    assert outbox.value("select pg_backend_pid()") == backend
    assert outbox.value("select count(*) from aftercommit.pending()") == "0"
    outbox.order(3, idempotency_key="k")
    assert (stored(db), keys(lab.published())) == ([3, 100, 101], [3])


@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "pgbouncer"])
def test_p7_no_session_state_reaches_the_next_caller(lab, db, pooled):
    role = db.create_role("other")
    db.execute(f'grant "{role}" to "{db.name}"', user="postgres")
    port = lab.pgbouncer(db, default_pool_size=1).port if pooled else None
    outbox = Outbox(lab.sidecar(database_url=db.url_for(port=port), rpc_connections=1))
    state = """select row(current_user, coalesce(current_setting('app.tenant', true), ''), current_setting('search_path'),
                          to_regclass('scratch'), (select count(*) from pg_cursors where name = 'kept'),
                          (select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()),
                          (select count(*) from pg_listening_channels()))"""
    clean = outbox.value(state)
    mess = [
        sql("select pg_advisory_lock(7), nextval('orders_id_seq')"),
        sql("create temp table scratch ()"),
        sql("do $$ begin execute 'declare kept cursor with hold for select 1'; listen news; end $$"),
        sql("select set_config('app.tenant', 'a', false), set_config('search_path', 'x', false)"),
        sql("select set_config('role', $1, false)", role),
    ]
    for ending in ([], [sql("select 1 / 0")]):
        try:
            outbox.commit(*mess, *ending, events=[outbox.event("0")], idempotency_key=f"k{len(ending)}")
        except grpc.RpcError as error:
            assert ending, error
        assert outbox.value(state) == clean
        with fails(Code.FAILED_PRECONDITION, "lastval"):
            outbox.value("select lastval()")
    assert keys(lab.published()) == [0]


@pytest.mark.threads
def test_p7_every_method_works_through_pgbouncer(lab, db):
    outbox = Outbox(lab.sidecar(database_url=db.url_for(port=lab.pgbouncer(db, default_pool_size=3).port)))
    for call in [outbox.order(n, future=True, idempotency_key=f"k{n}" * (n % 2)) for n in range(60)]:
        call.result()
    talk = outbox.transact()
    talk.execute(insert(60), events=[outbox.event("60")])
    assert talk.step(commit={"wait_until_published": True}).publication == outbox_pb2.PUBLICATION_PUBLISHED
    items = [{"statements": [insert(n)], "events": [outbox.event(str(n))]} for n in range(61, 70)]
    list(outbox.stub.Import(iter([outbox_pb2.ImportRequest(import_key="i", batch_size=2, items=items)])))
    assert stored(db) == keys(lab.published()) == list(range(70))


def test_a_changed_table_does_not_break_prepared_statements(lab, db):
    outbox = Outbox(lab.sidecar(rpc_connections=1))
    db.execute("create table shapes (a int)")
    changes = ["alter table shapes add b int", "alter table shapes alter a type text"]
    for change, value in zip(changes, ("1", "one"), strict=True):
        for _ in range(2):
            outbox.commit(sql("insert into shapes (a) values ($1) returning *", "0"))
        db.execute(change)
        [result] = outbox.commit(sql("insert into shapes (a) values ($1) returning *", value)).results
        assert values(result) == [[value, None]]
    assert db.value("select count(*) from shapes") == 6
    time.sleep(1.1)  # The plans expire, and the call that would drop them fails.
    with fails(Code.INVALID_ARGUMENT):
        outbox.commit(sql("insert into shapes (b) values ('x')"))
    outbox.order(1)


def test_a_callers_role_holds_for_its_statements_and_needs_no_grants(lab, db, outbox):
    role = db.create_role("tenant")
    db.execute(f'grant "{role}" to "{db.name}"', user="postgres")
    talk = outbox.transact()
    talk.execute(sql(f'set local role "{role}"'), events=[outbox.event("1")])
    assert values(talk.execute(sql("select current_user")).results[0]) == [[role]]
    talk.step(commit={})
    assert keys(lab.published()) == [1]


def test_a_deadline_or_a_cancelled_call_cancels_the_query(lab, db, outbox):
    hold_lock(db)
    with fails(Code.DEADLINE_EXCEEDED):
        outbox.commit(insert(1), sql(LOCK), timeout=1)
    wait_until(lambda: db.value(LEFT_OPEN) == 0)
    call = outbox.commit(insert(1), sql(LOCK), events=[outbox.event()], future=True)
    db.await_wait("advisory")
    call.cancel()
    wait_until(lambda: db.value(LEFT_OPEN) == 0, timeout=20)
    with fails(Code.DEADLINE_EXCEEDED) as told:
        Outbox(lab.sidecar(rpc_timeout="1s")).commit(insert(1), sql(LOCK))
    assert told.outcome == "not-committed"
    assert stored(db) == lab.published() == []


def test_r1_a_silent_database_is_noticed_by_the_deadline(lab, db):
    proxy, outbox = proxied(lab, db, rpc_timeout="2s")
    outbox.order(1)
    proxy.strand()
    with fails(Code.UNKNOWN, "did not answer"):
        outbox.order(2)
    outbox.order(3)
    proxy.cut()


def test_w6_a_switchover_finds_the_writable_server(lab):
    old = lab.postgres()
    db = lab.database(old)
    db.execute(ORDERS)
    new = lab.standby(old)
    hosts = f"host=127.0.0.1,127.0.0.1 port={old.port},{new.port} dbname={db.name} user={db.name}"
    outbox = Outbox(lab.sidecar(database_url=hosts))
    for call in [outbox.commit(insert(n), sql("select pg_sleep(0.1)"), future=True) for n in range(4)]:
        call.result()
    old.sql("alter system set default_transaction_read_only = on")
    old.sql("select pg_reload_conf()")
    wait_until(lambda: db.value("show transaction_read_only") == "on")
    wait_until(lambda: stored(db.on(new)) == stored(db))
    new.promote()
    for n in range(4, 10):
        outbox.order(n)
    assert (stored(db), stored(db.on(new))) == (list(range(4)), list(range(10)))
    assert keys(lab.published(db=db.on(new))) == list(range(4, 10))


@pytest.mark.threads
def test_overload_is_refused_at_once(lab, db):
    outbox = Outbox(lab.sidecar(rpc_connections=2, rpc_queue=3))
    holder = hold_lock(db)
    calls = [outbox.commit(sql(LOCK), insert(n), future=True) for n in range(20)]
    wait_until(lambda: sum(call.done() for call in calls) == 15)
    with fails(Code.RESOURCE_EXHAUSTED) as told:
        outbox.order(99)
    assert told.outcome == "not-committed"
    holder.commit()
    taken = [n for n, call in enumerate(calls) if call.code() != Code.RESOURCE_EXHAUSTED]
    assert stored(db) == taken and len(taken) == 5


@pytest.mark.threads
def test_event_only_calls_share_transactions_but_not_failures(lab, db, outbox):
    def burst(numbers, topic_of):
        holder = db.connect(autocommit=False)
        holder.execute("lock aftercommit.event in exclusive mode")
        calls = [
            outbox.commit(events=[outbox.event(str(n), topic=topic_of(n))], future=True) for n in numbers
        ]
        outbox.value("select 1")
        holder.commit()
        return [call.code() for call in calls]

    assert set(burst(range(50), lambda _: outbox.topic)) == {Code.OK}
    assert db.value("select count(distinct xmin::text) from aftercommit.event") < 25
    codes = burst(range(50, 100), lambda n: "not-owned" if n == 70 else outbox.topic)
    assert codes == [Code.PERMISSION_DENIED if n == 70 else Code.OK for n in range(50, 100)]
    assert keys(lab.published()) == [n for n in range(100) if n != 70]


def test_r13_sigterm_lets_calls_finish_and_bounds_the_rest(lab, db):
    outbox = Outbox(lab.sidecar(shutdown_timeout="5s"))
    holder = hold_lock(db)
    finishing = outbox.commit(sql(LOCK), insert(1), future=True)
    stuck = outbox.commit(insert(2), sql("select pg_sleep(600)"), future=True)
    db.await_wait("advisory")
    db.await_wait("PgSleep")
    stopping = lab.background(outbox.sidecar.stop)
    wait_until(lambda: outbox.commit(sql("select 1"), future=True).code() != Code.OK)
    with fails(Code.UNAVAILABLE, "stopping") as told:
        outbox.order(3)
    assert told.outcome == "not-committed"
    holder.commit()
    finishing.result()
    assert stuck.code() == Code.UNAVAILABLE
    stopping.result()
    assert (outbox.sidecar.returncode, stored(db), db.value(LEFT_OPEN)) == (0, [1], 0)
