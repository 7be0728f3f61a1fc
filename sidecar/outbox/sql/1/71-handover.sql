-- Putting an adopted table's trigger in place, and taking the table over from a reader of the WAL or giving it back.
--
-- One transaction, which waits for the table's writers, adds the trigger and takes the table out of the
-- publication. So each row goes one way or the other. Publishing is paused until the slot's reader has confirmed
-- that point, so no later row overtakes an earlier one.

-- The handover in progress, if any.
create table aftercommit.handover (
  one boolean primary key default true check (one),
  table_name text not null,
  slot text not null,
  publication text not null,
  lsn pg_lsn not null,
  was_paused boolean not null
);

-- In the publication during a handover. A reader confirms a position only when something later comes its way.
create table aftercommit.handover_beat (at timestamptz primary key);

create function aftercommit.adopt_table(name text) returns regclass language plpgsql stable as $$
declare
  found_table regclass;
begin
  begin
    found_table := to_regclass(name);
  exception when invalid_name or syntax_error or feature_not_supported then
    null;
  end;
  if not exists (select from pg_class where oid = found_table and relkind in ('r', 'p')
                                        and relnamespace <> 'aftercommit'::regnamespace) then
    perform aftercommit.adopt_refuse(format('the service has no table %s', name),
      'Write its name as in SQL: with its schema if need be, and in double quotes if it has capitals.');
  elsif not (select pg_has_role(relowner, 'usage') from pg_class where oid = found_table) then
    perform aftercommit.adopt_refuse(format('role "%s" does not own table %s', current_user, found_table),
                                     'Run this with the database URL of a role that does.');
  end if;
  return found_table;
end $$;

-- The function of the table's trigger, or null if it is not adopted.
create function aftercommit.adopt_function(adopted regclass) returns text language sql stable
return (select 'aftercommit.' || quote_ident(p.proname) from pg_trigger t join pg_proc p on p.oid = t.tgfoid
        where t.tgrelid = adopted and t.tgname = 'aftercommit_adopted');

-- The publications that send the table's inserts.
create function aftercommit.adopt_publications(adopted regclass) returns text[] language sql stable
return array(select distinct p.pubname::text from pg_publication_tables t join pg_publication p using (pubname)
             join pg_class c on c.relname = t.tablename join pg_namespace n on n.oid = c.relnamespace
             where p.pubinsert and n.nspname = t.schemaname
               and (c.oid = adopted or c.oid in (select relid from pg_partition_tree(adopted))));

-- The statements that make the trigger, or replace its function. That runs as the schema's owner, as emit() does.
create function aftercommit.adopt_trigger(adopted regclass, options jsonb) returns text[] language plpgsql as $$
declare
  known text := aftercommit.adopt_function(adopted);
  name text := coalesce(known, 'aftercommit.adopted_' || left(md5(gen_random_uuid()::text), 12));
  model pg_proc := (select p from pg_proc p where oid = 'aftercommit.register'::regproc);
  body text := aftercommit.adopt_body(adopted, options);
  quote text := '$body' || case when strpos(body, '$body') > 0 then '_' || md5(body) else '' end || '$';
  define text := format('create or replace function %s() returns trigger language plpgsql security definer '
                        'set search_path = pg_catalog, pg_temp as %s%s %2$s', name, quote, body);
begin
  if known is not null then
    return array[define];
  end if;
  return array[define, format('revoke all on function %s from public', name)]
    || array(select format('grant execute on function %s to %s', name, grantee::regrole)
             from aclexplode(model.proacl) where grantee not in (0, model.proowner))
    || array[format('create trigger aftercommit_adopted after insert on %s for each row execute function %s()', adopted, name),
             format('alter table %s enable always trigger aftercommit_adopted', adopted),
             format('alter function %s owner to %s', name, model.proowner::regrole)];
end $$;

-- Refuses unless the slot is this database's, and is being read if and only if it should be.
create function aftercommit.adopt_check_slot(slot text, should_be_read boolean) returns void language plpgsql as $$
declare
  is_read boolean := (select active from pg_replication_slots
                      where slot_name = slot and database = current_database() and plugin = 'pgoutput');
