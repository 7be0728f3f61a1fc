"""What every server needs from the machine: programs, ports, folders and a process."""

import collections
import contextlib
import functools
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

_reservations = collections.deque(maxlen=256)


@functools.cache
def install(*what):
    """Runs `./run install ...` and returns the path that it prints."""
    done = subprocess.run([ROOT / "run", "install", *what], check=True, stdout=subprocess.PIPE, text=True)
    return Path(done.stdout.strip())


def wait_until(condition, timeout=60, what=None, interval=0.02):
    """Returns the first true value of `condition()`; fails if there is none within `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or condition}")
        time.sleep(interval)
        interval = min(interval * 1.2, max(interval, 0.2))
    return value


def free_port():
    """A loopback port that stays free while its server restarts.

    It is below the kernel's range for outgoing connections, and an abstract socket named after it keeps
    other test processes from choosing it.
    """
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0aftercommit-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            reservation.close()
            continue
        _reservations.append(reservation)
        return port


def unprivileged():
    """Arguments for `subprocess` that drop root, which PostgreSQL and PgBouncer refuse to run as."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": [], "cwd": "/"}


def hand_over(path):
    """Gives a file or folder to the user of `unprivileged()`."""
    if user := unprivileged():
        os.chown(path, user["user"], user["group"])


def unprivileged_folder(path):
    """Makes `path` a folder for that user: a link to one in /tmp, if its parents shut that user out."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        if subprocess.run(["test", "-x", path.parent.resolve()], **unprivileged()).returncode == 0:
            path.mkdir()
        else:
            path.symlink_to(tempfile.mkdtemp(prefix="aftercommit-", dir="/tmp"))
    hand_over(path)
    return path.resolve()


def remove_folder(path):
    shutil.rmtree(path.resolve(), ignore_errors=True)
    path.unlink(missing_ok=True)


def _started_at(pid):
    """When a live process started, which tells it from a later one with the same id."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    # A dead first thread shows as a zombie while the others still hold the process's ports and locks.
    return None if fields[0] == "Z" and fields[17] == "1" else fields[19]


class Daemon:
    """A server process with its id and log in a folder, so that a later command can stop it."""

    def __init__(self, folder):
        self.log_path = folder / "server.log"
        self._pid_path = folder / "server.pid"
        self._child = None

    @property
    def pid(self):
        if self._child:
            self._child.poll()
        try:
            pid, started_at = self._pid_path.read_text().split()
        except FileNotFoundError:
            return None
        return int(pid) if _started_at(pid) == started_at else None

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def start(self, command, **options):
        assert not self.pid, f"the server in {self._pid_path.parent} is already running"
        with self.log_path.open("ab") as log:
            self._child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
            )
        self._pid_path.write_text(f"{self._child.pid} {_started_at(self._child.pid)}")

    def wait_for(self, ready, timeout=600):
        def check():
            if not self.pid:
                raise RuntimeError(f"the server exited; {self.log_path} ends:\n{self.log[-4000:]}")
            return ready()

        wait_until(check, timeout, f"the server that logs to {self.log_path}")

    def signal(self, number):
        if pid := self.pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def stop(self, number):
        self.signal(number)
        self.signal(signal.SIGCONT)
        wait_until(lambda: not self.pid, 120, f"the server that logs to {self.log_path} to stop")
