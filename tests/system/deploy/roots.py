"""Root file systems, and commands inside them. Only root can use these."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import install

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
# The mounts are in a namespace of their own, so they end with the command. A plain chroot would forbid the user
# namespaces that some tests make.
ENTER = """mount --bind "$1" "$1"; cd "$1"
for each in dev proc sys; do mount --rbind /$each $each; done
mount --move . /; shift; exec env -i "$@" """
# What a machine may need to reach its package mirrors.
NETWORK_FILES = ["/etc/hosts", "/etc/resolv.conf", "/etc/pip.conf", "/usr/local/share/ca-certificates"]
NETWORK_VARIABLES = ["http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE"]


def copy(source, target):
    """Copies a file, or what a folder holds, with owners and modes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "--archive", "--no-target-directory", source, target], check=True)


class Root:
    def __init__(self, lab, folder):
        self._lab = lab
        self.folder = folder
        for name in ("dev", "proc", "sys"):
            (folder / name).mkdir(parents=True, exist_ok=True)

    def __truediv__(self, path):
        return self.folder / str(path).lstrip("/")

    def fill(self, release):
        """Makes it a minimal Debian that, like a container, starts no service of its own."""
        copy(install("debian", release), self.folder)
        for path in filter(os.path.exists, NETWORK_FILES):
            copy(Path(path).resolve(), self / path)
        fetching = subprocess.check_output(["apt-config", "dump", "Acquire"], text=True).splitlines(
            keepends=True
        )
        (self / "etc/apt/apt.conf.d/host").write_text(
            "".join(line for line in fetching if "IndexTargets" not in line)
        )
        (self / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
        (self / "usr/sbin/policy-rc.d").chmod(0o755)
        return self

    def command(self, words, user="0:0", env=None):
        variables = [
            f"{name}={value}" for name, value in ({"PATH": PATH, "HOME": "/root"} | (env or {})).items()
        ]
        enter = ["unshare", "--mount", "sh", "-ec", ENTER, "-", self.folder]
        return [*enter, *variables, shutil.which("chroot"), f"--userspec={user}", ".", *words]

    def shell(self, script, user="0:0", env=None, timeout=1800):
        network = {name: os.environ[name] for name in NETWORK_VARIABLES if name in os.environ}
        command = self.command(["sh", "-ec", script], user, network | (env or {}))
        return self._lab.run(command, timeout=timeout, name="shell")