begin
  if is_read is null then
    perform aftercommit.adopt_refuse(format('this database has no pgoutput slot "%s"', slot),
                                     'The connector''s slot.name gives it; pg_replication_slots lists them.');
  elsif should_be_read and not is_read then
    perform aftercommit.adopt_refuse(format('nothing is reading slot "%s"', slot),
                                     'Start the connector: it must publish the rows from before the switch.');
  elsif is_read and not should_be_read then
    perform aftercommit.adopt_refuse(format('slot "%s" is being read', slot),
                                     'Stop the connector first, or its rows would overtake earlier events.');
  end if;
end $$;

-- The publication that a handover changes: the one that was named, or else the only candidate.
create function aftercommit.adopt_publication(named text, candidates text[]) returns text language plpgsql as $$
declare
  chosen text := coalesce(named, case when cardinality(candidates) = 1 then candidates[1] end);
begin
  if (chosen = any (candidates)) is not true then
    perform aftercommit.adopt_refuse('could not tell which publication the connector reads',
      format('Name it with --publication. Those that fit: %s.', coalesce(nullif(array_to_string(candidates, ', '), ''), 'none')));
  elsif not (select pg_has_role(pubowner, 'usage') from pg_publication where pubname = chosen) then
    perform aftercommit.adopt_refuse(format('role "%s" does not own publication "%s"', current_user, chosen),
                                     'Run this with the database URL of a role that owns it and the table.');
  end if;
  return chosen;
end $$;

create function aftercommit.adopt_run(actor text, action text, adopted regclass, statements text[], options jsonb)
returns jsonb language plpgsql as $$
declare
  statement text;
begin
  if not (options -> 'dry_run')::boolean and statements <> '{}' then
    foreach statement in array statements loop
      execute statement;
    end loop;
    perform aftercommit.record_action(actor, action, options - 'dry_run' || jsonb_build_object('table', adopted));
  end if;
  return jsonb_build_object('action', action, 'table', adopted, 'dry_run', options -> 'dry_run', 'slot', options -> 'slot',
                            'changed', statements <> '{}', 'sql', statements);
exception when lock_not_available then
  perform aftercommit.adopt_refuse(format('table %s is busy in a long transaction, and nothing was changed', adopted),
                                   'Try again. Its writers wait for at most 3 s meanwhile.');
end $$;

create function aftercommit.op_adopt(actor text, table_name text, options jsonb) returns jsonb language plpgsql as $$
declare
  adopted regclass := aftercommit.adopt_table(table_name);
  is_new boolean := aftercommit.adopt_function(adopted) is null;
  statements text[] := aftercommit.adopt_trigger(adopted, options);
  may_refuse boolean := aftercommit.adopt_check_topics(adopted, options);
  publications text[] := aftercommit.adopt_publications(adopted);
  slots text := (select string_agg(slot_name, ', ') from pg_replication_slots where database = current_database());
  slot text := options ->> 'slot';
  publication text;
