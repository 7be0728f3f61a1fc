"""The Kafka record, as a stock consumer sees it."""

import datetime
import random
import struct

from harness import wait_until
from harness.database import emit

TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def java_partition(key, partitions):
    """Where Java's producer puts a key: MurmurHash2 with Kafka's seed."""
    m, mask, whole = 0x5BD1E995, 0xFFFFFFFF, len(key) // 4 * 4
    hashed = 0x9747B28C ^ len(key)
    for (word,) in struct.iter_unpack("<I", key[:whole]):
        word = word * m & mask
        hashed = (hashed * m ^ (word ^ word >> 24) * m) & mask
    if key[whole:]:
        hashed = (hashed ^ int.from_bytes(key[whole:], "little")) * m & mask
    hashed = (hashed ^ hashed >> 13) * m & mask
    return ((hashed ^ hashed >> 15) & 0x7FFFFFFF) % partitions


def test_the_record_is_a_cloudevent_in_binary_mode(sidecar, db, kafka, source):
    own = {
        "traceparent": TRACEPARENT,
        "tenant": "münchen",
        "count": 3,
        "empty": "",
        "nothing": None,
        "ce_mine": "x",
    }
    before = db.value("select clock_timestamp()")
    id = db.emit(source, "42", "order.created", {"total": 9.9}, subject="orders/42", headers=own)
    after = db.value("select clock_timestamp()")

    [record] = kafka.wait_for(source)
    assert (record.key, record.json()) == (b"42", {"total": 9.9})
    headers = record.headers
    assert len(headers) == len(record.raw_headers)
    time = datetime.datetime.fromisoformat(headers.pop("ce_time"))
    assert before - datetime.timedelta(milliseconds=1) <= time <= after
    assert db.value("select aftercommit.visible(%s)", [headers.pop("ce_committoken")]) is True
    assert headers == own | {
        "count": "3",
        "ce_specversion": "1.0",
        "ce_id": id,
        "ce_source": source,
        "ce_type": "order.created",
        "ce_subject": "orders/42",
        "content-type": "application/json",
    }


def test_keys_and_payloads_arrive_byte_for_byte(lab, sidecar, db, source):
    every_byte, large = bytes(range(256)), random.Random(1).randbytes(990_000)
    cases = [
        (every_byte, every_byte),
        (None, b"no key"),
        (b"", b"empty key"),
        (b"k", None),
        (b"k", b""),
        (b"k", large),
    ]
    sent = {db.emit(source, key, "test", payload): (key, payload) for key, payload in cases}
    sent[db.emit(source, "ключ", "test", "\\x00 ☃\r\n")] = ("ключ".encode(), "\\x00 ☃\r\n".encode())
    spaced = '{"b":  1.50, "a": 2}'
    sent[db.value("select aftercommit.emit(%s, 'k', 'test', %s::json)", [source, spaced])] = (
        b"k",
        spaced.encode(),
    )
    assert {record.id: (record.key, record.value) for record in lab.published()} == sent


def test_the_content_type_follows_the_payloads_type_unless_given(lab, sidecar, db, source):
    db.emit(source, payload={"a": 1})
    db.emit(source, payload="text")
    db.emit(source, payload=b"bytes")
    db.emit(source, payload=b"bytes", content_type="application/avro")
    records = lab.published()
    types = [record.headers.get("content-type") for record in records]
    assert types == ["application/json", "text/plain; charset=utf-8", None, "application/avro"]
    assert all(value for record in records for _, value in record.raw_headers)


def test_text_is_utf8_whatever_the_databases_encoding(lab, kafka, source):
    postgres = lab.postgres()
    postgres.sql("alter database template1 is_template false; drop database template1")
    postgres.sql("create database template1 template template0 encoding 'LATIN1' is_template true")
    db = lab.database(postgres)
    assert db.value("show server_encoding") == "LATIN1"
    lab.sidecar(db)
    db.emit(source, "é", "é", "é", id="é", subject="é", headers={"é": "é"})
    [record] = kafka.wait_for(source)
    assert record.key == record.value == "é".encode()
    assert {record.headers[name] for name in ("ce_id", "ce_type", "ce_subject", "é")} == {"é"}


def test_keys_go_to_the_partitions_that_java_producers_choose(lab, sidecar, db, kafka, source):
    kafka.create_topic(source, partitions=7)
    rng = random.Random(2)
    with db.connect(autocommit=False) as connection:
        for size in range(100):
            emit(connection, source, rng.randbytes(size))
    records = lab.published()
    assert len(records) == 100
    assert [record.partition for record in records] == [java_partition(record.key, 7) for record in records]


def test_missing_topics_are_created_with_the_brokers_defaults(lab, db, source):
    cluster = lab.kafka_cluster(properties={"auto.create.topics.enable": "false", "num.partitions": 4})
    lab.sidecar(kafka=cluster)
    id = db.emit(f"{source}.fresh")
    assert [record.id for record in cluster.client.wait_for(f"{source}.fresh")] == [id]
    wait_until(lambda: cluster.client.partitions(f"{source}.fresh") == 4)
