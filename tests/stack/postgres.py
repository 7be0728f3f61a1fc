"""A PostgreSQL cluster in a folder."""

import os
import signal
import subprocess
from pathlib import Path

from stack.host import (
    Daemon,
    free_port,
    install,
    remove_folder,
    unprivileged,
    unprivileged_folder,
    wait_until,
)

# Tests kill servers, never the machine, so they lose nothing by leaving writes in the kernel's cache.
LIGHT = {"fsync": "off", "shared_buffers": "64MB", "jit": "off"}


def _environment():
    return {name: value for name, value in os.environ.items() if not name.startswith("PG")}


class Postgres:
    """Trusts every loopback connection; the superuser is `postgres`.

    `release` is `postgres` (Debian's) or `postgres-current`.
    """

    def __init__(self, folder, release=None, port=None):
        self.release = release or os.environ.get("AFTERCOMMIT_TEST_POSTGRES", "postgres")
        self.port = port or free_port()
        self._link = Path(folder)
        self.folder = unprivileged_folder(self._link)
        self.data = self.folder / "data"
        self.daemon = Daemon(self.folder)

    @property
    def bin(self):
        return install(self.release)

    def url(self, database="postgres", user="postgres", port=None):
        return f"postgresql://{user}@127.0.0.1:{port or self.port}/{database}"

    def tool(self, name, *arguments, input=None):
        """Runs one of PostgreSQL's programs as the cluster's user, and returns its output."""
        options = {**unprivileged(), "cwd": self.folder, "env": _environment()}
        command = [self.bin / name, *map(str, arguments)]
        done = subprocess.run(command, input=input, capture_output=True, text=True, **options)
        if done.returncode != 0:
            raise RuntimeError(f"{name} failed: {done.stderr}{done.stdout}")
        return done.stdout

    def sql(self, script, database="postgres"):
        """Runs statements as the superuser, and returns the rows as text."""
        return self.tool("psql", "-XAtq", "-v", "ON_ERROR_STOP=1", self.url(database), input=script).strip()

    def init(self, **settings):
        self.tool(
            "initdb", "-D", self.data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"
        )
        common = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "max_connections": 500}
        return self.configure(**{**common, "max_prepared_transactions": 50, **settings})

    def configure(self, **settings):
        """Changes settings; a running server reloads them."""
        with (self.data / "postgresql.conf").open("a") as file:
            for name, value in settings.items():
                quoted = str(value).replace("'", "''")
                file.write(f"{name} = '{quoted}'\n")
        self.daemon.signal(signal.SIGHUP)
        return self

    def start(self, detach=False, env=None):
        command = [self.bin / "postgres", "-D", self.data, "-p", str(self.port)]
        self.daemon.start(
            command, start_new_session=detach, env=_environment() | (env or {}), **unprivileged()
        )
        self.daemon.wait_for(self._accepts_connections)
        return self

    def _accepts_connections(self):
        try:
            lines = (self.data / "postmaster.pid").read_text().split("\n")
        except FileNotFoundError:
            return False
        return (
            len(lines) > 7 and lines[0] == str(self.daemon.pid) and lines[7].strip() in ("ready", "standby")
        )

    def stop(self):
        self.daemon.stop(signal.SIGINT)

    def crash(self):
        """Stops at once with no checkpoint, so that the next start recovers from the log."""
        self.daemon.stop(signal.SIGQUIT)

    def restart(self):
        self.stop()
        return self.start()

    def destroy(self):
        self.crash()
        remove_folder(self._link)

    def create_database(self, name):
        """Creates a database and a plain role of the same name that owns it."""
        self.sql(f'create role "{name}" login; create database "{name}" owner "{name}"')

    def copy_from(self, original):
        """Takes a base backup of a running cluster. Started, it is a clone or a restore."""
        self.tool("pg_basebackup", "-D", self.data, "-d", original.url(), "--checkpoint=fast", "--no-sync")
        return self.configure(synchronous_standby_names="")

    def follow(self, primary, name, port=None):
        """Makes this copy a streaming standby, which reaches its primary at `port` if given."""
        (self.data / "standby.signal").touch()
        conninfo = f"host=127.0.0.1 port={port or primary.port} user=postgres application_name={name}"
        return self.configure(primary_conninfo=conninfo, wal_retrieve_retry_interval="200ms")

    def await_standby(self, name, synchronous=False):
        """Waits until the named standby streams; if `synchronous`, makes commits wait for it."""
        if synchronous:
            self.configure(synchronous_standby_names=f'"{name}"')
        query = f"select state, sync_state from pg_stat_replication where application_name = '{name}'"
        wanted = "streaming|sync" if synchronous else "streaming|"
        wait_until(lambda: wanted in self.sql(query), what=f"standby {name} to stream")

    def promote(self):
        assert self.sql("select pg_promote(wait_seconds => 120)") == "t"
        return self
