"""`parked`, on what the relay refuses."""

from system.operate.tools import (
    POISON,
    UNMET,
    ask,
    audit,
    await_parked,
    await_problem,
    ids,
    small_topic,
    steps,
)


def test_incident_poison_event(sidecar, db, kafka, source):
    small_topic(kafka, source)
    db.emit(source, "a", payload=POISON, id="poison")
    db.emit(source, "a", id="behind")
    db.emit(source, "b", id="other")
    await_parked(sidecar, count=2)

    problem = await_problem(sidecar, "keys_held")
    culprit, behind = ask(sidecar, *problem["fix"].split()[1:])["events"]
    assert (culprit["id"], culprit["state"], behind["state"]) == ("poison", "refused", "held")
    assert POISON in sidecar.cli("parked", "show", "poison").stdout

    sidecar.cli("parked", "replace", "poison", "--payload-file", "-", "--dry-run", input="mended")
    assert audit(db) == []
    sidecar.cli("parked", "replace", "poison", "--payload-file", "-", input="mended")
    sidecar.cli("wait")
    records = kafka.read(source)
    assert [(r.id, r.value) for r in records] == [("other", b"{}"), ("poison", b"mended"), ("behind", b"{}")]
    assert steps(ask(sidecar, "events", "poison")["events"][0]) == [
        "committed",
        "parked",
        "sealed",
        "published",
    ]
    assert audit(db) == ["parked replace"]
    assert ask(sidecar, "status")["health"] == "ok"


def test_incident_missing_topic(lab, db, kafka, source):
    sidecar = lab.sidecar(relay_create_topics=False, relay_cursor_topic=f"{source}.cursor", start=False)
    kafka.create_topic(f"{source}.cursor", 1, {"cleanup.policy": "compact"})
    sidecar.start()
    sent = [db.emit(source) for _ in range(3)]
    assert source in await_problem(sidecar, "topic_held")["message"]

    kafka.create_topic(source)
    sidecar.cli("parked", "retry", "--topic", source, check=False)
    sidecar.cli("wait")
    assert [record.id for record in kafka.read(source)] == sent


def test_bulk_skip_spares_the_events_that_only_wait_even_with_every_sidecar_down(sidecar, db, kafka, source):
    small_topic(kafka, source)
    db.execute(f"""select aftercommit.emit('{source}', 'k' || i % 250, 't', case when i < 250 then '{POISON}' else 'ok' end,
                                           id => 'e' || i) from generate_series(0, 499) i""")
    await_parked(sidecar, "--limit", "1000", count=500)
    sidecar.stop()
    assert "say which events" in sidecar.cli("parked", "skip", check=False).stderr
    assert ask(sidecar, "parked", "skip", "--all", "--dry-run")["matched"] == 250
    assert ask(sidecar, "parked", "skip", "--error", "no such text", code=UNMET)["matched"] == 0
    assert ask(sidecar, "parked", "skip", "--topic", source)["changed"] == 250
    sidecar.start().cli("wait")
    assert {record.id for record in kafka.read(source)} == {f"e{i}" for i in range(250, 500)}
    [event] = ask(sidecar, "events", "e7", "--payloads")["events"]
    assert (event["state"], event["payload"]) == ("skipped", POISON)
    assert sum(len(row["detail"]["events"]) for row in ask(sidecar, "audit")) == 250


def test_skip_catches_an_event_that_the_relay_keeps_trying(sidecar, db, kafka, source):
    small_topic(kafka, source)
    db.emit(source, payload=POISON, id="poison")
    db.emit(source, id="behind")
    await_parked(sidecar, count=2)
    for _ in range(10):
        sidecar.cli("parked", "retry", "poison")
        assert ids(ask(sidecar, "parked", "list", "--state", "refused")) == ["poison"]
    sidecar.cli("parked", "retry", "--all")
    assert ask(sidecar, "parked", "skip", "--all")["changed"] == 1
    sidecar.cli("wait")
    assert [record.id for record in kafka.read(source)] == ["behind"]


def test_replace_can_give_a_key_and_drop_headers(sidecar, db, kafka, source):
    kafka.create_topic(source, 1, {"max.message.bytes": "2000", "cleanup.policy": "compact"})
    db.emit(source, None, id="keyless")
    db.emit(source, "k", id="heavy", headers={"big": POISON, "kept": "big"})
    await_parked(sidecar, count=2)
    assert "has a key" in sidecar.cli("parked", "replace", "heavy", "--new-key", "x", check=False).stderr
    sidecar.cli("parked", "replace", "keyless", "--new-key", "given")
    sidecar.cli("parked", "replace", "heavy", "--drop-headers", "big")
    sidecar.cli("wait")
    records = {record.id: record for record in kafka.read(source)}
    assert records["keyless"].key == b"given"
    assert ("big" in records["heavy"].headers, "kept" in records["heavy"].headers) == (False, True)
