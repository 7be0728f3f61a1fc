"""The JSON file of results. A run replaces what it measured and keeps the rest."""

import json
import os
import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from stack.host import ROOT


def _output(*command):
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout.strip()


def _machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": model[1] if model else os.uname().machine,
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "librdkafka": _output("pkg-config", "--modversion", "rdkafka"),
    }


class Results:
    def __init__(self, path):
        self._path = path
        self.data = json.loads(path.read_text()) if path.exists() else {"rows": {}, "tunings": {}}

    def save(self):
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_text(json.dumps(self.data, indent=1) + "\n")

    def record(self, rig, row, side, samples, **facts):
        self.data["machine"] = _machine() | {"postgresql": rig.postgres.sql("show server_version").split()[0]}
        self.data["rows"].setdefault(row, {})[side] = {
            "commit": _output("git", "describe", "--always", "--dirty"),
            "at": datetime.now(UTC).isoformat(timespec="seconds"),
            "options": {"events": rig.options.events, "seconds": rig.options.seconds, "env": rig.options.env},
            **facts,
            "samples": [{name: round(value, 3) for name, value in sample.items()} for sample in samples],
        }
        self.save()
