"""Kafka takes back what it had confirmed."""

import shutil

import pytest
from confluent_kafka import Producer

from harness import wait_until
from system.survive import topics, watch
from system.survive.clusters import breakable
from system.survive.watch import QUICK, await_more

END_TXN = b"\x00\x1a\x00\x01"  # The request's API key and version.


def test_p3_events_are_published_again_when_kafka_loses_its_tail(lab, db, broker):
    data, copy = broker.nodes[0].folder / "data", lab.folder / "copy"
    sidecar = lab.sidecar(kafka=broker, **QUICK)
    writers = lab.writers(kafka=broker.client, rate=100)
    await_more(db)
    sidecar.stop()
    broker.stop()
    shutil.copytree(data, copy)
    broker.start()
    sidecar.start()
    await_more(db, 100)
    broker.kill()
    shutil.rmtree(data)
    shutil.move(copy, data)
    broker.start()
    await_more(db)
    writers.verify()
    assert "are published again" in watch.notices(sidecar, "kafka_rewind")[0]


@pytest.fixture(scope="module")
def newest_brokers(module_lab):
    cluster = breakable(module_lab, 3, "kafka-current")
    starter = Producer({"bootstrap.servers": cluster.address("DIRECT"), "transactional.id": "starter"})
    starter.init_transactions(60)
    states = wait_until(lambda: cluster.client.topics().get("__transaction_state"), what="a coordinator")
    cluster.coordinator = cluster.nodes[states.partitions[0].leader - 1]
    return cluster


@pytest.mark.current
@pytest.mark.parametrize("finder", ["leader", "successor"])
def test_p3_p4_a_commit_meets_partitions_without_a_leader(lab, db, source, newest_brokers, finder):
    """Kafka 4.3 and 4.4 confirm such a commit, and leave the transaction open on those partitions."""
    cluster, kafka = newest_brokers, newest_brokers.client
    keeper = next(node for node in cluster.nodes if node is not cluster.coordinator)
    alone = {"min.insync.replicas": 1}
    topics.create_on(kafka, source, [[keeper.id]], alone)
    cursors = topics.create_on(
        kafka, f"{source}.cursor", [[keeper.id]], alone | {"cleanup.policy": "compact"}
    )
    sidecar = lab.sidecar(kafka=cluster, relay_cursor_topic=cursors, relay_timeout="60s")
    first = db.emit(source)
    watch.await_ids(kafka, source, [first])

    keeper.proxy.on_request(b"last", lambda: cluster.coordinator.proxy.on_request(END_TXN, keeper.stop))
    second = db.emit(source, payload="last")
    watch.await_drained(db)
    assert not keeper.daemon.pid
    if finder == "successor":
        sidecar.kill()
    keeper.start()
    if finder == "successor":
        sidecar = lab.sidecar(kafka=cluster, relay_cursor_topic=cursors, **QUICK)
    watch.await_ids(kafka, source, [second])
    third = db.emit(source)
    assert watch.ids(watch.await_ids(kafka, source, [third])) == [first, second, third]
    assert watch.notices(sidecar, "kafka_rewind")
