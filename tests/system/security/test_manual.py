"""The settings of docs/security.md, against the secured Kafka."""

import shlex

import pytest
import yaml

from harness.manual import block
from system.security.broker import PASSWORD, USER
from system.security.provider import CLIENT_ID, CLIENT_SECRET
from system.security.test_kafka_login import librdkafka_version


@pytest.fixture
def publish(lab, desk, service, secured):
    def start(listener, text):
        secured.lead_to(listener)
        config = yaml.safe_load(desk.local(text))
        # The test's authority is not among the system's.
        config["kafka"]["properties"].setdefault("ssl.ca.location", str(secured.authority.certificate))
        settings = {"relay_cursor_topic": service.cursor, "relay_transactional_id": f"{lab.source}-writer"}
        settings["kafka_brokers"] = None if "brokers" in config["kafka"] else secured.brokers
        settings["kafka_oidc_ca_file"] = secured.authority.certificate if "oidc" in config["kafka"] else None
        lab.sidecar(config=config, **settings)
        service.prove_delivery()

    return start


def test_client_certificates(desk, secured, publish):
    desk.places["kafka-1:9093,kafka-2:9093"] = secured.brokers
    desk.certify(secured.authority, USER, password="s3cret-key")
    desk.file("/run/secrets/key-password", "s3cret-key")
    publish("TLS", block("security.md", "ssl.key.location"))


def test_a_password(desk, secured, publish):
    secured.set_scram_password("SCRAM-SHA-512", PASSWORD)
    if librdkafka_version() < 0x020601FF:
        desk.places["SCRAM-SHA-512"] = "PLAIN"
    desk.places["username: orders"] = f"username: {USER}"
    desk.file("/run/secrets/kafka", PASSWORD)
    publish("SASL", block("security.md", "sasl.mechanism"))


def test_oidc(desk, provider, publish):
    desk.places |= {"https://login.example.com/oauth2/token": provider.url, "id: orders": f"id: {CLIENT_ID}"}
    desk.file("/run/secrets/oidc", CLIENT_SECRET)
    publish("SASL", block("security.md", "token_url"))
    assert provider.forms[0]["scope"] == "kafka"


def test_a_cursor_topic_that_is_made_beforehand(lab, desk, db, kafka, source):
    """Kafka's own tools are not among the tests' jars, so the topic is made from the command's arguments."""
    desk.places["kafka-1:9093"] = kafka.brokers
    command, export = block("security.md", "kafka-topics.sh").splitlines()
    words = shlex.split(desk.local(command))
    flags = dict(zip(words, words[1:], strict=False))
    kafka.create_topic(flags["--topic"], int(flags["--partitions"]), dict([flags["--config"].split("=")]))
    kafka.create_topic(source, 1)
    lab.sidecar(relay_create_topics=False, env=desk.exports(export))
    id = db.emit(source)
    assert [record.id for record in kafka.wait_for(source)] == [id]
    assert kafka.read(flags["--topic"])
