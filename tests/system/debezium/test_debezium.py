"""`aftercommit adopt` against Debezium's outbox event router in Kafka Connect."""

import json
import os
import secrets
import shlex
import threading
from collections import Counter, defaultdict

import pytest

from harness import wait_until
from harness.kafka import KafkaClient
from stack.connect import JSON_CONVERTER, STRING_CONVERTER, Connect, outbox_connector
from stack.servers import Stack
from system.debezium.tables import OUTBOX, insert

pytestmark = pytest.mark.java

CONVERTERS = {
    "string": {"converter": STRING_CONVERTER},
    "json": {"converter": JSON_CONVERTER, "converter.schemas.enable": "false"},
    "json-schema": {"converter": JSON_CONVERTER},
}
TEXTS = ["plain", "", " ", 'é "quoted" \\ / \n\t\x01\x0b\x1f\x7f \u2028', "😀 \\u001b", "x" * 20000]
DOCUMENTS = ['{"b":1,  "a":[9.90,null,"é😀"]}', '"text"', "null", None]
# For each table: the types of its id, key and payload, then keys and payloads.
TABLES = {
    "usual": ("uuid", "varchar(255) not null", "jsonb", [text[:255] for text in TEXTS], DOCUMENTS),
    "texts": ("text", "text", "text", [*TEXTS, None], [*TEXTS, None]),
    "numbers": ("bigint", "bigint not null", "json not null", [0, -5, 2**62], DOCUMENTS[:3]),
    "uuids": ("int", "uuid", "text not null", [f"{i}" * 32 for i in range(7)], ["{}"]),
    "padded": ("uuid", "char(6)", "int", ["ab", "abcdef"], [7, None]),
}
EXTRAS = {
    "tenant": ("text", "'é'"),
    "nothing": ("text", "null"),
    "flag": ("boolean", "true"),
    "version": ("int", "3"),
    "blob": ("bytea", r"'\x00ff'"),
    "mood": ("mood", "'good'"),
    "local": ("timestamp", "'2027-01-02 03:04:05.678901'"),
    "coarse": ("timestamp(3)", "'2027-01-02 03:04:05.678'"),
    "zoned": ("timestamptz", "'2027-01-02 03:04:05.6+02'"),
    "whole": ("timestamptz(3)", "'2027-01-02 03:04:05+02'"),
}


@pytest.fixture(scope="module")
def connect(tmp_path_factory):
    kafka = KafkaClient(Stack(os.environ["AFTERCOMMIT_TEST_STACK"]).kafka.brokers)
    name = "connect" + secrets.token_hex(5)
    worker = Connect(
        tmp_path_factory.mktemp("connect"), kafka.brokers, name, {"offset.flush.interval.ms": 500}
    )
    try:
        yield worker.start()
    finally:
        worker.kill()
        kafka.delete_topics([topic for topic in kafka.topics() if name in topic])


@pytest.fixture
def db(lab):
    return lab.database(lab.postgres(wal_level="logical"))


def start_debezium(lab, connect, db, name, settings):
    connect.add(name, outbox_connector(db.postgres, db.name, name) | settings)
    lab.defer(lambda: connect.state(name) and connect.remove(name))
    reading = "select count(*) from pg_stat_replication join pg_replication_slots on pid = active_pid where state <> 'startup'"
    wait_until(lambda: connect.state(name) and db.value(reading, user="postgres"), what="Debezium to stream")


def by_both(kafka, topic, count):
    """Debezium's records and Aftercommit's, each in order within partitions."""
    records = sorted(kafka.wait_for(topic, 2 * count), key=lambda r: r.headers["id"])
    return [r for r in records if r.id is None], [r for r in records if r.id is not None]


def essence(record):
    # A record without a key may go to any partition.
    partition = record.partition if record.key is not None else None
    return record.topic, partition, record.key, record.value, record.headers["id"]


