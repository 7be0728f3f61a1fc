"""What an administrator does to topics."""

from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions, NewTopic

from harness import wait_until


def config_of(kafka, topic, name):
    [described] = kafka.admin.describe_configs([ConfigResource("topic", topic)]).values()
    return described.result(60)[name].value


def reconfigure(kafka, topic, name, value):
    entry = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topic, incremental_configs=[entry])
    kafka.admin.incremental_alter_configs([resource])[resource].result(60)
    wait_until(lambda: config_of(kafka, topic, name) == str(value), what=f"{name} to change")


def set_limit(kafka, topic, size):
    reconfigure(kafka, topic, "max.message.bytes", size)


def add_partitions(kafka, topic, count):
    kafka.admin.create_partitions([NewPartitions(topic, count)])[topic].result(60)
    wait_until(lambda: kafka.partitions(topic) == count, what="the new partitions")


def create_on(kafka, topic, replicas, config=None):
    """`replicas` lists the brokers of each partition."""
    wanted = NewTopic(topic, len(replicas), replica_assignment=replicas, config=config or {})
    kafka.admin.create_topics([wanted])[topic].result(60)
    wait_until(lambda: kafka.partitions(topic), what=f"topic {topic}")
    return topic


def cursor_topic(db):
    return wait_until(lambda: db.value("select cursor_topic from aftercommit.outbox"), what="a cursor")
