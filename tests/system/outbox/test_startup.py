"""Several sidecars on one database: starting together, and rolling out a new list of topics."""

import psycopg
import pytest


def test_w7_twenty_sidecars_start_together_on_an_empty_database(lab, db):
    db.execute(
        """create table ddl (transaction xid8, tag text);
           create function note_ddl() returns event_trigger language plpgsql security definer
             as 'begin insert into public.ddl values (pg_current_xact_id(), tg_tag); end';
           create event trigger note_ddl on ddl_command_end when tag in ('CREATE TRIGGER')
             execute function note_ddl()""",
        user="postgres",
    )
    sidecars = [lab.sidecar(ready=False) for _ in range(20)]
    for sidecar in sidecars:
        sidecar.wait_ready(120)
    assert db.value("select count(distinct transaction) from ddl", user="postgres") == 1

    writers = lab.writers()
    writers.advance(200)
    writers.verify()
    assert db.value("select count(distinct id) from aftercommit.sidecar") == 20
    assert all(sidecar.running and " error " not in sidecar.log for sidecar in sidecars)


def test_p8_old_and_new_lists_of_topics_coexist_during_a_rollout(lab, db, source):
    kept, dropped, added = (f"{source}.{name}" for name in ("kept", "dropped", "added"))
    old = lab.sidecar(topics=f"{kept},{dropped}")
    with pytest.raises(psycopg.DatabaseError, match="does not own"):
        db.emit(added)

    lab.sidecar(topics=f" {kept} , {added}* ")
    old.stop()
    old.start()
    ids = {topic: db.emit(topic) for topic in (kept, dropped, added, f"{added}-too")}
    for topic, id in ids.items():
        assert [record.id for record in lab.published(topic)] == [id]
    with pytest.raises(psycopg.DatabaseError, match="does not own"):
        db.emit(source)


def test_p3_an_event_goes_out_although_its_topic_left_the_list(lab, db, kafka, source):
    lab.sidecar(topics=f"{source}.old", start=False).cli("migrate")
    id = db.emit(f"{source}.old")
    lab.sidecar(topics=f"{source}.new")
    assert [record.id for record in kafka.wait_for(f"{source}.old")] == [id]


def test_p8_another_service_cannot_take_over_a_databases_outbox(lab, migrated, source):
    other = lab.sidecar(source=f"{source}x", ready=False)
    other.wait_log(f'belongs to "{source}"')
    assert not other.is_ready()
