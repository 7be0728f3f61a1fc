"""P7: writes need PostgreSQL only, and PostgreSQL needs nothing special."""

import pytest

from harness import wait_until
from harness.writers import SqlWriter


def test_p7_emit_needs_no_running_sidecar(lab, migrated):
    writers = lab.writers(rate=None)
    writers.advance(500)
    writers.stop()
    migrated.start()
    writers.verify()


@pytest.mark.threads
def test_p7_writes_and_readiness_do_not_depend_on_kafka(lab):
    cluster = lab.kafka_cluster(proxied=True)
    network = cluster.nodes[0].proxy
    network.refuse()
    sidecar = lab.sidecar(kafka=cluster)
    writers = lab.writers(kafka=cluster.client)
    writers.advance()
    network.heal()
    cluster.client.wait_for(lab.source, 100)

    network.refuse()
    writers.advance(300)
    assert sidecar.get("/readyz").status == sidecar.get("/healthz").status == 200
    network.heal()
    writers.verify()
    assert set(writers.outcomes) <= {"committed", "rolled back"}


def test_p7_needs_no_superuser_extension_slot_or_wal_setting(lab):
    db = lab.database(lab.postgres(wal_level="minimal", max_wal_senders=0, max_replication_slots=0))
    lab.sidecar(db)
    writers = lab.writers(db)
    writers.advance()
    writers.verify()
    powers = (
        "select rolsuper or rolreplication or rolcreaterole or rolcreatedb from pg_roles where rolname = user"
    )
    assert db.value(powers) is False
    assert db.rows("select extname from pg_extension") == [("plpgsql",)]


def test_p7_everything_works_through_pgbouncer_in_transaction_mode(lab, db):
    bouncer = lab.pgbouncer(default_pool_size=4)
    url = db.url_for(port=bouncer.port)
    sidecars = [lab.sidecar(database_url=url, relay_lease="1s") for _ in range(2)]
    writers = lab.writers(writers=[SqlWriter(url) for _ in range(8)])
    writers.advance(200)
    for sidecar in sidecars:
        sidecar.kill()
        sidecar.start()
        writers.advance(200)
    writers.verify()
    assert not any("prepared statement" in process.log for process in lab.processes)

    for sidecar in sidecars:
        sidecar.stop()
    left_behind = """select name from pg_settings where source = 'session'
                     and name not in ('application_name', 'client_encoding')
                     union all select name from pg_prepared_statements
                     union all select 'a lock' from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()"""
    pooled = db.connect(port=bouncer.port, prepare_threshold=None)
    assert [row for _ in range(8) for row in pooled.execute(left_behind)] == []


def test_readyz_follows_the_database_and_healthz_does_not(lab, db):
    network = lab.proxy(db.postgres.port)
    network.refuse()
    sidecar = lab.sidecar(database_url=db.url_for(port=network.port), ready=False)
    sidecar.wait_log("refused")
    assert (sidecar.get("/healthz").status, sidecar.get("/readyz").status) == (200, 503)
    network.heal()
    sidecar.wait_ready()
    network.refuse()
    wait_until(lambda: sidecar.get("/readyz").status == 503)
    assert sidecar.get("/healthz").status == 200
    network.heal()
    sidecar.wait_ready()
