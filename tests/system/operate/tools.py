"""What the tests of the operators' commands share."""

import json
import random

from harness import wait_until

TOKEN = "a-token-for-the-console"
UNMET = 3
POISON = random.Random(1).randbytes(5000).hex()


def ask(sidecar, *arguments, code=0, **options):
    """Runs a command with --json, checks its exit code (None: any) and returns its answer."""
    done = sidecar.cli(*arguments, "--json", check=False, **options)
    assert code in (None, done.returncode), done.log
    return json.loads(done.stdout)


def await_status(sidecar, condition):
    def met():
        status = ask(sidecar, "status", code=None)
        return condition(status) and status

    return wait_until(met, what="the status to change")


def await_problem(sidecar, code):
    status = await_status(sidecar, lambda s: any(p["code"] == code for p in s["problems"]))
    return next(p for p in status["problems"] if p["code"] == code)


def audit(db):
    return [action for (action,) in db.rows("select action from aftercommit.audit order by at")]


def emit_many(db, topic, count, key="'k' || i", type="'test'", payload="i::text"):
    """Commits one transaction with the events e1, e2, ... The arguments are SQL over `i`."""
    db.execute(f"""select count(aftercommit.emit('{topic}', {key}, {type}, {payload}, id => 'e' || i))
                   from generate_series(1, {count}) i""")


def ids(answer):
    return [event["id"] for event in answer["events"]]


def steps(event):
    return [step["step"] for step in event["story"]]


def await_parked(sidecar, *flags, count):
    """Waits until `parked list` with these flags has that many events, and returns them."""

    def listed():
        events = ask(sidecar, "parked", "list", *flags)["events"]
        return len(events) == count and (events or True)

    return wait_until(listed, what=f"{count} parked events")


def small_topic(kafka, topic):
    """A topic that refuses POISON."""
    kafka.create_topic(topic, 1, {"max.message.bytes": "2000"})
