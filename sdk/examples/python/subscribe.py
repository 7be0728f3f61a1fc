"""Ships each order once. The acknowledgement carries the insert, so this needs no database driver."""

import os
import queue
import sys
import time

import grpc
from aftercommit.v1.inbox_pb2 import SubscribeRequest, SubscribeResponse
from aftercommit.v1.inbox_pb2_grpc import InboxStub
from aftercommit.v1.work_pb2 import Statement, Value


def ship(delivery: SubscribeResponse) -> SubscribeRequest:
    insert = Statement(sql="insert into shipments (order_id) values ($1)", params=[Value(text=delivery.key)])
    return SubscribeRequest(ack=SubscribeRequest.Ack(delivery_id=delivery.delivery_id, statements=[insert]))


def consume(inbox: InboxStub) -> None:
    requests: queue.SimpleQueue[SubscribeRequest | None] = queue.SimpleQueue()
    requests.put(SubscribeRequest(open=SubscribeRequest.Open(subscription="shipping", max_in_flight=8)))
    try:
        for delivery in inbox.Subscribe(iter(requests.get, None), wait_for_ready=True):
            requests.put(ship(delivery))
    finally:
        requests.put(None)


with grpc.insecure_channel(f"unix:{os.environ['AFTERCOMMIT_SOCKET']}") as channel:
    while True:
        try:
            consume(InboxStub(channel))
        except grpc.RpcError as error:
            print(f"subscribing again: {error.details()}", file=sys.stderr)
            time.sleep(1)
