"""The commands, on what subscriptions park."""

from system.inbox.clients import NAME, Endpoint, consumer
from system.operate.tools import UNMET, ask, audit, await_parked, await_problem, await_status, steps


def webhook(lab, respond):
    endpoint = Endpoint(lab, respond)
    return endpoint, consumer(
        lab, **{"http.url": endpoint.url, "retry.max_attempts": 2, "dead_letters": False}
    )


def test_incident_dead_webhook(lab, db, source):
    endpoint, sidecar = webhook(lab, lambda request: 500)
    for id, key in [("a1", "a"), ("a2", "a"), ("b1", "b")]:
        db.emit(source, key, id=id)
    await_parked(sidecar, "--state", "dead", count=2)
    await_parked(sidecar, count=3)
    problem = await_problem(sidecar, "dead")
    parked = ask(sidecar, *problem["fix"].split()[1:])["events"]
    assert [(e["state"], "500" in e["error"]) for e in parked] == [
        ("dead", True),
        ("dead", True),
        ("held", False),
    ]
    assert steps(ask(sidecar, "events", "a1")["events"][0])[-2:] == ["published", "dead"]

    sidecar.cli("pause", "--subscription", NAME)
    assert (
        ask(sidecar, "parked", "retry", "--subscription", NAME, "--error", "500", "--dry-run")["matched"] == 2
    )
    assert ask(sidecar, "wait", "--subscription", NAME, "--timeout", "200ms", code=UNMET)["waiting_for"]
    endpoint.respond = lambda request: 204
    endpoint.requests.clear()
    assert ask(sidecar, "parked", "retry", "--subscription", NAME)["changed"] == 2
    sidecar.cli("resume", "--subscription", NAME)
    sidecar.cli("wait", "--all-subscriptions")

    seen = [request.id for request in endpoint.requests]
    assert (sorted(seen), seen.index("a1") < seen.index("a2")) == (["a1", "a2", "b1"], True)
    assert steps(ask(sidecar, "events", "a1")["events"][0])[-1] == "handled"
    await_status(sidecar, lambda s: s["health"] == "ok" and s["subscriptions"][0]["handled"] == 3)
    assert audit(db) == ["pause", "parked retry", "resume"]


def test_another_services_events_can_be_found_skipped_and_replaced(lab, kafka, source):
    endpoint, sidecar = webhook(lab, lambda request: 500 if request.body == b"bad" else 204)
    records = [("a1", "a", "bad"), ("a2", "a", "ok"), ("b1", "b", "bad")]
    kafka.produce(source, [{"key": k, "value": v, "headers": {"ce_id": id}} for id, k, v in records])
    await_parked(sidecar, "--state", "dead", count=2)
    [event] = ask(sidecar, "events", "--key", "b", "--payloads")["events"]
    assert (event["state"], event["payload"], steps(event)) == ("received", "bad", ["dead"])

    sidecar.cli("parked", "replace", "b1", "--payload-file", "-", input="mended")
    sidecar.cli("parked", "skip", "a1")
    sidecar.cli("wait", "--subscription", NAME)
    assert (endpoint.of("b1")[-1].body, len(endpoint.of("a2"))) == (b"mended", 1)
    assert steps(ask(sidecar, "events", "a1")["events"][0]) == ["skipped_by_operator"]
    for command in ("pause", "wait", "parked"):
        assert "no subscription" in sidecar.cli(command, "--subscription", "typo", check=False).stderr


def test_a_replay_runs_again_only_if_asked(lab, db, source):
    endpoint, sidecar = webhook(lab, lambda request: 204)
    id = db.emit(source)
    sidecar.cli("wait", "--all-subscriptions")
    for mode, runs in [("--resend", 1), ("--rerun", 2)]:
        sidecar.cli("replay", "--id", id, mode)
        sidecar.cli("wait", "--all-subscriptions")
        assert len(endpoint.of(id)) == runs
