"""Three consumers, killed, stopped and frozen at random while events flow. It fits any kind of handler.

Each event's key is `k<number>` and its payload is JSON: `n` counts the key's events from 1, and `fail` is true
for 1% of them, whose first attempt the handler must fail. Every other attempt must add, exactly once, a row to a
table `effect` that has a rising `seq`, and `key` and `payload` as text or bytea.
"""

import json
import random
import uuid

from harness import wait_until

KEYS = 200


def make_events(count, rng):
    counters = dict.fromkeys((f"k{i}" for i in range(KEYS)), 0)
    keys = list(counters)
    for place in range(count):
        key = rng.choice(keys[:5] if rng.random() < 0.2 else keys)
        counters[key] += 1
        headers = {
            "ce_specversion": "1.0",
            "ce_id": str(uuid.UUID(int=rng.getrandbits(128))),
            "ce_source": "chaos",
            "ce_type": "chaos",
            "content-type": "application/json",
        }
        payload = {"n": counters[key], "fail": place % 100 == 37}
        yield {"key": key, "value": json.dumps(payload), "headers": headers}


def text(value):
    return value if isinstance(value, str) else bytes(value).decode()


def verify(db, events):
    expected, found = {}, {}
    for event in events:
        expected.setdefault(event["key"], []).append(json.loads(event["value"])["n"])
    for key, payload in db.rows("select key, payload from effect order by seq"):
        found.setdefault(text(key), []).append(json.loads(text(payload))["n"])
    for key, numbers in expected.items():
        assert found.get(key) == numbers, f"the effects of {key} are missing, repeated or out of order"


def run_chaos(db, kafka, topic, start, events, rounds, seed=1, timeout=120):
    """`start()` gives a new consumer of `topic` with kill(), stop(), freeze() and thaw().

    Each round sends a share of the events and strikes one consumer while they are being handled.
    """
    rng = random.Random(seed)
    planned = list(make_events(events, rng))
    consumers = [start() for _ in range(3)]
    connection = db.connect()

    def wait_effects(count):
        query = "select count(*) from effect"
        wait_until(lambda: connection.execute(query).fetchone()[0] >= count, timeout, f"{count} effects")

    share = -(-events // rounds)
    for turn in range(rounds):
        kafka.produce(topic, planned[turn * share : (turn + 1) * share])
        sent = min((turn + 1) * share, events)
        wait_effects(min(turn * share + rng.randrange(1, share // 3), sent))
        victim = rng.randrange(3)
        strike = ("kill", "stop", "kill", "freeze")[turn % 4]
        getattr(consumers[victim], strike)()
        if strike == "freeze":
            # Its open transactions may hold some keys, so only some progress can be expected.
            wait_effects(turn * share + share // 2)
            consumers[victim].thaw()
        else:
            consumers[victim] = start()

    wait_effects(events)
    drained = "select bool_and(lag = 0 and waiting + held + dead = 0) from aftercommit.inbox_status"
    wait_until(lambda: connection.execute(drained).fetchone()[0], timeout, "the subscription to drain")
    for consumer in consumers:
        consumer.stop()
    verify(db, planned)
