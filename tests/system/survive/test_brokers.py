"""Three brokers, of which one fails."""

import pytest

from harness import wait_until
from system.survive import topics, watch
from system.survive.watch import QUICK, await_more


def node_without_duties(brokers, db):
    """A broker that neither leads the cursor's partition nor coordinates transactions."""
    cursors = topics.cursor_topic(db)
    known = wait_until(lambda: cursors in (found := brokers.client.topics()) and found, what="metadata")
    busy = {
        partition.leader
        for name in (cursors, "__transaction_state")
        if name in known
        for partition in known[name].partitions.values()
    }
    return next(node for node in brokers.nodes if node.id not in busy)


@pytest.mark.parametrize(
    ("fault", "delivery"),
    [
        ("silence", "exactly-once"),
        ("refuse", "at-least-once"),
        watch.long_form("refuse", "exactly-once"),
        watch.long_form("silence", "at-least-once"),
    ],
)
def test_r3_one_partition_stalls_while_the_others_succeed(lab, db, source, brokers, delivery, fault):
    kafka = brokers.client
    sidecar = lab.sidecar(kafka=brokers, delivery=delivery, relay_timeout="2s")
    stalling = node_without_duties(brokers, db)
    others = [[node.id] for node in brokers.nodes if node is not stalling]
    alone = {"min.insync.replicas": 1}
    topics.create_on(kafka, source, [[stalling.id], *others], alone)
    healthy = topics.create_on(kafka, f"{source}.healthy", others, alone)
    writers = lab.writers(kafka=kafka, rate=100)
    await_more(db)

    getattr(stalling.proxy, fault)()
    watch.await_hold(sidecar, source, "topic", "")
    event = db.emit(healthy)
    assert set(watch.ids(lab.published(healthy, kafka=kafka))) == {event}
    writers.advance(50)
    stalling.proxy.heal()
    watch.retry_now(db)
    watch.verify(writers, delivery)


def test_r1_r3_brokers_are_killed_and_frozen(lab, db, source, brokers):
    """Among them are leaders of partitions and of the cursor, and the transaction coordinator."""
    kafka = brokers.client
    kafka.create_topic(source)
    sidecar = lab.sidecar(kafka=brokers, **QUICK)
    writers = lab.writers(kafka=kafka, rate=50)
    await_more(db, 20)

    def leader_of(topic):
        return brokers.nodes[kafka.topics()[topic].partitions[0].leader - 1]

    coordinator = leader_of("__transaction_state")
    coordinator.kill()
    await_more(db)
    coordinator.start()
    cursors = topics.cursor_topic(db)
    wait_until(
        lambda: all(
            len(partition.isrs) == 3
            for name, topic in kafka.topics().items()
            if name in (source, cursors, "__transaction_state")
            for partition in topic.partitions.values()
        ),
        what="the broker to catch up",
    )

    keeper = leader_of(cursors)
    keeper.freeze()
    await_more(db)
    keeper.thaw()
    await_more(db, 20)
    writers.verify()
    watch.await_health(sidecar)