@pytest.mark.parametrize("format", CONVERTERS)
def test_same_topic_partition_key_value_and_id(lab, connect, db, kafka, source, format):
    cli = lab.sidecar(db, topics="outbox.event.*").cli
    for table, (id, key, payload, _, _) in TABLES.items():
        db.execute(
            f"create table {table} (id {id} primary key, aggregatetype text, aggregateid {key}, payload {payload})"
        )
        cli("adopt", table, "--key-format", format, "--value-format", format)
    settings = {
        f"{part}.{name}": value for part in ("key", "value") for name, value in CONVERTERS[format].items()
    }
    start_debezium(
        lab, connect, db, source, settings | {"table.include.list": ",".join(f"public.{t}" for t in TABLES)}
    )

    connection = db.connect()
    for table, (id_type, _, _, keys, payloads) in TABLES.items():
        kafka.create_topic(f"outbox.event.{source}.{table}")
        for i, (key, payload) in enumerate((key, payload) for key in keys for payload in payloads):
            with connection.transaction():
                row = [f"{i:032}" if id_type == "uuid" else str(i), f"{source}.{table}", key, payload]
                connection.execute(f"insert into {table} values (%s, %s, %s, %s)", row)
                connection.execute(f"delete from {table}")
    for table, (_, _, _, keys, payloads) in TABLES.items():
        theirs, ours = by_both(kafka, f"outbox.event.{source}.{table}", len(keys) * len(payloads))
        assert list(map(essence, ours)) == list(map(essence, theirs))


def test_same_columns_routing_headers_bytes_and_tombstones(lab, connect, db, kafka, source):
    cli = lab.sidecar(db).cli
    extras = ", ".join(f"{name} {type}" for name, (type, _) in EXTRAS.items())
    db.execute(
        f"create type mood as enum ('good'); create table outbox (n uuid primary key, entity text, k text, body bytea, {extras})"
    )
    placements = ",".join(f"{name}:header:x-{name}" for name in EXTRAS)
    columns = shlex.split("--id-column n --route-column entity --key-column k --payload-column body")
    routing = ["--route-regex", "(.*)/(.*)", "--topic", f"{source}.$2.$1"]
    cli("adopt", "outbox", *columns, *routing, "--headers", placements, "--tombstone-on-empty")
    router = {
        "table.field.event.id": "n",
        "table.field.event.key": "k",
        "table.field.event.payload": "body",
        "table.fields.additional.placement": placements,
        "route.by.field": "entity",
        "route.topic.regex": "(.*)/(.*)",
        "route.topic.replacement": f"{source}.$2.$1",
        "route.tombstone.on.empty.payload": "true",
    }
    settings = {f"transforms.outbox.{name}": value for name, value in router.items()}
    start_debezium(
        lab, connect, db, source, settings | {"value.converter": "io.debezium.converters.BinaryDataConverter"}
    )

    values = ", ".join(value for _, value in EXTRAS.values())
    for route, topic in {"a/b": f"{source}.b.a", f"{source}.c": f"{source}.c"}.items():
        for payload in (b"\0\0\0\0\x07\xff", None):
            db.execute(
                f"insert into outbox values (gen_random_uuid(), %s, 'k', %s, {values})", [route, payload]
            )
        theirs, ours = by_both(kafka, topic, 2)
        assert list(map(essence, ours)) == list(map(essence, theirs))
        assert [ours[0].headers[f"x-{name}"] for name in EXTRAS] == [
            theirs[0].headers[f"x-{name}"] for name in EXTRAS
        ]


def test_an_expanded_payload_is_the_same_document_but_for_its_nulls(lab, connect, db, kafka, source):
    db.execute(OUTBOX)
    lab.sidecar(db, topics="outbox.event.*").cli("adopt", "outbox")
    settings = {f"value.{name}": value for name, value in CONVERTERS["json"].items()}
    start_debezium(
        lab, connect, db, source, settings | {"transforms.outbox.table.expand.json.payload": "true"}
    )
    insert(db.connect(), source, payload='{"total": 9.90, "items": [{"sku": "é"}], "note": null}')
    [theirs], [ours] = by_both(kafka, f"outbox.event.{source}", 1)
    assert ours.json() == theirs.json() | {"note": None}


