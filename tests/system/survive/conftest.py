"""The delivery modes, and private Kafka clusters that the tests of one file break in turn."""

import pytest

from harness.lab import Lab
from system.survive.clusters import breakable


@pytest.fixture(params=["exactly-once", pytest.param("at-least-once", marks=pytest.mark.soak)])
def delivery(request):
    """CI runs the second mode only in the tests where it takes a path of its own."""
    return request.param


@pytest.fixture(scope="module")
def module_lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("module"))
    yield lab
    lab.close()


def mend(cluster):
    for node in cluster.nodes:
        node.thaw()
        node.proxy.heal()
    cluster.start()


@pytest.fixture(scope="module")
def one_broker(module_lab):
    return breakable(module_lab, 1)


@pytest.fixture
def broker(one_broker):
    """One node behind `nodes[0].proxy`; its `client` goes around the proxy."""
    yield one_broker
    mend(one_broker)


@pytest.fixture(scope="module")
def three_brokers(module_lab):
    return breakable(module_lab, 3)


@pytest.fixture
def brokers(three_brokers):
    """Like `broker`, with three nodes."""
    yield three_brokers
    mend(three_brokers)
