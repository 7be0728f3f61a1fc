"""Who can reach the Outbox service."""

import os
import stat

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from harness import free_port, wait_until
from system.rpc.calls import Code, Outbox, fails, passes, scenario, sql, stored


class Authority:
    def __init__(self, lab, name):
        self._lab = lab
        self.cert, self.key = self._make(name)

    def _make(self, name, *options):
        cert, key = self._lab.folder / f"{name}.crt", self._lab.folder / f"{name}.key"
        self._lab.run(
            [
                "openssl",
                "req",
                "-x509",
                "-newkey",
                "ec",
                "-pkeyopt",
                "ec_paramgen_curve:P-256",
                "-nodes",
                "-subj",
                f"/CN={name}",
                "-out",
                cert,
                "-keyout",
                key,
                *options,
            ]
        )
        return cert, key

    def issue(self, name):
        return self._make(
            name,
            "-CA",
            self.cert,
            "-CAkey",
            self.key,
            "-addext",
            "subjectAltName=IP:127.0.0.1",
            "-addext",
            "basicConstraints=CA:FALSE",
        )


def over_tcp(lab, sidecar, authority=None, identity=(None, None)):
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    if authority:
        cert, key = (path and path.read_bytes() for path in identity)
        credentials = grpc.ssl_channel_credentials(authority.cert.read_bytes(), key, cert)
        channel = grpc.secure_channel(sidecar.settings["listen"], credentials, options)
    else:
        channel = grpc.insecure_channel(sidecar.settings["listen"], options)
    lab.defer(channel.close)
    return channel


def answer(sidecar, channel, token=None):
    metadata = token and [("authorization", f"Bearer {token}")]
    return Outbox(sidecar, channel).commit(sql("select 1"), metadata=metadata, future=True).code()


def refusal(lab, **settings):
    sidecar = lab.sidecar(ready=False, **settings)
    assert sidecar.wait() != 0
    return sidecar.log


def test_the_socket_is_private_and_never_taken_over(lab, db):
    path = lab.sockets / "odd %41?#.sock"
    mask = os.umask(0)
    try:
        first = lab.sidecar(socket=path)
    finally:
        os.umask(mask)
    assert stat.S_IMODE(path.stat().st_mode) == 0o660
    assert "another process is using it" in refusal(lab, socket=path)
    first.kill()
    first.settings["socket_access"] = "all"
    passes(scenario(lab, first.start(), "one_order"))
    assert stat.S_IMODE(path.stat().st_mode) == 0o666
    (lab.sockets / "file").write_text("kept")
    assert "is not a socket" in refusal(lab, socket=lab.sockets / "file")
    assert "No such file" in refusal(lab, socket=lab.sockets / "missing" / "s")
    assert "longer than" in refusal(lab, socket=lab.sockets / ("s" * 120))


def test_unsafe_listeners_refuse_to_start(lab, db):
    cert, key = Authority(lab, "ca").issue("server")
    _, other_key = Authority(lab, "other").issue("stranger")
    local = f"127.0.0.1:{free_port()}"
    for settings, cause in [
        ({"listen": local}, "without a token or client certificates"),
        ({"listen": local, "tls_cert_file": cert, "tls_key_file": key}, "without a token"),
        ({"listen": "7410", "token": "s3cret"}, "not host:port"),
        ({"listen": local, "tls_client_ca_file": cert}, "needs tls.cert_file"),
        (
            {"listen": local, "token": "s3cret", "tls_cert_file": cert, "tls_key_file": other_key},
            "stranger.key",
        ),
        ({"listen": local, "token_file": lab.folder / "none"}, "No such file"),
    ]:
        log = refusal(lab, **settings)
        assert cause in log and "s3cret" not in log
    lab.sidecar(listen=local, token="s3cret")
    assert "in use" in refusal(lab, listen=local, token="s3cret")


