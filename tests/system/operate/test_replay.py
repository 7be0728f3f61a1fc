"""`replay`."""

from harness import wait_until
from system.operate.tools import UNMET, ask, audit, emit_many


def test_replay_keeps_order_and_ids_and_never_copies_a_copy(sidecar, db, kafka, source):
    kafka.create_topic(source, 1)
    emit_many(db, source, 1200, key="'k' || i % 2")
    db.emit(f"{source}.other", "k1")
    sidecar.cli("wait")
    assert sidecar.cli("replay", "--topic", source, check=False).returncode == 2
    assert ask(sidecar, "replay", "--key", "k1", "--resend", "--dry-run")["events"] == 601
    assert audit(db) == []

    rerun = ask(sidecar, "replay", "--topic", source, "--key", "k1", "--rerun")
    resend = ask(sidecar, "replay", "--topic", source, "--since", "1h", "--resend", "--rate", "0")
    sidecar.cli("wait")
    records = kafka.read(source)
    first, again, resent = records[:1200], records[1200:1800], records[1800:]
    assert [(r.id, r.value) for r in again] == [(r.id, r.value) for r in first if r.key == b"k1"]
    assert [(r.id, r.headers["ce_time"]) for r in resent] == [(r.id, r.headers["ce_time"]) for r in first]
    assert {r.headers["ce_replay"] for r in again} == {rerun["id"]}
    assert {(r.headers.get("ce_replay"), r.headers["ce_resend"]) for r in resent} == {(None, resend["id"])}
    assert audit(db) == ["replay", "replay"]
    assert ask(sidecar, "replay", "--until", "1h", "--rerun", code=UNMET)["events"] == 0


def test_live_events_pass_a_replay_and_a_killed_one_goes_on_without_repeats(sidecar, db, kafka, source):
    kafka.create_topic(source, 1)
    emit_many(db, source, 600)
    sidecar.cli("wait")
    replay = sidecar.spawn_cli("replay", "--all", "--resend", "--rate", "5")
    id = replay.wait_log(r"--continue ([\w-]+)")[1]
    wait_until(lambda: db.value("select events from aftercommit.replay") > 0)
    db.emit(source, id="live")
    sidecar.cli("wait")
    replay.kill()
    assert 0 < db.value("select events from aftercommit.replay") < 600
    assert ask(sidecar, "replay", "--continue", id)["events"] == 600
    sidecar.cli("wait")
    seen = [record.id for record in kafka.read(source)][600:]
    assert seen[-1] != "live"
    assert [each for each in seen if each != "live"] == [f"e{i}" for i in range(1, 601)]


def test_replay_stays_one_chunk_ahead_of_a_stuck_relay(sidecar, db, source):
    emit_many(db, source, 2000)
    sidecar.cli("wait")
    with db.connect(autocommit=False) as blocker:
        blocker.execute("lock table aftercommit.batch in share mode")
        replay = sidecar.spawn_cli("replay", "--all", "--resend", "--rate", "0")
        replay.wait_log("waiting for the relay")
        assert db.value("select events from aftercommit.replay") == 500
    assert replay.wait() == 0
