"""P8 across services: two owners of one topic are told of each other."""

import json
import re

import pytest

from harness import program, wait_until
from harness.kafka import KafkaClient


class Services:
    """Services with databases of their own, which share an owners' topic. Names start with the source."""

    def __init__(self, lab):
        self.lab = lab
        self.owners = f"{lab.source}-owners"

    def start(self, name, topics=None, db=None, **settings):
        db = db or self.lab.database()
        quick = {"ownership_topic": self.owners, "ownership_interval": "100ms"}
        sidecar = self.lab.sidecar(db, source=name, topics=topics, **(quick | settings))
        sidecar.db = db
        return sidecar

    def await_claims(self, count):
        return self.lab.kafka.wait_for(self.owners, lambda records: len({r.key for r in records}) >= count)

    def rivals_after_barrier(self, sidecar, topic):
        """Who the sidecar has been told of, once it has read all claims so far."""
        claim = {"service": "barrier", "topics": [topic], "expires_ms": 2**50}
        self.lab.kafka.produce(self.owners, [{"key": "barrier", "value": json.dumps(claim)}])
        wait_until(lambda: "barrier" in notices(sidecar))
        return set(re.findall(r'and "(\S+)" both claim', sidecar.log)) - {"barrier"}


@pytest.fixture
def services(lab):
    return Services(lab)


def notices(sidecar):
    return dict(sidecar.db.rows("select subject, message from aftercommit.notice where kind = 'ownership'"))


def await_told(sidecar, rival, topic):
    message = f'services "{sidecar.settings["source"]}" and "{rival}" both claim topic "{topic}"'
    sidecar.wait_log(f"warning {re.escape(message)}")
    wait_until(lambda: message in notices(sidecar).get(rival, ""))
    assert message in sidecar.cli("status", check=False).stdout


@pytest.mark.threads
def test_p8_both_owners_of_a_topic_are_told_until_one_lets_go(services, kafka, source):
    a, b, topic = f"{source}-a", f"{source}-b", f"{source}.shared"
    first = services.start(a, f"{source}.own,{topic}")
    second = services.start(b, topic, topic_grace="2s")
    await_told(first, b, topic)
    await_told(second, a, topic)
    second.db.emit(topic)
    kafka.wait_for(topic)

    second.stop()
    second.settings["topics"] = f"{source}.other"
    second.start()
    services.lab.kafka.wait_for(
        services.owners, lambda rs: [f"{source}.other"] in [r.json()["topics"] for r in rs]
    )
    wait_until(lambda: not notices(first) and not notices(second), what="the notices to go")
    assert f'the conflict over topics with service "{b}" has ended' in first.log


def test_p8_overlapping_patterns_conflict_until_the_service_is_gone(services, source):
    first = services.start(f"{source}-a", f"{source}.*")
    second = services.start(f"{source}-b", f"{source}.eu.*,{source}x", topic_grace="3s")
    await_told(first, f"{source}-b", f"{source}.eu.*")
    await_told(second, f"{source}-a", f"{source}.eu.*")
    second.kill()
    wait_until(lambda: not notices(first), what="the claim to expire")


def test_p8_default_topics_count_only_once_published_to(services, kafka, source):
    owner = services.start(f"{source}-a", f"{source},{source}.eu")
    namesake = services.start(source)
    namesake.db.emit(f"{source}.us")
    claims = {r.json()["service"]: r.json()["topics"] for r in services.await_claims(2)}
    assert claims[source] == [f"{source}.us"]
    assert services.rivals_after_barrier(owner, source) == set()
    namesake.db.emit(source)
    await_told(owner, source, source)
    await_told(namesake, f"{source}-a", source)


def test_p8_databases_of_one_service_share_a_topic(services, source):
    shards = [services.start(source, f"{source}.shared") for _ in range(2)]
    services.await_claims(2)
    for shard in shards:
        assert services.rivals_after_barrier(shard, f"{source}.shared") == set()
    claims = [record for record in services.await_claims(3) if record.key != b"barrier"]
    assert len(claims) == 2, "an unchanged claim is written once"


def test_foreign_records_are_passed_over_and_a_deleted_topic_is_filled_again(services, kafka, source):
    kafka.create_topic(services.owners, 1)
    forged = json.dumps({"service": "x\ny", "topics": ["*"], "expires_ms": 2**50})
    values = [b"\xff", None, "[]", "[" * 10000, forged]
    kafka.produce(
        services.owners, [{"value": "{}"}, *({"key": b"\xff\0", "value": value} for value in values)]
    )
    sidecar = services.start(source, source)
    assert services.rivals_after_barrier(sidecar, source) == set()
    assert list(notices(sidecar)) == ["barrier"]
    services.await_claims(4)
    kafka.admin.delete_topics([services.owners])[services.owners].result(60)
    wait_until(lambda: not notices(sidecar), what="the claims to be forgotten")
    assert kafka.wait_for(services.owners)[0].json()["service"] == source


def test_check_runs_on_the_broker_of_dev(lab, source):
    env = {"AFTERCOMMIT_SOCKET": str(lab.sockets / "dev.sock"), "AFTERCOMMIT_ADMIN_LISTEN": "off"}
    dev = lab.spawn([program("aftercommit"), "dev", "--topics", source, "--ownership-interval", "50ms"], env)
    brokers = dev.wait_log("KAFKA_BROKERS='(.*)'")[1]
    assert KafkaClient(brokers).wait_for("aftercommit.owners")[0].json()["topics"] == [source]
    assert dev.stop() == 0
    assert "warning" not in dev.log
