"""Consumers on the sidecars' engine, whose effect is a row for each event."""

import json
import queue
import random
import threading

import grpc
from aftercommit.v1 import inbox_pb2, inbox_pb2_grpc

from harness.rpc_writer import statement

TABLE = "create table effects (n bigint generated always as identity, mark text not null)"
Request = inbox_pb2.SubscribeRequest


class Consumer:
    """Keeps one `Subscribe` stream open to a sidecar, and fails one first attempt in a hundred."""

    def __init__(self, lab, sidecar, subscription, seed):
        self._stub = inbox_pb2_grpc.InboxStub(sidecar.channel())
        self._open = Request(open=Request.Open(subscription=subscription, max_in_flight=32))
        self._rng = random.Random(seed)
        self._stopping = threading.Event()
        lab.defer(self._stopping.set)
        self.ended = lab.background(self._run)

    def _answer(self, delivery):
        if delivery.attempt == 1 and self._rng.random() < 0.01:
            return Request(retry=Request.Retry(delivery_id=delivery.delivery_id, after_ms=50, reason="chaos"))
        effect = statement("insert into effects (mark) values ($1)", json.loads(delivery.payload)["mark"])
        return Request(ack=Request.Ack(delivery_id=delivery.delivery_id, statements=[effect]))

    def _run(self):
        while not self._stopping.wait(0.1):
            answers = queue.SimpleQueue()
            answers.put(self._open)
            try:
                for delivery in self._stub.Subscribe(iter(answers.get, None)):
                    answers.put(self._answer(delivery))
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNAVAILABLE:
                    raise
            finally:
                answers.put(None)
