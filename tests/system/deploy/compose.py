"""Runs a Compose model's three services with its very names, ports and variables: compose MODEL_FILE

It must have a network of its own, in which the services' names lead to loopback.
"""

import contextlib
import json
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

from harness import ROOT, wait_until
from harness.kafka import KafkaClient
from harness.lab import Lab
from stack.kafka import Broker, java
from stack.postgres import LIGHT, Postgres
from system.deploy import dockerfile, sandbox


def start_sidecar(lab, service):
    assert service["read_only"] and service["cap_drop"] == ["ALL"]
    user, env, command = dockerfile.settings()
    [volume] = service["volumes"]
    mounts = [(lab.sockets, volume["target"], False)]
    return sandbox.start(lab, command[1:], user, env | service["environment"], mounts)


def start_postgres(lab, env):
    postgres = Postgres(lab.folder / "postgres", port=5432)
    lab.defer(postgres.destroy)
    user = env["POSTGRES_USER"]
    postgres.init(**LIGHT)
    postgres.tool(
        *("postgres", "--single", "-D", postgres.data, "postgres"),
        input=f"create role {user} superuser login password '{env['POSTGRES_PASSWORD']}'\ncreate database {user}\n",
    )
    (postgres.data / "pg_hba.conf").write_text("host all all all scram-sha-256\n")
    return postgres.start()


def start_kafka(lab, env):
    broker = Broker(lab.folder, env["KAFKA_NODE_ID"], "kafka")
    lab.defer(broker.kill)
    properties = {name.removeprefix("KAFKA_").lower().replace("_", "."): value for name, value in env.items()}
    broker.configure(properties | {"log.dirs": broker.folder / "data"})
    lab.run(
        java("kafka", "kafka.tools.StorageTool", "format", "-t", "A" * 21 + "g", "-c", broker.properties_path)
    )
    broker.start()
    return KafkaClient(properties["advertised.listeners"].partition("//")[2])


def main(model):
    services = json.loads(model.read_text())["services"]
    settings = services["aftercommit"]["environment"]
    with contextlib.closing(Lab(model.parent)) as lab:
        sidecar = start_sidecar(lab, services["aftercommit"])  # Compose waits for no server to be ready.
        postgres = start_postgres(lab, services["postgres"]["environment"])
        kafka = start_kafka(lab, services["kafka"]["environment"])
        sidecar.wait_for((lab.sockets / "rpc.sock").exists, what="the socket in the volume")

        advice = re.search(r'-c "(.*)"', (ROOT / "deploy/compose.yaml").read_text())[1]
        psql = [postgres.bin / "psql", settings["AFTERCOMMIT_DATABASE_URL"], "-c", advice]
        wait_until(lambda: subprocess.run(psql).returncode == 0, what="the schema", interval=0.5)
        assert [record.value for record in kafka.wait_for("orders", timeout=180)] == [b"hello"]
        [port] = services["aftercommit"]["ports"]
        with urllib.request.urlopen(f"http://127.0.0.1:{port['target']}/statusz", timeout=60) as page:
            assert b"orders" in page.read()
        assert sandbox.stop(sidecar) == 0


if __name__ == "__main__":
    main(Path(sys.argv[1]))
