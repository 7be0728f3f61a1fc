"""One trace from the caller through the relay to the handler, as a collector decodes it."""

import secrets
import ssl
import threading
from types import SimpleNamespace

import grpc
import pytest
from aftercommit.v1 import outbox_pb2, outbox_pb2_grpc, work_pb2
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from harness import wait_until
from harness.pki import Authority
from harness.web import serve

CALLER = "00f067aa0ba902b7"


def values(attributes):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in attributes}


class Collector:
    """Gives the statuses in `answers` first, and waits while `open` is clear."""

    def __init__(self, lab, tls=None):
        self.requests = []
        self.spans = []
        self.answers = []
        self.open = threading.Event()
        self.open.set()
        self.env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": serve(lab, self._take, tls),
            "OTEL_BSP_SCHEDULE_DELAY": "20",
        }
        lab.defer(self.open.set)

    def _take(self, request, body):
        self.open.wait()
        if self.answers:
            return self.answers.pop(0), ""
        [group] = ExportTraceServiceRequest.FromString(body).resource_spans
        resource = values(group.resource.attributes)
        self.requests.append(
            SimpleNamespace(path=request.path, headers=request.headers, resource=resource, body=body)
        )
        self.spans += group.scope_spans[0].spans
        return 200, ""

    def trace(self, traceparent, count=1):
        """The trace's spans in order of their start, once there are `count`."""

        def found():
            spans = [span for span in self.spans if span.trace_id.hex() == traceparent.split("-")[1]]
            return len(spans) >= count and sorted(spans, key=lambda span: span.start_time_unix_nano)

        return wait_until(found, what=f"{count} spans")


@pytest.fixture
def collector(lab):
    return Collector(lab)


def new_traceparent(flags="01"):
    return f"00-{secrets.token_hex(16)}-{CALLER}-{flags}"


def emit_traced(db, topic, flags="01"):
    db.emit(topic, headers={"traceparent": (traceparent := new_traceparent(flags))})
    return traceparent


def commit(sidecar, topic, traceparent=None, sql="select 1"):
    request = outbox_pb2.CommitRequest(
        statements=[work_pb2.Statement(sql=sql)],
        events=[work_pb2.Event(topic=topic, key="private-key", type="created", json='"private-payload"')],
    )
    metadata = [("traceparent", traceparent)] if traceparent else []
    outbox_pb2_grpc.OutboxStub(sidecar.channel()).Commit(request, metadata=metadata, timeout=60)


@pytest.mark.threads
def test_one_trace_from_the_caller_through_the_relay_to_the_handler(lab, kafka, source, collector):
    received = []
    url = serve(
        lab,
        lambda r, _: received.append(r.headers["traceparent"]) or (200 if received[1:] else 500, "private"),
    )
    kafka.create_topic(source, 1)
    subscription = {"topics": source, "http": {"url": url}, "retry": {"backoff": "10ms"}}
    sidecar = lab.sidecar(env=collector.env, config={"subscriptions": {"ship": subscription}})
    commit(sidecar, source, traceparent := new_traceparent())

    call, send, failed, handled = spans = collector.trace(traceparent, 4)
    assert [(span.name, span.kind) for span in spans] == [
        ("aftercommit.v1.Outbox/Commit", Span.SPAN_KIND_SERVER),
        (f"send {source}", Span.SPAN_KIND_PRODUCER),
        *[(f"process {source}", Span.SPAN_KIND_CONSUMER)] * 2,
    ]
    assert all(
        s.parent_span_id.hex() == CALLER and s.start_time_unix_nano <= s.end_time_unix_nano for s in spans
    )
    assert [span for span in spans if span.status.code == Status.STATUS_CODE_ERROR] == [failed]
    [record] = kafka.read(source)
    assert record.headers["traceparent"] == traceparent
    assert received == [traceparent.replace(CALLER, span.span_id.hex()) for span in (failed, handled)]
    assert values(call.attributes)["rpc.grpc.status_code"] == 0
    assert values(send.attributes)["messaging.message.id"] == record.id
    assert (
        values(handled.attributes).items() >= {"aftercommit.attempt": 2, "messaging.kafka.offset": 0}.items()
    )
    assert not any(b"private" in request.body for request in collector.requests)


