"""One PostgreSQL and one Kafka in a folder, as `./run stack` keeps them."""

import json
from pathlib import Path

from stack.kafka import FULL_JVM, LIGHT_JVM, Kafka
from stack.postgres import LIGHT, Postgres

DATABASE = "app"


class Stack:
    def __init__(self, folder):
        """Opens the stack that `up` has made in the folder."""
        self.folder = Path(folder).resolve()
        state = json.loads((self.folder / "stack.json").read_text())
        self.postgres = Postgres(self.folder / "postgres", state["release"], state["postgres_port"])
        self.kafka = Kafka(self.folder / "kafka", jvm=state["jvm"])
        self.kafka.nodes[0].port = self.kafka.nodes[0].advertised_port = state["kafka_port"]
        self.database_url = self.postgres.url(DATABASE, DATABASE)

    @staticmethod
    def exists(folder):
        return (Path(folder) / "stack.json").exists()

    @classmethod
    def up(cls, folder, light=False, detach=False):
        """Starts the folder's servers, making them first if it has none."""
        if not cls.exists(folder):
            _create(Path(folder).resolve(), light)
        stack = cls(folder)
        try:
            if not stack.postgres.daemon.pid:
                stack.postgres.start(detach)
            if not stack.postgres.sql(f"select 1 from pg_database where datname = '{DATABASE}'"):
                stack.postgres.create_database(DATABASE)
            stack.kafka.start(detach)
        except BaseException:
            stack.down()
            raise
        return stack

    def down(self):
        """Stops the servers and removes their data, and nothing else in the folder."""
        self.kafka.destroy()
        self.postgres.destroy()
        (self.folder / "stack.json").unlink()


def _create(folder, light):
    for name in ("postgres", "kafka"):
        if (folder / name).exists():
            raise SystemExit(f"{folder / name} is in the way: remove it, or choose another folder")
    jvm = LIGHT_JVM if light else FULL_JVM
    postgres, kafka = Postgres(folder / "postgres"), Kafka(folder / "kafka")
    try:
        postgres.init(**(LIGHT if light else {}))
        kafka.init()
    except BaseException:
        postgres.destroy()
        kafka.destroy()
        raise
    ports = {"postgres_port": postgres.port, "kafka_port": kafka.nodes[0].port}
    (folder / "stack.json").write_text(json.dumps({"release": postgres.release, "jvm": jvm, **ports}))
