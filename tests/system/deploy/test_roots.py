"""The image, the package and the README's commands, each in a Debian that has nothing else."""

import contextlib
import os
import re
import shlex
import subprocess
from pathlib import Path

import psycopg
import pytest
import yaml

from harness import ROOT, free_port, install
from harness.manual import block
from harness.sidecar import variable
from system.deploy import dockerfile, sandbox
from system.deploy.roots import Root, copy
from system.security.broker import PASSWORD, USER, SecuredKafka

pytestmark = [pytest.mark.roots, pytest.mark.timeout(7200)]


def check_main_job(lab, sidecar, kafka):
    def emit():
        with contextlib.suppress(psycopg.DatabaseError):
            return lab.db.emit(lab.source)

    id = sidecar.wait_for(emit, what="the schema and the topic's registration")
    assert [record.id for record in kafka.wait_for(lab.source)] == [id]


def test_the_image_is_small_and_publishes_with_scram_over_tls(lab):
    image = dockerfile.build(lab)
    megabytes = int(
        subprocess.check_output(["du", "--summarize", "--block-size=MB", image.folder]).split(b"MB")[0]
    )
    print(f"The image takes {megabytes} MB.")
    assert megabytes < 60
    assert "Package: librdkafka1\n" in (image / "var/lib/dpkg/status").read_text()
    assert (image / "usr/share/doc/librdkafka1/copyright").exists()

    kafka = SecuredKafka(lab.folder)
    lab.defer(kafka.destroy)
    kafka.start().set_scram_password("SCRAM-SHA-256", PASSWORD)
    kafka.allow("ALL", f"{lab.source}*")
    kafka.allow("ALL", "aftercommit*", "TRANSACTIONAL_ID")
    # The broker is trusted through the image's own bundle, as one with a public certificate would be.
    with (image / "etc/ssl/certs/ca-certificates.crt").open("a") as bundle:
        bundle.write(kafka.authority.certificate.read_text())
    copy(Path("/etc/hosts").resolve(), image / "etc/hosts")  # As an engine does.
    properties = {"security.protocol": "SASL_SSL", "sasl.mechanism": "SCRAM-SHA-256", "sasl.username": USER}
    (image / "etc/config.yaml").write_text(yaml.safe_dump({"kafka": {"properties": properties}}))
    settings = {
        "config": "/etc/config.yaml",
        "source": lab.source,
        "database_url": lab.db.url.replace("127.0.0.1", "localhost"),
        "kafka_brokers": kafka.brokers,
        "kafka_password": PASSWORD,
        "relay_cursor_topic": f"{lab.source}-cursor",
        "relay_transactional_id": "aftercommit-image",
        "ownership_topic": f"{lab.source}-owners",
        "admin_listen": f"127.0.0.1:{free_port()}",
    }
    user, env, command = dockerfile.settings()
    env |= {variable(name): value for name, value in settings.items()}
    sidecar = lab.spawn(image.command(command, user, env), name="aftercommit")
    check_main_job(lab, sidecar, kafka.admin)
    sidecar.wait_for((image / env["AFTERCOMMIT_SOCKET"]).is_socket, what="the socket")
    assert lab.source in lab.run(image.command(["aftercommit", "status"], user, env), check=False).stdout
    assert sidecar.stop() == 0


def read_unit(root, instance):
    """Each setting's value, with systemd's specifiers filled in."""
    text = (root / "usr/lib/systemd/system/aftercommit@.service").read_text()
    specifiers = {"%i": instance, "%t": "/run", "%d": f"/run/credentials/aftercommit@{instance}.service"}
    text = re.sub("%.", lambda found: specifiers[found[0]], text)
    return dict(re.findall(r"^(\w+)=(.*)", text, re.MULTILINE)), specifiers["%d"]


def system_calls(group):
    names = subprocess.check_output(["systemd-analyze", "syscall-filter", group], text=True)
    names = re.findall(r"^ +([@\w-]+)$", names, re.MULTILINE)
    return {call for name in names for call in (system_calls(name) if name[0] == "@" else [name])}


