"""The Compose file, as far as it can be run without a container engine."""

import json
import socket
import sys

from harness import ROOT, install
from harness.build import BUILD


def test_the_compose_file_is_valid_and_its_settings_run_the_main_job(lab):
    compose = install("conda", "docker-compose=5") / "bin/docker-compose"
    checked = lab.run([compose, "--file", ROOT / "deploy/compose.yaml", "config", "--format=json"])
    assert checked.stderr == ""
    model, hosts = lab.folder / "model.json", lab.folder / "hosts"
    model.write_text(checked.stdout)
    services = json.loads(checked.stdout)["services"]
    assert services["aftercommit"]["build"]["context"] == str(ROOT)
    hosts.write_text(f"127.0.0.1 localhost {socket.gethostname()} {' '.join(services)}\n")

    for needed in (["apt", "bubblewrap"], ["postgres"], ["kafka"]):
        install(*needed)
    apart = [
        "bwrap",
        "--die-with-parent",
        "--unshare-user",
        "--unshare-net",
        "--unshare-pid",
        "--uid",
        "1000",
    ]
    apart += ["--dev-bind", "/", "/", "--proc", "/proc", "--ro-bind", hosts, "/etc/hosts"]
    env = {"AFTERCOMMIT_TEST_BUILD": str(BUILD), "PYTHONPATH": str(ROOT / "tests")}
    lab.run([*apart, sys.executable, "-m", "system.deploy.compose", model], env, timeout=280)
