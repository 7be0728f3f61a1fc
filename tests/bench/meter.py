"""The CPU time of processes."""

import contextlib
import os
import re
import time
from pathlib import Path
from typing import NamedTuple


def _own_seconds(pid):
    # The process's CPU clock counts nanoseconds, where /proc counts ticks. This is clock_getcpuclockid().
    with contextlib.suppress(OSError):
        return time.clock_gettime(~pid << 3 | 2)
    return 0


def cpu_seconds(pid):
    """Of a process and its children, living or ended."""
    folder = Path(f"/proc/{pid}")
    while True:
        children = (folder / f"task/{pid}/children").read_text()
        ended = sum(map(int, (folder / "stat").read_text().rpartition(")")[2].split()[13:15]))
        living = sum(_own_seconds(int(process)) for process in [pid, *children.split()])
        if children == (folder / f"task/{pid}/children").read_text():
            return living + ended / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


class Reading(NamedTuple):
    at: float
    cpu: dict[str, float]

    @classmethod
    def of(cls, pids):
        return cls(time.monotonic(), {name: cpu_seconds(pid) for name, pid in pids.items()})

    def since(self, earlier, events, seconds=None):
        """The rate, and each process's CPU per event."""
        cpu = {f"{name}_cpu_us": (used - earlier.cpu[name]) * 1e6 / events for name, used in self.cpu.items()}
        return {"events": events, "rate": events / (seconds or self.at - earlier.at), **cpu}
