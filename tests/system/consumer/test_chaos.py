import pytest

from system.consumer.chaos import run_chaos
from system.consumer.shop import Shop

FAIL_AT_FIRST = (
    "case when attempt = 1 and (convert_from(payload, 'utf8')::json ->> 'fail')::bool then 'fail' end"
)


def run(lab, batch, **size):
    shop = Shop(lab, partitions=6)
    shop.script(FAIL_AT_FIRST)
    run_chaos(shop.db, shop.kafka, shop.topic, lambda: shop.start(batch=batch, workers=4), **size)
    status = shop.status()
    assert status.retries > 0
    assert status.died == 0


@pytest.mark.threads
@pytest.mark.parametrize("batch", [False, True], ids=["single", "batch"])
def test_p4_p5_killed_and_rebalanced_consumers_leave_each_effect_once_and_in_order(lab, batch):
    run(lab, batch, events=6000, rounds=4)


@pytest.mark.soak
@pytest.mark.parametrize("batch", [False, True], ids=["single", "batch"])
def test_p4_p5_soak_of_100000_events(lab, batch):
    run(lab, batch, events=100_000, rounds=24)
