"""Failed events: their keys' order, their attempts, their death and what an operator can do."""

import struct

import psycopg
import pytest

from harness import wait_until
from system.consumer.shop import Shop, record


def test_c1_p5_a_failing_event_holds_its_key_and_no_other(shop):
    shop.script(
        "case when id = 'K1' and attempt = 1 then 'fail' when id = 'K1' and attempt = 2 then 'fail 600000' end"
    )
    shop.send("K1", "K2", "L1")
    shop.start()
    shop.wait_status(retries=2, handled=1, lag=0)
    shop.send("K3", "L2")
    parked = shop.wait_parked(K1="waiting", K2="held", K3="held")
    assert shop.wait_handled(2) == ["L1", "L2"]
    assert (parked["K1"].attempts, parked["K1"].error) == (2, "told to fail")

    assert shop.operate("retry", [row.id for row in parked.values()]) == [parked["K1"].id]
    assert shop.wait_handled(5) == ["L1", "L2", "K1", "K2", "K3"]
    assert shop.calls("K1") == [1, 2, 3]
    shop.wait_status(handled=5, waiting=0, held=0, lag=0)


def test_c5_a_dead_event_is_published_keeps_its_key_and_runs_when_retried(shop):
    shop.script("null", before="if id = 'K1' then raise 'no stock' using detail = 'private'; end if;")
    shop.send("L1", record("K1", value=b"\x00\xff", note="mine"), "K2")
    shop.start(max_attempts=3)
    dead = shop.wait_parked(K1="dead", K2="held")["K1"]
    assert (dead.attempts, dead.error) == (3, "ERROR:  no stock")

    [letter] = shop.kafka.wait_for(f"{shop.topic}-dlt", 1)
    original = shop.kafka.read(shop.topic)[1]
    headers = dict(letter.raw_headers)
    assert (letter.key, letter.value) == (b"K", b"\x00\xff")
    assert letter.raw_headers[:3] == original.raw_headers
    assert headers["kafka_dlt-original-topic"] == shop.topic.encode()
    assert headers["kafka_dlt-original-partition"] == struct.pack(">i", 0)
    assert headers["kafka_dlt-original-offset"] == struct.pack(">q", 1)
    assert headers["kafka_dlt-original-timestamp"] == struct.pack(">q", original.timestamp_ms)
    assert headers["kafka_dlt-original-timestamp-type"] == b"CreateTime"
    assert headers["kafka_dlt-original-consumer-group"] == shop.name.encode()
    assert headers["kafka_dlt-exception-message"] == b"ERROR:  no stock"
    assert shop.db.rows("select * from aftercommit.inbox_headers(%s)", [dead.headers]) == original.raw_headers

    shop.script("null")
    assert shop.operate("retry", [dead.id]) == [dead.id]
    assert shop.wait_handled(3) == ["L1", "K1", "K2"]
    shop.wait_status(dead=0, died=1, retries=2, handled=3)
    [story] = shop.select("select * from aftercommit.inbox_story('K1')")
    assert (story.subscription, story.state, story.offset) == (shop.name, "handled", 1)


def test_a_released_key_goes_on_and_its_dead_event_can_still_be_retried(shop):
    shop.script("case id when 'K1' then 'give_up' end")
    shop.send("K1", "K2")
    shop.start(release_dead_keys=True, no_dead_letters=True)
    assert shop.wait_handled(1) == ["K2"]
    shop.send("K3")
    assert shop.wait_handled(2) == ["K2", "K3"]
    assert shop.calls("K1") == [1]
    shop.script("null")
    shop.operate("retry", [shop.parked()["K1"].id])
    assert shop.wait_handled(3) == ["K2", "K3", "K1"]
    assert f"{shop.topic}-dlt" not in shop.kafka.topics()


