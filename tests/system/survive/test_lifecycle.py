"""Starting and stopping at awkward moments, and sidecars of different versions."""

from aftercommit.v1 import outbox_pb2, outbox_pb2_grpc

from harness import wait_until
from harness.database import emit
from harness.rpc_writer import RpcWriter
from system.survive import watch
from system.survive.watch import LONG_LEASE, QUICK, await_ids, await_more, ids


def commit(sidecar, topic):
    """A call that waits for the sidecar to be there; returns its future."""
    request = outbox_pb2.CommitRequest(events=[{"topic": topic, "key": "k", "type": "test", "json": "{}"}])
    return outbox_pb2_grpc.OutboxStub(sidecar.channel()).Commit.future(
        request, timeout=90, wait_for_ready=True
    )


def test_r13_clients_wait_for_a_sidecar_that_starts_late_and_before_its_database(lab, db, source, migrated):
    link = lab.proxy(db.postgres.port)
    link.refuse()
    sidecar = lab.sidecar(start=False, database_url=db.url_for(port=link.port))
    early = db.emit(source)
    call = commit(sidecar, source)

    sidecar.start(ready=False).wait_log("could not connect to PostgreSQL")
    assert (sidecar.get("/healthz").status, sidecar.get("/readyz").status) == (200, 503)
    assert not call.done()
    link.heal()
    [waited] = call.result().event_ids
    assert ids(lab.published()) == [early, waited]


def test_r13_p7_writes_are_taken_by_a_sidecar_that_starts_with_kafka_down(lab, db, source, broker):
    broker.nodes[0].proxy.refuse()
    sidecar = lab.sidecar(kafka=broker, **QUICK)
    events = [db.emit(source), *commit(sidecar, source).result().event_ids]
    watch.await_stall(sidecar, "could not reach Kafka")
    assert sidecar.is_ready()
    broker.nodes[0].proxy.heal()
    assert ids(lab.published(kafka=broker.client)) == events


def test_r13_sigterm_while_the_service_writes_drains_and_hands_over(lab, db):
    sidecars = [lab.sidecar(relay_lease=LONG_LEASE) for _ in range(2)]
    writers = lab.writers(writers=[RpcWriter(sidecars) for _ in range(3)], rate=200)
    await_more(db)
    leader = watch.await_leader(sidecars)
    assert leader.stop() == 0
    assert "work in hand" not in leader.log
    await_more(db)
    writers.verify()


def test_r13_the_last_sidecar_publishes_what_was_committed_before_sigterm(lab, db, kafka, source, migrated):
    """As when a job ends before its sidecar has had time to lead."""
    migrated.settings["shutdown_timeout"] = "50s"
    migrated.start()
    with db.connect(autocommit=False) as connection:
        events = [emit(connection, source) for _ in range(500)]
    assert migrated.stop() == 0
    assert ids(await_ids(kafka, source, events)) == events


def test_r13_the_drain_ends_although_the_service_never_pauses(lab, db):
    first = lab.sidecar(relay_lease=LONG_LEASE, shutdown_timeout="3s")
    writers = lab.writers(rate=0, count=2)
    await_more(db)
    lab.sidecar(relay_lease=LONG_LEASE)
    assert first.stop() == 0
    await_more(db)
    writers.verify()


def test_r13_sigterm_with_kafka_silent_is_bounded_and_hands_over(lab, db, source, broker):
    first = lab.sidecar(kafka=broker, relay_lease=LONG_LEASE, relay_timeout="4m", shutdown_timeout="1s")
    lab.published(kafka=broker.client)
    lab.sidecar(kafka=broker.client, relay_lease=LONG_LEASE)
    broker.nodes[0].proxy.silence()
    event = db.emit(source)
    assert first.stop() == 0
    assert ids(lab.published(kafka=broker.client)) == [event]


def upgrade_schema(db, needs):
    """What a later release's migration may do."""
    db.execute(
        f"""alter table aftercommit.outbox add column novelty text;
            alter table aftercommit.batch add column novelty text;
            alter table aftercommit.term add column novelty text;
            alter table aftercommit.sidecar add column novelty text;
            create table aftercommit.novelty (id int);
            update aftercommit.schema_version set version = version + 1, needs = {needs}
            where part = 'outbox'"""
    )


def test_an_old_sidecar_runs_and_starts_on_a_newer_schema_that_allows_it(lab, db):
    running = lab.sidecar(**QUICK)
    upgrade_schema(db, needs="needs")
    writers = lab.writers(rate=200)
    await_more(db)
    version = db.value("select version from aftercommit.schema_version where part = 'outbox'")
    lab.sidecar(**QUICK)
    assert running.stop() == 0
    await_more(db)
    writers.verify()
    assert db.value("select version from aftercommit.schema_version where part = 'outbox'") == version


def test_a_cursor_with_members_of_a_later_release_is_understood(lab, db, kafka, source, sidecar):
    first = db.emit(source)
    lab.published()
    assert sidecar.stop() == 0
    cursors = db.value("select cursor_topic from aftercommit.outbox")
    last = kafka.read(cursors)[-1]
    kafka.produce(cursors, [{"key": last.key, "value": last.value[:-1] + b',"novelty":{"a":[1]}}'}])
    db.execute("update aftercommit.batch set published_at = null, total = null where no > 0")
    sidecar.start()
    assert ids(lab.published()) == [first]


def test_a_schema_that_needs_a_newer_program_is_refused(lab, db, migrated):
    upgrade_schema(db, needs="version + 1")
    for command in "run", "migrate":
        refused = migrated.cli(command, check=False)
        assert refused.returncode > 0
        assert "needs a program that knows version" in refused.stderr
        assert "upgrade Aftercommit" in refused.stderr


def test_a_running_sidecar_stops_publishing_once_the_schema_needs_a_newer_program(lab, db, kafka, source):
    sidecar = lab.sidecar(**QUICK)
    lab.published()
    upgrade_schema(db, needs="version + 1")
    sidecar.wait_log("needs a program that knows version")
    ended = "select ended from aftercommit.term order by no desc limit 1"
    wait_until(lambda: db.value(ended), what="the lease to be given up")
