"""The outbox moves with its database: restores, dumps and major upgrades."""

import pytest

from harness import wait_until
from stack.postgres import LIGHT
from system.survive import topics, watch
from system.survive.watch import QUICK, await_ids, ids


class Move:
    """An outbox with events in every state, whose sidecar is stopped for the move."""

    def __init__(self, lab, postgres):
        self.lab, self.db = lab, lab.database(postgres)
        self.small = lab.kafka.create_topic(f"{lab.source}.small", 1, {"max.message.bytes": 1000})
        sidecar = lab.sidecar(self.db, **QUICK)
        self.parked = [self.db.emit(self.small, "k", "large", "x" * size) for size in (2000, 1)]
        self.delayed = self.db.value(
            "select aftercommit.emit(%s, 'k', 'late', '{}'::text, deliver_at => now() + interval '1 day')",
            [f"{lab.source}.late"],
        )
        self.write(self.db, 100).verify()
        watch.await_parked(self.db, self.parked)
        assert sidecar.stop() == 0
        self.write(self.db, 50)

    def write(self, db, events):
        writers = self.lab.writers(db, rate=0, keys=3)
        writers.advance(events)
        writers.stop()
        assert set(writers.outcomes) <= {"committed", "rolled back"}
        return writers

    def arrive(self, postgres, early_events=50):
        """Writers come back before the sidecar does. Nothing is lost, repeated or reordered."""
        lab, db = self.lab, self.db.on(postgres)
        self.write(db, early_events)
        sidecar = lab.sidecar(db, **QUICK)
        self.write(db, 50).verify()

        topics.set_limit(lab.kafka, self.small, 100_000)
        watch.retry_now(db)
        self.parked.append(db.emit(self.small, "k"))
        assert ids(await_ids(lab.kafka, self.small, self.parked)) == self.parked
        db.execute("update aftercommit.delayed set deliver_at = now()")
        assert ids(lab.published(f"{lab.source}.late", db)) == [self.delayed]
        assert watch.notices(sidecar, "rewind") == []


def test_r10_restore_to_an_earlier_time(lab, kafka, source, delivery):
    postgres = lab.postgres()
    db = lab.database(postgres)
    sidecar = lab.sidecar(db, delivery=delivery, **QUICK)
    done = db.emit(source)
    await_ids(kafka, source, [done])
    assert sidecar.stop() == 0
    unsent = db.emit(source)
    backup = lab.backup(postgres)

    sidecar.start()
    lost = []
    for _ in range(3):
        lost.append(db.emit(source))
        records = await_ids(kafka, source, lost)
    assert sidecar.stop() == 0

    restored = db.on(backup.start())
    new = restored.emit(source)
    sidecar = lab.sidecar(restored, delivery=delivery, **QUICK)
    assert ids(lab.published(db=restored)) == [done, unsent, *lost, unsent, new]
    [notice] = watch.notices(sidecar, "rewind")
    assert "repeated under the same ids" in notice
    answers = [
        restored.value("select aftercommit.visible(%s)", [r.headers["ce_committoken"]]) for r in records
    ]
    assert answers == [True, None, None, None, None]

    # The rewind is dealt with once: a further start repeats nothing.
    sidecar.kill()
    sidecar.start()
    assert ids(lab.published(db=restored)) == [done, unsent, *lost, unsent, new]


@pytest.mark.parametrize(
    "options", [[], watch.long_form(["--data-only"])], ids=["whole", "schema and data apart"]
)
def test_r10_dump_into_a_new_cluster(lab, options):
    old, new = lab.postgres(), lab.postgres()
    move = Move(lab, old)
    new.create_database(move.db.name)
    for section in (["--schema-only"], options) if options else ([],):
        dump = old.tool("pg_dump", *section, move.db.url)
        new.tool("psql", "-Xq", "-v", "ON_ERROR_STOP=1", move.db.on(new).url, input=dump)
    move.arrive(new)


def test_r10_pg_upgrade_to_the_current_release(lab):
    old = lab.postgres("postgres")
    move = Move(lab, old)
    # Debian's 15.20 gives every column an option, pg_attver, that 18.6 does not know.
    old.sql("update pg_attribute set attoptions = null where attoptions::text ~ 'pg_attver'", move.db.name)
    old.stop()
    new = lab.empty_postgres("postgres-current").init(**LIGHT)
    new.tool("pg_checksums", "--disable", "--no-sync", "-D", new.data)
    ports = ["-p", old.port, "-P", new.port, "--socketdir", new.folder]
    new.tool("pg_upgrade", "-b", old.bin, "-d", old.data, "-D", new.data, "-U", "postgres", "-N", *ports)
    move.arrive(new.start())


@pytest.mark.parametrize("early_events", [10, 300], ids=["sequence behind", "sequence caught up"])
def test_r10_upgrade_by_logical_replication(lab, early_events):
    """It copies rows and no sequence, so the new cluster hands out the old positions again."""
    old = lab.postgres("postgres", wal_level="logical")
    new = lab.postgres("postgres-current", wal_retrieve_retry_interval="50ms")
    move = Move(lab, old)
    name = move.db.name
    new.create_database(name)
    new.sql(old.tool("pg_dump", "--schema-only", move.db.url), name)
    old.sql("create publication upgrade for all tables", name)
    new.sql(f"create subscription upgrade connection '{old.url(name)}' publication upgrade", name)
    copying = "select count(*) from pg_subscription_rel where srsubstate not in ('s', 'r')"
    wait_until(lambda: new.sql(copying, name) == "0", what="the first copy")

    # Every change that the relay makes must replicate too.
    sidecar = lab.sidecar(move.db, retention="1s", **QUICK)
    move.write(move.db, 50).verify()
    assert sidecar.stop() == 0
    move.write(move.db, 50)
    rows = "select (select count(*) from ledger), (select count(*) from aftercommit.stamp)"
    wait_until(lambda: new.sql(rows, name) == old.sql(rows, name), what="replication to catch up")
    new.sql("drop subscription upgrade", name)
    move.arrive(new, early_events)
