"""Who may emit, and a sidecar whose role may not change the schema."""

import psycopg
import pytest

from harness.database import emit

WRITER_GRANTS = """
grant usage on schema aftercommit to "{role}";
grant execute on all functions in schema aftercommit to "{role}"
"""


def apply_printed_schema(sidecar, db, *options):
    script = sidecar.cli("migrate", "--print", *options, database_url=None).stdout
    db.postgres.tool("psql", "-Xq", "-v", "ON_ERROR_STOP=1", db.url, input=script)


def test_nobody_can_emit_without_a_grant(migrated, db, source):
    role = db.create_role("stranger")
    stranger = db.connect(role)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        emit(stranger, source)
    db.execute(f'grant usage on schema aftercommit to "{role}"')
    for payload in ("text", b"bytes", {"json": 1}):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            emit(stranger, source, payload=payload)
    open_to_all = """select proname from pg_proc where pronamespace = 'aftercommit'::regnamespace
                     and prosecdef and has_function_privilege(%s, oid, 'execute')"""
    assert db.rows(open_to_all, [role]) == []


def test_a_writer_with_the_documented_grants_emits_but_cannot_touch_the_tables(lab, sidecar, db, source):
    role = db.create_role("writer")
    db.execute(WRITER_GRANTS.format(role=role))
    writer = db.connect(role)
    with writer.transaction():
        ids = [emit(writer, source, payload=payload) for payload in ("text", b"bytes", {"json": 1})]
        writer.execute("set constraints all immediate")
        assert writer.execute("select count(*) from aftercommit.pending()").fetchone() == (3,)
    assert [record.id for record in lab.published()] == ids
    for statement in (
        "select from aftercommit.event",
        "delete from aftercommit.stamp",
        "truncate aftercommit.owned",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            writer.execute(statement)


def test_w8_a_role_without_ddl_rights_runs_on_the_printed_schema(lab, db, source):
    role = db.create_role("sidecar")
    sidecar = lab.sidecar(database_url=db.url_for(role), start=False)
    apply_printed_schema(sidecar, db, "--role", role)
    id = db.emit(source)
    apply_printed_schema(sidecar, db, "--role", role)
    sidecar.start()
    assert [record.id for record in lab.published()] == [id]
    assert sidecar.stop() == 0
    assert "permission denied" not in sidecar.log


def test_w8_without_the_schema_the_sidecar_says_how_to_get_it(lab, db):
    sidecar = lab.sidecar(database_url=db.url_for(db.create_role("sidecar")), ready=False)
    sidecar.wait_log("migrate --print")
    assert "permission denied" in sidecar.log
    assert not sidecar.is_ready()


@pytest.mark.parametrize(
    ("right", "named"),
    [
        ("usage on schema aftercommit", "schema aftercommit"),
        ("delete on aftercommit.stamp", "delete on aftercommit.stamp"),
        ("usage on sequence aftercommit.serial", "usage on aftercommit.serial"),
        ("execute on function aftercommit.visible", "execute on function aftercommit.visible"),
    ],
)
def test_w8_a_missing_grant_is_named(lab, db, right, named):
    role = db.create_role("sidecar")
    sidecar = lab.sidecar(database_url=db.url_for(role), start=False)
    apply_printed_schema(sidecar, db, "--role", role)
    db.execute(f'revoke {right} from "{role}"')
    sidecar.start(ready=False).wait_log(named)
    assert "migrate --print" in sidecar.log
    assert not sidecar.is_ready()
