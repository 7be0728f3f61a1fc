"""The faults, and their seeded schedule. Each fault yields while it lasts, then mends what it broke."""

import random
from typing import NamedTuple

from harness import wait_until

# This sidecar is never restarted, so that its memory shows the whole run.
SURVIVOR = 0
# This share of the faults waits until events flow, and then aims at the leader. The rest may strike a recovery.
AT_LEADER = 0.7


def victim(world, choice, spare=None):
    leader = world.leader()
    if choice < AT_LEADER and leader not in (None, spare):
        return leader
    return pick([index for index in range(len(world.sidecars)) if index != spare], choice)


def pick(items, choice):
    return items[int(choice * 1000) % len(items)]


def kill_sidecar(world, choice):
    sidecar = world.sidecars[victim(world, choice, SURVIVOR)]
    sidecar.kill()
    yield
    sidecar.start(ready=False)


def stop_sidecar(world, choice):
    sidecar = world.sidecars[victim(world, choice, SURVIVOR)]
    sidecar.wait_ready(180)
    assert sidecar.stop() == 0, f"{sidecar.name} did not stop cleanly:\n{sidecar.log[-4000:]}"
    yield
    sidecar.start(ready=False)


def freeze_sidecar(world, choice):
    sidecar = world.sidecars[victim(world, choice)]
    sidecar.freeze()
    yield
    sidecar.thaw()


def cut_database_link(world, choice):
    link = world.database_links[victim(world, choice)]
    link.refuse()
    yield
    link.heal()


def silence_database_link(world, choice):
    link = world.database_links[victim(world, choice)]
    link.silence()
    yield
    link.heal()


def strand_database_connections(world, choice):
    link = world.database_links[victim(world, choice)]
    link.strand()
    yield
    link.cut()


def cut_kafka_links(world, _):
    for node in world.cluster.nodes:
        node.proxy.refuse()
    yield
    for node in world.cluster.nodes:
        node.proxy.heal()


def silence_kafka_link(world, choice):
    link = pick(world.cluster.nodes, choice).proxy
    link.silence()
    yield
    link.heal()


def await_replicas(world):
    """Kafka itself keeps its promises only while a second broker is in step."""

    def in_step():
        partitions = (p for topic in world.kafka.topics().values() for p in topic.partitions.values())
        return all(len(partition.isrs) == len(partition.replicas) for partition in partitions)

    wait_until(in_step, 600, "Kafka's replicas to catch up", interval=0.2)


def kill_broker(world, choice):
    node = pick(world.cluster.nodes, choice)
    node.kill()
    yield
    node.start()
    await_replicas(world)


def restart_broker(world, choice):
    node = pick(world.cluster.nodes, choice)
    node.stop()
    yield
    node.start()
    await_replicas(world)


def freeze_broker(world, choice):
    node = pick(world.cluster.nodes, choice)
    node.freeze()
    yield
    node.thaw()
    await_replicas(world)


def crash_database(world, _):
    world.primary.crash()
    yield
    world.primary.start()


def fail_over(world, _):
    """The standby hears nothing for a while first, so the old primary dies with commits that nobody else has."""
    world.replication_link.silence()
    yield
    world.fail_over()


class Lane(NamedTuple):
    """Faults that happen one at a time. Those of different lanes overlap."""

    name: str
    faults: list
    pause_factor: float


LANES = [
    Lane(
        "sidecars",
        [
            kill_sidecar,
            stop_sidecar,
            freeze_sidecar,
            cut_database_link,
            silence_database_link,
            strand_database_connections,
            cut_kafka_links,
            silence_kafka_link,
        ],
        1,
    ),
    Lane("servers", [kill_broker, restart_broker, freeze_broker, crash_database, fail_over], 5),
]


def schedule(lane, seed, pace_s):
    """Yields (pause, fault, choice, duration) for ever, in shuffled rounds that have each fault once."""
    rng = random.Random(f"{seed}/{lane.name}")
    while True:
        for fault in rng.sample(lane.faults, len(lane.faults)):
            pause_s = rng.uniform(0.2, 1.8) * pace_s * lane.pause_factor
            yield pause_s, fault, rng.random(), min(rng.expovariate(1.5), 4) * pace_s
