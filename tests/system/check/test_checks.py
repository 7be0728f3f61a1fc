"""Existence checks through the C SDK, on each of its routes."""

import json
import uuid

import pytest

from system.check.shop import Replica, Shop, await_checks

ROUTES = ["connection", "primary", "owner"]
CREATED = {"status": "created", "paid": "false"}


def test_a_batch_gets_the_four_answers_and_the_state_check(lab):
    shop = Shop(lab)
    token = shop.token_after("insert into orders values (1, 'created'), (2, 'cancelled'), (3, null)")
    outbox, number, batch = token.split(".")
    later, other_history, other_outbox = f"{outbox}.{int(number) + 99}.{batch}", f"{token}0", f"0{token}"
    cases = [
        (["1", token], ["present", True, CREATED]),
        (["9", token], ["absent", False, {}]),
        (["1", later], ["not_yet", False, {}]),
        (["9", later], ["not_yet", False, {}]),
        (["1", None], ["present", True, CREATED]),
        (["1", other_outbox], ["present", True, CREATED]),
        *(
            (["9", t], ["unknown", False, {}])
            for t in (None, "", other_history, other_outbox, "'\"{", "x" * 999)
        ),
    ]
    orders = [[id, token] for id in "123"]
    for route in ROUTES:
        assert shop.ask(route, [lookup for lookup, _ in cases]) == [answer for _, answer in cases]
        assert shop.ask(route, []) == []
        for when, matches in [
            ([["status", "created"]], [True, False, False]),
            ([["status", "new"], ["paid", "false"], ["status", "cancelled"]], [False, True, False]),
            ([["status", "created"], ["paid", "true"]], [False, False, False]),
        ]:
            answers = shop.ask(route, orders, when=when)
            assert [answer[:2] for answer in answers] == [["present", m] for m in matches]


def test_composite_text_and_uuid_ids(lab):
    shop = Shop(lab)
    user = str(uuid.uuid4())
    codes = ["plain", 'a"b\\c,{d}', "NULL", "", " é ", "' or true --"]
    for code in codes:
        shop.db.execute("insert into coupons values (%s)", [code])
    token = shop.token_after(
        f"""insert into crm.users values ('{user}', 'Zoë'); insert into "Line Items" values ('eu', 42, '{user}')"""
    )
    for route in ROUTES:
        missing = ["Plain", "é", "x' or true --", "longer than the column allows"]
        found = shop.presences(route, [[code, token] for code in codes + missing], entity="coupon")
        assert found == ["present"] * len(codes) + ["absent"] * len(missing)
        users = [[user.upper(), token], [str(uuid.uuid4()), token]]
        assert shop.ask(route, users, entity="user") == [
            ["present", True, {"name": "Zoë"}],
            ["absent", False, {}],
        ]
        lines = [[json.dumps(id), token] for id in (["eu", 42], ["eu", "42"], ["us", 42], ["eu", 43])]
        assert shop.presences(route, lines, entity="line") == ["present", "present", "absent", "absent"]


def test_failures_say_whose_fault_they_are(lab):
    shop = Shop(lab)
    for route in ROUTES:
        for entity, lookups, status, cause in [
            ("order", [["1", None], ["abc", None]], "reject", "type"),
            ("line", [["eu/42", None]], "reject", "JSON array of 2"),
            ("order", [["1", None]] * 1001, "reject", "limit of 1000"),
            ("coupon", [["x" * 4097, None]], "reject", "4096 bytes"),
            ("broken", [["1", None]], "fatal", "broken"),
        ]:
            outcome = shop.probe(route, lookups, entity=entity)
            assert outcome["status"] == status and cause in outcome["message"], outcome
        assert shop.presences(route, [[str(n), None] for n in range(1000)]) == ["unknown"] * 1000
    assert shop.probe("owner", [["1", None]], entity="nothing")["status"] == "fatal"
    assert shop.probe({"owner": shop.address, "token": "wrong"}, [["1", None]])["status"] == "fatal"
    assert shop.probe({}, [["1", None]])["status"] == "fatal"


