"""Effects happen once: claims, ids, and what is kept for how long."""

import psycopg
import pytest

from harness import wait_until
from system.consumer.shop import Shop, record

TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


@pytest.mark.parametrize("batch", [False, True], ids=["single", "batch"])
def test_c4_p4_claims_are_per_consumer_and_a_repeat_is_a_normal_skip(shop, batch):
    shop.send("K1", "K1", record("K1", key="other"), "K2")
    shop.start(batch=batch)
    shop.start(batch=batch, name=f"{shop.name}-too")
    shop.wait_status(handled=2, duplicates=2, retries=0)
    shop.send("K2", "K3")
    shop.wait_handled(6)
    shop.wait_status(handled=3, duplicates=3, retries=0)
    for name in (shop.name, f"{shop.name}-too"):
        assert [e.event_id for e in shop.effects() if e.consumer == name] == ["K1", "K2", "K3"]


def test_c4_p4_a_repeat_amid_new_events_is_found_by_its_claim(shop):
    shop.send("K1")
    consumer = shop.start(batch=True)
    shop.wait_status(handled=1)
    consumer.stop()
    shop.send("K2", "L1", "K1", "K3")
    shop.start(batch=True)
    shop.wait_status(handled=4, duplicates=1, retries=0)
    assert sorted(shop.handled()) == ["K1", "K2", "K3", "L1"]
    assert shop.db.value("select count(*) from aftercommit.inbox_handled") == 4


def test_c4_many_repeats_do_not_take_a_transaction_each(lab):
    shop = Shop(lab, lab.database(lab.postgres()))
    records = [record(str(n), key=str(n % 200)) for n in range(10_000)]
    shop.send(*records)
    consumer = shop.start(batch=True)
    shop.wait_status(handled=len(records))
    consumer.stop()
    shop.send(*records)
    transactions = "select txid_current()"
    before = shop.db.value(transactions)
    shop.start(batch_size=1)
    shop.wait_status(handled=len(records), duplicates=len(records))
    assert shop.db.value(transactions) - before < len(records) / 2


def test_a_message_size_meant_for_producers_does_not_stop_a_consumer(shop):
    shop.send("K1")
    shop.start(properties={"message.max.bytes": 8_000_000})
    assert shop.wait_handled(1) == ["K1"]


def test_c4_claims_outlive_a_long_stop_and_are_then_cleaned_up(shop):
    shop.send("K1")
    consumer = shop.start()
    shop.wait_status(handled=1)
    consumer.stop()
    shop.db.execute("select aftercommit.claim(%s, 'K1'), aftercommit.claim('other', 'K1')", [shop.name])
    shop.db.execute("""
        update aftercommit.inbox_handled set handled_at = handled_at - interval '30 days';
        update aftercommit.inbox_claims set claimed_at = claimed_at - interval '30 days';
        update aftercommit.inbox_positions
        set caught_up_at = caught_up_at - interval '30 days', goal_at = goal_at - interval '30 days'""")
    shop.send("K1", "K2")
    shop.operate("clean", shop.name, 7 * 86400_000, 1000)
    claims = "select event_id from aftercommit.inbox_handled union all select consumer from aftercommit.inbox_claims"
    assert len(shop.db.rows(claims)) == 3

    shop.start()
    wait_until(lambda: sorted(shop.db.rows(claims)) == [("K2",), ("other",)], 90, "the old claims to go")
    assert shop.handled() == ["K1", "K2"]


def test_c7_foreign_records_get_an_id_from_their_header_or_their_place(shop):
    shop.send(
        {"value": "bare"},
        {"value": "bare"},
        {"value": "debezium", "headers": {"id": "17"}},
        {"value": "debezium again", "headers": {"id": "17"}},
        {"value": "binary", "headers": {"id": b"\x00\xfe"}},
    )
    shop.start()
    shop.wait_status(handled=4, duplicates=1)
    places = [f"{shop.topic}:0:{r.offset}:{r.timestamp_ms}" for r in shop.kafka.read(shop.topic)[:2]]
    assert sorted(shop.handled()) == sorted([*places, "17", "00fe"])


