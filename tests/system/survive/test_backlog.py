"""Under a backlog the relay seals ahead on a second connection, and reads ahead across its commits."""

import pytest

from system.survive import load, watch

COUNT = 40_000
SEALER, SEAL = b"aftercommit sealer", b".advance("


@pytest.fixture
def link(lab, db):
    return lab.proxy(db.postgres.port)


@pytest.mark.parametrize("mishap", ["lost answer", "kill"])
def test_p3_p4_a_mishap_while_sealing_ahead_changes_nothing(lab, db, kafka, source, migrated, link, mishap):
    kafka.create_topic(source)
    load.fill(db, source, COUNT, per_transaction=1)
    sidecar = lab.sidecar(start=False, database_url=db.url_for(port=link.port), relay_lease="500ms")
    sprung = []

    def arm():
        sprung.append(
            link.on_request(SEAL, sidecar.kill) if mishap == "kill" else link.drop_reply_after(SEAL)
        )

    link.on_request(SEALER, arm)
    sidecar.start(ready=False)
    if mishap == "kill":
        assert sidecar.wait() < 0
        sidecar.start()
    watch.await_drained(db)
    assert sprung[0].is_set()
    load.verify_filled(kafka, source, COUNT)


def test_p6_a_hold_that_falls_due_does_not_wait_for_the_backlog(lab, db, kafka, source, link):
    late = f"{source}.late"
    kafka.create_topic(source)
    sidecar = lab.sidecar(database_url=db.url_for(port=link.port), relay_create_topics=False)
    watch.await_parked(db, [held := db.emit(late)])
    sidecar.stop()
    kafka.create_topic(late)
    db.execute("update aftercommit.hold set retry_at = now() + interval '1 day'")
    load.fill(db, source, COUNT, per_transaction=1)
    link.on_request(SEALER, lambda: watch.retry_now(db))
    sidecar.start()
    [record] = watch.await_ids(kafka, late, [held])
    watch.await_drained(db)
    batch = int(record.headers["ce_committoken"].split(".")[1])
    assert batch < db.value("select max(no) from aftercommit.batch") - 2
    load.verify_filled(kafka, source, COUNT)
