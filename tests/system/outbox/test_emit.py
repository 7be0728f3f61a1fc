"""What emit() takes and refuses, and what pending() shows. No sidecar runs."""

import datetime
import uuid

import psycopg
import pytest

from harness.database import emit

pytestmark = pytest.mark.usefixtures("migrated")

NOT_OWNED, BAD_TOPIC, TOO_LARGE, BAD_HEADER, BAD_FIELD = "AC001", "AC002", "AC003", "AC004", "AC005"


def refusal(connection, *arguments, **named):
    with pytest.raises(psycopg.DatabaseError) as refused:
        emit(connection, *arguments, **named)
    return refused.value


def pending_ids(connection):
    return [id for (id,) in connection.execute("select id from aftercommit.pending()")]


def test_emit_returns_a_new_id_or_the_given_one(db, source):
    first, second = db.emit(source), db.emit(source)
    assert uuid.UUID(first) != uuid.UUID(second)
    assert db.emit(source, id="order-42/1") == "order-42/1"


def test_emit_takes_literals_as_people_type_them(db, source):
    connection = db.connect(autocommit=False)
    for arguments in (
        """'42', 'created', '{"total": 1}'""",
        "'42', 'created', jsonb_build_object('total', 1)",
        "'42', 'created', json_build_object('total', 1)",
        "'42'::varchar, 'created'::varchar, 'text'::varchar",
        r"'\x00ff'::bytea, 'created', '\x00ff'::bytea",
        "null, 'created', 'no key'",
        "'42', 'deleted', null",
        """'42', 'created', 'x', headers => '{"a": "b"}', subject => 's', content_type => 'text/csv'""",
    ):
        connection.execute(f"select aftercommit.emit('{source}', {arguments})")
    assert len(pending_ids(connection)) == 8


def test_p8_emit_refuses_a_topic_of_another_service(db, source):
    connection = db.connect()
    for topic in (source, f"{source}.created", f"{source}.a.b-c_d"):
        emit(connection, topic)
    for topic in ("payments", f"{source}x", f"{source}-dlt", f"x.{source}", source.upper(), source[:-1]):
        error = refusal(connection, topic)
        assert error.sqlstate == NOT_OWNED
        assert topic in error.diag.message_primary
        assert source in error.diag.message_hint


def test_emit_refuses_a_topic_name_that_kafka_would_not_take(migrated, db):
    migrated.cli("migrate", topics="*")
    connection = db.connect()
    emit(connection, "a" * 249)
    for topic in (None, "", ".", "..", "a b", "a/b", "a\n", " a", "café", "a*", "a" * 250, "a" * 100_000):
        error = refusal(connection, topic)
        assert error.sqlstate == BAD_TOPIC, topic
        assert len(str(error)) < 2000


def test_emit_counts_every_part_of_an_event_towards_the_size_limit(migrated, db, source):
    migrated.cli("migrate", max_event_size=10_000)
    connection = db.connect()
    half = "secret" * 900
    emit(connection, source, payload=half)
    for part in ("key", "type", "subject", "content_type", "headers"):
        error = refusal(
            connection, source, payload=half, **{part: {"h": half} if part == "headers" else half}
        )
        assert error.sqlstate == TOO_LARGE, part
        assert "10000" in error.diag.message_primary
        assert "secret" not in str(error)
    assert refusal(connection, source, payload="é" * 5001).sqlstate == TOO_LARGE


def test_emit_refuses_reserved_and_malformed_headers(db, source):
    connection = db.connect()
    reserved = ["ce_specversion", "ce_id", "ce_source", "ce_type", "ce_time", "ce_subject", "ce_committoken"]
    for name in [*reserved, "content-type", "CE_ID", "Content-Type", " ce_id "]:
        error = refusal(connection, source, headers={name: "forged"})
        assert error.sqlstate == BAD_HEADER
        assert name in error.diag.message_primary
    for headers in ({"": "nameless"}, {"a": {"b": 1}}, {"a": [1]}, "[1]", '"text"'):
        assert refusal(connection, source, headers=headers).sqlstate == BAD_HEADER


def test_emit_refuses_a_missing_type_and_an_unusable_id(db, source):
    connection = db.connect()
    for fields in ({"type": None}, {"type": ""}, {"id": ""}, {"id": "i" * 256}):
        assert refusal(connection, source, **fields).sqlstate == BAD_FIELD, fields


def test_p1_a_refused_event_takes_its_transactions_rows_with_it(db):
    db.execute("create table orders (id int)")
    connection = db.connect(autocommit=False)
    connection.execute("insert into orders values (1)")
    refusal(connection, "payments")
    connection.commit()
    assert db.value("select count(*) from orders") == 0


