"""The manual's fenced blocks, and a desk at which a test carries them out as a reader would."""

import os
import re
import textwrap
from typing import NamedTuple

from harness.build import BUILD
from harness.pki import Authority, replace
from stack.host import ROOT

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
FENCE = re.compile(r"^( *)```\w*\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
TOPIC = re.compile(
    r"""(emit\('|\btopics?(?:"?: ["\[]?| ?= ?")|--topic |_TOPIC=)(?=orders|payments|shipping)"""
)
# A host, port or socket of the examples, which is not the test's to contact.
FOREIGN = re.compile(r"://(?!(?:\w+@)?127\.0\.0\.1:)\S+|\S*:(?:7465|8080|909\d)\b|/tmp/aftercommit-\$")


class Block(NamedTuple):
    page: str
    line: int
    text: str


def blocks(page):
    text = PAGES[page].read_text()
    return [
        Block(page, text.count("\n", 0, found.start()) + 1, textwrap.dedent(found[2]))
        for found in FENCE.finditer(text)
    ]


def find(page, phrase):
    found = [each for each in blocks(page) if phrase in each.text]
    assert len(found) == 1, f"{len(found)} blocks of {page} have {phrase!r}"
    return found[0]


def block(page, phrase):
    """The text of the page's one block that has the phrase.

    Pass literals: system/manual/test_pages.py reads these calls to find the blocks that no test uses.
    """
    return find(page, phrase).text


class Desk:
    """Runs the manual's text with only its names changed, because tests share a machine and a Kafka.

    Topics get the test's source as a prefix, and files under /run move to the test's folder. `places` maps
    any other text, such as an address, to what stands in for it.
    """

    def __init__(self, lab):
        self.lab = lab
        self.folder = lab.folder / "desk"
        self.places = {"/run/secrets/": f"{self.folder}/secrets/", "/run/tls/": f"{self.folder}/tls/"}
        for name in ("secrets", "tls", "bin"):
            (self.folder / name).mkdir(parents=True)

    def topic(self, name):
        return f"{self.lab.source}.{name}"

    def local(self, text):
        text = TOPIC.sub(lambda found: found[1] + self.topic(""), text)
        names = "|".join(map(re.escape, sorted(self.places, key=len, reverse=True)))
        text = re.sub(names, lambda found: str(self.places[found[0]]), text)
        assert not FOREIGN.findall(text), f"give these a place: {FOREIGN.findall(text)}"
        return text

    def file(self, path, content):
        """Writes a file that the manual names, from a text or another file."""
        return replace(self.folder / self.local(path), content)

    def certify(self, authority=None, name="server", password=None):
        """Fills /run/tls, with a certificate for loopback."""
        authority = authority or Authority(self.lab.folder / "desk-authority")
        files = (authority.certificate, *authority.issue(name, password=password))
        for path, content in zip(("ca.crt", "tls.crt", "tls.key"), files, strict=True):
            self.file(f"/run/tls/{path}", content)

    def sidecar(self, config, **settings):
        return self.lab.sidecar(config=self.local(config), **settings)

    def sql(self, text, db=None, user=None):
        (db or self.lab.db).execute(self.local(text), user=user)

    def python(self, text, **names):
        """Returns the names that it leaves."""
        exec(self.local(text), names)
        return names

    def spawn(self, text, sidecar=None, env=None, **options):
        """Starts a shell, with the sidecar's settings, that stops at the first command that fails."""
        path = {"PATH": f"{BUILD}/bin:{self.folder}/bin:{os.environ['PATH']}"}
        env = path | (sidecar.environment() if sidecar else {}) | (env or {})
        command = ["bash", "-euo", "pipefail", "-c", self.local(text)]
        return self.lab.spawn(command, env, **({"cwd": self.folder} | options))

    def shell(self, text, sidecar=None, env=None, **options):
        """The same, to its end, which must be a success."""
        process = self.spawn(text, sidecar, env, **options)
        assert process.wait() == 0, f"{text}\n{process.log[-4000:]}"
        return process

    def exports(self, text):
        """The variables that the text exports."""
        names = re.findall(r"^export (\w+)=", text, re.MULTILINE)
        values = self.shell(f"{text}\nprintenv {' '.join(names)}").stdout.splitlines()
        return dict(zip(names, values, strict=True))

    def provide(self, tool):
        """Puts a program on the shell's path."""
        (self.folder / "bin" / tool.name).symlink_to(tool)
