"""Stopping, and what the sidecar logs."""

import datetime
import json
import signal

import pytest

from harness import free_port

pytestmark = pytest.mark.threads


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_publishes_what_was_committed_before_it(lab, db, kafka, source, number):
    sidecar = lab.sidecar(relay_idle_poll="1s", shutdown_timeout="60s")
    assert lab.published(f"{source}.probe") == []
    db.execute("select count(aftercommit.emit(%s, 'k', 't', 'p')) from generate_series(1, 10000)", [source])
    sidecar.signal(number)
    assert sidecar.wait(90) == 0
    assert len(kafka.wait_for(source, 10_000)) == 10_000


def test_a_stop_hands_the_lease_over_without_letting_it_run_out(lab, db):
    leader = lab.sidecar(relay_lease="10m")
    writers = lab.writers()
    lab.published(f"{lab.source}.probe")
    lab.sidecar(relay_lease="10m")
    assert leader.stop() == 0
    writers.advance()
    writers.verify()


@pytest.mark.parametrize("server", ["database", "kafka"])
def test_a_stop_ends_although_a_server_is_silent(lab, db, source, server):
    cluster = lab.kafka_cluster(proxied=True) if server == "kafka" else None
    kafka = cluster.client if cluster else lab.kafka
    database_link = lab.proxy(db.postgres.port)
    url = db.url_for(port=database_link.port)
    sidecar = lab.sidecar(kafka=kafka, database_url=url, shutdown_timeout="1s", relay_timeout="4m")
    assert lab.published(kafka=kafka) == []
    link = cluster.nodes[0].proxy if cluster else database_link
    link.silence()
    id = db.emit(source)
    assert sidecar.stop(60) >= 0

    link.cut()
    link.heal()
    lab.sidecar(kafka=kafka)
    assert [record.id for record in lab.published(kafka=kafka)] == [id]


def test_an_untroubled_run_logs_no_warning_and_nothing_for_each_event(lab, sidecar):
    writers = lab.writers()
    writers.advance(300)
    writers.verify()
    assert sidecar.stop() == 0
    assert sidecar.stdout == ""
    lines = [line.split(maxsplit=2) for line in sidecar.stderr.splitlines()]
    assert 0 < len(lines) < 20
    for time, level, _ in lines:
        assert datetime.datetime.fromisoformat(time).tzinfo == datetime.UTC
        assert level == "info"


def test_json_logs_have_one_object_a_line_even_for_the_libraries_messages(lab):
    sidecar = lab.sidecar(log_format="json", log_level="debug", kafka_brokers=f"127.0.0.1:{free_port()}")
    sidecar.wait_log("refused")
    sidecar.stop()
    entries = [json.loads(line) for line in sidecar.stderr.splitlines()]
    assert all({"time", "level", "message"} <= set(entry) for entry in entries)
    assert {"warning", "error"} & {entry["level"] for entry in entries}


def test_logs_hold_no_password_key_or_payload(lab, db, kafka, source):
    small = kafka.create_topic(f"{source}.small", config={"max.message.bytes": "2000"})
    link = lab.proxy(db.postgres.port)
    url = db.url_for(port=link.port).replace("@", ":s3cret-password@")
    sidecar = lab.sidecar(database_url=url, log_level="debug")
    db.emit(small, "s3cret-key", "test", "s3cret-payload" * 300, headers={"h": "s3cret-header"})
    sidecar.wait_log("parking")
    link.refuse()
    sidecar.wait_log("Connection refused")
    sidecar.stop()
    assert "s3cret" not in sidecar.log
