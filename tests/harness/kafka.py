"""A stock Kafka client's view of a cluster."""

import functools
import json
import time
from dataclasses import dataclass

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from stack.host import wait_until

TIMEOUT_S = 60


@dataclass(slots=True)
class Record:
    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    key: bytes | None
    value: bytes | None
    raw_headers: list[tuple[str, bytes | None]]

    @property
    def headers(self):
        """By name, as text."""
        return {k: v if v is None else v.decode(errors="surrogateescape") for k, v in self.raw_headers}

    @property
    def id(self):
        return self.headers.get("ce_id")

    def json(self):
        return json.loads(self.value)


class Reader:
    """Follows a topic that exists from its start, outside any consumer group."""

    def __init__(self, client, topic, isolation="read_committed"):
        properties = {
            "group.id": "test-reader",
            "isolation.level": isolation,
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 20,
            "fetch.error.backoff.ms": 50,
            "fetch.queue.backoff.ms": 20,
        }
        self._partitions = set(range(client.partitions(topic)))
        self._behind = set(self._partitions)
        self._consumer = Consumer(client.properties | properties)
        self._consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in self._partitions])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._consumer.close()

    @property
    def at_end(self):
        return not self._behind

    def poll(self, timeout=0.05):
        """Returns as soon as there are records, with all that have arrived."""
        records = []
        message = self._consumer.poll(timeout)
        while message is not None:
            if not message.error():
                self._behind.add(message.partition())
                where = message.topic(), message.partition(), message.offset(), message.timestamp()[1]
                records.append(Record(*where, message.key(), message.value(), message.headers() or []))
            elif message.error().code() == KafkaError._PARTITION_EOF:
                self._behind.discard(message.partition())
            message = self._consumer.poll(0) if len(records) < 2000 else None
        return records


class KafkaClient:
    """`properties` are librdkafka's, for a listener with TLS or SASL."""

    def __init__(self, brokers, properties=None):
        self.brokers = brokers
        self.properties = {
            "bootstrap.servers": brokers,
            "socket.nagle.disable": True,
            "reconnect.backoff.max.ms": 500,
            "log_level": 2,
            **(properties or {}),
        }

    @functools.cached_property
    def admin(self):
        return AdminClient(self.properties)

    def topics(self):
        """Each topic's metadata by name. Asking for all creates none."""
        return self.admin.list_topics(timeout=TIMEOUT_S).topics

    def partitions(self, topic):
        """How many partitions the topic has; 0 if it is missing."""
        metadata = self.topics().get(topic)
        return len(metadata.partitions) if metadata else 0

    def create_topic(self, topic, partitions=6, config=None):
        created = self.admin.create_topics([NewTopic(topic, partitions, config=config or {})])
        created[topic].result(TIMEOUT_S)
        wait_until(lambda: self.partitions(topic) == partitions, what=f"topic {topic}")
        return topic

    def delete_topics(self, topics):
        for deleted in self.admin.delete_topics(topics).values():
            deleted.result(TIMEOUT_S)
        wait_until(lambda: not set(topics) & set(self.topics()), what="the topics to go")

    def produce(self, topic, records):
        """Sends dictionaries of `Producer.produce` arguments (key, value, headers, partition), in order."""
        properties = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",
            "message.max.bytes": 1 << 26,
        }
        producer = Producer(self.properties | properties | {"queue.buffering.max.messages": 0})
        producer.list_topics(topic, timeout=TIMEOUT_S)
        errors = []
        for record in records:
            producer.produce(topic, on_delivery=lambda error, _: error and errors.append(error), **record)
        assert producer.flush(TIMEOUT_S) == 0
        if errors:
            raise KafkaException(errors[0])

    def reader(self, topic, isolation="read_committed"):
        wait_until(lambda: self.partitions(topic), what=f"topic {topic}")
        return Reader(self, topic, isolation)

    def read(self, topic, isolation="read_committed"):
        """Every record that the topic has now, in order within each partition; none if it is missing."""
        return self.wait_for(topic, 0, isolation=isolation) if self.partitions(topic) else []

    def wait_for(self, topic, wanted=1, timeout=TIMEOUT_S, isolation="read_committed"):
        """Every record of the topic, once there are `wanted` of them or `wanted(records)` is true."""
        enough = wanted if callable(wanted) else lambda records: len(records) >= wanted
        deadline = time.monotonic() + timeout
        records = []
        with self.reader(topic, isolation) as reader:
            while not (reader.at_end and enough(records)):
                assert time.monotonic() < deadline, f"after {timeout} s {topic} has {len(records)} records"
                records += reader.poll()
        return records
