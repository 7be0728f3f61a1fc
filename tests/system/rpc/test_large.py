"""Requests that are large, or slow to arrive."""

from aftercommit.v1 import outbox_pb2

from system.rpc.calls import Code, Outbox, Stream, fails, insert, stored


def test_a_stalled_request_blocks_no_other_and_still_commits(db, sidecar):
    channel = sidecar.channel()
    outbox = Outbox(sidecar, channel)
    stalled = [
        Stream(channel.stream_unary(path, outbox_pb2.CommitRequest.SerializeToString).future)
        for path in ["/aftercommit.v1.Outbox/Commit", "/grpc.health.v1.Health/Check"] * 10
    ]
    for order_id in range(3):
        outbox.order(order_id)
    assert not any(stream.call.done() for stream in stalled)
    stalled[0].send(outbox_pb2.CommitRequest(statements=[insert(3)]))
    assert stalled[0].call.code() == Code.OK
    assert stored(db) == [0, 1, 2, 3]
    for stream in stalled:
        stream.call.cancel()


def test_p1_p5_megabytes_of_events_commit_in_order_or_not_at_all(db, kafka, outbox):
    kafka.create_topic(outbox.topic, 1)
    events = [outbox.event(str(n), data=bytes([n]) * 400_000) for n in range(8)]
    for place in (0, 4, 8):
        with fails(Code.PERMISSION_DENIED) as told:
            outbox.commit(insert(1), events=[*events[:place], outbox.event(topic="foreign"), *events[place:]])
        assert told.outcome == "not-committed"
    ids = outbox.commit(insert(2), events=events).event_ids
    records = kafka.wait_for(outbox.topic, len(events))
    assert [(r.id, r.value) for r in records] == [(id, e.data) for id, e in zip(ids, events, strict=True)]
    assert stored(db) == [2]