class Service:
    """Writers that number each key's events under its row's lock, and roll some back."""

    def __init__(self, lab, db, route):
        db.execute("create table counter (key int primary key, n int)")
        db.execute("insert into counter select generate_series(0, 11), 0")
        self._committed = []
        self._stop = threading.Event()
        self._writers = [lab.background(self._write, db.connect(), route) for _ in range(4)]
        lab.defer(self._stop.set)

    def _write(self, connection, route):
        while not self._stop.wait(0.01):
            key, abandon = secrets.randbelow(12), secrets.randbelow(10) == 0
            with connection.transaction(force_rollback=abandon):
                [n] = connection.execute(
                    "update counter set n = n + 1 where key = %s returning n", [key]
                ).fetchone()
                id = insert(connection, route, key, json.dumps(n), delete=n % 2)
            if not abandon:
                self._committed.append(id)

    def advance(self, count=200):
        goal = len(self._committed) + count
        wait_until(lambda: len(self._committed) >= goal or any(w.done() for w in self._writers))
        assert not [writer.result() for writer in self._writers if writer.done()]

    def finish(self):
        self._stop.set()
        for writer in self._writers:
            writer.result(60)
        return self._committed


def test_p3_p4_p5_cutover_under_load_and_the_way_back(lab, connect, db, kafka, source):
    """The steps of docs/debezium.md. At each switch the side that gives up the table is far behind."""
    topic, admin = kafka.create_topic(f"outbox.event.{source}"), db.url_for("postgres")
    db.execute(OUTBOX)
    start_debezium(
        lab, connect, db, source, {"publication.autocreate.mode": "all_tables", "heartbeat.interval.ms": 200}
    )
    service = Service(lab, db, source)
    sidecar = lab.sidecar(db, topics="outbox.event.*")
    service.advance()

    refused = sidecar.cli("adopt", "outbox", "--slot", source, database_url=admin, check=False)
    db.execute(refused.stderr[refused.stderr.index("begin;") :], user="postgres")
    connect.request("PUT", f"/connectors/{source}/pause")
    wait_until(lambda: connect.state(source) == ["PAUSED", "PAUSED"])
    service.advance()
    adopting = sidecar.spawn_cli("adopt", "outbox", "--slot", source, database_url=admin)
    wait_until(lambda: db.value("select count(*) from aftercommit.handover"))
    service.advance()
    connect.request("PUT", f"/connectors/{source}/resume")
    assert adopting.wait(120) == 0, adopting.log
    connect.remove(source)
    wait_until(lambda: not db.value("select active from pg_replication_slots"))
    db.execute("select pg_drop_replication_slot(%s)", [source], user="postgres")
    service.advance()

    back = f"{source}_back"
    db.execute("select pg_create_logical_replication_slot(%s, 'pgoutput')", [back], user="postgres")
    sidecar.stop()
    service.advance()
    undoing = sidecar.spawn_cli("adopt", "outbox", "--undo", "--slot", back, database_url=admin)
    wait_until(lambda: db.value("select count(*) from pg_publication_tables"))
    service.advance()
    assert undoing.running
    sidecar.start()
    assert undoing.wait(120) == 0, undoing.log
    start_debezium(lab, connect, db, back, {})
    service.advance()

    committed = service.finish()
    records = kafka.wait_for(topic, lambda records: {r.headers["id"] for r in records} >= set(committed))
    assert Counter(r.headers["id"] for r in records) == Counter(committed)
    by_key = defaultdict(list)
    for record in records:
        by_key[record.key].append(record)
    for history in by_key.values():
        assert [record.json() for record in history] == list(range(1, len(history) + 1))
        assert len({record.partition for record in history}) == 1
        publishers = "".join("D" if record.id is None else "A" for record in history)
        assert (publishers.count("DA"), publishers.count("AD"), publishers[0]) == (1, 1, "D")
