"""One `aftercommit run`, and the other commands with the same settings."""

import http.client
import json
from typing import NamedTuple

import grpc
import yaml

from harness.build import program
from stack.host import free_port


class Response(NamedTuple):
    status: int
    text: str
    headers: http.client.HTTPMessage

    def json(self):
        return json.loads(self.text)


def variable(key):
    return "AFTERCOMMIT_" + key.upper().replace(".", "_")


def _text(value):
    return str(value).lower() if isinstance(value, bool) else str(value)


class Sidecar:
    """Settings are keywords: `relay_lease="1s"` sets `AFTERCOMMIT_RELAY_LEASE`, and None leaves one unset.

    `config` is the YAML file, as text or a dictionary. `settings` may be changed between starts. What
    `Process` offers (kill, stop, freeze, thaw, log, wait_log, ...) applies to the latest start.
    """

    def __init__(self, lab, name, config=None, env=None, args=(), **settings):
        self._lab = lab
        self._args = args
        self.name = name
        self.env = env or {}
        self.process = None
        self.settings = {
            "socket": lab.sockets / f"{name}.sock",
            "admin_listen": f"127.0.0.1:{free_port()}",
            **settings,
        }
        if config is not None:
            path = self.settings["config"] = lab.folder / f"{name}.yaml"
            path.write_text(config if isinstance(config, str) else yaml.safe_dump(config, sort_keys=False))

    def __getattr__(self, name):
        return getattr(self.process, name)

    @property
    def socket(self):
        return self.settings["socket"]

    @property
    def admin_url(self):
        return f"http://{self.settings['admin_listen']}"

    def environment(self, **overrides):
        settings = self.settings | overrides
        return {variable(k): _text(v) for k, v in settings.items() if v is not None} | self.env

    def start(self, ready=True):
        assert not (self.process and self.process.running), f"{self.name} is already running"
        command = [program("aftercommit"), "run", *self._args]
        self.process = self._lab.spawn(command, self.environment(), name=self.name)
        return self.wait_ready() if ready else self

    def is_ready(self):
        try:
            return self.get("/readyz").status == 200
        except OSError, http.client.HTTPException:
            return False

    def wait_ready(self, timeout=60):
        self.process.wait_for(self.is_ready, timeout, f"{self.name} to be ready")
        return self

    def http(self, method, path, body=None, headers=None, timeout=30):
        connection = http.client.HTTPConnection(self.settings["admin_listen"], timeout=timeout)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Response(response.status, response.read().decode(errors="replace"), response.headers)
        finally:
            connection.close()

    def get(self, path, headers=None):
        return self.http("GET", path, headers=headers)

    def cli(self, *arguments, check=True, input=None, timeout=60, **settings):
        """Runs `aftercommit ARGUMENTS` to its end, and returns the finished `Process`."""
        command = [program("aftercommit"), *arguments]
        return self._lab.run(command, self.environment(**settings), check=check, input=input, timeout=timeout)

    def spawn_cli(self, *arguments, **settings):
        return self._lab.spawn([program("aftercommit"), *arguments], self.environment(**settings))

    def channel(self, path=None):
        """A gRPC channel with a connection of its own, to the socket or to `path`."""
        options = {
            "grpc.use_local_subchannel_pool": 1,
            "grpc.max_receive_message_length": -1,
            "grpc.initial_reconnect_backoff_ms": 100,
            "grpc.max_reconnect_backoff_ms": 200,
        }
        channel = grpc.insecure_channel(f"unix:{path or self.socket}", list(options.items()))
        self._lab.defer(channel.close)
        return channel
