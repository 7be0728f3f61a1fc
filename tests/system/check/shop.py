"""A service that owns orders, and the ways to ask about them."""

import json

import grpc
from aftercommit.v1 import owner_pb2, owner_pb2_grpc

from harness import free_port, program, wait_until
from harness.database import emit

TOKEN = "owner-token-0123456789abcdef"
SCHEMA = """
    create table orders (id bigint primary key, status text, paid boolean default false, card text default '4111');
    create table "Line Items" (region text, "orderNo" int, sku uuid, primary key (region, "orderNo"));
    create table coupons (code varchar(20) primary key);
    create schema crm;
    create table crm.users (id uuid primary key, name text)"""
ENTITIES = {
    "order": {"table": "orders", "columns": ["status", "paid"]},
    "line": {"table": "Line Items", "id": ["region", "orderNo"], "columns": ["sku"]},
    "coupon": {"table": "coupons", "id": ["code"]},
    "user": {"table": "crm.users", "columns": ["name"]},
    "broken": {"table": "secret_table_name"},
}


class Shop:
    def __init__(self, lab, db=None, **settings):
        self.lab = lab
        self.db = db or lab.db
        self.db.execute(SCHEMA)
        self.address = f"127.0.0.1:{free_port()}"
        settings = {"owner_listen": self.address, "owner_token": TOKEN} | settings
        self.sidecar = lab.sidecar(self.db, config={"entities": ENTITIES}, **settings)

    def write(self, sql, key="1", type="order.changed", **named):
        """Commits the statement with an event, and returns the event's id."""
        with self.db.connect() as connection, connection.transaction():
            connection.execute(sql)
            return emit(connection, self.lab.source, key, type, "{}", **named)

    def token_after(self, sql):
        """Writes, and returns the commit token that Kafka then has."""
        id = self.write(sql)
        records = self.lab.kafka.wait_for(self.lab.source, lambda records: id in [r.id for r in records])
        return next(record.headers["ce_committoken"] for record in records if record.id == id)

    def channel(self):
        channel = grpc.insecure_channel(self.address, [("grpc.use_local_subchannel_pool", 1)])
        self.lab.defer(channel.close)
        return channel

    def call(self, *ids, entity="order", commit_token="", credential=TOKEN, timeout=60, **fields):
        """Owner.Check through generated stubs."""
        lookups = [{"id": id, "commit_token": commit_token} for id in ids]
        request = owner_pb2.CheckRequest(entity=entity, lookups=lookups, **fields)
        metadata = [("authorization", f"Bearer {credential}")] if credential else []
        return owner_pb2_grpc.OwnerStub(self.channel()).Check(request, timeout, metadata).answers

    def probe(self, where, lookups, entity="order", **job):
        """The C SDK's outcome. `where` is a route, or the probe's own keys."""
        routes = {
            "connection": {"connection": self.db.url},
            "primary": {"primary": self.db.url},
            "owner": {"owner": self.address, "token": TOKEN},
        }
        declared = ENTITIES.get(entity, {})
        job |= routes[where] if isinstance(where, str) else where
        job |= {"entity": entity, "table": declared.get("table"), "lookups": lookups}
        job |= {
            "id_columns": ", ".join(declared.get("id", ["id"])),
            "columns": ",".join(declared.get("columns", [])),
        }
        return json.loads(self.lab.run([program("check-probe")], input=json.dumps(job)).stdout)

    def ask(self, where, lookups, **job):
        """A [presence, matches, columns] for each [id, token]."""
        outcome = self.probe(where, lookups, **job)
        assert "answers" in outcome, outcome
        return outcome["answers"]

    def presences(self, where, lookups, **job):
        return [presence for presence, _, _ in self.ask(where, lookups, **job)]


class Replica:
    """A streaming replica of a private cluster."""

    def __init__(self, lab):
        self.primary = lab.database(lab.postgres())
        self.cluster = lab.standby(self.primary.postgres)
        self.db = self.primary.on(self.cluster)
        self.url = self.db.url

    def pause(self):
        """Catches up, then stops replaying."""
        position = self.primary.value("select pg_current_wal_lsn()::text")
        wait_until(lambda: self.db.value("select pg_last_wal_replay_lsn() >= %s::pg_lsn", [position]))
        self.db.execute("select pg_wal_replay_pause()", user="postgres")
        wait_until(
            lambda: self.db.value("select pg_get_wal_replay_pause_state()", user="postgres") == "paused"
        )

    def resume(self):
        self.db.execute("select pg_wal_replay_resume()", user="postgres")


def await_checks(db):
    """Waits until a check has asked this database at least once."""
    query = "select count(*) from pg_stat_activity where datname = current_database() and application_name = 'aftercommit check' and query = 'rollback'"
    wait_until(lambda: db.value(query, user="postgres"), what="a check to reach the database")