def test_call_without_a_traceparent_begins_a_trace_and_a_failed_one_is_marked(lab, kafka, source, collector):
    sidecar = lab.sidecar(env=collector.env)
    commit(sidecar, source)
    traceparent = kafka.wait_for(source)[0].headers["traceparent"]
    call, send = collector.trace(traceparent, 2)
    assert (call.parent_span_id, send.parent_span_id) == (b"", call.span_id)

    with pytest.raises(grpc.RpcError) as failure:
        commit(sidecar, source, traceparent := new_traceparent(), "select 'private'::int")
    [call] = collector.trace(traceparent)
    assert call.status.code == Status.STATUS_CODE_ERROR
    assert values(call.attributes)["rpc.grpc.status_code"] == failure.value.code().value[0]
    assert not any(b"private" in request.body for request in collector.requests)


def test_only_events_of_sampled_traces_get_spans_and_headers_stay_as_given(lab, db, kafka, source, collector):
    lab.sidecar(env=collector.env)
    db.emit(source)
    db.emit(source, headers={"traceparent": "nonsense"})
    given = [None, "nonsense", emit_traced(db, source, "00"), emit_traced(db, source)]
    assert collector.trace(given[-1]) == collector.spans
    assert [record.headers.get("traceparent") for record in kafka.wait_for(source, 4)] == given


def test_standard_variables_name_the_service_and_reach_a_collector_with_tls(lab, db, source):
    authority = Authority(lab.folder / "authority")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority.certificate)
    tls.load_cert_chain(*authority.issue("collector"))
    tls.verify_mode = ssl.CERT_REQUIRED
    collector, identity = Collector(lab, tls), authority.issue("sidecar")
    env = collector.env | {
        "OTEL_EXPORTER_OTLP_CERTIFICATE": str(authority.certificate),
        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": str(identity.certificate),
        "OTEL_EXPORTER_OTLP_TRACES_CLIENT_KEY": str(identity.key),
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20s3cret, x-team = a=b",
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=other,site=K%C3%B6ln",
        "OTEL_SERVICE_NAME": "orders-outbox",
        "OTEL_TRACES_SAMPLER": "always_on",
    }
    sidecar = lab.sidecar(env=env, log_level="debug")
    collector.trace(emit_traced(db, source, "00"))
    [request] = collector.requests
    assert request.path == "/v1/traces"
    sent = [request.headers[name] for name in ("content-type", "authorization", "x-team")]
    assert sent == ["application/x-protobuf", "Bearer s3cret", "a=b"]
    assert request.resource == {"service.name": "orders-outbox", "site": "Köln"}
    assert "s3cret" not in sidecar.log


def test_busy_collector_is_tried_again_and_a_refusal_is_reported(lab, db, source, collector):
    collector.answers += [503, 429]
    sidecar = lab.sidecar(env=collector.env)
    collector.trace(emit_traced(db, source))
    collector.answers.append(400)
    emit_traced(db, source)
    sidecar.wait_log("dropped 1 spans: the collector answered 400")
    collector.trace(emit_traced(db, source))
    assert len(collector.spans) == 2


@pytest.mark.threads
def test_silent_collector_costs_spans_but_holds_up_no_event(lab, db, kafka, source, collector):
    collector.open.clear()
    limits = {"OTEL_BSP_MAX_QUEUE_SIZE": "10", "OTEL_EXPORTER_OTLP_TIMEOUT": "300000"}
    sidecar = lab.sidecar(env=collector.env | limits)
    for total in (500, 1000, 1500):
        db.execute(f"""select aftercommit.emit('{source}', 'k', 't', 'x', headers => '{{"traceparent": "{new_traceparent()}"}}')
                       from generate_series(1, 500)""")
        kafka.wait_for(source, total)
    collector.open.set()
    sidecar.wait_log(r"dropped \d+ spans: the queue was full")
    wait_until(lambda: collector.spans)
    assert len(collector.spans) <= 30, "a batch, the queue, and what the relay had in hand"
    collector.open.clear()
    emit_traced(db, source)
    kafka.wait_for(source, 1501)
    assert sidecar.stop() == 0
    assert "with work in hand" not in sidecar.log


def test_queued_spans_are_sent_at_a_stop(lab, db, kafka, source, collector):
    sidecar = lab.sidecar(env=collector.env | {"OTEL_BSP_SCHEDULE_DELAY": "3600000"})
    traceparent = emit_traced(db, source)
    kafka.wait_for(source)
    assert not collector.spans
    sidecar.stop()
    collector.trace(traceparent)


def test_disabled_tracing_sends_nothing_and_still_passes_the_traceparent_on(lab, kafka, source, collector):
    sidecar = lab.sidecar(env=collector.env | {"OTEL_SDK_DISABLED": "true"})
    commit(sidecar, source, traceparent := new_traceparent())
    assert kafka.wait_for(source)[0].headers["traceparent"] == traceparent
    sidecar.stop()
    assert not collector.requests
