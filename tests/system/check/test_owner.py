"""Owner.Check as other services see it."""

import grpc
import pytest
from aftercommit.v1 import inbox_pb2_grpc, outbox_pb2, outbox_pb2_grpc, owner_pb2, owner_pb2_grpc
from grpc import StatusCode

from harness import free_port
from system.check.shop import ENTITIES, TOKEN, Replica, Shop, await_checks

WRITER_TOKEN = "writer-token-0123456789abcdef"


def refusal(call):
    with pytest.raises(grpc.RpcError) as raised:
        call()
    return raised.value.code(), raised.value.details()


def test_p8_the_owners_listener_and_credential_open_nothing_else(lab):
    writes = f"127.0.0.1:{free_port()}"
    shop = Shop(lab, listen=writes, token=WRITER_TOKEN)
    insert = outbox_pb2.CommitRequest(statements=[{"sql": "insert into orders values (1)"}])
    as_owner, as_writer = ([("authorization", f"Bearer {token}")] for token in (TOKEN, WRITER_TOKEN))

    for metadata in (as_owner, as_writer):
        code, _ = refusal(lambda m=metadata: outbox_pb2_grpc.OutboxStub(shop.channel()).Commit(insert, 60, m))
        assert code in (StatusCode.UNIMPLEMENTED, StatusCode.UNAUTHENTICATED)
    subscribe = inbox_pb2_grpc.InboxStub(shop.channel()).Subscribe
    assert refusal(lambda: next(subscribe(iter([]), 60, as_owner)))[0] == StatusCode.UNIMPLEMENTED
    for credential in (None, "wrong", WRITER_TOKEN):
        assert refusal(lambda c=credential: shop.call("1", credential=c))[0] == StatusCode.UNAUTHENTICATED

    with grpc.insecure_channel(writes) as channel:
        commit = outbox_pb2_grpc.OutboxStub(channel).Commit
        assert refusal(lambda: commit(insert, 60, as_owner))[0] == StatusCode.UNAUTHENTICATED
        assert shop.db.value("select count(*) from orders") == 0
        commit(insert, 60, as_writer)
    assert shop.call("1")[0].presence == owner_pb2.PRESENCE_PRESENT


def test_p8_only_declared_entities_and_columns_can_be_seen(lab):
    shop = Shop(lab)
    shop.db.execute("insert into orders values (1, 'created')")
    [answer] = shop.call("1")
    assert dict(answer.columns) == {"status": "created", "paid": "false"}

    for entity in ("orders", "pg_roles", "order; drop table orders", ""):
        assert refusal(lambda e=entity: shop.call("1", entity=e))[0] == StatusCode.NOT_FOUND
    for column in ("card", "no_such_column", 'status" || "card'):
        code, details = refusal(lambda c=column: shop.call("1", when=[{"column": c, "values": ["4111"]}]))
        assert code == StatusCode.FAILED_PRECONDITION and "does not expose" in details
    for when in ([{"column": "status"}], [{"column": "status", "values": ["a"]}] * 2):
        assert refusal(lambda w=when: shop.call("1", when=w))[0] == StatusCode.FAILED_PRECONDITION
    assert refusal(lambda: shop.call("1 or true"))[0] == StatusCode.INVALID_ARGUMENT
    assert refusal(lambda: shop.call(*["1"] * 1001))[0] == StatusCode.INVALID_ARGUMENT

    code, details = refusal(lambda: shop.call("1", entity="broken"))
    assert code == StatusCode.FAILED_PRECONDITION and "secret_table_name" not in details
    shop.sidecar.wait_log("secret_table_name")


def test_p8_a_check_cannot_write_even_through_a_view(lab):
    shop = Shop(lab)
    shop.db.execute(
        """create function touch() returns text language sql as 'insert into coupons values (1) returning code';
           create view secret_table_name as select id from orders where touch() is not null;
           insert into orders values (1)"""
    )
    refusal(lambda: shop.call("1", entity="broken"))
    shop.sidecar.wait_log("read-only transaction")
    assert shop.db.value("select count(*) from coupons") == 0


def test_p8_settings_that_would_open_more_refuse_to_start(lab):
    address = f"127.0.0.1:{free_port()}"
    for entities, settings, cause in [
        (ENTITIES, {"owner_listen": address}, "owner.token"),
        (ENTITIES, {"owner_listen": f"0.0.0.0:{free_port()}", "owner_token": TOKEN}, "TLS"),
        (
            ENTITIES,
            {
                "owner_listen": address,
                "owner_token": f"{WRITER_TOKEN}\n{TOKEN}",
                "token": TOKEN,
                "listen": f"127.0.0.1:{free_port()}",
            },
            "also opens",
        ),
        (ENTITIES, {"owner_socket": lab.sockets / "both", "socket": lab.sockets / "both"}, "both"),
        (ENTITIES, {}, "listens nowhere"),
        ({}, {"owner_listen": address, "owner_token": TOKEN}, "nothing to answer"),
    ]:
        sidecar = lab.sidecar(config={"entities": entities}, ready=False, **settings)
        assert sidecar.wait() != 0
        assert cause in sidecar.log and TOKEN not in sidecar.log


@pytest.mark.threads
def test_a_wait_answers_before_the_deadline_and_does_not_hold_up_a_stop(lab):
    socket = lab.sockets / "owner.sock"
    shop = Shop(lab, owner_socket=socket, owner_connections=1, shutdown_timeout="5m")
    check = owner_pb2_grpc.OwnerStub(shop.sidecar.channel(socket)).Check
    request = owner_pb2.CheckRequest(entity="order", lookups=[{"id": "1"}], wait_ms=30_000, wait_for_row=True)
    waiting = [check.future(request, 120) for _ in range(8)]
    await_checks(shop.db)
    # The waits hold no connection, or the only one would not be free for this call.
    assert (
        shop.call("2", wait_ms=30_000, wait_for_row=True, timeout=4)[0].presence == owner_pb2.PRESENCE_UNKNOWN
    )
    assert shop.sidecar.stop(20) == 0
    assert {call.result().answers[0].presence for call in waiting} == {owner_pb2.PRESENCE_UNKNOWN}


def test_c9_the_owner_asks_its_primary_when_its_replica_is_behind(lab):
    replica = Replica(lab)
    shop = Shop(lab, replica.primary, owner_replica_url=replica.url)
    old = shop.token_after("insert into orders values (1, 'created')")
    replica.pause()
    new = shop.token_after("update orders set status = 'paid'")
    assert shop.call("1", commit_token=old)[0].columns["status"] == "created"
    assert shop.call("1", commit_token=new)[0].columns["status"] == "paid"

    replica.primary.postgres.stop()
    assert refusal(lambda: shop.call("1", commit_token=new)) == (
        StatusCode.UNAVAILABLE,
        "the owner's database is unavailable",
    )
    replica.primary.postgres.start()
    assert shop.call("1", commit_token=new)[0].columns["status"] == "paid"


def test_answers_past_the_size_limit_are_refused(lab):
    shop = Shop(lab)
    shop.db.execute("insert into orders values (1, repeat('x', 1000000))")
    assert [len(answer.columns["status"]) for answer in shop.call("1", "2", "1")] == [1000000, 0, 1000000]
    code, message = refusal(lambda: shop.call(*["1"] * 1000))
    assert code == StatusCode.INVALID_ARGUMENT
    assert "more than 8388608 bytes" in message
