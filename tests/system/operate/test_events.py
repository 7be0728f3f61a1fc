"""`events` and `tail`, and the digests behind them."""

import json
import random

from harness import wait_until
from system.operate.tools import UNMET, ask, emit_many, ids, steps


def test_an_events_story_follows_it_from_commit_to_kafka(migrated, db, source):
    db.emit(source, "42", "order.created", '{"n": "é"}', id="one", subject="orders/42", headers={"h": "v"})
    db.emit(source, b"\xff\x00", "binary", b"\xfe\x00", id="two")
    db.execute(
        f"select aftercommit.emit('{source}', 'k', 't', 'x', id => 'later', deliver_at => '2999-01-01')"
    )
    assert [(e["id"], e["state"]) for e in ask(migrated, "events")["events"]] == [
        ("later", "delayed"),
        ("two", "committed"),
        ("one", "committed"),
    ]
    migrated.start().cli("wait")
    for flags in (["one"], ["--key", "42"], ["--subject", "orders/42"], ["--type", "order.created"]):
        [event] = ask(migrated, "events", *flags, "--since", "1h")["events"]
        assert steps(event) == ["committed", "sealed", "published"]
        assert (event["id"], "payload" in event, "headers" in event) == ("one", False, False)
    [event] = ask(migrated, "events", "one", "--payloads")["events"]
    assert (event["payload"], event["headers"]) == ('{"n": "é"}', {"h": "v"})
    [event] = ask(migrated, "events", "--key-hex", "ff00", "--payloads")["events"]
    assert (event["key_hex"], event["payload_hex"]) == ("ff00", "fe00")
    assert ids(ask(migrated, "events", "--until", "1h", code=UNMET)) == []
    assert "is not a time" in migrated.cli("events", "--since", "lately", check=False).stderr


def test_users_text_cannot_steer_the_terminal_or_the_query(migrated, db, source):
    key = "'; drop table aftercommit.event; --\n\x1b[2J\x9b"
    db.emit(source, key, "t", "\x1b]0;title\x07")
    shown = migrated.cli("events", "--key", key, "--payloads").stdout
    assert "drop table" in shown
    assert not set(shown) & set("\x1b\x07\x9b")


def test_digests_find_exactly_what_a_scan_finds_and_expire_with_their_batches(sidecar, db, source):
    db.execute(f"""do $$ begin for t in 1 .. 3000 loop
        perform aftercommit.emit('{source}', 'k' || i * 7919 % 9001, 't' || i % 3 || (i % 5000 = 0), 'x', id => 'e' || i,
                                 subject => case when i % 2 = 0 then 's' || i / 10 end)
        from generate_series(t * 10, t * 10 + 9) i;
        set local synchronous_commit = off;
        commit;
      end loop; end $$""")
    sidecar.cli("wait")
    wait_until(lambda: db.value("select count(*) from aftercommit.digest_run") >= 2)
    draw = random.Random(6)
    filters = [{"type": "t0true"}, {"key": "nobody"}, {"id": "e10"}, {"id": "e30009"}]
    for i in draw.sample(range(10, 30010), 40):
        key = f"k{i * 7919 % 9001}"
        filters += [
            {"id": f"e{i}"},
            {"key": key},
            {"subject": f"s{i // 10}"},
            {"key": key, "type": "t1false"},
        ]
    connection = db.connect()
    everything = connection.execute("""select jsonb_build_object('id', id, 'key', encode(key, 'escape'), 'type', type,
        'subject', subject) from aftercommit.event order by n desc""").fetchall()
    for wanted in filters:
        expected = [event["id"] for (event,) in everything if wanted.items() <= event.items()]
        sent = json.dumps({"ids": [wanted["id"]]} if "id" in wanted else wanted)
        backward, forward = connection.execute(
            "select aftercommit.op_events(%s, 100, null, 60000), aftercommit.op_tail(%s, '{0,0,0}', null)",
            [sent] * 2,
        ).fetchone()
        while forward["more"]:
            page = connection.execute(
                "select aftercommit.op_tail(%s, %s, null)", [sent, forward["next"]]
            ).fetchone()[0]
            forward = page | {"events": forward["events"] + page["events"]}
        assert ids(backward) == expected == ids(forward)[::-1], wanted

    db.emit(source)
    sidecar.cli("wait")
    sidecar.stop()
    sidecar.settings["retention"] = "1ms"
    sidecar.start()
    wait_until(lambda: db.value("select count(*) from aftercommit.digest") == 0)


def test_tail_follows_in_order_and_outlasts_a_lost_connection(sidecar, lab, db, source):
    db.emit(source, id="before")
    sidecar.cli("wait")
    proxy = lab.proxy(db.postgres.port)
    tail = sidecar.spawn_cli("tail", "--json", "--count", "1201", database_url=db.url_for(port=proxy.port))
    tail.wait_log("following")
    emit_many(db, source, 1200)
    tail.wait_log('"e1200"')
    proxy.cut()
    db.emit(source, id="after")
    assert tail.wait() == 0
    seen = [json.loads(line)["id"] for line in tail.stdout.splitlines()]
    assert seen == [f"e{i}" for i in range(1, 1201)] + ["after"]
    assert "id=before  {}" in sidecar.cli("tail", "--since", "1h", "--count", "1").stdout