begin
  if is_new and slot is not null then
    perform aftercommit.adopt_check_slot(slot, true);
    publication := aftercommit.adopt_publication(options ->> 'publication', publications);
    if exists (select from aftercommit.handover) then
      perform aftercommit.adopt_refuse('another table is being handed over',
        (select format('Finish with %s first: run its command again.', h.table_name) from aftercommit.handover h));
    elsif not exists (select from pg_publication_rel r join pg_publication p on p.oid = r.prpubid
                      where p.pubname = publication and r.prrelid = adopted) then
      perform aftercommit.adopt_refuse(format('publication "%s" does not list %s by name', publication, adopted),
        format('Replace it by one that lists the connector''s tables: begin; drop publication %1$I; '
               'create publication %1$I for table %2$s; commit', publication, adopted));
    end if;
    statements := statements || array[
      format('alter publication %I drop table %s', publication, adopted),
      format('alter publication %I add table aftercommit.handover_beat', publication),
      format('insert into aftercommit.handover select true, %L, %L, %L, pg_current_wal_insert_lsn(), paused '
             'from aftercommit.outbox', adopted, slot, publication),
      'update aftercommit.outbox set paused = true'];
  elsif slot is not null and publications <> '{}' and not exists (select from aftercommit.handover) then
    perform aftercommit.adopt_refuse(format('table %s is adopted already, and still in publication "%s"', adopted, publications[1]),
                                     'To hand it over, first run this with --undo and without --slot.');
  elsif is_new and publications <> '{}' and slots is not null and not (options -> 'keep_publications')::boolean then
    perform aftercommit.adopt_refuse(
      format('table %s is in publication "%s", so its rows could be published twice', adopted, publications[1]),
      format('To take over from Debezium, name its slot with --slot (there are: %s). '
             'If no reader sends these rows to Kafka, add --keep-publications.', slots));
  end if;
  return aftercommit.adopt_run(actor, 'adopt', adopted, statements, options) || jsonb_build_object(
    'topic', options -> 'topic',
    'only_topics', case when may_refuse then (select string_agg(pattern, ', ' order by pattern) from aftercommit.owned) end);
end $$;

-- Ends the handover if the slot's reader is past the switch. Returns what it waits for, or null.
create function aftercommit.op_finish_handover(actor text) returns jsonb language plpgsql as $$
declare
  h aftercommit.handover;
  confirmed pg_lsn;
  -- An operator who resumes publishing has given up on the reader.
  overruled boolean := not (select paused from aftercommit.outbox);
begin
  select * into h from aftercommit.handover for update;
  if not found then
    return null;
  end if;
  select confirmed_flush_lsn into confirmed from pg_replication_slots where slot_name = h.slot;
  if (confirmed >= h.lsn) is not true and not overruled then
    insert into aftercommit.handover_beat values (clock_timestamp()) on conflict do nothing;
    return to_jsonb(format('the reader of slot "%s" to confirm position %s (%s)', h.slot, h.lsn,
                           coalesce('it is at ' || confirmed, 'the slot is gone')));
  end if;
  if h.publication = any (aftercommit.adopt_publications('aftercommit.handover_beat')) then
    execute format('alter publication %I drop table aftercommit.handover_beat', h.publication);
  end if;
  delete from aftercommit.handover_beat;
  delete from aftercommit.handover;
  update aftercommit.outbox set paused = paused and h.was_paused;
  perform aftercommit.record_action(actor, 'finish handover',
                                    jsonb_build_object('table', h.table_name, 'slot', h.slot, 'confirmed', confirmed >= h.lsn));
  return null;
end $$;

-- Removes the trigger. With a slot, the table joins the publication in the same transaction.
create function aftercommit.op_unadopt(actor text, table_name text, options jsonb) returns jsonb language plpgsql as $$
declare
  adopted regclass := aftercommit.adopt_table(table_name);
  name text := aftercommit.adopt_function(adopted);
  statements text[] := '{}';
  publication text;
begin
  if exists (select from aftercommit.handover) then
    perform aftercommit.adopt_refuse('a handover is not finished', 'Run its command again first.');
  elsif name is not null then
    statements := array[format('drop trigger aftercommit_adopted on %s', adopted), format('drop function %s', name)];
  end if;
  if name is not null and options ->> 'slot' is not null then
    perform aftercommit.adopt_check_slot(options ->> 'slot', false);
    publication := aftercommit.adopt_publication(options ->> 'publication', array(select pubname::text from pg_publication));
    if publication = any (aftercommit.adopt_publications(adopted)) then
      perform aftercommit.adopt_refuse(
        format('table %s is in publication "%s" already, so the slot holds rows that were published', adopted, publication),
        'Take the table out of the publication, then drop the slot and create it again.');
    end if;
    statements := statements || format('alter publication %I add table %s', publication, adopted);
  end if;
  return aftercommit.adopt_run(actor, 'undo adopt', adopted, statements, options);
end $$;