def test_a_check_on_the_callers_connection_shares_its_snapshot(lab):
    shop = Shop(lab)
    token = shop.token_after("select")
    own = shop.presences("connection", [["1", token]], before="insert into orders values (1)")
    assert own == ["present"]

    # The transaction takes its snapshot, then waits for a lock until the row and its batch have committed.
    outbox, number, batch = token.split(".")
    gate = shop.db.connect()
    gate.execute("select pg_advisory_lock(1)")
    before = "set transaction isolation level repeatable read; select pg_advisory_lock(1)"
    lookups = [["2", f"{outbox}.{int(number) + 1}.{batch}"], ["2", token]]
    asked = lab.background(lambda: shop.presences("connection", lookups, before=before))
    shop.db.await_wait("advisory")
    shop.token_after("insert into orders values (2)")
    gate.close()
    assert asked.result(60) == ["not_yet", "absent"]


def test_a_role_that_only_reads_can_check_through_pgbouncer(lab):
    shop = Shop(lab)
    token = shop.token_after("insert into orders values (1, 'created')")
    reader = shop.db.create_role("reader")
    shop.db.execute(f"alter role {reader} set default_transaction_read_only = on", user="postgres")
    shop.db.execute(
        f"""grant select (id, status, paid) on orders to {reader}; grant usage on schema aftercommit to {reader};
            grant execute on function aftercommit.visible to {reader}"""
    )
    url = shop.db.url_for(reader, lab.pgbouncer(users=[reader]).port)
    assert shop.presences({"primary": url}, [["1", token], ["2", token]]) == ["present", "absent"]


@pytest.mark.parametrize("route", ["primary", "owner"])
def test_a_wait_ends_when_the_row_comes(lab, route):
    shop = Shop(lab)
    token = shop.token_after("select")
    asked = lab.background(lambda: shop.presences(route, [["1", token]], wait_ms=50_000, for_row=True))
    await_checks(shop.db)
    shop.db.execute("insert into orders values (1)")
    assert asked.result(60) == ["present"]
    assert shop.presences(route, [["2", token]], wait_ms=100, for_row=True) == ["absent"]
    assert shop.presences(route, [["2", token]], wait_ms=600_000) == ["absent"]


def test_c9_a_paused_replica_says_not_yet_and_never_absent(lab):
    replica = Replica(lab)
    shop = Shop(lab, replica.primary)
    old = shop.token_after("insert into orders values (1, 'created'), (2, 'created')")
    replica.pause()
    new = shop.token_after(
        """insert into orders values (3, 'created'); delete from orders where id = 2;
           update orders set status = 'cancelled' where id = 1"""
    )
    lookups = [[id, new] for id in "123"]
    truth = [
        ["present", True, CREATED | {"status": "cancelled"}],
        ["absent", False, {}],
        ["present", True, CREATED],
    ]
    alone, both = {"replica": replica.url}, {"replica": replica.url, "primary": shop.db.url}

    assert shop.presences(alone, lookups, wait_ms=50) == ["not_yet"] * 3
    assert shop.presences({"connection": replica.url}, lookups) == ["not_yet"] * 3
    assert shop.ask(both, lookups) == truth
    # What the replica can vouch for comes from it; a missing token or a failed state check goes to the primary.
    assert shop.presences(both, [["2", old], ["3", None]]) == ["present", "present"]
    assert shop.ask(both, [["1", old]], when=[["status", "cancelled"]]) == truth[:1]

    waiting = lab.background(lambda: shop.ask(alone, lookups, wait_ms=50_000))
    await_checks(replica.db)
    replica.resume()
    assert waiting.result(60) == truth

    replica.cluster.stop()
    assert shop.ask(both, lookups) == truth
    assert shop.probe(alone, lookups)["status"] == "retry"