@pytest.mark.threads
def test_r12_tcp_needs_the_current_token(lab, db):
    tokens = lab.folder / "tokens"
    tokens.write_text("\ufeffold%41\r\n")
    sidecar = lab.sidecar(listen=f"127.0.0.1:{free_port()}", token_file=tokens)
    tcp = over_tcp(lab, sidecar)
    assert [answer(sidecar, tcp, token) for token in (None, "old", "old%41x")] == [Code.UNAUTHENTICATED] * 3
    with fails(Code.UNAUTHENTICATED):
        Outbox(sidecar, tcp).transact().step(begin={})
    assert answer(sidecar, tcp, "old%41") == answer(sidecar, sidecar.channel()) == Code.OK
    health_pb2_grpc.HealthStub(tcp).Check(health_pb2.HealthCheckRequest())
    passes(scenario(lab, sidecar, "one_order", ADDRESS=sidecar.settings["listen"], TOKEN_FILE=tokens))
    tokens.write_text("new \r\n\nold%41\n")
    wait_until(lambda: answer(sidecar, tcp, "new") == answer(sidecar, tcp, "old%41") == Code.OK)
    tokens.write_text("new")
    wait_until(
        lambda: (
            (answer(sidecar, tcp, "old%41"), answer(sidecar, tcp, "new")) == (Code.UNAUTHENTICATED, Code.OK)
        )
    )
    tokens.unlink()
    wait_until(lambda: answer(sidecar, tcp, "new") == Code.UNAUTHENTICATED)
    assert "old%41" not in sidecar.log


def test_tls_works_with_a_token_alone(lab, db):
    authority = Authority(lab, "ca")
    cert, key = authority.issue("server")
    sidecar = lab.sidecar(listen=f"127.0.0.1:{free_port()}", tls_cert_file=cert, tls_key_file=key, token="t")
    secure = over_tcp(lab, sidecar, authority)
    assert (answer(sidecar, secure), answer(sidecar, secure, "t")) == (Code.UNAUTHENTICATED, Code.OK)
    assert answer(sidecar, over_tcp(lab, sidecar), "t") == Code.UNAVAILABLE
    (lab.folder / "token").write_text("t\n")
    files = {"CA_FILE": authority.cert, "TOKEN_FILE": lab.folder / "token"}
    passes(scenario(lab, sidecar, "one_order", ADDRESS=sidecar.settings["listen"], **files))


def test_r12_certificates_rotate_without_a_restart(lab, db):
    old, new = Authority(lab, "old"), Authority(lab, "new")
    old_client, new_client = old.issue("old-client"), new.issue("new-client")
    cert, key = old.issue("server")
    trusted = lab.folder / "trusted.crt"
    trusted.write_bytes(old.cert.read_bytes())
    sidecar = lab.sidecar(
        listen=f"127.0.0.1:{free_port()}", tls_cert_file=cert, tls_key_file=key, tls_client_ca_file=trusted
    )

    def tried(*credentials):
        return answer(sidecar, over_tcp(lab, sidecar, *credentials))

    assert tried(old, old_client) == Code.OK
    assert tried() == tried(old) == tried(old, new_client) == Code.UNAVAILABLE
    next_cert, next_key = new.issue("next")
    cert.write_bytes(next_cert.read_bytes())
    assert tried(old, old_client) == Code.OK
    assert "keeping the old TLS files" in sidecar.log
    key.write_bytes(next_key.read_bytes())
    trusted.write_bytes(new.cert.read_bytes())
    assert tried(new, new_client) == Code.OK
    assert tried(new, old_client) == Code.UNAVAILABLE
    files = {"ADDRESS": sidecar.settings["listen"], "CERT_FILE": new_client[0], "KEY_FILE": new_client[1]}
    passes(scenario(lab, sidecar, "no_connection", CA_FILE=old.cert, **files))
    passes(scenario(lab, sidecar, "one_order", CA_FILE=new.cert, **files))
    assert stored(db) == [1]
