"""`reconcile`."""

import pytest

from harness import wait_until
from system.operate.tools import UNMET, ask, audit, await_problem

UNSHIPPED = "select id as key, total from orders o where not exists (select from shipments where id = o.id) order by id"


@pytest.fixture(autouse=True)
def orders(db):
    """Every third order has no shipment."""
    db.execute("""create table orders as select i as id, i * 10 as total from generate_series(1, 300) i;
                  create table shipments as select id from orders where id % 3 <> 0""")


@pytest.fixture
def command(source):
    return ["reconcile", "unshipped", "--topic", source, "--type", "order.unshipped"]


def keys(db):
    return [int(key) for (key,) in db.rows("select key from aftercommit.event order by began, n")]


def test_incident_stuck_orders_are_compensated_once(sidecar, db, kafka, source, command):
    kafka.create_topic(source, 1)
    command += ["--query", UNSHIPPED]
    plan = ask(sidecar, *command, "--dry-run")
    assert (plan["due"], plan["first"][:2], keys(db), audit(db)) == (100, ["3", "6"], [], [])

    assert ask(sidecar, *command)["emitted"] == 100
    db.execute("insert into orders values (999, 1)")
    assert ask(sidecar, *command)["emitted"] == 1
    assert ask(sidecar, *command, "--again-after", "1h")["emitted"] == 0
    sidecar.cli("wait")
    records = kafka.read(source)
    assert [int(record.key) for record in records] == [*range(3, 301, 3), 999]
    assert (records[0].json(), records[0].headers["ce_type"]) == ({"key": 3, "total": 30}, "order.unshipped")
    assert ask(sidecar, *command, "--again")["emitted"] == 101
    assert audit(db) == ["reconcile"] * 3


def test_runs_that_overlap_or_are_killed_emit_once_and_skip_rows_mended_meanwhile(migrated, db, command):
    command += ["--query", UNSHIPPED]
    slow = migrated.spawn_cli(*command, "--rate", "1")
    wait_until(lambda: keys(db))
    slow.kill()
    assert len(keys(db)) < 100
    with db.connect(autocommit=False) as blocker:
        blocker.execute("lock table aftercommit.event in share mode")
        runs = [migrated.spawn_cli(*command, "--rate", "200") for _ in range(2)]
        db.await_wait("Lock", 2)
        db.execute("insert into shipments values (300)")
    assert [run.wait() for run in runs] == [0, 0]
    assert sorted(keys(db)) == list(range(3, 300, 3))


def test_a_bad_row_keeps_no_other_from_its_event(migrated, db, command):
    query = """select nullif(id, 1) as key, repeat('x', case id when 2 then 2000000 else 1 end) as payload,
                      'orders/' || id as subject, '{"h": 1}' as headers from orders where id < 6 order by id"""
    answer = ask(migrated, *command, "--query", query, code=UNMET)
    assert (answer["emitted"], answer["refused"], keys(db)) == (3, 2, [3, 4, 5])
    assert "row 2" in answer["cause"]
    assert ask(migrated, *command, "--query", query.replace("2000000", "1"), code=UNMET)["emitted"] == 1


def test_a_query_is_taken_as_people_save_it(migrated, lab, command):
    path = lab.folder / "query.sql"
    path.write_bytes(f"\ufeff-- Stuck orders; see the runbook\r\n{UNSHIPPED}; -- all of them\r\n".encode())
    assert ask(migrated, *command, "--query-file", path, "--dry-run")["due"] == 100


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        ("select id from orders", "no column named key"),
        ("with gone as (delete from orders returning id) select id as key from gone", "top level"),
        ("select 1 as key) q; delete from orders; select * from (select 1", "multiple commands"),
    ],
)
def test_a_query_can_only_select(migrated, db, command, query, complaint):
    assert complaint in migrated.cli(*command, "--query", query, check=False).stderr
    assert (db.value("select count(*) from orders"), keys(db)) == (300, [])


def test_a_schedule_is_shared_by_the_sidecars_and_its_failure_shows(lab, db, source):
    entry = {"query": UNSHIPPED, "topic": source, "type": "order.unshipped", "every": "200ms", "rate": 5000}
    sidecar, _ = (lab.sidecar(config={"reconciles": {"unshipped": entry}}) for _ in range(2))
    wait_until(lambda: len(keys(db)) >= 100)
    db.execute("insert into orders values (999, 1)")
    wait_until(lambda: 999 in keys(db))
    assert ask(sidecar, "reconcile", "unshipped")["emitted"] == 0
    assert len(keys(db)) == 101
    db.execute("drop table shipments")
    fix = await_problem(sidecar, "reconcile")["fix"]
    assert '"shipments" does not exist' in sidecar.cli(*fix.split()[1:], check=False).stderr
