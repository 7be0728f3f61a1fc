"""R12: credentials change under a running sidecar, for its relay and its subscription, and the old ones end."""

import time

import pytest

from harness import wait_until
from system.security.broker import NEXT_PASSWORD, USER
from system.security.provider import make_token

pytestmark = pytest.mark.threads


def rotate_password(service):
    service.file("password", NEXT_PASSWORD)
    service.kafka.lead_to("SASLNEXT")


def rotate_certificate(service):
    identity = service.kafka.next_authority.issue(USER)
    service.file("certificate", identity.certificate)
    service.file("key", identity.key)
    service.kafka.lead_to("TLSNEXT")


def test_r12_kafka_password_rotates_while_idle(service):
    sidecar = service.subscribe().with_password(log_level="debug")
    service.prove_delivery()
    rotate_password(service)
    service.prove_delivery()
    assert "Invalid username or password" not in sidecar.log, "the old password is never tried"


def test_r12_kafka_certificate_rotates_while_idle(service, secured):
    service.subscribe().with_certificate(secured.authority.issue(USER))
    service.prove_delivery()
    rotate_certificate(service)
    service.prove_delivery()


def test_r12_kafka_certificate_rotates_under_load_without_loss_or_repeat(service, secured, lab):
    service.with_certificate(secured.authority.issue(USER), relay_timeout="3s")
    writers = lab.writers(kafka=secured.admin, count=2, rate=100)
    writers.advance(50)
    secured.admin.wait_for(service.topic)
    rotate_certificate(service)
    writers.advance(50)
    writers.verify()


def test_r12_half_rotated_certificate_leaves_the_old_one_in_use(service, secured):
    sidecar = service.with_certificate(secured.authority.issue(USER))
    service.prove_delivery()
    identity = secured.authority.issue(USER)
    service.file("certificate", identity.certificate)
    sidecar.wait_log("keeping the old Kafka certificates")
    service.prove_delivery()
    service.file("key", identity.key)
    sidecar.wait_log("the Kafka certificates have changed")
    service.prove_delivery()


def test_r12_token_file_rotates_while_idle(service, secured):
    """Tokens are short, and renewed as by an agent, until one round has gone through."""
    expiry = 0

    def renew():
        nonlocal expiry
        expiry = time.time() + 4
        return make_token(4)

    service.subscribe().with_token(renew())
    first = service.lab.background(service.prove_delivery)
    wait_until(lambda: service.file("token", renew()) and first.done(), 150, interval=0.2)
    first.result()
    service.file("token", make_token(3600))
    wait_until(lambda: time.time() > expiry)
    secured.gate.cut()
    service.prove_delivery()


def test_r12_oidc_token_and_client_secret_rotate_while_idle(service, secured, provider):
    provider.life_s = 6
    service.subscribe().with_oidc(provider)
    service.prove_delivery()
    provider.secret = "s3cret-next"
    service.file("client-secret", provider.secret)
    provider.life_s = 3600
    expiry = time.time() + 6
    wait_until(lambda: time.time() > expiry)
    secured.gate.cut()
    service.prove_delivery()
    assert len(provider.tokens) > 1
