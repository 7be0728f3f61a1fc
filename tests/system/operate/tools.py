"""What the tests of the operators' commands share."""

import json

from harness import wait_until

TOKEN = "a-token-for-the-console"
UNMET = 3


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