def test_pending_lists_each_field_as_it_was_given(db, source):
    connection = db.connect(autocommit=False)
    tomorrow = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=1)
    emit(connection, source, "k", "now", {"a": 1}, id="1", subject="s", headers={"h": "v"})
    emit(connection, source, None, "later", b"\0", id="2", content_type="a/b", deliver_at=tomorrow)
    columns = "id, topic, key, type, payload, subject, headers, content_type, deliver_at"
    assert connection.execute(f"select {columns} from aftercommit.pending()").fetchall() == [
        ("1", source, b"k", "now", b'{"a": 1}', "s", {"h": "v"}, "application/json", None),
        ("2", source, None, "later", b"\0", None, None, "a/b", tomorrow),
    ]


def test_pending_lists_only_what_this_transaction_still_holds(db, source):
    connection, other = db.connect(autocommit=False), db.connect(autocommit=False)
    assert pending_ids(connection) == []
    emit(connection, source, id="first")
    emit(other, source, id="open elsewhere")
    db.emit(source, id="committed elsewhere")
    db.emit(source, id="delayed elsewhere", deliver_at="2999-01-01")
    with connection.transaction(force_rollback=True):
        emit(connection, source, id="undone")
        assert pending_ids(connection) == ["first", "undone"]
    with connection.transaction():
        emit(connection, source, id="second")
    assert pending_ids(connection) == ["first", "second"]
    connection.commit()
    assert pending_ids(connection) == []


def test_pending_tells_apart_transactions_that_share_a_start_time(db, source):
    one = "select aftercommit.emit('{}', 'k', 't', 'p', id => '{}')"
    script = f"begin; {one.format(source, 'old')}; commit; begin; {one.format(source, 'new')}"
    connection = db.connect()
    connection.execute(script)
    assert pending_ids(connection) == ["new"]


def test_emit_works_whatever_the_callers_search_path(db, source):
    connection = db.connect(autocommit=False)
    connection.execute("""
        create schema mine;
        create function mine.now() returns timestamptz language sql as 'select (1 / 0)::text::timestamptz';
        create function mine.nextval(regclass) returns bigint language sql as 'select 1 / 0';
        create function mine.never(bigint, bigint) returns boolean language sql as 'select 1 / 0 = 1';
        create operator mine.<> (function = mine.never, leftarg = bigint, rightarg = bigint);
        create temporary table event (n int);
        set search_path = mine, pg_catalog""")
    id = emit(connection, source, headers={"a": "b"})
    assert pending_ids(connection) == [id]
    connection.commit()


EMIT_ALL = """select aftercommit.emit_all(%s::text[], %s::bytea[], %s::text[], %s::bytea[], ids => %s::text[],
                                          headers => %s::text[], deliver_ats => %s::timestamptz[])"""


@pytest.mark.parametrize("due", [None, "2000-01-01Z"], ids=["at once", "one by one"])
def test_emit_all_keeps_the_order_and_pads_short_arrays(lab, db, source, due):
    with db.connect(autocommit=False) as connection:
        assert connection.execute(EMIT_ALL, [[]] * 7).fetchone() == ([],)
        arrays = [source] * 3, [b"k"] * 3, ["t"] * 3, [b"1", b""], [None, "given"], ['{"a": "b"}'], [due]
        [ids] = connection.execute(EMIT_ALL, arrays).fetchone()
        ids += connection.execute(EMIT_ALL, [[source], [b"k"], ["t"], [b"4"], None, None, None]).fetchone()[0]
        assert pending_ids(connection) == ids
    lab.sidecar()
    records = lab.published()
    assert [record.id for record in records] == ids
    assert ids[1] == "given"
    assert [record.value for record in records] == [b"1", b"", None, b"4"]
    assert [record.headers.get("a") for record in records] == ["b", None, None, None]


@pytest.mark.parametrize(
    ("place", "value", "sqlstate"),
    [
        (0, "theirs", NOT_OWNED),
        (0, None, BAD_TOPIC),
        (2, "", BAD_FIELD),
        (3, b"x" * 2_000_000, TOO_LARGE),
        (4, "", BAD_FIELD),
        (5, '{"ce_id": "x"}', BAD_HEADER),
    ],
    ids=["topic", "no topic", "type", "size", "id", "header"],
)
def test_emit_all_refuses_what_emit_refuses(db, source, place, value, sqlstate):
    arrays = [[each, each] for each in (source, b"k", "t", b"", None, None, None)]
    arrays[place][1] = value
    with pytest.raises(psycopg.DatabaseError) as refused:
        db.connect().execute(EMIT_ALL, arrays)
    assert refused.value.sqlstate == sqlstate
