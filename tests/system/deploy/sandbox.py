"""The build's sidecar as a container would run it: another user, no capabilities and a read-only root."""

import os
import signal
from pathlib import Path

from harness import install, program


def start(lab, arguments, user, env, mounts, name=None):
    """`user` is `UID:GID`, and each of `mounts` is a folder, its path inside, and whether it is read-only."""
    install("apt", "bubblewrap")
    uid, gid = user.split(":")
    command = ["bwrap", "--die-with-parent", "--unshare-user", "--cap-drop", "ALL", "--clearenv"]
    command += ["--uid", uid, "--gid", gid]
    command += ["--proc", "/proc", "--dev", "/dev", "--ro-bind", program("aftercommit"), "/aftercommit"]
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "aftercommit")
    for path in ("/usr", "/lib", "/lib64", "/etc/hosts", "/etc/ssl", cache):
        command += ["--ro-bind-try", path, path]
    for folder, path, read_only in mounts:
        command += ["--ro-bind" if read_only else "--bind", folder, path]
    for variable, value in env.items():
        command += ["--setenv", variable, value]
    process = lab.spawn([*command, "--remount-ro", "/", "/aftercommit", *arguments], name=name)
    lab.defer(lambda: stop(process))
    return process


def stop(process):
    """Stops the program under a wrapper that passes no signal on, and returns its exit status."""
    if process.running:
        os.kill(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()), signal.SIGTERM)
    return process.wait()