def test_an_operator_skips_and_replaces_while_no_consumer_runs(shop):
    shop.script("case payload when 'bad' then 'give_up' end")
    shop.send(record("K1", value="bad"), "K2", "K3", record("L1", value="bad"), "L2")
    consumer = shop.start(no_dead_letters=True)
    parked = shop.wait_parked(K1="dead", K2="held", K3="held", L1="dead", L2="held")
    assert consumer.stop() == 0

    skipped = [parked["K1"].id, parked["K3"].id]
    assert sorted(shop.operate("skip", skipped)) == skipped
    assert shop.operate("replace", parked["L1"].id, b"mended") == [parked["L1"].id]
    shop.send("K1", "K4")
    shop.start()
    handled = shop.wait_handled(4)
    assert [id for id in handled if id[0] == "K"] == ["K2", "K4"]
    assert [(e.event_id, e.payload) for e in shop.effects() if e.key == b"L"] == [
        ("L1", b"mended"),
        ("L2", b"{}"),
    ]
    assert shop.select("select state from aftercommit.inbox_story('K1')")[0].state == "skipped_by_operator"


def test_a_paused_subscription_handles_nothing_and_shows_its_lag(shop):
    shop.send("K1")
    shop.start()
    shop.wait_status(handled=1)
    assert shop.operate("pause", shop.name) == [True]
    assert shop.operate("pause", shop.name) == [False]
    paused_at = shop.db.value("select now()")
    wait_until(lambda: shop.db.value("select seen_at > %s from aftercommit.inbox_owners", [paused_at]))
    shop.send("K2", "L1")
    shop.wait_status(paused=True, lag=2, consumers=1)
    assert shop.handled() == ["K1"]
    assert shop.operate("resume", shop.name) == [True]
    shop.wait_status(handled=3, lag=0)
    with pytest.raises(psycopg.errors.UndefinedObject, match="no subscription"):
        shop.operate("pause", "misspelt")


def test_c3_an_event_that_kills_its_consumer_uses_up_its_own_attempts_only(shop):
    shop.script("case id when 'X1' then 'crash' end")
    innocent = [f"{key}{n}" for n in range(10) for key in "ABCDEFGH"]
    shop.send(*innocent[:40], "X1", "X2", *innocent[40:])
    for _ in range(3):
        assert shop.start(max_attempts=3, properties={"session.timeout.ms": 1000}).wait() == -9
    shop.start(max_attempts=3)
    dead = shop.wait_parked(X1="dead", X2="held")["X1"]
    assert shop.calls("X1") == [1, 2, 3]
    assert "died" in dead.error
    assert sorted(shop.wait_handled(80)) == sorted(innocent)


@pytest.mark.parametrize("moment", ["inside", "after"])
def test_c3_p4_a_kill_around_the_commit_leaves_one_effect(lab, shop, moment):
    proxy = lab.proxy(shop.db.postgres.port)
    shop.script(f"case when attempt = 1 and {moment == 'inside'} then 'crash' end")
    consumer = shop.start(url=shop.db.url_for(port=proxy.port))
    shop.wait_owners(1)
    proxy.drop_reply_after(b"close aftercommit_guard")
    proxy.on_request(b"close aftercommit_guard", consumer.freeze)
    shop.send("K1")
    if moment == "after":
        shop.wait_handled(1)
        consumer.kill()
    assert consumer.wait() == -9
    shop.script("null")
    shop.start()
    shop.send("K2")
    assert shop.wait_handled(2) == ["K1", "K2"]
    assert shop.calls("K1") == ([1, 2] if moment == "inside" else [1])


