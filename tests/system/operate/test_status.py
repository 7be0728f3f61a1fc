"""`status`, `/statusz`, `wait`, `pause` and `resume`."""

import pytest

from harness import wait_until
from system.operate.tools import UNMET, ask, audit, await_problem, await_status, emit_many


def test_p9_status_tells_the_backlog_while_every_sidecar_is_down_and_then_its_end(migrated, db, source):
    emit_many(db, source, 7)
    db.emit(source, "secret-key", "test", "secret-payload")
    db.execute(f"select aftercommit.emit('{source}', 'k', 't', 'x', deliver_at => now() + interval '1 day')")
    status = ask(migrated, "status", stalled_after="1h")
    assert (status["leader"], status["health"], status["delayed"]["events"]) == (None, "attention", 1)
    assert (status["backlog"]["events"], status["backlog"]["transactions"]) == (8, 2)
    assert "secret" not in str(status)

    migrated.settings["stalled_after"] = "100ms"
    assert "no sidecar is running" in await_problem(migrated, "stalled")["message"]
    assert migrated.cli("status", check=False).returncode == UNMET
    assert ask(migrated, "wait", "--timeout", "100ms", code=UNMET)["waiting_for"] == "the relay"

    migrated.start().cli("wait")
    status = await_status(migrated, lambda s: s["health"] == "ok" and s["leader"])
    assert (status["backlog"]["events"], status["published"]["total"]) == (0, 8)
    assert "Everything is published" in migrated.cli("status").stdout


def test_p9_a_large_backlog_is_estimated(migrated, db, source):
    emit_many(db, source, 30000)
    backlog = ask(migrated, "status", code=None)["backlog"]
    assert not backlog["exact"]
    assert 27000 < backlog["events"] < 33000


def test_p9_statusz_fails_while_kafka_is_away_and_readiness_does_not(lab, db, source):
    nobody = lab.proxy(db.postgres.port)
    nobody.refuse()
    sidecar = lab.sidecar(kafka_brokers=f"127.0.0.1:{nobody.port}", stalled_after="300ms", relay_timeout="1s")
    assert sidecar.get("/statusz").status == 200
    db.emit(source)
    wait_until(lambda: "could not reach Kafka" in sidecar.get("/statusz").json()["summary"])
    wait_until(lambda: sidecar.get("/statusz").status == 503)
    assert sidecar.get("/readyz").status == 200


def test_probes_answer_while_the_database_hangs(lab, db):
    proxy = lab.proxy(db.postgres.port)
    sidecar = lab.sidecar(database_url=db.url_for(port=proxy.port))
    assert sidecar.get("/statusz").status == 200
    with db.connect(autocommit=False) as blocker:
        blocker.execute("lock table aftercommit.notice")
        with pytest.raises(TimeoutError):
            sidecar.http("GET", "/statusz", timeout=0.2)
        assert sidecar.get("/healthz").status == 200
        assert sidecar.get("/readyz").status == 200
    proxy.refuse()
    proxy.cut()
    answer = sidecar.get("/statusz")
    assert (answer.status, answer.json()["health"]) == (503, "unknown")


def test_pause_holds_everything_until_resume(sidecar, db, kafka, source):
    assert ask(sidecar, "pause", "--dry-run")["changed"]
    assert not ask(sidecar, "status")["paused"]
    sidecar.cli("pause")
    assert not ask(sidecar, "pause")["changed"]
    db.emit(source)
    assert ask(sidecar, "wait", "--timeout", "300ms", code=UNMET)["waiting_for"] == "the relay"
    assert ask(sidecar, "status", stalled_after="100ms")["health"] == "paused"
    sidecar.cli("resume")
    sidecar.cli("wait")
    assert len(kafka.read(source)) == 1
    assert [row["action"] for row in ask(sidecar, "audit")] == ["resume", "pause"]


def test_p6_a_paused_topic_holds_only_itself_and_keeps_its_order(sidecar, db, kafka, source):
    other = f"{source}.other"
    sidecar.cli("pause", "--topic", source)
    emit_many(db, source, 50, key="'k'")
    db.emit(other)
    sidecar.cli("wait", "--ignore-parked")
    assert len(kafka.read(other)) == 1
    assert ask(sidecar, "wait", "--timeout", "0s", code=UNMET)["waiting_for"] == "parked events"
    problem = await_problem(sidecar, "topic_paused")
    assert "50 events" in problem["message"]
    sidecar.cli(*problem["fix"].split()[1:])
    sidecar.cli("wait")
    assert [record.id for record in kafka.read(source)] == [f"e{i}" for i in range(1, 51)]
    assert audit(db) == ["pause", "resume"]


def test_mistakes_are_named(lab, db):
    sidecar = lab.sidecar(start=False)
    assert "aftercommit migrate" in sidecar.cli("status", check=False).stderr
    sidecar.cli("migrate")
    refused = sidecar.cli("pause", "--topic", "someone-elses", check=False)
    assert (refused.returncode, "does not own" in refused.stderr) == (1, True)
    assert audit(db) == []
