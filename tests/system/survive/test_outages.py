"""PostgreSQL or Kafka goes away, in each way that it can, and comes back."""

import time

import pytest

from harness import wait_until
from system.survive import watch
from system.survive.watch import QUICK, await_health, await_more, await_stall, await_state


def test_r1_postgres_restarts_and_crashes(lab):
    postgres = lab.postgres()
    db = lab.database(postgres)
    sidecar = lab.sidecar(db, **QUICK)
    writers = lab.writers(db, rate=200)
    for end in postgres.stop, postgres.crash:
        await_more(db)
        end()
        await_stall(sidecar, "PostgreSQL")
        wait_until(lambda: not sidecar.is_ready(), what="the sidecar to turn writes away")
        assert sidecar.get("/healthz").status == 200
        postgres.start()
        sidecar.wait_ready()
        await_state(sidecar, "leading")
    await_more(db)
    writers.verify()
    await_health(sidecar)


def test_r1_postgres_restarts_behind_pgbouncer(lab):
    postgres = lab.postgres()
    db = lab.database(postgres)
    url = db.url_for(port=lab.pgbouncer(db).port)
    sidecar = lab.sidecar(database_url=url, **QUICK)
    writers = lab.writers(db, url=url, rate=200)
    await_more(db)
    postgres.crash()
    await_stall(sidecar)
    postgres.start()
    await_state(sidecar, "leading")
    await_more(db)
    writers.verify()
    await_health(sidecar)


@pytest.mark.threads
@pytest.mark.parametrize("fault", ["refuse", "silence"])
def test_r1_postgres_refuses_or_goes_silent(lab, db, fault):
    proxy = lab.proxy(db.postgres.port)
    sidecar = lab.sidecar(database_url=db.url_for(port=proxy.port), **QUICK)
    writers = lab.writers(rate=200)
    await_more(db)
    getattr(proxy, fault)()
    await_stall(sidecar, "PostgreSQL")
    wait_until(lambda: not sidecar.is_ready(), what="the sidecar to turn writes away")
    writers.advance(50)
    proxy.heal()
    sidecar.wait_ready()
    writers.verify()
    await_health(sidecar)


def test_r1_a_firewall_forgets_every_connection(lab, db, broker):
    proxy = lab.proxy(db.postgres.port)
    sidecar = lab.sidecar(kafka=broker, database_url=db.url_for(port=proxy.port), **QUICK)
    writers = lab.writers(kafka=broker.client, rate=200)
    for link in proxy, broker.nodes[0].proxy:
        await_more(db)
        before = watch.terms(db)
        link.strand()
        wait_until(lambda before=before: watch.terms(db) > before, what="the relay to start over")
        await_state(sidecar, "leading")
    await_more(db)
    writers.verify()
    await_health(sidecar)


@pytest.mark.parametrize(
    ("fault", "delivery"),
    [("refuse", "exactly-once"), watch.long_form("silence", "exactly-once"), ("silence", "at-least-once")],
)
def test_r1_r3_kafka_is_away_for_longer_than_its_timeouts(lab, db, broker, fault, delivery):
    sidecar = lab.sidecar(kafka=broker, delivery=delivery, **QUICK)
    writers = lab.writers(kafka=broker.client, rate=200)
    await_more(db)
    getattr(broker.nodes[0].proxy, fault)()
    earlier = len(sidecar.log)
    # By the time that a new producer has given up too, the old one's records and transaction have run out.
    await_stall(sidecar, "could not reach Kafka")
    counted = watch.total(db)
    writers.advance(200)
    assert sidecar.is_ready()
    assert watch.total(db) == counted
    assert "parking" not in sidecar.log[earlier:], "no topic is to blame"
    broker.nodes[0].proxy.heal()
    watch.verify(writers, delivery)
    await_health(sidecar)


@pytest.mark.parametrize("end", ["stop", watch.long_form("kill")])
def test_r1_kafka_restarts(lab, db, broker, end):
    sidecar = lab.sidecar(kafka=broker, **QUICK)
    writers = lab.writers(kafka=broker.client, rate=100)
    await_more(db)
    getattr(broker, end)()
    await_stall(sidecar)
    assert sidecar.is_ready()
    broker.start()
    await_state(sidecar, "leading")
    await_more(db)
    writers.verify()
    await_health(sidecar)


@pytest.mark.soak
@pytest.mark.timeout(900)
def test_r1_r3_minutes_without_either_server_end_without_a_restart(lab, db, broker):
    """Default settings, and longer than librdkafka's longest default timeout of five minutes."""
    postgres_link, kafka_link = lab.proxy(db.postgres.port), broker.nodes[0].proxy
    sidecar = lab.sidecar(kafka=broker, database_url=db.url_for(port=postgres_link.port))
    writers = lab.writers(kafka=broker.client, rate=20)
    for name, link, outage_s in ("PostgreSQL", postgres_link, 120), ("Kafka", kafka_link, 310):
        await_more(db)
        link.refuse()
        started = time.monotonic()
        await_stall(sidecar)
        noticed_s = time.monotonic() - started
        time.sleep(outage_s)
        link.heal()
        started = time.monotonic()
        await_more(db, 1)
        resumed_s = time.monotonic() - started
        print(f"{name} away for {outage_s} s: noticed in {noticed_s:.1f} s, resumed in {resumed_s:.1f} s")
        assert resumed_s < 20
    writers.verify()
