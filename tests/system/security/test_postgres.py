"""PostgreSQL over TLS, with a password or a client certificate that rotates."""

import shutil

import pytest

from harness import wait_until
from harness.manual import block
from harness.pki import Authority, replace
from harness.web import serve
from stack.host import hand_over
from system.security.service import status_text


class SecuredPostgres:
    """The `service` role, a member of the database's owner, must use TLS and log in by `method`."""

    def __init__(self, lab, method):
        self.lab = lab
        self.authority = Authority(lab.folder / "authority")
        self.server = lab.empty_postgres().init(ssl="on", ssl_ca_file="root.crt", fsync="off")
        files = (*self.authority.issue("server"), self.authority.certificate)
        for name, path in zip(("server.crt", "server.key", "root.crt"), files, strict=True):
            hand_over(shutil.copy(path, self.server.data / name))
        rules = [f"hostssl all service all {method}", "host all service all reject", "host all all all trust"]
        (self.server.data / "pg_hba.conf").write_text("\n".join(rules))
        self.db = lab.database(self.server.start())
        self.server.sql(f"""create role service login password 's3cret@first' in role "{self.db.name}";
                            alter role service set role "{self.db.name}" """)

    def url(self, **parameters):
        parameters = {"sslmode": "verify-full", "sslrootcert": self.authority.certificate} | parameters
        return self.db.url_for("service") + "?" + "&".join(f"{k}={v}" for k, v in parameters.items())

    def disconnect(self):
        self.server.sql(
            "select pg_terminate_backend(pid, 30000) from pg_stat_activity where usename = 'service'"
        )

    def prove_publishing(self):
        id = self.db.emit(self.lab.source)
        self.lab.kafka.wait_for(self.lab.source, lambda records: id in [r.id for r in records])
        return id


@pytest.fixture
def postgres(lab):
    return SecuredPostgres(lab, "scram-sha-256")


def test_r12_database_password_rotates_for_the_relay_and_a_subscription(lab, postgres, source):
    handled = []
    url = serve(lab, lambda request, _: handled.append(request.headers["ce-id"]) or (200, ""))
    password = replace(lab.folder / "password", "s3cret@first\n")
    lab.kafka.create_topic(source, 1)
    sidecar = lab.sidecar(
        database_url=postgres.url(),
        database_password_file=password,
        config={"subscriptions": {"audit": {"topics": source, "http": {"url": url}}}},
        log_level="debug",
    )
    first = postgres.prove_publishing()
    wait_until(lambda: first in handled)
    postgres.server.sql("alter role service password 's3cret@next'")
    postgres.disconnect()
    sidecar.wait_log('password authentication failed for user "service"')
    replace(password, "s3cret@next\r\n")
    second = postgres.prove_publishing()
    wait_until(lambda: second in handled)
    assert "s3cret" not in sidecar.log + status_text(sidecar)


def test_r12_database_url_file_rotates(lab, postgres):
    def url_with(password):
        return replace(lab.folder / "url", postgres.url().replace("service@", f"service:{password}@"))

    lab.sidecar(database_url=None, database_url_file=url_with("s3cret%40first"))
    postgres.prove_publishing()
    url_with("next")
    postgres.server.sql("alter role service password 'next'")
    postgres.disconnect()
    postgres.prove_publishing()


def test_r12_database_client_certificate_rotates(lab):
    postgres = SecuredPostgres(lab, "cert")

    def certify(authority):
        identity = authority.issue("service")
        return {
            "sslcert": replace(lab.folder / "certificate", identity.certificate),
            "sslkey": replace(lab.folder / "key", identity.key),
        }

    lab.sidecar(database_url=postgres.url(**certify(postgres.authority)))
    postgres.prove_publishing()
    successor = Authority(lab.folder / "successor")
    certify(successor)
    (postgres.server.data / "root.crt").write_text(successor.certificate.read_text())
    postgres.server.restart()
    postgres.prove_publishing()


def test_database_of_another_authority_is_refused(lab, postgres):
    url = postgres.url(sslrootcert=Authority(lab.folder / "other").certificate)
    sidecar = lab.sidecar(database_url=url, database_password="s3cret@first", ready=False)
    sidecar.wait_log("could not connect to PostgreSQL.*certificate verify failed")
    assert not sidecar.is_ready()


def test_the_manuals_settings(lab, desk, postgres):
    desk.places["postgresql://orders@db/shop"] = postgres.db.url_for("service")
    desk.certify(postgres.authority)
    desk.file("/run/secrets/postgres", "s3cret@first")
    lab.sidecar(database_url=None, env=desk.exports(block("security.md", "verify-full")))
    postgres.prove_publishing()
