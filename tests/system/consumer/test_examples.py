"""The demo and the C examples."""

import re
from pathlib import Path

import psycopg
import pytest

from harness import BUILD, ROOT, program, wait_until


@pytest.mark.parametrize("options", [[], ["--kafka"]], ids=["in_process", "kafka"])
def test_the_demo_shows_the_bug_and_its_fix_and_cleans_up(lab, options):
    environment = {"AFTERCOMMIT_TEST_BUILD": str(BUILD), "AFTERCOMMIT_DATABASE_URL": "postgresql:///not-mine"}
    demo = lab.run(["bash", "-x", ROOT / "scripts" / "demo.sh", *options], environment, timeout=300)
    counts = [int(count) for count in re.findall(r"^   .* (\d+)$", demo.stdout, re.MULTILINE)]
    committed, rolled_back, found, missed, phantoms = counts[:5]
    assert (committed, rolled_back, found + missed, phantoms) == (90, 10, 90, 10)
    assert counts[5:] == [90, 10, 90, 0, 0]
    assert not Path(re.search(r"folder=(/\S+demo\S+)", demo.stderr)[1]).exists()


def test_the_examples_commit_emit_and_consume_on_the_development_sidecar(lab):
    places = {"AFTERCOMMIT_SOCKET": str(lab.sockets / "rpc.sock"), "AFTERCOMMIT_ADMIN_LISTEN": "off"}
    dev = lab.spawn([program("aftercommit"), "dev", "--source", "orders"], places)
    dev.wait_log("Ctrl-C")
    environment = places | dict(re.findall(r"^export (\w+)='(.*)'$", dev.stdout, re.MULTILINE))

    def sql(query):
        with psycopg.connect(environment["AFTERCOMMIT_DATABASE_URL"]) as connection:
            cursor = connection.execute(query)
            return cursor.description and [value for (value,) in cursor]

    sql("create table orders (id text primary key); create table shipments (order_id text)")
    lab.run([program("example-commit"), "1"], environment)
    lab.run([program("example-emit"), "2"], environment)
    assert "duplicate key" in lab.run([program("example-commit"), "2"], environment, check=False).stderr
    lab.spawn([program("example-consume")], environment)
    wait_until(lambda: sql("select order_id from shipments order by 1") == ["1", "2"], what="two shipments")