def test_a_replay_and_another_source_are_claimed_apart(shop):
    id = "0af76519-16cd-43dd-8448-eb211c80319c"
    shop.send(
        record(id, "K"),
        record(id, "K"),
        record(id, "K", ce_replay="r1"),
        record(id, "K", ce_replay="r1"),
        record(id, "K", ce_replay="r2"),
        record("42", "K", ce_source="orders"),
        record("42", "K", ce_source="payments"),
    )
    shop.start()
    shop.wait_status(handled=5, duplicates=2)
    keys = [effect.idempotency_key for effect in shop.effects()]
    assert keys[0] == id
    assert len(set(keys)) == 5


def test_types_are_filtered_and_counted(shop):
    types = ["order.created", "order", "orders.x", "refund", "refunded"]
    shop.send(*(record(type, "K", ce_type=type) for type in types), {"value": "untyped"})
    shop.start(types=" order.* , refund")
    shop.wait_status(handled=2, filtered=4, lag=0)
    assert shop.handled() == ["order.created", "refund"]


def test_p1_p4_a_handler_emits_in_its_transaction_and_sees_the_trace(lab):
    shop = Shop(lab)
    lab.sidecar()
    emit = f"perform aftercommit.emit('{shop.topic}.out', 'k', 'shipped', attempt::text);"
    shop.script("case attempt when 1 then 'fail' end", before=emit)
    shop.db.emit(shop.topic, headers={"traceparent": TRACEPARENT})
    shop.start()
    shop.wait_status(handled=1, lag=0)
    assert [effect.traceparent for effect in shop.effects()] == [TRACEPARENT]
    assert [r.value for r in lab.published(f"{shop.topic}.out")] == [b"2"]


def test_p4_claim_is_true_once_for_a_plain_role(lab, shop):
    shop.start()
    shop.wait_status(consumers=1)
    role = shop.db.create_role("service")
    claim = "select aftercommit.claim('mail', 'e1')"
    shop.db.execute(f"grant usage on schema aftercommit to {role}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        shop.db.value(claim, user=role)
    shop.db.execute(f"grant execute on all functions in schema aftercommit to {role}")

    for ending, second in (("rollback", True), ("commit", False)):
        shop.db.execute("delete from aftercommit.inbox_claims")
        first = shop.db.connect(role, autocommit=False)
        assert first.execute(claim).fetchone() == (True,)
        rival = lab.background(shop.db.value, claim, None, role)
        shop.db.await_wait("transactionid")
        getattr(first, ending)()
        assert rival.result(60) is second
    assert shop.db.value("select aftercommit.claim('sms', 'e1')", user=role)
    with pytest.raises(psycopg.errors.InvalidParameterValue):
        shop.db.value("select aftercommit.claim('mail', null)", user=role)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        shop.db.value("select aftercommit.inbox_pause(%s)", [shop.name], user=role)


@pytest.mark.parametrize("analyzed", [False, True], ids=["new", "analyzed_while_empty"])
def test_no_lookup_scans_a_table_that_was_empty_when_it_was_planned(shop, analyzed):
    events = 3000
    shop.script("case when attempt = 1 and id::int < 100 then 'fail 300' end")
    shop.start().wait_log("partitions")
    shop.consumers[0].stop()
    for table in ("handled", "parked"):
        shop.db.execute(f"alter table aftercommit.inbox_{table} set (autovacuum_enabled = off)")
        if analyzed:
            shop.db.execute(f"vacuum analyze aftercommit.inbox_{table}")
    shop.send(*(record(str(n), key=str(n % 200)) for n in range(events)))
    consumer = shop.start()
    shop.wait_handled(events)
    consumer.stop()
    others = (
        "select count(*) from pg_stat_activity where datname = current_database() and application_name <> ''"
    )
    wait_until(lambda: shop.db.value(others) == 0, what="the sessions to end and report")
    reads = """select relname, seq_tup_read + (select sum(idx_tup_read) from pg_stat_user_indexes where relid = t.relid),
                      (select sum(idx_blks_hit + idx_blks_read) from pg_statio_user_indexes where relid = t.relid)
               from pg_stat_user_tables t where relname in ('inbox_handled', 'inbox_parked')"""
    found = shop.db.rows(reads)
    assert all(rows < 50 * events and pages < 50 * events for _, rows, pages in found), found
