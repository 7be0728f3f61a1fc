"""A broker that allows only what was granted."""

from system.security.service import await_status


def ids_in(secured, topic):
    return [record.id for record in secured.admin.read(topic)]


def test_named_cursor_topic_and_transactional_id_need_no_right_to_create(service, secured, lab):
    service.with_password()
    writers = lab.writers(kafka=secured.admin, count=2)
    writers.advance(100)
    writers.verify()
    assert {topic for topic in secured.admin.topics() if lab.source in topic} == {
        service.topic,
        service.cursor,
    }
    assert secured.admin.read(service.cursor)[-1].json()["total"] >= 100


def test_default_names_work_with_rights_on_their_prefix(service, secured, source):
    secured.allow("CREATE READ WRITE", f"aftercommit.{source}.*")
    secured.allow("WRITE", f"aftercommit.{source}.*", "TRANSACTIONAL_ID")
    service.with_password(relay_cursor_topic=None, relay_transactional_id=None)
    service.prove_delivery()


def test_at_least_once_needs_no_transactional_id(service):
    service.with_password(delivery="at-least-once", relay_transactional_id=None)
    service.prove_delivery()


def test_forbidden_transactional_id_is_named_until_it_is_granted(service, secured, db, source):
    sidecar = service.with_password(relay_transactional_id=f"{source}-other")
    id = db.emit(service.topic)
    sidecar.wait_log("(?i)could not start Kafka transactions.*authorization failed")
    secured.allow("WRITE", f"{source}-other", "TRANSACTIONAL_ID")
    service.await_published(id)


def test_missing_cursor_topic_is_named_until_it_is_created(service, secured, db, source):
    secured.allow("READ WRITE", f"{source}-late")
    sidecar = service.with_password(relay_cursor_topic=f"{source}-late")
    id = db.emit(service.topic)
    sidecar.wait_log(f'could not create the missing topic "{source}-late".*hint: create it, or grant Create')
    secured.admin.create_topic(f"{source}-late", 1, {"cleanup.policy": "compact"})
    service.await_published(id)


def hold_and_release(service, sidecar, topic, cause, mend):
    """The topic's events wait and say why, another topic flows, and after `mend()` they go out in order."""
    db, secured = service.lab.db, service.kafka
    before = ids_in(secured, topic)
    flowing, held = [], []
    for _ in range(3):
        with db.connect(autocommit=False) as connection:
            for each, ids in ((topic, held), (service.topic, flowing)):
                emit = "select aftercommit.emit(%s, 'k', 'test', 'x')"
                ids.append(connection.execute(emit, [each]).fetchone()[0])
        service.await_published(flowing[-1])
    sidecar.wait_log(f"(?i)parking a topic's events.*{topic}.*{cause}")
    await_status(sidecar, topic)
    assert ids_in(secured, topic) == before
    mend()
    held.append(db.emit(topic))
    service.await_published(held[-1], topic)
    assert ids_in(secured, topic) == before + held
    assert ids_in(secured, service.topic) == flowing


def test_r5_missing_topic_with_creation_denied(service, secured, source):
    topic = f"{source}.missing"
    secured.allow("WRITE", topic)
    sidecar = service.with_password()
    hold_and_release(service, sidecar, topic, "grant Create", lambda: secured.admin.create_topic(topic, 2))


def test_r5_topic_forbidden_by_acl(service, secured, source):
    topic = secured.provide(f"{source}.hidden", "")
    sidecar = service.with_password()
    hold_and_release(service, sidecar, topic, "authorization failed", lambda: secured.allow("WRITE", topic))


def test_r5_topic_that_may_be_described_but_not_written(service, secured, source):
    topic = secured.provide(f"{source}.readonly", "DESCRIBE")
    sidecar = service.with_password()
    hold_and_release(service, sidecar, topic, "authorization failed", lambda: secured.allow("WRITE", topic))


def test_r5_write_is_revoked_from_a_topic_in_use(service, secured, db, source):
    topic = secured.provide(f"{source}.revoked", "DESCRIBE WRITE")
    sidecar = service.with_password()
    service.await_published(db.emit(topic), topic)
    secured.revoke("WRITE", topic)
    hold_and_release(service, sidecar, topic, "authorization failed", lambda: secured.allow("WRITE", topic))


def test_r4_small_limit_that_may_not_be_read_parks_only_the_large_event(service, secured, db, source):
    topic = secured.provide(f"{source}.small", "WRITE", 1, {"max.message.bytes": "4000"})
    service.with_password()
    db.execute(f"""select aftercommit.emit('{topic}', 'k' || i % 10, 'test', repeat('x', case i when 53 then 5000 else 500 end),
                                           id => i::text)
                   from generate_series(1, 100) i""")
    behind = [str(i) for i in range(53, 100, 10)]
    last = db.emit(topic, "last")
    records = service.await_published(last, topic)
    assert [r.id for r in records] == [str(i) for i in range(1, 101) if str(i) not in behind] + [last]
    assert [id for (id,) in db.rows("select id from aftercommit.parked order by place")] == behind


def test_ownership_check_says_once_that_it_is_forbidden_and_works_once_allowed(service, secured, source):
    owners = f"{source}-owners"
    sidecar = service.with_password(
        topics=source, ownership_topic=owners, ownership_interval="50ms", log_level="debug"
    )
    complaint = "could not look for other owners"
    sidecar.wait_for(lambda: sidecar.log.count(complaint) >= 3)
    assert sidecar.log.count(f"warning {complaint}") == 1
    service.prove_delivery()
    secured.provide(owners, "READ WRITE", 1)
    assert secured.admin.wait_for(owners)[0].json()["topics"] == [source]


def test_subscription_names_a_forbidden_group_until_it_is_granted(service, secured, db, source):
    service.subscribe()
    secured.revoke("READ", f"{source}.audit", "GROUP")
    sidecar = service.with_password()
    sidecar.wait_log("(?i)group authorization failed")
    secured.allow("READ", f"{source}.audit", "GROUP")
    service.prove_delivery()


def test_dead_letters_need_only_write(service, secured, db):
    letters = secured.provide(f"{service.topic}-dlt", "WRITE")
    service.subscribe(status=422).with_password()
    service.await_published(db.emit(service.topic), letters)
