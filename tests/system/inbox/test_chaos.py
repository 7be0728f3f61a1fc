"""Three sidecars with a service each, killed and rebalanced at random."""

import json
import queue

import pytest

from system.consumer.chaos import run_chaos
from system.inbox.clients import ACK, NAME, Endpoint, Stream, consumer

INSERT = "insert into effect (key, payload) values ($1, $2)"
CLAIM = "insert into effect (key, payload) select %s, %s where aftercommit.claim(%s, %s)"
QUICK_REBALANCE = "session.timeout.ms=2000;heartbeat.interval.ms=100"


class Service:
    """Makes half of its effects through acknowledgements and half under claims of its own."""

    def __init__(self, db):
        self._connections = queue.SimpleQueue()
        for _ in range(4):
            self._connections.put(db.connect())

    def handle(self, key, payload, idempotency_key, attempt):
        """Gives "fail", "vanish" (after committing), or the statements of the acknowledgement."""
        event = json.loads(payload)
        if event["fail"] and attempt == 1:
            return "fail"
        if event["n"] % 2:
            return [{"sql": INSERT, "params": [{"text": key}, {"text": payload}]}]
        connection = self._connections.get()
        try:
            claimed = connection.execute(CLAIM, [key, payload, NAME, idempotency_key]).rowcount
        finally:
            self._connections.put(connection)
        return "vanish" if claimed and idempotency_key.startswith("00") else []

    def respond(self, request):
        headers = request.headers
        outcome = self.handle(
            headers["ce-partitionkey"], request.body.decode(), headers["idempotency-key"], request.attempt
        )
        if outcome == "vanish":
            return None
        return 500 if outcome == "fail" else (200, ACK, json.dumps({"statements": outcome}).encode())

    def subscribe(self, sidecar):
        channel = sidecar.channel()
        while sidecar.running:
            stream = Stream(sidecar, window=8, channel=channel)
            for delivery in stream:
                outcome = self.handle(
                    delivery.key.decode(),
                    delivery.payload.decode(),
                    delivery.idempotency_key,
                    delivery.attempt,
                )
                if outcome == "vanish":
                    stream.call.cancel()
                    break
                if outcome == "fail":
                    stream.answer("retry", delivery)
                else:
                    stream.answer("ack", delivery, statements=outcome)


def run(lab, handler, **size):
    db, kafka = lab.db, lab.kafka
    db.execute("create table effect (seq bigserial, key text, payload text)")
    kafka.create_topic(lab.source, 6)
    service = Service(db)
    keys = {"workers": 8}
    if handler == "http":
        keys["http"] = {"url": Endpoint(lab, service.respond).url, "allow_statements": True}

    def start():
        sidecar = consumer(lab, sidecar={"kafka_properties": QUICK_REBALANCE}, **keys)
        if handler == "subscribe":
            lab.background(service.subscribe, sidecar)
        return sidecar

    run_chaos(db, kafka, lab.source, start, **size)
    [(retries, died)] = db.rows("select retries, died from aftercommit.inbox_subscriptions")
    assert retries > 0 and died == 0


@pytest.mark.threads
@pytest.mark.parametrize("handler", ["subscribe", "http"])
def test_p4_p5_killed_and_rebalanced_sidecars_leave_each_effect_once_and_in_order(lab, handler):
    run(lab, handler, events=3000, rounds=4)


@pytest.mark.soak
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("handler", ["subscribe", "http"])
def test_p4_p5_soak_of_100000_events(lab, handler):
    run(lab, handler, events=100_000, rounds=24)
