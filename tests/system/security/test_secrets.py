"""No secret in logs, errors, status or the process's arguments. Every secret here holds `s3cret`."""

from pathlib import Path

import pytest

from system.security.broker import NEXT_PASSWORD, PASSWORD, USER
from system.security.provider import make_token
from system.security.service import status_text

TALKATIVE = {"log_level": "debug", "properties": {"debug": "conf,security,broker,protocol"}}


def shown_by(sidecar, db):
    stored = db.rows(
        "select s::text from aftercommit.sidecar s union all select n::text from aftercommit.notice n"
    )
    return (
        sidecar.log + status_text(sidecar) + sidecar.cli("doctor", check=False, timeout=120).log + str(stored)
    )


def test_password_stays_out_of_debug_logs_and_status(service, secured, db):
    sidecar = service.with_password(relay_timeout="2s", **TALKATIVE)
    service.prove_delivery()
    secured.lead_to("SASLNEXT")
    sidecar.wait_log("the relay is failing.*Invalid username or password")
    shown = status_text(sidecar)
    service.file("password", NEXT_PASSWORD)
    service.prove_delivery()
    assert "librdkafka: CONF" in sidecar.log
    assert "s3cret" not in shown + shown_by(sidecar, db)


def test_token_and_client_secret_stay_out_of_debug_logs_and_status(service, provider, db):
    sidecar = service.with_oidc(provider, **TALKATIVE)
    service.prove_delivery()
    shown = shown_by(sidecar, db)
    assert "s3cret" not in shown
    assert not any(token.split(".")[1] in shown for token in provider.tokens)


@pytest.mark.parametrize(
    "token", [make_token(-60), "s3cret-no-jwt", "s3cret\x01"], ids=["old", "foreign", "binary"]
)
def test_refused_token_is_not_quoted(service, token):
    sidecar = service.with_token(token, relay_timeout="3s", **TALKATIVE)
    sidecar.wait_log("the relay is failing.*token")
    assert token.strip(".").split(".")[-1][:6] not in sidecar.log + status_text(sidecar)


def test_private_key_in_the_properties_stays_out_of_debug_logs(service, secured, db):
    certificate, key = (path.read_text() for path in secured.authority.issue(USER))
    properties = {"ssl.certificate.pem": certificate, "ssl.key.pem": key} | TALKATIVE["properties"]
    sidecar = service.start("TLS", properties, log_level="debug")
    service.prove_delivery()
    assert key.splitlines()[2] not in sidecar.log + status_text(sidecar)


def test_secrets_in_flags_are_hidden_from_the_process_list(service, db):
    escaped = PASSWORD.replace(";", "\\;")
    flags = [
        f"--database-url={db.url.replace('@', ':s3cret-url@')}",
        *("--database-password", "s3cret-database"),
        *("--kafka-properties", f"sasl.mechanism=PLAIN;sasl.username={USER};sasl.password={escaped}"),
    ]
    sidecar = service.start("SASL", {}, args=flags, database_url=None)
    service.prove_delivery()
    arguments = Path(f"/proc/{sidecar.pid}/cmdline").read_text()
    assert "--database-password" in arguments and "s3cret" not in arguments


SASL = "security.protocol=sasl_ssl;sasl.mechanism=PLAIN;sasl.username=u"
SLIPS = {
    "at in URL": ({"database_url": "postgresql://u:x@s3cret@127.0.0.1/db"}, "percent-encoded"),
    "slash in URL": ({"database_url": "postgresql://u:s3cret/s3cret@127.0.0.1/db"}, "percent-encoded"),
    "digits and slash in URL": (
        {"database_url": "postgresql://127.0.0.1:1/s3cret@127.0.0.1/db"},
        "percent-encoded",
    ),
    "percent in URL": ({"database_url": "postgresql://u:s3cret%zz@127.0.0.1/db"}, "percent-encoded"),
    "JDBC URL": ({"database_url": "jdbc:postgresql://127.0.0.1/db?password=s3cret"}, "malformed"),
    "space in password": ({"database_url": "host=127.0.0.1 password=x s3cret"}, "malformed"),
    "URL as a file": (
        {"database_url": None, "database_url_file": "postgresql://u:s3cret@h/db"},
        "could not open",
    ),
    "URL as a duration": ({"relay_lease": "postgresql://u:s3cret@h/db"}, "is not a duration"),
    "password in brokers": ({"kafka_brokers": "u:s3cret@127.0.0.1:1"}, "takes no user name or password"),
    "commas": ({"kafka_properties": "security.protocol=sasl_ssl,sasl.password=s3cret"}, "with semicolons"),
    "spaces": ({"kafka_properties": f"{SASL} sasl.password=s3cret"}, "with semicolons"),
    "colon": ({"kafka_properties": f"{SASL};sasl.password: s3cret=="}, 'after "sasl.username"'),
    "semicolon": ({"kafka_properties": f"{SASL};sasl.password=x;s3cret"}, "\\;"),
    "semicolon and equals": ({"kafka_properties": f"{SASL};sasl.password=x;s3cret=y"}, "\\;"),
    "JAAS": ({"kafka_properties": 'sasl.jaas.config=Module required password="s3cret"'}, "JAAS"),
    "YAML": ({"config": 'kafka:\n  password: "s3cret\n'}, "not valid YAML"),
    "YAML without a space": ({"config": "kafka: {password:s3cret}\n"}, "unknown key"),
    "flag without a space": ({"args": ["--kafka-password:s3cret"]}, "unknown flag"),
    "flag in quotes": ({"args": ["--kafka-password s3cret"]}, "unknown flag"),
}


@pytest.mark.parametrize(("settings", "complaint"), SLIPS.values(), ids=SLIPS)
def test_mistyped_secret_is_explained_but_not_quoted(lab, settings, complaint):
    unused = {"database_url": "postgresql://127.0.0.1:1/db", "kafka_brokers": "127.0.0.1:1"}
    sidecar = lab.sidecar(ready=False, log_level="debug", **(unused | settings))
    assert sidecar.wait() != 0
    assert complaint in sidecar.log
    assert "s3cret" not in sidecar.log
