"""A writer for `Writers` that commits through the sidecars' gRPC API."""

import random
import uuid

import grpc
from aftercommit.v1 import outbox_pb2, outbox_pb2_grpc, work_pb2

from harness import checker

TRANSIENT = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.ABORTED,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.UNKNOWN,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
}


def statement(sql, *texts, **fields):
    return work_pb2.Statement(sql=sql, params=[work_pb2.Value(text=text) for text in texts], **fields)


class RpcWriter:
    """Tries each sidecar in turn with one idempotency key, so a call that ran twice would break the ledger."""

    def __init__(self, sidecars):
        self._stubs = [outbox_pb2_grpc.OutboxStub(sidecar.channel()) for sidecar in sidecars]
        random.shuffle(self._stubs)

    def write(self, topic, changes, commit):
        request = outbox_pb2.CommitRequest(idempotency_key=uuid.uuid4().hex)
        for key, mark, payload in changes:
            request.statements.append(statement(checker.BUMP, topic, key, mark))
            request.events.add(topic=topic, key=key, type="bumped", json=payload)
        if not commit:
            request.statements.append(statement("select where false", expect_rows=1))
        for _ in self._stubs:
            try:
                self._stubs[0].Commit(request, timeout=3)
            except grpc.RpcError as error:
                if error.code() == grpc.StatusCode.FAILED_PRECONDITION and not commit:
                    return "rolled back"
                if error.code() not in TRANSIENT:
                    raise
                self._stubs.append(self._stubs.pop(0))
            else:
                assert commit, "a call whose expect_rows did not hold was committed"
                return "committed"
        return "unknown"

    def close(self):
        """The lab closes the channels."""
