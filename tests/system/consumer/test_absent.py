"""What the engine does with the existence check's answers."""

import pytest

from harness import wait_until
from system.consumer.shop import record

DELIVER, SKIP = 1, 2


@pytest.fixture
def orders(lab, shop):
    lab.sidecar()
    shop.db.execute("""create table orders (id int primary key, status text);
                       insert into orders values (1, 'created'), (2, 'cancelled')""")
    return shop


def test_an_early_event_waits_for_its_row_and_a_cancelled_order_is_skipped(orders):
    for order in "321":
        orders.db.emit(orders.topic, order, id=f"paid-{order}")
    orders.db.emit(orders.topic, "3", id="shipped-3")
    orders.db.emit(orders.topic, "other", id="bad-id", subject="not a number")
    orders.start(check_table="orders", check_status="created", max_attempts=10_000)
    orders.wait_status(handled=1, skipped_state=1, dead=1)
    wait_until(lambda: "absent" in (orders.parked()["paid-3"].error or ""))
    assert orders.calls("paid-3") == []

    orders.db.execute("insert into orders values (3, 'created')")
    assert orders.wait_handled(3) == ["paid-1", "paid-3", "shipped-3"]
    assert {effect.presence for effect in orders.effects()} == {"present"}
    assert orders.select("select state from aftercommit.inbox_story('paid-2')")[0].state == "skipped_state"


def test_absent_is_skipped_on_request_but_unknown_never_is(orders):
    orders.db.emit(orders.topic, "7", id="absent")
    orders.send(record("unknown", key="8"))
    orders.start(check_table="orders", on_absent=SKIP, max_attempts=2)
    orders.wait_status(skipped_absent=1, dead=1, handled=0)
    assert orders.parked()["unknown"].error.startswith("unknown")


def test_absent_is_delivered_on_request_with_the_answer(orders):
    orders.db.emit(orders.topic, "1", id="absent", headers={"order": "7"})
    orders.start(check_table="orders", on_absent=DELIVER, id_from="header:order")
    orders.wait_handled(1)
    assert orders.effects()[0].presence == "absent"


def test_a_check_that_cannot_be_made_uses_no_attempts(orders):
    orders.db.emit(orders.topic, "1", id="K1")
    orders.start(check_table="later", max_attempts=1)
    wait_until(lambda: "later" in (orders.wait_status(consumers=1).trouble or ""))
    orders.db.execute("alter table orders rename to later")
    orders.wait_status(handled=1, trouble=None, died=0)
    assert orders.calls("K1") == [1]
