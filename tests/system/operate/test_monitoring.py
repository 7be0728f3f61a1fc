"""`/metrics`, the alert rules, the dashboard and the pages that describe them."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from harness import BUILD, ROOT, program, wait_until
from system.operate.tools import POISON, await_parked, emit_many, small_topic

FOLDER = ROOT / "deploy/monitoring"


@pytest.fixture(scope="module")
def promtool(tmp_path_factory):
    """Unpacked from Debian's package, because installing that would start a Prometheus server."""
    path = BUILD / "promtool"
    if not path.exists():
        folder = tmp_path_factory.mktemp("prometheus")
        subprocess.run(["apt-get", "download", "-qq", "prometheus"], cwd=folder, check=True)
        subprocess.run(["dpkg-deb", "--extract", *folder.glob("*.deb"), folder], check=True)
        staged = shutil.copy(folder / "usr/bin/promtool", BUILD / f"promtool.{os.getpid()}")
        staged.replace(path)
    return path


def values(sidecar):
    lines = (line.rsplit(" ", 1) for line in sidecar.get("/metrics").text.splitlines() if line[0] != "#")
    return {name.removeprefix("aftercommit_").split("{")[0]: float(value) for name, value in lines}


def test_p9_a_follower_reports_the_leaders_progress_in_a_form_that_promtool_passes(
    lab, db, kafka, source, promtool
):
    small_topic(kafka, source)
    lab.sidecar(relay_lease="30s").wait_log("leading")
    follower = lab.sidecar(relay_lease="30s")
    emit_many(db, source, 5)
    db.emit(source, "secret-key", payload=POISON, id="secret-id")
    await_parked(follower, count=1)
    db.execute("""select aftercommit.inbox_register(e'a "b"\\n\\\\c', 'http', 'group', '{topic}'),
                         aftercommit.report('rewind', '', 'it was rewound'),
                         aftercommit.op_reconcile_begin('unshipped', null, null, false)""")
    expected = {
        "published_events_total": 5,
        "parked_events": 1,
        "held_keys": 1,
        "relay_leading": 1,
        "sidecars": 2,
    }
    wait_until(lambda: expected.items() <= values(follower).items())

    text = follower.get("/metrics").text
    lab.run([promtool, "check", "metrics"], {}, input=text)
    assert {f"aftercommit_{name}" for name in values(follower)} == set(re.findall(r"# TYPE (\w+)", text))
    assert "secret" not in text + follower.get("/statusz").text


def test_p9_without_its_database_a_sidecar_reports_only_that(lab, db):
    proxy = lab.proxy(db.postgres.port)
    sidecar = lab.sidecar(database_url=db.url_for(port=proxy.port))
    proxy.refuse()
    proxy.cut()
    wait_until(lambda: values(sidecar) == {"ready": 0, "database_up": 0})


def test_the_alert_rules_pass_their_tests(lab, promtool):
    lab.run([promtool, "test", "rules", FOLDER / "alerts_test.yaml"], {})
    alerts = re.findall(r"alert: (\w+)", (FOLDER / "alerts.yaml").read_text())
    assert set(alerts) == set(re.findall(r"alertname: (\w+)", (FOLDER / "alerts_test.yaml").read_text()))
    assert alerts == re.findall(r"^## (Aftercommit\w+)", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)


def test_the_dashboard_and_the_alerts_ask_only_for_documented_metrics(lab, promtool):
    reference = lab.run([program("aftercommit"), "metrics"], {}).stdout
    assert reference == (ROOT / "docs/metrics.md").read_text(), "run: aftercommit metrics > docs/metrics.md"
    dashboard = (FOLDER / "dashboard.json").read_text()
    for name in re.findall(r"aftercommit_\w+", dashboard + (FOLDER / "alerts.yaml").read_text()):
        assert f"`{name}`" in reference

    queries = [target["expr"] for panel in json.loads(dashboard)["panels"] for target in panel["targets"]]
    rules = [{"record": f"q{i}", "expr": q.replace("$__rate_interval", "1m")} for i, q in enumerate(queries)]
    path = lab.folder / "dashboard.yaml"
    path.write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    lab.run([promtool, "check", "rules", path], {})
