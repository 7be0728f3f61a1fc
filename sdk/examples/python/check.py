"""Asks the service that owns orders about one: check.py ORDER_ID COMMIT_TOKEN"""

import os
import sys

import grpc
from aftercommit.v1.owner_pb2 import CheckRequest, Lookup, Presence
from aftercommit.v1.owner_pb2_grpc import OwnerStub

order_id, commit_token = sys.argv[1:]
request = CheckRequest(entity="order", lookups=[Lookup(id=order_id, commit_token=commit_token)], wait_ms=2000)
credential = [("authorization", f"Bearer {os.environ['OWNER_TOKEN']}")]

# Off loopback, use grpc.secure_channel().
with grpc.insecure_channel(os.environ["OWNER_ADDRESS"]) as channel:
    [answer] = OwnerStub(channel).Check(request, timeout=10, metadata=credential).answers
print(Presence.Name(answer.presence), answer.columns.get("status", ""))
