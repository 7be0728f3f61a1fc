"""The Go and Python examples, on stubs generated from proto/."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from harness import ROOT, free_port, install, wait_until

NAMES = ("commit", "subscribe", "check")


def build_python(lab, folder):
    lab.run([folder / "generate.sh"], {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"})
    return {name: [sys.executable, folder / f"{name}.py"] for name in NAMES}


def build_go(lab, folder):
    install("go")
    env = {"CGO_ENABLED": "0", "GOTOOLCHAIN": "auto"}
    lab.run([folder / "generate.sh"], env, timeout=600)
    lab.run(["go", "build", "-o", "bin/", "./..."], env, timeout=600, cwd=folder)
    assert lab.run(["gofmt", "-l", *NAMES], env, cwd=folder).stdout == ""
    return {name: [folder / "bin" / name] for name in NAMES}


@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    ("language", "build"), [("python", build_python), ("go", build_go)], ids=["python", "go"]
)
def test_commit_subscribe_and_check(lab, db, kafka, source, language, build):
    for path in ("proto", f"sdk/examples/{language}"):
        shutil.copytree(ROOT / path, lab.folder / "copy" / path)
    example = build(lab, lab.folder / "copy/sdk/examples" / language)

    db.execute(
        """create table orders (id bigint primary key, total numeric, status text default 'created');
           create table shipments (order_id bigint)"""
    )
    kafka.create_topic(source, 1)
    owner = {"OWNER_ADDRESS": f"127.0.0.1:{free_port()}", "OWNER_TOKEN": "example-token-0123456789"}
    config = {
        "entities": {"order": {"table": "orders", "columns": ["status"]}},
        "subscriptions": {"shipping": {"topics": [source]}},
    }
    sidecar = lab.sidecar(
        config=config, owner_listen=owner["OWNER_ADDRESS"], owner_token=owner["OWNER_TOKEN"]
    )
    env = owner | {"AFTERCOMMIT_SOCKET": str(sidecar.socket), "TOPIC": source}

    def run(name, *arguments):
        return lab.run([*example[name], *arguments], env).stdout.strip()

    def shipped():
        return sorted(order for (order,) in db.rows("select order_id from shipments"))

    id = run("commit", "42", "9.90")
    assert run("commit", "42", "9.90") == id
    [record] = kafka.wait_for(source)
    assert (record.id, record.json()) == (id, {"total": "9.90"})
    assert run("check", "42", record.headers["ce_committoken"]) == "PRESENCE_PRESENT created"
    assert run("check", "43", record.headers["ce_committoken"]) == "PRESENCE_ABSENT"

    lab.spawn(example["subscribe"], env)
    assert wait_until(shipped) == [42]
    sidecar.stop()
    sidecar.start()
    run("commit", "43", "1.00")
    wait_until(lambda: 43 in shipped())
    assert shipped() == [42, 43]
