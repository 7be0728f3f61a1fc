"""A program under test, with its output kept in files."""

import os
import re
import signal
import subprocess
from pathlib import Path

from stack.host import wait_until

SANITIZER_REPORT = re.compile(r"^.*(?:(?:ERROR|WARNING): \w+Sanitizer|: runtime error: )", re.MULTILINE)


class Process:
    """Inherits no `AFTERCOMMIT_*` or `PG*` variable, so that only `env` configures it."""

    def __init__(self, command, log_prefix, env, input=None, **options):
        self.command = [str(word) for word in command]
        self.name = Path(log_prefix).name
        self._paths = {stream: Path(f"{log_prefix}.{stream}") for stream in ("in", "out", "err")}
        self._paths["in"].write_bytes(input.encode() if isinstance(input, str) else input or b"")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("AFTERCOMMIT_", "PG"))}
        with (
            self._paths["in"].open("rb") as stdin,
            self._paths["out"].open("wb") as stdout,
            self._paths["err"].open("wb") as stderr,
        ):
            streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
            self.popen = subprocess.Popen(self.command, env=inherited | env, **(streams | options))
        self.pid = self.popen.pid
        self._frozen = False

    @property
    def stdout(self):
        return self._paths["out"].read_text(errors="replace")

    @property
    def stderr(self):
        return self._paths["err"].read_text(errors="replace")

    @property
    def log(self):
        return self.stdout + self.stderr

    @property
    def returncode(self):
        return self.popen.poll()

    @property
    def running(self):
        return self.returncode is None

    def memory_bytes(self, field="VmRSS"):
        """Resident memory, or 0 once it has exited; `VmHWM` gives its peak."""
        try:
            found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{self.pid}/status").read_text())
        except OSError:
            return 0
        return int(found[1]) * 1024 if found else 0

    def wait(self, timeout=60):
        """Returns the exit status, which is negative after a signal."""
        return self.popen.wait(timeout)

    def wait_for(self, condition, timeout=60, what=None):
        """Like `wait_until`, but fails at once if the process exits first."""

        def check():
            running = self.running
            value = condition()
            assert value or running, f"{self.name} exited with status {self.returncode}:\n{self.log[-4000:]}"
            return value

        return wait_until(check, timeout, what or condition)

    def wait_log(self, pattern, timeout=60):
        """Waits for a regular expression in the output, and returns the match."""
        return self.wait_for(lambda: re.search(pattern, self.log), timeout, f"{self.name} to log {pattern!r}")

    def signal(self, number):
        self.popen.send_signal(number)

    def freeze(self):
        self._frozen = True
        self.signal(signal.SIGSTOP)

    def thaw(self):
        # A needless SIGCONT can cancel the stop that the leak check waits for at exit, which then hangs.
        if self._frozen:
            self._frozen = False
            self.signal(signal.SIGCONT)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.wait()

    def stop(self, timeout=60):
        """Sends SIGTERM and returns the exit status."""
        self.signal(signal.SIGTERM)
        self.thaw()
        return self.wait(timeout)

    def sanitizer_report(self):
        log = self.log
        found = SANITIZER_REPORT.search(log)
        return log[found.start() :][:12000] if found else None
