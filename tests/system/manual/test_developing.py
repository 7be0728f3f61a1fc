"""The manual's snippets for contributors, and its excerpts of the Spring example."""

import os
import re
import signal
from pathlib import Path

from harness import BUILD, ROOT
from harness.manual import block


def test_the_example_of_a_system_test(lab, desk, source):
    desk.python(block("testing.md", "def test_"))["test_p4_a_kill_repeats_nothing"](lab, source)


def test_throwaway_servers(lab, desk):
    stack = lab.folder / "stack"
    desk.places |= {"/tmp/stack": stack, "/tmp/orders.sock": lab.sockets / "s", "build/bin": BUILD / "bin"}
    lab.defer(lambda: lab.run([ROOT / "run", "stack", "down", stack], check=False))
    shell = desk.spawn(
        block("testing.md", "./run stack up"), env={"AFTERCOMMIT_ADMIN_LISTEN": "off"}, cwd=ROOT
    )

    def sidecar():
        return int(Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text())

    lab.defer(lambda: shell.running and os.kill(sidecar(), signal.SIGTERM))
    shell.wait_log("the relay is leading", 200)
    os.kill(sidecar(), signal.SIGTERM)
    assert shell.wait() == 0
    assert not list(stack.rglob("PG_VERSION"))


def test_the_java_snippets_are_excerpts_of_the_tested_example():
    example = "".join(path.read_text() for path in (ROOT / "sdk/examples/spring").rglob("*.java"))
    for snippet in (
        block("spring.md", "reprice("),
        block("spring.md", "jdbc.sql("),
        block("spring.md", "@KafkaListener"),
    ):
        parts = [r"\s+".join(map(re.escape, part.split())) for part in snippet.split("// ...")]
        assert re.search(".*".join(parts), example, re.DOTALL), snippet
