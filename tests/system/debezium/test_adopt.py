"""`aftercommit adopt` without Debezium. test_debezium.py compares the records with the real thing's."""

import json
import shlex

import psycopg
import pytest
from psycopg.rows import namedtuple_row

from harness import wait_until
from system.debezium.tables import OUTBOX, insert


@pytest.fixture
def cli(lab, db):
    sidecar = lab.sidecar(start=False, topics="outbox.event.*,shop.*")
    sidecar.cli("migrate")
    db.execute(OUTBOX)
    return sidecar.cli


def emitted(db, sql, parameters=None):
    """The events that the statement would commit."""
    connection = db.connect(row_factory=namedtuple_row)
    with connection.transaction(force_rollback=True):
        connection.execute(sql, parameters)
        return connection.execute("select * from aftercommit.pending()").fetchall()


def refusal(cli, *arguments, code=1):
    done = cli("adopt", *arguments, check=False)
    assert done.returncode == code, done.log
    return done.stderr


def is_adopted(db):
    return db.value("select count(*) from pg_trigger where tgname = 'aftercommit_adopted'") > 0


def test_p1_inserts_are_published_by_the_routers_defaults(lab, db, kafka, source):
    topic = f"outbox.event.{source}"
    sidecar = lab.sidecar(topics=topic)
    db.execute(OUTBOX)
    writer = db.create_role("writer")
    db.execute(f"grant all on outbox to {writer}")
    connection = db.connect(writer)
    insert(connection, source, "before")
    assert f"the service owns: {topic}" in sidecar.cli("adopt", "outbox").stdout

    with connection.transaction(force_rollback=True):
        insert(connection, source)
    with connection.transaction():
        first = insert(connection, source, payload='{"a":1}', delete=True)
    second = insert(connection, source, payload=None)
    connection.execute("update outbox set type = 'changed'")
    with pytest.raises(psycopg.Error, match="does not own topic"):
        insert(connection, "other")

    records = lab.published(topic)
    assert [(r.key, r.value, r.headers["id"], r.id) for r in records] == [
        (b"k", b'{"a": 1}', first, first),
        (b"k", None, second, second),
    ]
    assert (records[0].headers["ce_type"], records[0].headers["content-type"]) == (
        "created",
        "application/json",
    )


def test_dry_run_undo_and_audit(cli, db):
    assert "create trigger aftercommit_adopted" in cli("adopt", "outbox", "--dry-run").stdout
    assert not is_adopted(db)
    answer = json.loads(cli("adopt", "outbox", "--json").stdout)
    assert (answer["table"], answer["changed"], answer["only_topics"]) == ("outbox", True, None)
    cli("adopt", "outbox", "--topic", "shop.all")
    row = "insert into outbox values (gen_random_uuid(), 'a', 'k', 't', '1')"
    assert [event.topic for event in emitted(db, row)] == ["shop.all"]

    cli("adopt", "outbox", "--undo", "--dry-run")
    assert is_adopted(db)
    cli("adopt", "outbox", "--undo")
    assert emitted(db, row) == []
    assert db.rows(r"select proname from pg_proc where proname like 'adopted\_%'") == []
    assert "is not adopted" in cli("adopt", "outbox", "--undo").stdout
    audit = json.loads(cli("audit", "--json").stdout)
    assert [(row["action"], row["detail"].get("topic")) for row in audit] == [
        ("undo adopt", None),
        ("adopt", "shop.all"),
        ("adopt", "outbox.event.${routedByValue}"),
    ]


def test_columns_routing_and_headers(cli, db):
    db.execute("""create domain tenant as text;
                  create table events ("eventId" bigint, entity text, who int, body bytea, t tenant, mime text)
                    partition by hash (who);
                  create table events_0 partition of events for values with (modulus 1, remainder 0)""")
    columns = shlex.split("--id-column eventid --route-column Entity --key-column who --payload-column body")
    routing = ["--route-regex", r"(\w+)/(\w+)", "--topic", "shop.$2.$1"]
    cli("adopt", "events", *columns, *routing, "--headers", "t, who:header:x-who, mime:HEADER:content-type")
    first, second = emitted(
        db,
        r"insert into events values (7, 'a/b', 5, '\x00ff', 'acme', 'x/y'), (8, 'shop.c', null, '', null, null)",
    )
    assert (first.topic, first.type, first.key, first.payload) == ("shop.b.a", "shop.b.a", b"5", b"\0\xff")
    assert (first.headers, first.content_type) == ({"id": "7", "t": "acme", "x-who": "5"}, "x/y")
    assert len(first.id) == 36
    assert (second.topic, second.key, second.payload) == ("shop.c", None, b"")
    assert second.headers == {"id": "8", "t": None, "x-who": None}


def test_formats(cli, db):
    db.execute("alter table outbox alter payload type text")
    row = "insert into outbox values (gen_random_uuid(), 'a', %s, '', %s)"
    cli("adopt", "outbox", "--key-format", "json", "--value-format", "json-schema")
    [event] = emitted(db, row, ['é"\x1b😀\\u001b', "x"])
    assert event.key == r'"é\"\u001B\uD83D\uDE00\\u001b"'.encode()
    assert event.payload == b'{"schema":{"type":"string","optional":true},"payload":"x"}'
    cli("adopt", "outbox", "--value-format", "json", "--tombstone-on-empty")
    assert [emitted(db, row, ["k", payload])[0].payload for payload in (None, " \n", "x")] == [
        None,
        None,
        b'"x"',
    ]


