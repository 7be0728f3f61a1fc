"""Outbox.Import."""

import pytest
from aftercommit.v1 import outbox_pb2

from harness import wait_until
from system.rpc.calls import TIMEOUT, Code, Outbox, Stream, fails, insert, keys, sql


def items(outbox, numbers):
    """Items with no unique key, so that a repeat would show."""
    return [
        {"statements": [sql("insert into orders (total) values ($1)", n)], "events": [outbox.event(str(n))]}
        for n in numbers
    ]


def run(outbox, some, key="k", **fields):
    requests = [outbox_pb2.ImportRequest(import_key=key, **fields)]
    requests += [outbox_pb2.ImportRequest(items=some[at : at + 30]) for at in range(0, len(some), 30)]
    return [response.committed for response in outbox.stub.Import(iter(requests), timeout=TIMEOUT)]


def totals(db):
    return [int(total) for (total,) in db.rows("select total from orders order by id")]


def test_items_are_published_while_the_stream_is_open(outbox, kafka, source):
    stream = Stream(outbox.stub.Import)
    stream.send(outbox_pb2.ImportRequest(import_key="k", items=items(outbox, range(3))))
    assert keys(kafka.wait_for(source, 3)) == [0, 1, 2]
    stream.close()
    progress = [response.committed for response in stream.call]
    assert (progress[0], progress[-1]) == (0, 3)


@pytest.mark.threads
def test_a_bad_item_is_named_and_the_import_resumes(lab, db, outbox):
    good = items(outbox, range(200))
    for at, bad, code in [
        (37, {"statements": [insert(-1), insert(-1)]}, Code.ALREADY_EXISTS),
        (90, {"statements": [sql("commit")]}, Code.INVALID_ARGUMENT),
        (91, {"events": [outbox.event(topic="not-owned")]}, Code.PERMISSION_DENIED),
    ]:
        with fails(code, f"item {at}: ") as told:
            run(outbox, [*good[:at], bad, *good[at + 1 :]], batch_size=50)
        assert (told.item, totals(db)) == (str(at), list(range(at)))
    for other in (good[1:], good[:50]):
        with fails(Code.INVALID_ARGUMENT, "not the 91 items"):
            run(outbox, other)
    with fails(Code.FAILED_PRECONDITION, "only 91"):
        run(outbox, good[100:], first_item=100)
    with fails(Code.INVALID_ARGUMENT, "import_key"):
        run(outbox, good, key="")
    assert run(outbox, good[80:150], first_item=80)[-1] == 150
    assert run(outbox, good)[-1] == run(outbox, good)[-1] == 200
    assert totals(db) == keys(lab.published()) == list(range(200))


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_p4_an_import_survives_its_sidecar_without_repeats(lab, db, end):
    outbox = Outbox(lab.sidecar(relay_lease="1s"))
    good = items(outbox, range(300))
    stream = Stream(outbox.stub.Import)
    stream.send(outbox_pb2.ImportRequest(import_key="k", batch_size=1, items=good))
    wait_until(lambda: totals(db))
    getattr(outbox.sidecar, end)()
    with fails(Code.UNAVAILABLE):
        list(stream.call)
    outbox = Outbox(outbox.sidecar.start())
    assert run(outbox, good)[-1] == 300
    assert totals(db) == keys(lab.published()) == list(range(300))


def test_two_streams_with_one_key_do_not_repeat_items(lab, db):
    outbox = Outbox(lab.sidecar(rpc_imports=2))
    streams = [Stream(outbox.stub.Import) for _ in range(2)]
    for stream in streams:
        stream.send(outbox_pb2.ImportRequest(import_key="k"))
        assert next(stream.call).committed == 0
    with fails(Code.RESOURCE_EXHAUSTED):
        run(outbox, [], key="third")
    for stream in streams:
        stream.send(outbox_pb2.ImportRequest(items=items(outbox, [1])))
        stream.close()
    for stream in streams:
        lab.background(list, stream.call)
    assert {stream.call.code() for stream in streams} == {Code.OK, Code.ABORTED}
    assert totals(db) == [1]
