import pytest

from system.consumer.shop import Shop


@pytest.fixture
def shop(lab):
    return Shop(lab)
