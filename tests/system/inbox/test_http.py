"""Subscriptions that call a URL."""

import base64
import email.utils
import json
import secrets
import ssl
import threading
import time
from urllib.parse import unquote_to_bytes

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from harness import free_port
from harness.pki import Authority
from system.inbox.clients import ACK, NAME, Endpoint, consumer, dead_letters

pytestmark = pytest.mark.threads
TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def new_secret():
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def test_a_request_is_a_cloudevent_with_an_idempotency_key(lab, db, kafka, source):
    endpoint, proxy = Endpoint(lab), Endpoint(lab)
    http = {"url": endpoint.url, "headers": {"X-Fixed": "yes"}, "pass_headers": ["tenant"]}
    consumer(lab, http=http, sidecar={"env": {"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}})
    headers = {"tenant": "a", "internal": "b", "traceparent": TRACE}
    id = db.emit(
        source,
        "k",
        "order.created",
        '{"a": "é"}',
        subject="é 1",
        headers=headers,
        content_type="application/json; v=1",
    )
    [request] = endpoint.wait_for(id)
    [record] = kafka.read(source)
    assert (request.path, request.body) == ("/events", '{"a": "é"}'.encode())
    received = {name.lower(): value for name, value in request.headers.items()}
    for transport in ("host", "accept", "content-length", "user-agent"):
        del received[transport]
    assert received == {
        "ce-specversion": "1.0",
        "ce-id": id,
        "ce-source": source,
        "ce-type": "order.created",
        "ce-subject": "%C3%A9%201",
        "ce-time": record.headers["ce_time"],
        "ce-committoken": record.headers["ce_committoken"],
        "ce-partitionkey": "k",
        "content-type": "application/json; v=1",
        "traceparent": TRACE,
        "idempotency-key": id,
        "webhook-id": id,
        "aftercommit-consumer": NAME,
        "aftercommit-topic": source,
        "aftercommit-attempt": "1",
        "x-fixed": "yes",
        "tenant": "a",
    }
    assert not proxy.requests

    kafka.produce(source, [{"key": None, "value": None, "headers": [("id", "foreign")]}])
    [foreign] = endpoint.wait_for("foreign")
    assert (foreign.headers["ce-type"], foreign.headers["ce-source"]) == ("kafka.record", source)
    assert (foreign.headers["aftercommit-tombstone"], foreign.headers["content-type"], foreign.body) == (
        "true",
        None,
        b"",
    )


def test_nothing_in_a_record_can_add_a_header_or_choose_the_url(lab, kafka, source):
    endpoint = Endpoint(lab)
    consumer(lab, http={"url": endpoint.url, "pass_headers": ["tenant"], "credential": "Bearer mine"})
    breakout = b'a\r\nX-Added: 1\r\n\r\nPOST /other HTTP/1.1\r\n"%\x00\xff'
    names = [
        "ce_type",
        "ce_subject",
        "ce_custom",
        "content-type",
        "traceparent",
        "tenant",
        "ce_a\r\nX-Added",
        "ce_b: c",
    ]
    names += ["Host", "Authorization", "Content-Length", "Idempotency-Key", "webhook-signature", "Location"]
    huge = [("ce_id", "huge"), ("ce_subject", "x" * 100_000)]
    records = [[("ce_id", "a\r\nb"), *((name, breakout) for name in names)], huge, [("ce_id", "last")]]
    kafka.produce(
        source,
        [{"key": breakout + bytes([n]), "value": b"body", "headers": h} for n, h in enumerate(records)],
    )

    [request] = endpoint.wait_for("a%0D%0Ab")
    endpoint.wait_for("last")
    assert "headers would exceed" in dead_letters(lab)["huge"]
    assert [(r.path, r.body) for r in endpoint.requests] == [("/events", b"body")] * 2
    headers = request.headers
    assert len(set(headers)) == len(headers)
    assert not {"x-added", "location", "traceparent", "webhook-signature", "ce-b"} & {
        n.lower() for n in headers
    }
    assert headers["authorization"] == "Bearer mine" and headers["idempotency-key"].startswith("a%0D%0Ab@")
    assert headers["content-type"] == "application/octet-stream"
    assert unquote_to_bytes(headers["tenant"]) == unquote_to_bytes(headers["ce-custom"]) == breakout


def test_the_standards_library_verifies_signatures_across_a_rotation(lab, db, source):
    endpoint = Endpoint(lab)
    old, new = new_secret(), new_secret()
    signing, credential = lab.folder / "signing", lab.folder / "credential"
    signing.write_text(f"{old}\r\n")
    credential.write_text("first-key\n")
    files = {"signing_secret_file": str(signing), "credential_file": str(credential)}
    sidecar = consumer(lab, http={"url": endpoint.url, "credential_header": "X-Api-Key", **files})

    [first] = endpoint.wait_for(db.emit(source, payload='{"name": "Zoë"}', id="order.1"))
    assert Webhook(old).verify(first.body, dict(first.headers)) == {"name": "Zoë"}
    for secret, body in [(new, first.body), (old, b'{"name": "Zoe"}')]:
        with pytest.raises(WebhookVerificationError):
            Webhook(secret).verify(body, dict(first.headers))

    signing.write_text(f"{old}\n{new}\n")
    credential.write_text("second-key\n")
    [second] = endpoint.wait_for(db.emit(source))
    assert [Webhook(secret).verify(second.body, dict(second.headers)) for secret in (old, new)] == [{}, {}]
    assert [r.headers["x-api-key"] for r in (first, second)] == ["first-key", "second-key"]
    assert old not in sidecar.log and "first-key" not in sidecar.log


def test_each_status_has_its_documented_meaning(lab, db, source):
    done, final = [200, 201, 202, 204], [400, 413, 415, 422, 431]
    retried = [301, 302, 303, 307, 308, 401, 403, 404, 408, 409, 410, 429, 500, 502, 503]
    elsewhere = Endpoint(lab)
    endpoint = Endpoint(
        lab, lambda r: (int(r.body), {"location": elsewhere.url}, b"" if r.body == b"204" else b"private")
    )
    sidecar = consumer(lab, http={"url": endpoint.url}, **{"retry.max_attempts": 3})
    for status in done + final + retried:
        db.emit(source, str(status), payload=str(status), id=str(status))

    dead = dead_letters(lab, len(final + retried))
    assert sorted(dead) == sorted(map(str, final + retried))
    assert all(f"HTTP {id}" in reason and "private" not in reason for id, reason in dead.items())
    for status in done + final + retried:
        requests = endpoint.wait_for(str(status))
        assert [r.attempt for r in requests] == ([1, 2, 3] if status in retried else [1])
        assert len({r.headers["idempotency-key"] for r in requests}) == 1
    assert len({r.headers["idempotency-key"] for r in endpoint.requests}) == len(done + final + retried)
    assert not elsewhere.requests and "private" not in sidecar.log


def test_c1_retry_after_holds_its_key_only(lab, db, source):
    def respond(request):
        after = {"seconds": "2", "date": email.utils.formatdate(time.time() + 4, usegmt=True), "hour": "3600"}
        return (
            (429, {"retry-after": after[request.id]}) if request.id in after and request.attempt == 1 else 200
        )

    endpoint = Endpoint(lab, respond)
    consumer(lab, http={"url": endpoint.url})
    for id in ("hour", "seconds", "date"):
        db.emit(source, id, id=id)
        db.emit(source, id, id=f"after-{id}")
    for id in ("seconds", "date"):
        first, second = endpoint.wait_for(id, 2)
        assert second.at - first.at >= 1.99
        assert endpoint.wait_for(f"after-{id}")[0].at > second.at
    assert len(endpoint.of("hour")) == 1 and not endpoint.of("after-hour")


def test_c3_timeouts_and_hang_ups_use_attempts_and_an_outage_does_not(lab, db, kafka, source):
    port = free_port()
    url = f"http://127.0.0.1:{port}/hooks/secret-path"
    sidecar = consumer(lab, http={"url": url}, timeout="1s", **{"retry.max_attempts": 2})
    for id in ("patient", "slow", "crash"):
        db.emit(source, id, id=id)
    sidecar.wait_log("cannot call its URL")
    time.sleep(1)

    over = threading.Event()
    endpoint = Endpoint(
        lab,
        lambda r: {"slow": lambda: over.wait() and 200, "crash": lambda: None}.get(r.id, lambda: 200)(),
        port,
    )
    lab.defer(over.set)
    assert [request.attempt for request in endpoint.wait_for("patient")] == [1]
    dead = dead_letters(lab, 2)
    assert "timed out" in dead["slow"] and "Empty reply" in dead["crash"]
    assert endpoint.of("slow")[-1].attempt == 2
    assert "secret-path" not in sidecar.log + str(dead)


def test_a_stop_finishes_quick_calls_and_cancels_slow_ones_without_an_attempt(lab, db, source):
    gates = {"quick": threading.Event(), "slow": threading.Event()}
    endpoint = Endpoint(lab, lambda request: gates[request.id].wait() and 200)
    lab.defer(gates["slow"].set)
    sidecar = consumer(lab, http={"url": endpoint.url}, timeout="10m", sidecar={"shutdown_timeout": "5s"})
    for id in gates:
        endpoint.wait_for(db.emit(source, id, id=id))
    stopped = lab.background(sidecar.stop)
    sidecar.wait_log("stopping")
    gates["quick"].set()
    assert stopped.result(60) == 0

    gates["slow"].set()
    sidecar.start()
    assert [request.attempt for request in endpoint.wait_for("slow", 2)] == [1, 1]
    assert len(endpoint.of("quick")) == 1


@pytest.mark.parametrize("allowed", [True, False])
def test_p4_a_response_carries_statements_and_events_only_if_allowed(lab, db, kafka, source, allowed):
    db.execute("create table effects (id int, data bytea)")
    work = {
        "statements": [
            {
                "sql": "insert into effects values ($1, $2)",
                "params": [{"integer": 7}, {"bytes": "AP8="}],
                "expect_rows": 1,
            }
        ],
        "events": [
            {"topic": f"{source}.out", "key": "7", "type": "shipped", "json": "{}", "headers": {"a": "b"}}
        ],
    }
    bodies = {"good": json.dumps(work), "typo": '{"statments": []}', "cut": json.dumps(work)[:-1]}
    endpoint = Endpoint(lab, lambda request: (200, ACK, bodies[request.id].encode()))
    consumer(lab, http={"url": endpoint.url, "allow_statements": allowed}, **{"retry.max_attempts": 1})
    for id in bodies:
        db.emit(source, id, id=id)

    if not allowed:
        assert all("allow_statements is off" in reason for reason in dead_letters(lab, 3).values())
        assert db.rows("select * from effects") == []
        return
    dead = dead_letters(lab, 2)
    assert 'unknown field "statments"' in dead["typo"] and "malformed JSON" in dead["cut"]
    assert [record.headers["a"] for record in kafka.wait_for(f"{source}.out")] == ["b"]
    assert db.rows("select * from effects") == [(7, b"\0\xff")]


def test_https_trusts_only_the_given_authority_and_shows_its_certificate(lab, db, source):
    authority = Authority(lab.folder / "ca")
    ca, server, client = str(authority.certificate), authority.issue("server"), authority.issue("client")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ca)
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_cert_chain(*server)
    endpoint = Endpoint(lab, tls=tls)
    identity = {"cert_file": str(client.certificate), "key_file": str(client.key)}
    distrustful = consumer(lab, http={"url": endpoint.url, "tls": identity})
    id = db.emit(source)
    distrustful.wait_log("cannot call its URL.*certificate")
    distrustful.stop()
    assert not endpoint.requests

    consumer(lab, http={"url": endpoint.url, "tls": identity | {"ca_file": ca}})
    assert [request.attempt for request in endpoint.wait_for(id)] == [1]


def test_a_mistake_in_a_subscription_refuses_to_start(lab):
    url = Endpoint(lab).url
    for keys, cause in [
        ({"http": {"url": "ftp://127.0.0.1/private"}}, "http.url: the URL must look like"),
        ({"http": {"url": "127.0.0.1/private"}}, "http.url: the URL must look like"),
        ({"http": {"credential": "private"}}, "http.credential needs http.url"),
        ({"http": {"url": url, "credential": "private\nX-Added: 1"}}, "one line"),
        ({"http": {"url": url, "signing_secret": "whsec_private"}}, "at least 24 bytes"),
        ({"http": {"url": url, "headers": {"X-A": "private\r\nX-Added: 1"}}}, "printable ASCII"),
        ({"http": {"url": url, "headers": {"Content-Length": "1"}}}, "the sidecar's own"),
        ({"http": {"url": url, "pass_headers": ["Host"]}}, "may not choose the host"),
        ({"check": {"when": {"status": ["created"]}}}, "check.when needs check.entity or check.table"),
        ({"check": {"on_absent": "skip"}}, "check.on_absent needs check.entity or check.table"),
        ({"check": {"entity": "order"}}, "check.entity needs check.owner.address"),
        ({"check": {"table": "orders", "owner": {"address": "owner.sock"}}}, "do not go with check.owner"),
    ]:
        sidecar = consumer(lab, sidecar={"ready": False}, **keys)
        assert sidecar.wait() != 0
        assert f"subscriptions.{NAME}: " in sidecar.log and cause in sidecar.log
        assert "private" not in sidecar.log
