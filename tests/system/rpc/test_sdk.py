"""The C SDK's writing half. The program checks what it is told; these check what was written."""

import pytest

from system.rpc.calls import TRACEPARENT, keys, passes, scenario, stored


def test_commit_returns_rows_and_ids_and_replays(lab, db, sidecar, kafka, source):
    passes(scenario(lab, sidecar, "commit", TRACEPARENT=TRACEPARENT))
    created, raw = kafka.read(source)
    assert created.json() == {"id": 1, "total": 9.9, "note": None}
    assert (created.headers["tenant"], created.headers["traceparent"]) == ("a", TRACEPARENT)
    assert (raw.id, raw.value) == ("own", b"\0\1")


@pytest.mark.parametrize(
    ("name", "orders"),
    [
        ("errors", [1]),
        pytest.param("asynchronous", list(range(200)), marks=pytest.mark.threads),
        pytest.param("transaction", [1, 3], marks=pytest.mark.threads),
        pytest.param("import", list(range(3000)), marks=pytest.mark.threads),
    ],
)
def test_p1_rows_and_events_match(lab, db, sidecar, name, orders):
    passes(scenario(lab, sidecar, name))
    assert stored(db) == keys(lab.published()) == orders


@pytest.mark.threads
def test_threads_that_share_a_call_get_their_own_answers(lab, db, sidecar):
    passes(scenario(lab, sidecar, "many_publishers"))
    assert keys(lab.published()) == [n for n in range(800) if n % 40]


def test_delays_and_cancels(lab, db, sidecar, kafka, source):
    passes(scenario(lab, sidecar, "delayed"))
    assert [record.id for record in kafka.wait_for(source, 1)] == ["soon"]
    assert db.value("select aftercommit.cancel('never')") is False


@pytest.mark.parametrize("key", [{"KEY": "once"}, {}], ids=["with a key", "without"])
def test_w3_a_lost_reply_is_retried_only_with_a_key(lab, db, key):
    proxy = lab.proxy(db.postgres.port)
    sidecar = lab.sidecar(database_url=db.url_for(port=proxy.port))
    proxy.drop_reply_after(b"reset session authorization")
    passes(scenario(lab, sidecar, "lost_reply", **key))
    assert stored(db) == keys(lab.published()) == [1]


def test_p7_emit_needs_no_sidecar(lab, db, migrated):
    passes(scenario(lab, migrated, "emit"))
    migrated.start()
    [record] = lab.published()
    assert (record.id, record.json(), record.headers["h"], record.headers["ce_type"]) == (
        "€1",
        "€",
        "€",
        "créé",
    )
    assert db.value("select deliver_at = '2100-01-01 00:00:00.000001+00' from aftercommit.delayed")


def test_r13_connect_waits_for_a_late_sidecar(lab, db):
    sidecar = lab.sidecar(start=False)
    assert str(sidecar.socket) in passes(scenario(lab, sidecar, "no_connection")).stdout
    waiting = scenario(lab, sidecar, "one_order")
    waiting.wait_log("connecting")
    sidecar.start()
    passes(waiting)
    assert stored(db) == [1]


@pytest.mark.soak
@pytest.mark.timeout(3000)
def test_a_million_items_import_in_constant_memory(lab, db, sidecar):
    importing = scenario(lab, sidecar, "import", ITEMS=1_000_000)
    progress = "select committed from aftercommit.import"
    importing.wait_for(lambda: (db.value(progress) or 0) >= 100_000, 1000, "the first tenth")
    early = sidecar.memory_bytes()
    passes(importing, 2000)
    print(f"memory: {early >> 20} MiB after a tenth, {sidecar.memory_bytes() >> 20} MiB at the end")
    assert sidecar.memory_bytes() < early + (16 << 20)
    assert db.value("select count(*) from orders") == 1_000_000
    sent = "select max(total) from aftercommit.batch"
    sidecar.wait_for(lambda: db.value(sent) == 1_000_000, 600, "every event to be published")
