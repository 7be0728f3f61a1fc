import pytest

from harness.manual import block

TABLES = block("incidents.md", "create table orders")


@pytest.fixture
def db(lab):
    lab.db.execute(TABLES)
    return lab.db


@pytest.fixture
def topic(desk):
    """Creates a topic with one partition, so that its order is total."""
    return lambda name, policy="delete": desk.lab.kafka.create_topic(
        desk.topic(name), 1, {"cleanup.policy": policy}
    )
