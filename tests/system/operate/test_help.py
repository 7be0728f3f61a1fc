"""Help, completion and the manual page."""

import re

import pytest

from harness import install, program


@pytest.fixture
def output(lab):
    return lambda *arguments: lab.run([program("aftercommit"), *arguments], {}).stdout


def test_the_manual_page_renders_cleanly_and_has_every_command_and_setting(lab, output):
    install("apt", "groff-base")
    page = lab.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n"], {}, input=output("manual"))
    assert page.stderr == ""
    names = re.findall(r"^  (\w+) ", output("--help"), re.MULTILINE)
    assert {"status", "parked", "reconcile"} <= set(names)
    assert all(f"aftercommit {name}" in page.stdout for name in names)
    assert "reconciles.NAME.every DURATION" in page.stdout
    assert re.search(r"Examples:\n  aftercommit parked", output("parked", "--help"))


def test_bash_completes_commands_verbs_flags_and_choices(lab, output):
    script = output("completion", "bash")

    def complete(*words):
        call = 'COMP_WORDS=(aftercommit "$@"); COMP_CWORD=$#; _aftercommit; echo "${COMPREPLY[@]}"'
        return lab.run(["bash", "-s", "--", *words], {}, input=script + call).stdout.split()

    assert complete("par") == ["parked"]
    assert complete("parked", "re") == ["retry", "replace"]
    assert complete("replay", "--rer") == ["--rerun"]
    assert complete("status", "--database-u") == ["--database-url", "--database-url-file"]
    assert complete("run", "--delivery", "at") == ["at-least-once"]