def test_c6_the_failure_path_takes_any_record_and_any_error(lab):
    shop = Shop(lab)
    limit = 1_048_588
    shop.script(
        "case when key = 'fine' then null when key = 'long' then 'give_up_at_length' else 'give_up' end"
    )
    shop.send(
        {"key": "tombstone", "value": None},
        {"key": None, "value": b""},
        {
            "key": "long",
            "value": "x",
            "headers": [("ce_id", b"\xff\x00"), ("ce_type", b"a\x00b"), ("", None)],
        },
        {"key": "large", "value": b"\x00" * (limit - 150)},
        {"key": b"k" * (limit - 150), "value": "large key"},
        {"key": "fine", "value": "x"},
    )
    shop.start()
    shop.wait_status(dead=5, handled=1, lag=0)
    letters = {letter.key: letter for letter in shop.kafka.wait_for(f"{shop.topic}-dlt", 5) if letter.key}
    assert letters[b"tombstone"].value is None
    assert letters[b"long"].raw_headers[:3] == [("ce_id", b"\xff\x00"), ("ce_type", b"a\x00b"), ("", None)]
    assert 1000 < len(letters[b"long"].headers["kafka_dlt-exception-message"]) <= 2000
    assert (letters[b"large"].value, letters[b"large"].headers["aftercommit_dlt-omitted"]) == (b"", "payload")

    shop.script("null")
    shop.operate("retry", [row.id for row in shop.parked().values()])
    shop.wait_handled(6)
    sent = {(r.key, r.value) for r in shop.kafka.read(shop.topic)}
    assert {(effect.key, effect.payload) for effect in shop.effects()} == sent


def test_c6_a_dead_letter_topic_that_cannot_be_made_holds_nothing_up(shop):
    # Kafka refuses a name that differs from another only by . and _.
    shop.topic = shop.kafka.create_topic(f"{shop.name}.a", 1)
    rival = shop.kafka.create_topic(f"{shop.name}_a-dlt", 1)
    shop.script("case id when 'K1' then 'give_up' end")
    shop.send("K1")
    shop.start()
    wait_until(lambda: "collides" in (shop.wait_parked(K1="dead")["K1"].dead_letter_error or ""))
    shop.send("L1")
    assert shop.wait_handled(1) == ["L1"]
    assert shop.calls("K1") == [1]

    shop.kafka.delete_topics([rival])
    assert [letter.id for letter in shop.kafka.wait_for(f"{shop.topic}-dlt", 1)] == ["K1"]
    wait_until(lambda: shop.parked()["K1"].dead_letter_sent_at)


@pytest.mark.parametrize("batch", [False, True], ids=["single", "batch"])
def test_only_the_event_at_fault_pays_when_a_transaction_of_many_fails(shop, batch):
    shop.db.execute(
        "create table late (n int unique deferrable initially deferred); insert into late values (1)"
    )
    orders = {
        "A50": "fail_silently",
        "B50": "sql insert into late values (1)",
        "C50": "sql commit",
        "D50": "sql rollback; begin",
        "E50": "sql select 1/0",
        "F50": "sql select pg_terminate_backend(pg_backend_pid())",
    }
    shop.script("case id " + " ".join(f"when '{id}' then '{order}'" for id, order in orders.items()) + " end")
    ids = [f"{key}{n}" for n in range(60) for key in "ABCDEFGHIJ"]
    shop.send(*ids)
    shop.start(batch=batch, workers=2, max_attempts=1, no_dead_letters=True)
    shop.wait_status(dead=6, held=54, handled=540, lag=0)
    parked = shop.parked()
    assert {id for id, row in parked.items() if row.state == "dead"} == set(orders)
    assert "late_n_key" in parked["B50"].error
    assert "must not commit" in parked["C50"].error
    assert "division by zero" in parked["E50"].error
    effects = shop.effects()
    by_key = sorted(effects, key=lambda effect: effect.key)
    assert [e.event_id for e in by_key] == sorted(
        (id for id in ids if id not in parked), key=lambda id: id[0]
    )
    assert len({effect.txid for effect in effects}) < len(effects)


def test_p4_no_call_joins_a_transaction_that_a_handler_began_itself(shop):
    """That one has neither claims nor a guard, so a later handler's COMMIT would keep effects that come again."""
    shop.script(
        """case when id ~ '^[ACEGI]50$' then 'sql rollback; begin' when id ~ '^.52$' then 'sql commit' end"""
    )
    ids = [f"{key}{n}" for n in range(60) for key in "ABCDEFGHIJ"]
    shop.send(*ids)
    shop.start(workers=1, max_attempts=1, no_dead_letters=True)
    shop.wait_status(dead=10, handled=510, lag=0)
    parked = shop.parked()
    assert sorted(effect.event_id for effect in shop.effects()) == sorted(set(ids) - set(parked))