def test_the_package_installs_with_apt_and_runs_as_its_unit_says(lab):
    root = Root(lab, lab.folder / "root").fill("bookworm")
    lab.run([ROOT / "run", "package", root / "packages"], timeout=1800)
    root.shell("apt-get update; apt-get install -y --no-install-recommends /packages/aftercommit_*.deb")

    unit, credentials = read_unit(root, "orders")
    credential, config = unit["LoadCredential"].split(":")
    settings = {
        "source": lab.source,
        "database": {"url": lab.db.url},
        "kafka": {"brokers": lab.kafka.brokers},
    }
    settings |= {"admin": {"listen": "off"}, "ownership": {"topic": f"{lab.source}-owners"}}
    (root / config).parent.mkdir()
    (root / config).write_text(yaml.safe_dump(settings))
    owner = f"-o {unit['User']} -g {unit['Group']}"
    root.shell(f"""
        groupadd orders; useradd -g orders service; useradd stranger; useradd -g {unit["Group"]} {unit["User"]}
        install -D -m 400 {owner} {config} {credentials}/{credential}; chmod 600 {config}
        install -d -m {unit["RuntimeDirectoryMode"]} {owner} /run/{unit["RuntimeDirectory"]}""")
    env = dict(word.split("=", 1) for word in shlex.split(unit["Environment"]))
    install("apt", "strace", "systemd")
    trace = lab.folder / "trace"
    command = root.command(shlex.split(unit["ExecStart"]), unit["User"], env)
    sidecar = lab.spawn(["strace", "--follow-forks", "--output", trace, *command], name="aftercommit")
    lab.defer(lambda: sandbox.stop(sidecar))
    check_main_job(lab, sidecar, lab.kafka)
    sidecar.wait_for((root / env["AFTERCOMMIT_SOCKET"]).is_socket, what="the socket")
    for user, status in {"service": 0, "stranger": 1}.items():
        may_call = root.command(["test", "-w", env["AFTERCOMMIT_SOCKET"]], user)
        assert lab.run(may_call, check=False).returncode == status
    assert sandbox.stop(sidecar) == 0

    calls = trace.read_text().partition('execve("/usr/bin/aftercommit"')[2]
    assert {"accept4", "sendmsg"} & (made := set(re.findall(r"^\d+ +(\w+)\(", calls, re.MULTILINE)))
    assert made - system_calls(unit["SystemCallFilter"]) == set()
    assert set(re.findall(r" socket\((\w+)", calls)) <= set(unit["RestrictAddressFamilies"].split())

    root.shell("apt-get install -y --no-install-recommends /packages/lib*.deb gcc libc6-dev")
    copy(ROOT / "sdk/examples/consume.c", root / "consume.c")
    root.shell("cc consume.c $(pkg-config --cflags --libs aftercommit)")


def test_the_readmes_commands_work_for_a_user_with_sudo(lab):
    """AFTERCOMMIT_TEST_ROOT names a folder to keep the root in, and AFTERCOMMIT_TEST_INNER has options for its pytest."""
    root = Root(lab, Path(os.environ.get("AFTERCOMMIT_TEST_ROOT", lab.folder / "root")))
    if not (root / "home/user").exists():
        root.fill("bookworm").shell("""
            apt-get update; apt-get install -y --no-install-recommends sudo git ca-certificates
            echo 'user ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/user; useradd --create-home user""")
    lab.run(["git", "-C", ROOT, "bundle", "create", root / "source.bundle", "HEAD"])
    env = {"HOME": "/home/user", "USER": "user", "PATH": "/usr/local/bin:/usr/bin", "LANG": "C.UTF-8"}
    env["PYTEST_ADDOPTS"] = os.environ.get("AFTERCOMMIT_TEST_INNER", "")
    checkout = (
        "git init -q ~/aftercommit; cd ~/aftercommit; git fetch -q /source.bundle; git checkout -q FETCH_HEAD"
    )
    root.shell(checkout, "user", env)

    demo, test = re.findall(r"^(\./run \w+) +#", (ROOT / "README.md").read_text(), re.MULTILINE)[:2]
    assert "found every committed order once" in root.shell(f"cd ~/aftercommit; {demo}", "user", env).stdout
    report = root.shell(f"cd ~/aftercommit; {test}", "user", env, timeout=7000).stdout
    print(*re.findall(r".*(?:tests passed|\d+ passed).*", report), sep="\n")
    assert re.search(r"= \d+ passed", report)

    installing = block("install.md", "./run package")
    root.shell(f"cd ~/aftercommit; yes | (\n{installing})\naftercommit --version", "user", env)
    root.shell("apt-get purge -y aftercommit libaftercommit0 libaftercommit-dev")
