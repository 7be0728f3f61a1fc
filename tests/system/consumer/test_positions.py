"""Where a consumer starts and goes on, when Kafka's log is not what it was."""

import time

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, Producer, TopicPartition

from harness import wait_until
from system.consumer.shop import Shop, record

LATEST, COMMITTED = 1, 2
STARTED_OVER = "going on from the oldest record"


def test_a_new_subscription_starts_where_it_is_told_and_commits_offsets(shop):
    def committed(group):
        asked = shop.kafka.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
        return [partition.offset for partition in asked[group].result(60).topic_partitions]

    shop.send("K1", "K2")
    moved = f"{shop.name}-moved"
    offsets = ConsumerGroupTopicPartitions(moved, [TopicPartition(shop.topic, 0, 1)])
    shop.kafka.admin.alter_consumer_group_offsets([offsets])[moved].result(60)
    shop.start(start=LATEST)
    shop.start(start=COMMITTED, name=moved)
    shop.start(start=COMMITTED, name=f"{shop.name}-fresh")
    shop.wait_status(consumers=1)
    shop.send("K3")
    shop.wait_handled(6)
    found = sorted((e.consumer.removeprefix(shop.name), e.event_id) for e in shop.effects())
    assert found == [
        ("", "K3"),
        *(("-fresh", f"K{n}") for n in (1, 2, 3)),
        ("-moved", "K2"),
        ("-moved", "K3"),
    ]
    wait_until(lambda: committed(shop.name) == [3])


def test_a_topic_may_come_late_and_be_made_anew(lab):
    shop = Shop(lab, partitions=0)
    consumer = shop.start(properties={"topic.metadata.refresh.interval.ms": 300})
    wait_until(lambda: shop.topic in (shop.wait_status(consumers=1).trouble or ""))
    shop.kafka.create_topic(shop.topic, 1)
    shop.send("K1", "K2", "K3")
    shop.wait_status(handled=3, trouble=None, lag=0)
    shop.kafka.delete_topics([shop.topic])
    shop.wait_owners(0)
    shop.kafka.create_topic(shop.topic, 1)
    shop.send("K4")
    consumer.wait_log("the position 3 in partition 0")
    shop.wait_status(handled=4, lag=0)

    shop.kafka.delete_topics([shop.topic])
    shop.wait_owners(0)
    assert consumer.stop() == 0


def test_positions_from_another_kafka_cluster_are_not_trusted(shop):
    shop.send("K1")
    consumer = shop.start()
    shop.wait_status(handled=1)
    consumer.stop()
    shop.send("K2", "K3")
    shop.db.execute("""update aftercommit.inbox_subscriptions set kafka_cluster = 'former';
                       update aftercommit.inbox_positions set next_offset = 2""")
    shop.start().wait_log("another Kafka cluster")
    assert shop.wait_handled(3) == ["K1", "K2", "K3"]


def consume_and_stop(shop, handled, **options):
    consumer = shop.start(**options)
    consumer.wait_log(r"has \d partitions")
    shop.wait_handled(handled)
    placed = "select bool_and(next_offset = end_offset) as done from aftercommit.inbox_partitions"
    wait_until(lambda: shop.select(placed)[0].done, what="the positions to reach the ends")
    assert consumer.stop() == 0
    return consumer


def make_anew(shop, partitions=1):
    shop.kafka.delete_topics([shop.topic])
    shop.kafka.create_topic(shop.topic, partitions)


def test_p3_a_topic_made_anew_while_consumers_were_down_is_read_from_its_start(lab):
    """Each partition is longer than its position, and has something else where the last record was."""
    shop = Shop(lab, partitions=3)
    then = int(time.time() * 1000)
    shop.send(
        *(
            record(f"{key}{n}", partition=p) | {"timestamp": then}
            for p, key in enumerate("ABC")
            for n in (1, 2)
        )
    )
    consume_and_stop(shop, 6)

    make_anew(shop, 3)
    shop.send(*(record(f"A{n}", partition=0) for n in (2, 3, 4, 5)))  # A newer record, after a repeat.
    shop.send(*(record(f"B{n}", partition=1) | {"timestamp": then} for n in (3, 4, 5)))  # One just as old.
    producer = Producer(shop.kafka.properties | {"transactional.id": shop.name})
    producer.init_transactions(60)
    for n in (3, 4, 5):  # A transaction's marker.
        producer.begin_transaction()
        producer.produce(shop.topic, **record(f"C{n}", partition=2))
        producer.commit_transaction(60)
    shop.send(*(record(f"{key}6", partition=p) for p, key in enumerate("ABC")))

    consumer = shop.start()
    wait_until(lambda: {"A6", "B6", "C6"} <= set(shop.handled()), what="the last events")
    assert sorted(shop.handled(), key=lambda id: id[0]) == [f"{key}{n}" for key in "ABC" for n in range(1, 7)]
    assert consumer.log.count("the topic was made anew") == 3


def test_p3_a_topic_made_anew_before_its_first_event_was_read_loses_none(shop):
    shop.send("K1", "K2")
    consume_and_stop(shop, 0, start=LATEST)
    consume_and_stop(shop, 0, start=LATEST)
    make_anew(shop)
    shop.send("K3", "K4", "K5")
    consume_and_stop(shop, 1, start=LATEST)
    assert shop.handled() == ["K3", "K4", "K5"]


def test_p3_a_topic_made_anew_during_a_pause_is_read_from_its_start(shop):
    """Its queue is full, so it does not fetch, and the topic is back before it looks again."""
    shop.send("K1")
    shop.start(properties={"queued.min.messages": 1, "topic.metadata.refresh.interval.ms": 600_000})
    shop.wait_status(handled=1, lag=0)
    shop.operate("pause", shop.name)
    turns = "select max(step) from aftercommit.inbox_owners"
    before = shop.db.value(turns)
    wait_until(lambda: shop.db.value(turns) > before + 1, what="the consumer to notice the pause")
    shop.send("K2")
    shop.wait_status(lag=1)
    make_anew(shop)
    shop.send("K3", "K4", "K5")
    shop.operate("resume", shop.name)
    wait_until(lambda: "K5" in shop.handled(), what="the last event")
    assert shop.handled() == ["K1", "K3", "K4", "K5"]


def compact(shop):
    """Leaves K1, and takes the last record that was read."""

    def gone():
        shop.send(record("L9", ce_type="other"))
        return [r.id for r in shop.kafka.read(shop.topic) if r.id != "L9"] == ["K1"]

    wait_until(gone, what="compaction")


def expire(shop):
    for deleted in shop.kafka.admin.delete_records([TopicPartition(shop.topic, 0, 2)]).values():
        deleted.result(60)


@pytest.mark.parametrize("clean", [compact, expire])
def test_a_cleaned_log_is_not_taken_for_another_and_read_again(lab, clean):
    shop = Shop(lab, partitions=0)
    eager = {"cleanup.policy": "compact,delete", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    shop.kafka.create_topic(shop.topic, 1, eager)
    shop.send("K1", "L1")
    consume_and_stop(shop, 2, types="test")
    shop.db.execute("delete from aftercommit.inbox_handled")  # As when the claims have expired.
    clean(shop)
    shop.send("M1")
    consumer = consume_and_stop(shop, 3, types="test")
    assert sorted(shop.handled()) == ["K1", "L1", "M1"]
    assert STARTED_OVER not in consumer.log
