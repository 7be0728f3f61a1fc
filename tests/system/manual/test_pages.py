"""What the manual's pages link to and name exists, and each fenced block has a test."""

import ast
import functools
import re

from harness import ROOT, program
from harness.manual import PAGES, blocks, find

TEXTS = {path: path.read_text() for path in (*PAGES.values(), ROOT / "CHANGELOG.md")}
# No test runs these as they stand, so only the names in them are checked.
NOT_RUN = {
    ("README.md", "./run test"): "it is this suite; deploy/test_roots.py runs it in a bare Debian",
    ("architecture.md", "owner's pod"): "a picture",
    ("install.md", "docker build"): "it needs a container engine",
    ("install.md", "systemctl"): "it needs a running systemd; deploy/ verifies the unit",
    ("testing.md", "./run chaos"): "it takes an hour; chaos/ has the short form",
    ("testing.md", "./run fuzz"): "it takes minutes; CI runs --quick",
}


def sources(*patterns):
    return "\n".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))


def mentions(pattern):
    """Each page's name, with each match in its fenced blocks and inline code."""
    for path, text in TEXTS.items():
        for code in re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL):
            yield from ((path.name, found) for found in re.findall(pattern, code))


def has_word(text, word):
    return re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def setting_keys():
    rows = re.findall(r"^\| `([\w.]+)` \| (\S+)", PAGES["settings.md"].read_text(), re.MULTILINE)
    return {key for key, _ in rows} | {f"{key}_file" for key, type in rows if type == "SECRET"}


def test_the_settings_page_is_current(lab):
    printed = lab.run([program("aftercommit"), "settings"]).stdout
    assert printed == PAGES["settings.md"].read_text(), "run: aftercommit settings > docs/settings.md"


def test_every_link_leads_somewhere_and_every_page_is_listed():
    for page, text in TEXTS.items():
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"
    readme = PAGES["README.md"]
    assert [page.name for page in TEXTS if page != readme and page.name not in TEXTS[readme]] == []


def test_every_fenced_block_is_used_by_a_test():
    used = {find(*name) for name in NOT_RUN}
    for path in (ROOT / "tests/system").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "block":
                used.add(find(*map(ast.literal_eval, node.args)))
    for name, path in PAGES.items():
        assert len(re.findall("```|~~~", TEXTS[path])) == 2 * len(blocks(name)), f"{name} has an odd fence"
    unused = [f"{each.page}:{each.line}" for page in PAGES for each in blocks(page) if each not in used]
    assert unused == [], "run each in a test, by harness.manual.block(); see docs/testing.md"


def test_the_programs_commands_and_flags_exist(lab):
    settings = " ".join("--" + re.sub(r"[._]", "-", key) for key in setting_keys())

    @functools.cache
    def help_of(command):
        return lab.run([program("aftercommit"), command, "--help"]).stdout + settings

    calls = list(mentions(r"(?m)(?:^|[`/]|\$ |&& |: )aftercommit ([a-z]+)\b([^`\n|#]*)"))
    assert len(calls) > 30
    for page, (command, rest) in calls:
        for flag in re.findall(r"(?<!\S)--[a-z-]+", rest):
            assert has_word(help_of(command), flag), f"{page}: aftercommit {command} {flag}"
        assert help_of(command)


def test_the_scripts_and_their_flags_exist():
    for page, (name, rest) in mentions(r"\./run ([a-z-]+)([^`\n&#]*)"):
        code = (ROOT / f"scripts/{name}.sh").read_text()
        for module in re.findall(r"(?: -m|run_module) ([\w.]+)", code):
            code += sources(f"tests/{module.replace('.', '/')}/*.py", f"tests/{module.replace('.', '/')}.py")
        for flag in re.findall(r"(?<!\S)--[a-z-]+", rest):
            assert has_word(code, flag), f"{page}: ./run {name} {flag}"


def test_the_settings_functions_and_tests_exist():
    keys = setting_keys()
    variables = " ".join("AFTERCOMMIT_" + key.upper().replace(".", "_") for key in keys)
    tests = sources("tests/**/*.py")
    lookalikes = sources("deploy/kubernetes/chart/templates/*", "sidecar/trace/*.c")
    for pattern, known in {
        r"\bAFTERCOMMIT_(?!TEST_)\w+": variables + sources("CMakeLists.txt"),
        r"\bAFTERCOMMIT_TEST_\w+": tests + sources("scripts/*"),
        r"^`((?:relay|rpc|admin|owner|ownership|check|retry)\.\w+)[`:]": " ".join(keys) + lookalikes,
        r"\b(?:ac|AC)_\w+": sources("sdk/include/**/*.h"),
        r"\baftercommit\.(\w+)\(|\b(inbox_\w+)": sources("sdk/**/*.sql", "sidecar/**/*.sql"),
        r"^`(test_\w{5,})`": tests,
    }.items():
        names = [(page, "".join(found)) for page, found in mentions(pattern)]
        assert names, pattern
        assert [(page, name) for page, name in names if not has_word(known, name)] == []
    for page, path in mentions(r"^`(\w+/test_\w+\.py)`"):
        assert (ROOT / "tests/system" / path).exists(), f"{page}: {path}"
    for page, path in mentions(
        r"(?<![\w/.-])(?:deploy|docs|proto|sdk|sidecar|tests)/[a-z0-9_/.D-]*(?=[`\s])"
    ):
        assert (ROOT / path).exists(), f"{page}: {path}"
