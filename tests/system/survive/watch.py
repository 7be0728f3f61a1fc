"""What an operator can see of the relay, and the waits built on it."""

import json
import re

import pytest

from harness import wait_until

QUICK = {"relay_lease": "1s", "relay_timeout": "2s", "stalled_after": "1s"}
# With this lease, only a leader's own decision can end its term within a test.
LONG_LEASE = "10m"
BOTH_MODES = pytest.mark.parametrize("delivery", ["exactly-once", "at-least-once"])


def long_form(*values):
    """A case that CI leaves to the soak run."""
    return pytest.param(*values, marks=pytest.mark.soak)


def state(sidecar):
    """The relay's latest state and reason by its log, which needs no database."""
    changes = re.findall(r"the relay is (\w+):? ?(.*)", sidecar.log)
    return changes[-1] if changes else ("following", "")


def await_state(sidecar, wanted, reason=""):
    def reached():
        name, why = state(sidecar)
        return name == wanted and re.search(reason, why)

    sidecar.wait_for(reached, what=f"{sidecar.name} to be {wanted} ({reason})")
    return sidecar


def await_leader(sidecars):
    def only_leader():
        leaders = [sidecar for sidecar in sidecars if sidecar.running and state(sidecar)[0] == "leading"]
        return len(leaders) == 1 and leaders[0]

    return wait_until(only_leader, what="one leader")


def await_status(sidecar, code, condition):
    """Waits for an answer of /statusz, and returns it."""
    answers = []

    def met():
        answers.append(sidecar.get("/statusz"))
        return answers[-1].status == code and condition(answers[-1].json())

    try:
        sidecar.wait_for(met, what=f"/statusz to answer {code}")
    except AssertionError as failure:
        raise AssertionError(f"{failure}; it says {answers[-1].text}") from None
    return answers[-1].json()


def await_stall(sidecar, cause=""):
    """Waits until the sidecar owns up that events are not being delivered, and names the cause."""
    await_state(sidecar, "failing", cause)
    await_status(sidecar, 503, lambda status: re.search(cause, status["summary"]))


def await_stop(sidecar, cause):
    """Waits for a stop that names its cause and the command that ends it."""
    message = cause + ".*`aftercommit resume`"
    await_state(sidecar, "stopped", message)
    await_status(sidecar, 503, lambda s: s["health"] == "stopped" and re.search(message, s["summary"]))


def await_health(sidecar):
    """Waits until it leads, and its status has no complaint about delivery."""
    await_state(sidecar, "leading")
    await_status(sidecar, 200, lambda status: all(p["fix"] is None for p in status["problems"]))
    return sidecar


def await_hold(sidecar, topic, scope, reason):
    """Waits until status shows that a key or a topic is held, without calling the rest stalled."""

    def shown(status):
        holds = [h for h in status["holds"] if (h["topic"], h["scope"]) == (topic, scope)]
        return status["health"] == "attention" and any(reason in hold["reason"] for hold in holds)

    await_status(sidecar, 200, shown)


def notices(sidecar, kind):
    status = json.loads(sidecar.cli("status", "--json", check=False).stdout)
    return [notice["message"] for notice in status["notices"] if notice["kind"] == kind]


def parked(db):
    return [id for (id,) in db.rows("select id from aftercommit.parked order by place")]


def await_parked(db, ids):
    """Waits until exactly these are parked. One that is being retried is absent for a moment."""
    wait_until(lambda: sorted(parked(db)) == sorted(ids), what=f"{len(ids)} events to be parked")


def retry_now(db):
    """Cuts the holds' backoff short."""
    db.execute("update aftercommit.hold set retry_at = now()")


def terms(db):
    """How often the lease has been granted."""
    return db.value("select coalesce(max(no), 0) from aftercommit.term")


def total(db):
    """How many events the outbox counts as published."""
    return db.value("select total from aftercommit.batch where no = aftercommit.last_done()")


def await_drained(db, timeout=60):
    horizon = db.value("select aftercommit.horizon()")
    wait_until(lambda: db.value("select aftercommit.drained(%s)", [horizon]), timeout, "the outbox to drain")


def await_more(db, events=50):
    """Waits until that many more events are published."""
    goal = total(db) + events
    wait_until(lambda: total(db) >= goal, what=f"{events} more events to be published")


def verify(writers, delivery, database=None):
    """Like `Writers.verify`, but at-least-once may repeat."""
    verdict = writers.check(database)
    allowed = {"repeated"} if delivery == "at-least-once" else set()
    assert verdict.committed and set(verdict.faults()) <= allowed, str(verdict)


def ids(records, key=None):
    return [record.id for record in records if key is None or record.key == key.encode()]


def await_ids(kafka, topic, wanted):
    """Every record of the topic, once it has these."""
    return kafka.wait_for(topic, lambda records: set(wanted) <= set(ids(records)))
