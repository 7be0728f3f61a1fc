"""Subscriptions with an existence check, in a service that only consumes."""

import json
from urllib.parse import unquote

import pytest
from aftercommit.v1 import owner_pb2

from harness import free_port, wait_until
from harness.pki import Authority
from system.check.shop import TOKEN, Replica, Shop, await_checks
from system.inbox.clients import Endpoint, Stream, consumer, dead_letters

PATIENT = {"retry.max_attempts": 100_000}


class Shipping:
    """Another service, with its own database and no events of its own."""

    def __init__(self, lab, check, start=True, **keys):
        self.db = lab.database()
        settings = {"source": f"{lab.source}-shipping", "start": start}
        self.sidecar = consumer(lab, self.db, settings, check=check, **keys)

    def await_parked(self, count=1):
        wait_until(lambda: self.db.value("select count(*) from aftercommit.inbox_parked") == count)


def shop_with_topic(lab, db=None, **settings):
    lab.kafka.create_topic(lab.source, 1)
    return Shop(lab, db, **settings)


def through_owner(shop, **keys):
    return {"entity": "order", "owner": {"address": shop.address, "token": TOKEN}, **keys}


@pytest.mark.threads
def test_c9_an_early_payment_callback_waits_for_its_order(lab):
    shop = shop_with_topic(lab)
    endpoint = Endpoint(lab)
    shipping = Shipping(lab, through_owner(shop), http={"url": endpoint.url}, **PATIENT)
    early = shop.db.emit(lab.source, "payment-1", "payment.received", subject="42")
    shipping.await_parked()
    endpoint.wait_for(shop.write("insert into orders values (7, 'created')", key="7"))
    assert not endpoint.of(early)

    shop.db.execute("insert into orders values (42, 'created')")
    [request] = endpoint.wait_for(early)
    assert request.headers["aftercommit-presence"] == "present"
    assert json.loads(unquote(request.headers["aftercommit-columns"])) == {
        "status": "created",
        "paid": "false",
    }
    shipping.await_parked(0)


def test_c9_a_check_in_the_services_own_database_needs_only_the_table(lab, db, source):
    db.execute("create table orders (id int primary key, status text)")
    stream = Stream(consumer(lab, check={"table": "orders", "columns": ["status"]}, **PATIENT))
    early = db.emit(source, "42")
    wait_until(lambda: db.value("select count(*) from aftercommit.inbox_parked"))
    db.execute("insert into orders values (42, 'created')")
    delivery = stream.take()
    assert (delivery.event_id, dict(delivery.check.columns)) == (early, {"status": "created"})


def test_c9_an_order_cancelled_during_a_backlog_is_skipped_and_counted(lab):
    shop = shop_with_topic(lab)
    shipping = Shipping(lab, through_owner(shop, when={"status": ["created", "paid"]}), start=False)
    shop.write("insert into orders values (1, 'created')")
    shop.db.execute("update orders set status = 'cancelled'")
    kept = shop.write("insert into orders values (2, 'paid')", key="2")

    stream = Stream(shipping.sidecar.start())
    delivery = stream.take()
    assert (delivery.event_id, delivery.check.matches, delivery.check.columns["status"]) == (
        kept,
        True,
        "paid",
    )
    wait_until(lambda: shipping.db.value("select skipped_state from aftercommit.inbox_subscriptions") == 1)
    assert stream.is_quiet()


@pytest.mark.parametrize("on_absent", ["retry", "deliver", "skip"])
def test_c9_a_deleted_row_is_handled_as_on_absent_says(lab, on_absent):
    shop = shop_with_topic(lab)
    check = {"table": "orders", "database": {"url": shop.db.url}, "on_absent": on_absent}
    stream = Stream(Shipping(lab, check, **{"retry.max_attempts": 2}).sidecar)
    deleted = shop.write("insert into orders values (1); delete from orders")
    if on_absent == "retry":
        assert "absent" in dead_letters(lab)[deleted]
    elif on_absent == "deliver":
        delivery = stream.take()
        assert (delivery.event_id, delivery.check.presence) == (deleted, owner_pb2.PRESENCE_ABSENT)
    present = shop.write("insert into orders values (2)", key="2")
    assert stream.take().event_id == present
    assert stream.is_quiet()


def test_c9_a_paused_replica_delays_an_event_and_neither_skips_nor_kills_it(lab):
    replica = Replica(lab)
    shop = shop_with_topic(lab, replica.primary)
    check = {"table": "Line Items", "id": ["region", "orderNo"], "replica": {"url": replica.url}}
    check |= {"id_from": "header:line", "on_absent": "skip", "wait": "20ms"}
    shipping = Shipping(lab, check, **{"retry.max_attempts": 1})
    stream = Stream(shipping.sidecar)
    replica.pause()
    id = shop.write("""insert into "Line Items" values ('eu', 42)""", headers={"line": '["eu", 42]'})
    await_checks(replica.db)
    shipping.await_parked()
    assert stream.is_quiet()
    replica.resume()
    delivery = stream.take()
    assert (delivery.event_id, delivery.attempt, delivery.check.presence) == (
        id,
        1,
        owner_pb2.PRESENCE_PRESENT,
    )


def test_an_owners_outage_uses_no_attempts_and_a_bad_id_kills_only_its_event(lab):
    shop = shop_with_topic(lab)
    bad = shop.write("select", key="not a number")
    good = shop.write("insert into orders values (1)")
    lab.kafka.wait_for(lab.source, 2)
    shop.sidecar.stop()
    shipping = Shipping(lab, through_owner(shop), **{"retry.max_attempts": 1})
    stream = Stream(shipping.sidecar, window=4)
    shipping.sidecar.wait_log("asking the owner's sidecar")
    shop.sidecar.start()
    assert stream.take().event_id == good
    assert "does not fit" in dead_letters(lab)[bad]


def test_p8_a_client_certificate_opens_the_owners_listener_and_may_not_open_writes(lab):
    authority = Authority(lab.folder / "ca")
    ca, server, client = str(authority.certificate), authority.issue("server"), authority.issue("client")
    files = {"tls_cert_file": server.certificate, "tls_key_file": server.key, "tls_client_ca_file": ca}
    shop = shop_with_topic(lab, owner_token=None, **{f"owner_{key}": path for key, path in files.items()})
    tls = {"ca_file": ca, "cert_file": str(client.certificate), "key_file": str(client.key)}
    shipping = Shipping(lab, {"entity": "order", "owner": {"address": shop.address, "tls": tls}})
    id = shop.write("insert into orders values (1)")
    assert Stream(shipping.sidecar).take().event_id == id

    shop.sidecar.stop()
    shop.sidecar.settings |= files | {"listen": f"127.0.0.1:{free_port()}"}
    assert shop.sidecar.start(ready=False).wait() != 0
    assert "also opens `listen`" in shop.sidecar.log
