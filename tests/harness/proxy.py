"""A proxy that breaks connections on request. Each end is a loopback port or the path of a Unix socket."""

import contextlib
import queue
import socket
import threading
import time
from pathlib import Path

from stack.host import free_port


def _endpoint(address):
    if isinstance(address, int):
        return socket.socket(), ("127.0.0.1", address)
    return socket.socket(socket.AF_UNIX), str(address)


def _shut(sock):
    with contextlib.suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)


def _thread(target, *arguments):
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread


class _Link:
    def __init__(self, client, server):
        self.client, self.server = client, server
        self.stranded = False
        self.drop_reply = None
        self.closed = threading.Event()

    def close(self):
        self.closed.set()
        _shut(self.client)
        _shut(self.server)


class Proxy:
    """`delay_s` is added in each direction."""

    def __init__(self, target, listen=None, delay_s=0):
        self.port = self.address = listen or free_port()
        self.delay_s = delay_s
        self._target = target
        self._lock = threading.Lock()
        self._links = set()
        self._traps = []
        self._flowing = threading.Event()
        self._listener = None
        self.heal()

    @property
    def connections(self):
        return len(self._links)

    def cut(self):
        """Closes the open connections; new ones work."""
        for link in list(self._links):
            link.close()

    def refuse(self):
        """Closes the open connections and refuses new ones, until `heal`."""
        if self._listener:
            _shut(self._listener)
            self._acceptor.join()
            self._listener.close()
            self._listener = None
            if not isinstance(self.address, int):
                Path(self.address).unlink()
        self.cut()

    def silence(self):
        """Holds back all bytes and closes, on open and new connections, until `heal`."""
        self._flowing.clear()

    def strand(self):
        """The open connections go silent for good, as when a firewall forgets them; new ones work."""
        for link in list(self._links):
            link.stranded = True

    def heal(self):
        if not self._listener:
            self._listener, address = _endpoint(self.address)
            self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._listener.bind(address)
            self._listener.listen(128)
            self._acceptor = _thread(self._accept, self._listener)
        self._flowing.set()

    def retarget(self, target):
        """Sends new connections elsewhere; open ones stay where they are."""
        self._target = target

    def on_request(self, pattern, action):
        """Calls `action()` once, when a client next sends `pattern`, before passing it on unless cut.

        Returns a `threading.Event` that is set after the call.
        """
        return self._trap(pattern, lambda link, fired: (action(), fired.set()))

    def drop_reply_after(self, pattern):
        """Passes on the next request with `pattern`, and closes that connection when the server answers.

        Returns a `threading.Event` that is set when the answer has been dropped.
        """
        return self._trap(pattern, lambda link, fired: setattr(link, "drop_reply", fired))

    def _trap(self, pattern, spring):
        fired = threading.Event()
        with self._lock:
            self._traps.append((pattern, spring, fired))
        return fired

    def _accept(self, listener):
        while True:
            try:
                client, _ = listener.accept()
            except OSError:
                return
            server, address = _endpoint(self._target)
            link = _Link(client, server)
            self._links.add(link)
            _thread(self._serve, link, address)

    def _serve(self, link, address):
        with link.client, link.server:
            if link.server.connect_ex(address) == 0 and not link.closed.is_set():
                for sock in (link.client, link.server):
                    if sock.family == socket.AF_INET:
                        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                replies = _thread(self._pump, link, link.server, link.client)
                self._pump(link, link.client, link.server)
                replies.join()
            self._links.discard(link)

    def _chunks(self, source):
        """What the socket receives, then an empty chunk; each no sooner than the delay after it arrived."""

        def receive():
            with contextlib.suppress(OSError):
                while chunk := source.recv(1 << 16):
                    yield chunk
            yield b""

        if not self.delay_s:
            yield from receive()
            return
        waiting = queue.SimpleQueue()
        _thread(lambda: [waiting.put((time.monotonic() + self.delay_s, chunk)) for chunk in receive()])
        while True:
            due, chunk = waiting.get()
            time.sleep(max(0, due - time.monotonic()))
            yield chunk

    def _pump(self, link, source, sink):
        tail = b""
        for chunk in self._chunks(source):
            if source is link.client:
                self._spring_traps(link, tail, chunk)
                tail = (tail + chunk)[-256:]
            elif link.drop_reply:
                link.drop_reply.set()
                break
            while (link.stranded or not self._flowing.is_set()) and not link.closed.wait(0.02):
                pass
            if not chunk or link.closed.is_set():
                break
            try:
                sink.sendall(chunk)
            except OSError:
                break
        link.close()

    def _spring_traps(self, link, tail, chunk):
        with self._lock:
            sprung = [t for t in self._traps if t[0] in tail[max(0, len(tail) - len(t[0]) + 1) :] + chunk]
            self._traps = [trap for trap in self._traps if trap not in sprung]
        for _, spring, fired in sprung:
            spring(link, fired)
