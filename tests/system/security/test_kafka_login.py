"""Each way of logging in to Kafka, and what a person is told when it fails."""

import ctypes
import re
import subprocess

import pytest

from harness import program
from harness.pki import replace
from system.security.broker import NEXT_PASSWORD, PASSWORD, USER
from system.security.provider import CLIENT_SECRET, make_token
from system.security.service import await_status

SCRAM = ["SCRAM-SHA-256", "SCRAM-SHA-512"]
QUICK = {"relay_timeout": "3s"}


def librdkafka_version():
    libraries = subprocess.run(["ldd", program("aftercommit")], capture_output=True, text=True).stdout
    return ctypes.CDLL(re.search(r"librdkafka\S* => (\S+)", libraries)[1]).rd_kafka_version()


def test_plain_password_file_as_an_editor_saves_it(service):
    service.with_password(f"\ufeff{PASSWORD}\r\n", mechanism="plain")
    service.prove_delivery()


def test_password_with_a_semicolon_in_the_properties_variable(service):
    escaped = PASSWORD.replace(";", "\\;")
    service.start(
        "SASL", {}, kafka_properties=f"sasl.mechanism=PLAIN;sasl.username={USER};sasl.password={escaped}"
    )
    service.prove_delivery()


def test_wrong_password_is_named_while_writes_go_on_and_the_right_one_heals_it(service, db):
    sidecar = service.with_password(NEXT_PASSWORD, **QUICK)
    id = db.emit(service.topic)
    sidecar.wait_log("Invalid username or password.*hint: check sasl.username and the password")
    await_status(sidecar, "Invalid username or password")
    assert sidecar.is_ready()
    service.file("password", PASSWORD)
    service.await_published(id)


def test_client_certificate_with_an_encrypted_key(service, secured):
    identity = secured.authority.issue(USER, password="s3cret-key")
    service.with_certificate(identity, kafka_key_password_file=service.file("key-password", "s3cret-key\n"))
    service.prove_delivery()


def test_client_certificate_of_another_authority_is_refused(service, secured):
    sidecar = service.with_certificate(secured.next_authority.issue(USER), **QUICK)
    sidecar.wait_log("the relay is failing.*(certificate|SSL|ssl)")
    assert not secured.admin.read(service.cursor)


def test_broker_of_another_authority_is_refused(service, secured):
    sidecar = service.with_password(
        properties={"ssl.ca.location": secured.next_authority.certificate}, **QUICK
    )
    sidecar.wait_log("the relay is failing.*certificate verify failed")


def test_broker_under_another_name_is_refused(service, secured):
    brokers = f"localhost:{secured.gate.port}"
    sidecar = service.with_password(
        properties={"broker.address.family": "v4"}, kafka_brokers=brokers, **QUICK
    )
    sidecar.wait_log("the relay is failing.*certificate verify failed")


@pytest.mark.current
@pytest.mark.parametrize("mechanism", SCRAM)
def test_r12_scram_password_rotates(service, secured, mechanism):
    secured.set_scram_password(mechanism, PASSWORD)
    service.subscribe().with_password(mechanism=mechanism)
    service.prove_delivery()
    secured.set_scram_password(mechanism, NEXT_PASSWORD)
    service.file("password", NEXT_PASSWORD)
    secured.gate.cut()
    service.prove_delivery()


def test_scram_works_or_names_the_librdkafka_that_it_needs(service, secured):
    secured.set_scram_password(SCRAM[0], PASSWORD)
    sidecar = service.with_password(mechanism=SCRAM[0], **QUICK)
    if librdkafka_version() < 0x020601FF:
        sidecar.wait_log("hint: SCRAM against Kafka 4 needs librdkafka 2.6.1 or later, and this is 2")
    else:
        service.prove_delivery()


def test_oidc_shares_one_token_and_sends_its_parameters(service, provider):
    service.subscribe().with_oidc(
        provider, kafka_oidc_parameters="scope=kafka write&x", kafka_token_extensions="logicalCluster=lkc-1"
    )
    service.prove_delivery()
    assert provider.forms == [{"grant_type": "client_credentials", "scope": "kafka write&x"}]


def test_slow_login_is_waited_for(service, provider):
    provider.delay_s = 1.5
    sidecar = service.with_oidc(provider, relay_timeout="60s")
    service.prove_delivery()
    assert "could not reach Kafka: Local: Broker transport failure\n" not in sidecar.log


def test_oidc_refusal_is_named_and_the_right_secret_heals_it(service, provider, db):
    sidecar = service.with_oidc(provider, secret="s3cret-wrong", **QUICK)
    id = db.emit(service.topic)
    sidecar.wait_log("could not get an OAuth token: the token endpoint: it answered 401 invalid_client")
    service.file("client-secret", CLIENT_SECRET)
    service.await_published(id)
    assert "s3cret" not in sidecar.log


def test_oidc_endpoint_of_another_authority_gets_no_secret(service, secured, provider):
    sidecar = service.with_oidc(provider, kafka_oidc_ca_file=secured.next_authority.certificate, **QUICK)
    sidecar.wait_log("could not get an OAuth token.*certificate")
    assert not provider.forms and not provider.refusals


def test_token_file_may_come_late(service, lab, db):
    path = lab.folder / "late-token"
    sidecar = service.start("SASL", {}, kafka_token_file=path, **QUICK)
    id = db.emit(service.topic)
    sidecar.wait_log(f'could not get an OAuth token: could not open "{path}"')
    replace(path, make_token(3600) + "\n")
    service.await_published(id)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"kafka_password": "x"}, "the protocol has no SASL"),
        ({"kafka_token_file": "token"}, "the protocol has no SASL"),
        ({"kafka_password": "x", "kafka_properties": "security.protocol=sasl_ssl"}, "set sasl.mechanism"),
        (
            {"kafka_properties": "security.protocol=sasl_ssl;sasl.mechanism=OAUTHBEARER"},
            "nothing gives a token",
        ),
        ({"kafka_properties": "security.protocol=ssl;ssl.ca.location=missing.pem"}, "ssl.ca.location"),
        ({"kafka_oidc_client_id": "orders"}, "needs all of token_url, client_id and client_secret"),
    ],
)
def test_credentials_that_cannot_work_stop_the_start(lab, settings, complaint):
    sidecar = lab.sidecar(start=False, **settings).start(ready=False)
    assert sidecar.wait() != 0
    assert complaint in sidecar.log
