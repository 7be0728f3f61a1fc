"""Private Kafka clusters whose nodes clients reach through proxies."""

from harness.kafka import KafkaClient


def breakable(lab, nodes, release=None):
    one_coordinator = {"transaction.state.log.num.partitions": 1}
    listeners = {"DIRECT": "PLAINTEXT"}
    cluster = lab.kafka_cluster(nodes, one_coordinator, proxied=True, listeners=listeners, release=release)
    cluster.client = KafkaClient(cluster.address("DIRECT"))
    return cluster
