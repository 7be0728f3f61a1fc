"""The fixtures of the system tests. See docs/testing.md."""

import functools
import os
import shutil
import signal
import tempfile

import pytest

from harness.build import generate_stubs
from harness.kafka import KafkaClient
from harness.lab import Lab
from harness.manual import Desk
from stack.servers import Stack

STACK = "AFTERCOMMIT_TEST_STACK"
pytest.register_assert_rewrite("system.operate.tools")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    """Runs before xdist starts its workers, which find the servers through the variable."""
    config = session.config
    if hasattr(config, "workerinput"):
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    generate_stubs()
    if STACK not in os.environ and not config.option.collectonly:
        folder = os.environ[STACK] = tempfile.mkdtemp(prefix="aftercommit-stack-")
        config.add_cleanup(lambda: shutil.rmtree(folder))
        config.add_cleanup(Stack.up(folder, light=True).down)


@functools.cache
def shared_servers():
    stack = Stack(os.environ[STACK])
    return stack.postgres, KafkaClient(stack.kafka.brokers)


@pytest.fixture(autouse=True)
def lab(tmp_path_factory, monkeypatch):
    lab = Lab(tmp_path_factory.mktemp("lab"), shared_servers)
    for name, options in lab.sanitizer_options().items():
        monkeypatch.setenv(name, options)
    yield lab
    lab.close()


@pytest.fixture
def db(lab):
    return lab.db


@pytest.fixture
def kafka(lab):
    return lab.kafka


@pytest.fixture
def source(lab):
    """The service's name, which no other test has. It owns the topics `source` and `source.*`."""
    return lab.source


@pytest.fixture
def sidecar(lab):
    """A ready sidecar with default settings."""
    return lab.sidecar()


@pytest.fixture
def migrated(lab):
    """A sidecar that has installed the schema but does not run."""
    sidecar = lab.sidecar(start=False)
    sidecar.cli("migrate")
    return sidecar


@pytest.fixture
def desk(lab):
    return Desk(lab)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when != "teardown" and "lab" in getattr(item, "funcargs", {}):
        report.sections += item.funcargs["lab"].logs()
    return report
