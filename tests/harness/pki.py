"""Throwaway certificate authorities, on the `openssl` program."""

import itertools
import subprocess
from pathlib import Path
from typing import NamedTuple

from stack.host import install

NEW_CERTIFICATE = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-days", "30"]


class Identity(NamedTuple):
    certificate: Path
    key: Path


class Authority:
    def __init__(self, folder):
        install("apt", "openssl")
        self._folder = Path(folder)
        self._folder.mkdir(parents=True)
        self._numbers = itertools.count()
        self.certificate, self._key = self._make(
            self._folder.name, ["-noenc", "-addext", "keyUsage=keyCertSign,cRLSign"]
        )

    def _make(self, name, options):
        number = next(self._numbers)
        made = Identity(self._folder / f"{number}.crt", self._folder / f"{number}.key")
        files = ["-subj", f"/CN={name}", "-out", made.certificate, "-keyout", made.key]
        subprocess.run(["openssl", *NEW_CERTIFICATE, *files, *options], check=True, capture_output=True)
        return made

    def issue(self, name, hosts="IP:127.0.0.1", password=None):
        """A certificate for a client or a server, whose key is encrypted if there is a password."""
        options = ["-CA", self.certificate, "-CAkey", self._key, "-addext", f"subjectAltName={hosts}"]
        options += ["-addext", "basicConstraints=CA:FALSE"]
        return self._make(name, options + (["-passout", f"pass:{password}"] if password else ["-noenc"]))


def replace(path, content):
    """Changes a file in one step, as tools that rotate secrets do, and returns its path."""
    draft = path.with_suffix(".draft")
    draft.write_bytes(content.read_bytes() if isinstance(content, Path) else content.encode())
    draft.chmod(0o600)
    return draft.replace(path)
