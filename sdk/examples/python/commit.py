"""Creates an order and announces it, in one transaction: commit.py ORDER_ID TOTAL"""

import json
import os
import sys

import grpc
from aftercommit.v1.outbox_pb2 import CommitRequest
from aftercommit.v1.outbox_pb2_grpc import OutboxStub
from aftercommit.v1.work_pb2 import Event, Statement, Value

order_id, total = sys.argv[1:]
request = CommitRequest(
    # With a key, the call is safe to repeat after a timeout.
    idempotency_key=f"create-order-{order_id}",
    statements=[
        Statement(
            sql="insert into orders (id, total) values ($1, $2)",
            params=[Value(text=order_id), Value(text=total)],
        )
    ],
    events=[
        Event(
            topic=os.environ.get("TOPIC", "orders"),
            key=order_id,
            type="order.created",
            json=json.dumps({"total": total}),
        )
    ],
)
with grpc.insecure_channel(f"unix:{os.environ['AFTERCOMMIT_SOCKET']}") as channel:
    response = OutboxStub(channel).Commit(request, timeout=10, wait_for_ready=True)
print(response.event_ids[0])
