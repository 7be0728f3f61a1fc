"""bench-load's calls from Python: `client COMMAND NAME=VALUE...`. Events come from file.c and go to receive.c."""

import http.server
import json
import queue
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from aftercommit.v1 import inbox_pb2_grpc, outbox_pb2_grpc, owner_pb2, owner_pb2_grpc
from aftercommit.v1.inbox_pb2 import SubscribeRequest
from aftercommit.v1.outbox_pb2 import CommitRequest, ImportItem, ImportRequest, TransactRequest
from aftercommit.v1.work_pb2 import Event, Statement, Value

INSERT_ORDER = "insert into orders (id, customer, total) values ($1, $2, 99.90)"
IN_FLIGHT = 64
options = dict(word.split("=", 1) for word in sys.argv[2:])


def connect():
    channel = grpc.insecure_channel(f"unix:{options['socket']}")
    grpc.channel_ready_future(channel).result(60)
    return channel


def insert(number, key):
    return Statement(sql=INSERT_ORDER, params=[Value(text=number), Value(text=key)])


def event(topic, key, _, payload):
    return Event(topic=topic, key=key, type="order.created", text=payload)


def work(order):
    return {"statements": [insert(order[2], order[1])], "events": [event(*order)]}


def transact(channel, _, calls):
    stub = outbox_pb2_grpc.OutboxStub(channel)
    for orders in calls:
        requests = queue.SimpleQueue()
        responses = stub.Transact(iter(requests.get, None))
        for step in ({"begin": {}}, *({"execute": work(order)} for order in orders), {"commit": {}}):
            requests.put(TransactRequest(**step))
            response = next(responses)
        requests.put(None)
        assert response.committed, response


def import_items(channel, writer, calls):
    requests = (
        ImportRequest(import_key=f"writer-{writer}", items=[ImportItem(**work(order)) for order in orders])
        for orders in calls
    )
    *_, last = outbox_pb2_grpc.OutboxStub(channel).Import(requests)
    assert last.committed == sum(map(len, calls))


def commit_delayed(channel, _, calls):
    stub = outbox_pb2_grpc.OutboxStub(channel)
    for orders in calls:
        request = CommitRequest(events=[event(*order) for order in orders])
        due_ns = time.time_ns() + int(options["delay_ms"]) * 10**6
        for each in request.events:
            each.deliver_at.FromNanoseconds(due_ns)
        stub.Commit(request)


def check(channel, _, calls):
    stub = owner_pb2_grpc.OwnerStub(channel)
    for orders in calls:
        lookups = [owner_pb2.Lookup(id=order[1], commit_token=options["token"]) for order in orders]
        answers = stub.Check(owner_pb2.CheckRequest(entity="order", lookups=lookups)).answers
        for lookup, answer in zip(lookups, answers, strict=True):
            if int(lookup.id[-1]) % 2:
                assert answer.presence == owner_pb2.PRESENCE_ABSENT
            else:
                assert answer.columns["note"].startswith(lookup.id)


def read_calls(writer):
    orders = [line.split("\t") for line in Path(f"{options['path']}.{writer}").read_text().splitlines()]
    size = int(options["per_txn"])
    return [orders[first : first + size] for first in range(0, len(orders), size)]


def write():
    ways = {"transact": transact, "import": import_items, "commit": commit_delayed, "check": check}
    writers = range(int(options["writers"]))
    calls, channel = [read_calls(writer) for writer in writers], connect()
    began = time.monotonic()
    with ThreadPoolExecutor(len(writers)) as pool:
        list(pool.map(lambda writer: ways[options["way"]](channel, writer, calls[writer]), writers))
    return time.monotonic() - began


class Received:
    def __init__(self):
        self.lines, self.times = [], []

    def add(self, *parts):
        self.lines.append(b"\t".join(parts) + b"\n")
        self.times.append(time.monotonic())

    def is_complete(self):
        return len(self.lines) == int(options["events"])


def subscribe(received):
    requests, channel = queue.SimpleQueue(), connect()
    requests.put(SubscribeRequest(open={"subscription": options["subscription"], "max_in_flight": IN_FLIGHT}))
    for delivery in inbox_pb2_grpc.InboxStub(channel).Subscribe(iter(requests.get, None)):
        received.add(delivery.topic.encode(), delivery.key, delivery.payload)
        ack = SubscribeRequest.Ack(delivery_id=delivery.delivery_id)
        if options["answer"] == "insert":
            ack.statements.append(insert(str(json.loads(delivery.payload)["n"]), delivery.key))
        requests.put(SubscribeRequest(ack=ack))
        if received.is_complete():
            requests.put(None)


def serve(received):
    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            topic, key = (self.headers[name].encode() for name in ("aftercommit-topic", "ce-partitionkey"))
            received.add(topic, key, self.rfile.read(int(self.headers["Content-Length"])))
            self.wfile.write(b"HTTP/1.1 204 No Content\r\n\r\n")
            answered.release()

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = IN_FLIGHT

    answered = threading.Semaphore(0)
    server = Server(("127.0.0.1", int(options["port"])), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for _ in range(int(options["events"])):
        answered.acquire()


def receive():
    received = Received()
    {"stream": subscribe, "http": serve}[options["via"]](received)
    Path(options["path"]).write_bytes(b"".join(received.lines))
    return received.times[-1] - received.times[0]


print(json.dumps({"seconds": {"write": write, "receive": receive}[sys.argv[1]]()}))
