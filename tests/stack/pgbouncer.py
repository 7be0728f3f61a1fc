"""PgBouncer in transaction mode, in front of one PostgreSQL."""

import signal
import socket
from pathlib import Path

from stack.host import Daemon, free_port, install, remove_folder, unprivileged, unprivileged_folder


class PgBouncer:
    def __init__(self, folder, postgres_port, users, **settings):
        self.port = free_port()
        self._link = Path(folder)
        self.folder = unprivileged_folder(self._link)
        self.daemon = Daemon(self.folder)
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "trust",
            "auth_file": self.folder / "users.txt",
            "pool_mode": "transaction",
            "max_client_conn": 500,
            "server_login_retry": 1,
            # Consecutive transactions get different server connections, which exposes reliance on a session.
            "server_round_robin": 1,
            **settings,
        }
        lines = ["[databases]", f"* = host=127.0.0.1 port={postgres_port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        (self.folder / "users.txt").write_text("".join(f'"{user}" ""\n' for user in users))

    def start(self):
        self.daemon.start([install("pgbouncer"), self.folder / "pgbouncer.ini"], **unprivileged())
        self.daemon.wait_for(self._listens)
        return self

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.daemon.stop(signal.SIGKILL)

    def destroy(self):
        self.stop()
        remove_folder(self._link)
