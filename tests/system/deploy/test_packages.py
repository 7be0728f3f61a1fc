"""A build from a git URL, its packages, and programs on the SDK, all outside the checkout."""

import re
import shlex
import shutil
import subprocess

import psycopg
import pytest

from harness import ROOT, install

PROJECT = """
cmake_minimum_required(VERSION 4.4)
project(user C CXX)
add_compile_options(-Wall -Wextra -Werror)
{}
add_executable(commit commit.c)
add_executable(consume consume.c)
add_executable(from_cxx main.cpp)
target_link_libraries(commit Aftercommit::aftercommit_static)
target_link_libraries(consume Aftercommit::aftercommit)
target_link_libraries(from_cxx Aftercommit::aftercommit)
"""
FIND = "find_package(Aftercommit 0.1 REQUIRED COMPONENTS static)"
FETCH = f"""
include(FetchContent)
FetchContent_Declare(Aftercommit GIT_REPOSITORY file://{ROOT} GIT_TAG {{}})
FetchContent_MakeAvailable(Aftercommit)
"""
SHIPPED = "select 1 from shipments where order_id = %s"
CXX = "#include <aftercommit.h>\nint main() { ac_set_logger(nullptr, AC_LOG_ERROR, nullptr); }\n"


def shell(lab, script, **options):
    return lab.run(["bash", "-ec", script], timeout=1200, **options).stdout


def user_project(lab, name, how=""):
    folder = lab.folder / name
    folder.mkdir()
    for example in ("commit.c", "consume.c"):
        shutil.copy(ROOT / "sdk/examples" / example, folder)
    (folder / "main.cpp").write_text(CXX)
    (folder / "CMakeLists.txt").write_text(PROJECT.format(how))
    return folder


def check_contents(lab, packages, usr):
    [program] = packages.glob("aftercommit_*.deb")
    needs = shell(lab, f"dpkg-deb --field {program} Depends")
    assert {"libpq5", "librdkafka1", "libprotobuf-c1"} <= set(re.findall(r"[\w.+-]+", needs))
    assert "libaftercommit0" in shell(lab, f"apt-get install --simulate {packages}/*.deb")
    for path, text in {
        "share/man/man1/aftercommit.1": "reconcile",
        "share/bash-completion/completions/aftercommit": "reconcile",
        "share/aftercommit/proto/aftercommit/v1/outbox.proto": "rpc Commit",
    }.items():
        assert text in (usr / path).read_text()
    exported = shell(lab, f"nm --dynamic --defined-only --just-symbols {usr}/lib/*/libaftercommit.so").split()
    assert "ac_commit" in exported
    assert [symbol for symbol in exported if not symbol.startswith("ac_")] == []

    unit = lab.folder / "aftercommit@orders.service"
    text = (usr / "lib/systemd/system/aftercommit@.service").read_text()
    unit.write_text(text.replace("ExecStart=", f"ExecStart={usr}/bin/"))
    install("apt", "systemd")
    assert lab.run(["systemd-analyze", "verify", "--man=no", unit]).log == ""


def check_main_job(lab, usr, programs):
    install("postgres")
    env = {"AFTERCOMMIT_SOCKET": str(lab.sockets / "rpc.sock")}
    dev = lab.spawn([usr / "bin/aftercommit", "dev", "--source=orders", "--admin-listen=off"], env)
    dev.wait_log("Ctrl-C")
    env |= dict(
        shlex.split(line)[1].split("=", 1) for line in dev.stdout.splitlines() if line.startswith("export")
    )
    env["LD_LIBRARY_PATH"] = str(next(usr.glob("lib/*/libaftercommit.so")).parent)
    with psycopg.connect(env["AFTERCOMMIT_DATABASE_URL"], autocommit=True) as db:
        db.execute("create table orders (id text primary key); create table shipments (order_id text)")
        for folder in programs:
            lab.run([folder / "from_cxx"], env)
            lab.run([folder / "commit", folder.name], env)
            consumer = lab.spawn([folder / "consume"], env)
            consumer.wait_for(lambda name=folder.name: db.execute(SHIPPED, [name]).fetchone(), 120)
            consumer.stop()
        assert db.execute("select count(*) from shipments").fetchone() == (len(programs),)
    assert dev.stop() == 0


@pytest.mark.timeout(1500)
def test_packages_from_a_git_url_run_the_main_job(lab):
    commit = subprocess.check_output(["git", "-C", ROOT, "rev-parse", "HEAD"], text=True).strip()
    packages, usr = lab.folder / "packages", lab.folder / "root/usr"
    shell(
        lab, f"git clone -q file://{ROOT} clone; clone/run package {packages}; rm -rf clone", cwd=lab.folder
    )
    shell(lab, f"for each in {packages}/*.deb; do dpkg-deb --extract $each {usr.parent}; done")
    check_contents(lab, packages, usr)

    plain = user_project(lab, "pkg-config")
    shell(
        lab,
        f"flags=$(PKG_CONFIG_PATH=$(echo {usr}/lib/*/pkgconfig) pkg-config --cflags --libs aftercommit)\n"
        "cc commit.c -o commit $flags; cc consume.c -o consume $flags; c++ main.cpp -o from_cxx $flags",
        cwd=plain,
    )
    found, fetched = user_project(lab, "found", FIND), user_project(lab, "fetched", FETCH.format(commit))
    shell(lab, f"cmake -G Ninja -DCMAKE_PREFIX_PATH={usr} . && ninja", cwd=found)
    shell(lab, "cmake -G Ninja . && ninja", cwd=fetched)
    check_main_job(lab, usr, [plain, found, fetched])
