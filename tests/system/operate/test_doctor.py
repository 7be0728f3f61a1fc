"""`doctor`."""

from system.operate.tools import UNMET, ask, await_status, small_topic


def findings(sidecar, *flags, code, **settings):
    checks = ask(sidecar, "doctor", *flags, code=code, **settings)["checks"]
    return {check["name"]: check for check in checks if check["result"] != "ok"}, checks


def test_the_canary_goes_through_and_troubles_no_topic_of_the_service(sidecar, kafka, source):
    await_status(sidecar, lambda status: status["leader"])
    _, checks = findings(sidecar, code=0)
    assert (checks[-1]["name"], checks[-1]["result"]) == ("canary", "ok")
    assert len(kafka.read(f"aftercommit.{source}.canary")) == 1
    assert not kafka.partitions(source)
    assert ask(sidecar, "replay", "--all", "--resend", code=UNMET)["events"] == 0


def test_a_refused_canary_fails_and_leaves_nothing_parked(sidecar, kafka, source):
    kafka.create_topic(f"aftercommit.{source}.canary", 1, {"max.message.bytes": "100"})
    await_status(sidecar, lambda status: status["leader"])
    found, _ = findings(sidecar, code=UNMET)
    assert "refused the canary" in found["canary"]["message"]
    sidecar.cli("wait")


def test_each_fault_comes_with_a_fix_that_works(lab, db, kafka, source):
    sidecar = lab.sidecar(start=False)
    assert "aftercommit migrate" in findings(sidecar, code=UNMET)[0]["schema"]["fix"]
    sidecar.cli("migrate")

    role = db.create_role("narrow")
    found, _ = findings(sidecar, code=UNMET, database_url=db.url_for(role))
    assert f"migrate --print --role {role}" in found["grants"]["fix"]

    small_topic(kafka, source)
    db.execute(
        "alter table aftercommit.event disable trigger at_commit; alter sequence aftercommit.position cache 9"
    )
    found, _ = findings(sidecar, code=UNMET)
    assert f"--topic {source} --add-config max.message.bytes=" in found["limits"]["fix"]
    assert "no sidecar" in found["canary"]["message"]
    db.execute(found["capture"]["fix"] + found["order"]["fix"])
    findings(sidecar, code=0)


def test_it_goes_on_past_what_it_cannot_reach(lab, db):
    nobody = lab.proxy(db.postgres.port)
    nobody.refuse()
    sidecar = lab.sidecar(
        start=False, database_url=db.url_for(port=nobody.port), kafka_brokers=f"127.0.0.1:{nobody.port}"
    )
    found, _ = findings(sidecar, code=UNMET, relay_timeout="1s", admin_token="short")
    assert set(found) == {"settings", "database", "kafka"}


def test_acls_cover_what_the_settings_use_without_asking_any_server(lab):
    config = {"subscriptions": {"billing": {"topics": ["payments"]}}}
    sidecar = lab.sidecar(start=False, source="shop", topics="shop.*", database_url=None, config=config)
    rights = {
        (a["resource"], a["pattern"], a["name"]): a["operations"] for a in ask(sidecar, "doctor", "--acls")
    }
    assert "Write" in rights["topic", "prefixed", "shop."]
    assert rights["transactional-id", "prefixed", "aftercommit.shop."] == ["Write"]
    assert rights["group", "literal", "shop.billing"] == rights["topic", "literal", "payments"] == ["Read"]
    lines = sidecar.cli("doctor", "--acls", "--principal", "User:CN=it's me").stdout.splitlines()
    assert len(lines) == len(rights)
    assert all(r"--allow-principal 'User:CN=it'\''s me' --operation" in line for line in lines)
