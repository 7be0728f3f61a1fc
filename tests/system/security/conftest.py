import pytest

from system.security.broker import SecuredKafka
from system.security.provider import Provider
from system.security.service import Service


@pytest.fixture(scope="package")
def secured(tmp_path_factory):
    kafka = SecuredKafka(tmp_path_factory.mktemp("secured"))
    try:
        yield kafka.start()
    finally:
        kafka.destroy()


@pytest.fixture
def service(lab, secured):
    return Service(lab, secured)


@pytest.fixture
def provider(lab, secured):
    return Provider(lab, secured.authority.issue("provider"))
