"""The service's side of both kinds of subscription."""

import http.server
import queue
import threading
from dataclasses import dataclass, field
from email.message import Message
from time import monotonic

import grpc
from aftercommit.v1 import inbox_pb2, inbox_pb2_grpc

from harness import wait_until

NAME = "shipping"
ACK = {"content-type": "application/vnd.aftercommit.ack+json; charset=utf-8"}
QUICK = {"retry.backoff": "20ms", "retry.max_backoff": "100ms"}


def consumer(lab, db=None, sidecar=None, **keys):
    """A sidecar with one subscription to the test's topic. Keys with dots are passed as `**{...}`."""
    if not lab.kafka.partitions(lab.source):
        lab.kafka.create_topic(lab.source, 1)
    config = {"subscriptions": {NAME: {"topics": [lab.source], **QUICK, **keys}}}
    return lab.sidecar(db, config=config, **(sidecar or {}))


def dead_letters(lab, count=1):
    """Each dead event's reason, by id."""
    records = lab.kafka.wait_for(f"{lab.source}-dlt", count)
    return {record.id: record.headers["kafka_dlt-exception-message"] for record in records}


class Stream:
    """One Inbox.Subscribe call."""

    def __init__(self, sidecar, window=0, name=NAME, channel=None):
        self._requests = queue.SimpleQueue()
        self._responses = queue.SimpleQueue()
        self.call = inbox_pb2_grpc.InboxStub(channel or sidecar.channel()).Subscribe(
            iter(self._requests.get, None), wait_for_ready=True
        )
        if name is not None:
            self.send(open={"subscription": name, "max_in_flight": window})
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        try:
            for delivery in self.call:
                self._responses.put(delivery)
        except grpc.RpcError:
            pass
        self._responses.put(None)
        self.close()

    def send(self, **step):
        self._requests.put(inbox_pb2.SubscribeRequest(**step))

    def answer(self, verb, delivery, **fields):
        self.send(**{verb: {"delivery_id": delivery.delivery_id, **fields}})

    def __iter__(self):
        return iter(self._responses.get, None)

    def next(self):
        delivery = self._responses.get(timeout=60)
        assert delivery, f"the stream ended: {self.call.code()} {self.call.details()}"
        return delivery

    def take(self, **fields):
        """Acknowledges the next delivery, and returns it."""
        delivery = self.next()
        self.answer("ack", delivery, **fields)
        return delivery

    def is_quiet(self, seconds=0.3):
        try:
            self._responses.put(self._responses.get(timeout=seconds))
        except queue.Empty:
            return True
        return False

    def close(self):
        self._requests.put(None)

    def end(self):
        """The status, once the stream has ended with no further delivery."""
        assert self._responses.get(timeout=60) is None
        return self.call.code(), self.call.details()


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes
    at: float = field(default_factory=monotonic)

    @property
    def id(self):
        return self.headers["ce-id"]

    @property
    def attempt(self):
        return int(self.headers["aftercommit-attempt"])


class Endpoint:
    """An HTTP server. `respond(request)` gives a status, (status, headers[, body]), or None to hang up."""

    def __init__(self, lab, respond=lambda request: 204, port=0, tls=None):
        self.requests = []
        self.respond = respond
        endpoint = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            wbufsize = -1

            def do_POST(self):
                request = Request(
                    self.path, self.headers, self.rfile.read(int(self.headers["content-length"]))
                )
                endpoint.requests.append(request)
                answer = endpoint.respond(request)
                if answer is None:
                    self.close_connection = True
                    return
                status, headers, body = (answer, {}, b"") if isinstance(answer, int) else (*answer, b"")[:3]
                self.send_response(status)
                for name, value in (headers | {"content-length": len(body)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        class Server(http.server.ThreadingHTTPServer):
            request_queue_size = 128

            def handle_error(self, *_):
                """Sidecars hang up in mid-request on purpose."""

        server = Server(("127.0.0.1", port), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/events"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        lab.defer(server.server_close)
        lab.defer(server.shutdown)

    def of(self, id):
        return [request for request in self.requests if request.id == id]

    def wait_for(self, id, count=1):
        """The requests for that event, once there are `count`."""
        wait_until(lambda: len(self.of(id)) >= count, what=f"{count} requests for {id}")
        return self.of(id)
