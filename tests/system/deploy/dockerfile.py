"""Reads the Dockerfile, and carries out its steps without a container engine."""

import fnmatch
import json
import shlex
import subprocess

from harness import ROOT
from system.deploy.roots import Root, copy

RELEASES = {"debian:12-slim": "bookworm", "debian:13-slim": "trixie"}


def steps():
    lines = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", "").splitlines()
    return [line.split(" ", 1) for line in lines if line and not line.startswith("#")]


def settings():
    """The image's user, variables and command."""
    last = dict(steps())
    env = dict(word.split("=", 1) for word in shlex.split(last["ENV"]))
    return last["USER"], env, json.loads(last["ENTRYPOINT"]) + json.loads(last["CMD"])


def _copy_context(target):
    ignored = (ROOT / ".dockerignore").read_text().split()
    listed = ["git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard"]
    for path in subprocess.check_output(listed, text=True).splitlines():
        if not any(fnmatch.fnmatch(path.split("/")[0], pattern) for pattern in ignored):
            copy(ROOT / path, target / path)


def build(lab):
    """Returns the last stage's `Root`."""
    stages = {}
    for instruction, rest in steps():
        match instruction, rest.split():
            case "FROM", [image, *naming]:
                name = naming[-1] if naming else "image"
                root = stages[name] = Root(lab, lab.folder / name)
                if image != "scratch":
                    root.fill(RELEASES[image])
            case "RUN", _:
                root.shell(rest)
            case "COPY", [".", target]:
                _copy_context(root / target)
            case "COPY", [stage, source, target]:
                copy(stages[stage.removeprefix("--from=")] / source, root / target)
            case _:
                assert instruction in ("USER", "ENV", "EXPOSE", "ENTRYPOINT", "CMD"), (
                    f"cannot do {instruction}"
                )
    return root