def test_names_and_text_stay_text(cli, db):
    odd = "x\"'; $body$ %s \\ --"
    name = '"' + odd.replace('"', '""') + '"'
    db.execute(f"create schema {name}; create table {name}.{name} ({name} text, topic text)")
    columns = [word for column in ("id", "key", "type", "payload") for word in (f"--{column}-column", odd)]
    routing = ["--route-column", "topic", "--route-regex", "(.)'|[$]body[$]", "--topic", "shop.$1"]
    cli("adopt", f"{name}.{name}", *columns, *routing, "--headers", odd)
    [event] = emitted(db, f"insert into {name}.{name} values ('v''; --', 'a''')")
    assert (event.topic, event.key, event.headers) == ("shop.a", b"v'; --", {"id": "v'; --", odd: "v'; --"})


def test_refusals_name_the_cause_and_change_nothing(cli, db):
    db.execute("alter table outbox add amount numeric")
    insert(db.connect(), "has space")
    for arguments, cause in [
        (["outbox; drop table outbox"], "has no table"),
        (["aftercommit.event"], "has no table"),
        (["outbox", "--key-column", "key"], "--key-column: id, aggregatetype"),
        (["outbox", "--type-column", "kind"], 'no column "kind"'),
        (["outbox", "--headers", "amount"], "has type numeric"),
        (["outbox", "--headers", "type:envelope"], "cannot place"),
        (["outbox", "--headers", "type:header:ce_id"], "is reserved"),
        (["outbox", "--headers", "id"], "there twice"),
        (["outbox", "--topic", "outbox.event."], "single quotes"),
        (["outbox", "--topic", "shop.$1", "--route-regex", "(?<name>.*)"], "no names"),
        (["outbox", "--topic", "billing.${routedByValue}"], 'topic "billing.*"'),
        (["outbox"], 'topic "outbox.event.has space"'),
        (["outbox", "--topic", "shop.a", "--slot", "none"], 'no pgoutput slot "none"'),
    ]:
        assert cause in refusal(cli, *arguments)
    assert "name one table" in refusal(cli, code=2)
    assert not is_adopted(db)


def test_a_superuser_leaves_the_function_to_the_schemas_owner(cli, db):
    role = db.create_role("sidecar")
    db.execute(cli("migrate", "--print", "--role", role).stdout)
    cli("adopt", "outbox", database_url=db.url_for("postgres"))
    assert db.value(r"select proowner::regrole::text from pg_proc where proname like 'adopted\_%'") == db.name
    cli("migrate", database_url=db.url_for(role))
    row = "set local session_replication_role = replica; insert into outbox values (gen_random_uuid(), 'a', 'k', 't')"
    assert db.connect("postgres").execute(f"{row}; select count(*) from aftercommit.pending()").set_result(
        -1
    ).fetchone() == (1,)


def test_a_logical_replica_does_not_emit_the_row_again(lab):
    postgres = lab.postgres(wal_level="logical")
    origin, replica = lab.database(postgres), lab.database(postgres)
    for db in (origin, replica):
        sidecar = lab.sidecar(db, start=False, topics="outbox.event.*")
        sidecar.cli("migrate")
        db.execute(OUTBOX)
        sidecar.cli("adopt", "outbox")
    origin.execute("create publication p for table outbox")
    origin.execute("select pg_create_logical_replication_slot('s', 'pgoutput')", user="postgres")
    subscribe = f"create subscription s connection '{origin.url_for('postgres')}' publication p"
    replica.execute(f"{subscribe} with (create_slot = false, copy_data = false)", user="postgres")
    insert(origin.connect(), "a")
    wait_until(lambda: replica.value("select count(*) from outbox"))
    assert [db.value("select count(*) from aftercommit.event") for db in (origin, replica)] == [1, 0]


def test_p5_a_handover_publishes_nothing_until_the_slots_reader_has_confirmed(lab, kafka, source):
    postgres = lab.postgres(wal_level="logical")
    db, topic = lab.database(postgres), f"outbox.event.{source}"
    cli = lab.sidecar(db, topics="outbox.event.*").cli
    db.execute(f"{OUTBOX}; create publication p for table outbox")
    db.execute("select pg_create_logical_replication_slot('s', 'pgoutput')", user="postgres")
    assert "published twice" in refusal(cli, "outbox")
    assert "nothing is reading" in refusal(cli, "outbox", "--slot", "s")

    options = shlex.split("--start -S s -o proto_version=1 -o publication_names=p -f - -F 1 -s 1")
    reader = lab.spawn([postgres.bin / "pg_recvlogical", "-d", db.url_for("postgres"), *options])
    wait_until(lambda: db.value("select active from pg_replication_slots"))
    connection = db.connect()
    before = insert(connection, source)
    reader.wait_log(before)
    reader.freeze()
    assert "publishing stays paused" in refusal(cli, "outbox", "--slot", "s", "--timeout", "300ms", code=3)
    after = insert(connection, source)
    assert cli("wait", "--timeout", "500ms", check=False).returncode == 3
    assert "not finished" in refusal(cli, "outbox", "--undo")

    reader.thaw()
    assert "drop slot s" in cli("adopt", "outbox", "--slot", "s").stdout
    assert [record.id for record in lab.published(topic, db)] == [after]
    assert after not in reader.stdout
    assert db.rows("select tablename from pg_publication_tables") == []
    assert "is being read" in refusal(cli, "outbox", "--undo", "--slot", "s")
