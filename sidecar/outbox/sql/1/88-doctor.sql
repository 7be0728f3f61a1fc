-- What `aftercommit doctor` asks the database.

-- One row for each thing that is checked. `fix` is null if it is in order.
create function aftercommit.doctor_checks(source text)
returns table (name text, grave boolean, message text, fix text) language sql as $$
  select 'source', true,
         case when o.source is null then 'no service has recorded its topics here, so emit() refuses every event'
              else format('the outbox belongs to "%s", which owns %s', o.source,
                          coalesce((select string_agg(pattern, ', ' order by pattern) from aftercommit.owned), 'nothing')) end,
         case when o.source is null then 'aftercommit migrate'
              when o.source <> doctor_checks.source then
                format('set AFTERCOMMIT_SOURCE=%s, or give this service a database of its own', o.source) end
  from aftercommit.outbox o
  union all
  select 'capture', true,
         case count(*) when 0 then 'the triggers that stamp each commit are on'
              else 'a trigger that stamps commits is off, so events can be lost' end,
         string_agg(format('alter table %s %s trigger %s;', r, t.command, t.name), ' ')
  from unnest('{aftercommit.event,aftercommit.stamp}'::regclass[]) r,
       (values ('at_commit', 'O', 'enable'), ('at_replica_commit', 'R', 'enable replica')) t (name, mode, command)
  where not exists (select from pg_trigger where tgrelid = r and tgname = t.name and tgenabled::text = t.mode)
  union all
  select 'order', true, 'positions are cached, so events can be published out of order',
         'alter sequence aftercommit.position cache 1;'
  from pg_sequence where seqrelid = 'aftercommit.position'::regclass and seqcache <> 1
  union all
  select 'server', false, format('%s is off, so %s', s.name, s.harm),
         format('alter system set %s = on; select pg_reload_conf();', s.name)
  from (values ('fsync', 'a power cut can lose commits whose events are published'),
               ('autovacuum', 'the outbox''s tables grow without end')) s (name, harm)
  where not current_setting(s.name)::boolean
  union all
  select 'connections', false, format('%s of the server''s %s connections are in use', used, allowed),
         case when used > 0.9 * allowed then 'raise max_connections, or connect through PgBouncer' end
  from (select sum(numbackends) as used, current_setting('max_connections')::int as allowed from pg_stat_database) c
  union all
  (select 'vacuum', false,
          format('the transaction of process %s has kept vacuum from cleaning the outbox for %s', pid,
                 aftercommit.spoken(aftercommit.seconds_since(xact_start))),
          format('end it, if need be by: select pg_terminate_backend(%s);', pid)
   from pg_stat_activity
   where datname = current_database() and backend_type = 'client backend'
     and (backend_xmin is not null or backend_xid is not null) and xact_start < now() - interval '15 minutes'
   order by xact_start limit 1)
$$;

create function aftercommit.op_doctor(source text, stalled_after_ms bigint) returns jsonb language plpgsql as $$
begin
  return jsonb_build_object(
    'checks', (select jsonb_agg(c) from aftercommit.doctor_checks(source) c),
    'status', aftercommit.op_status(stalled_after_ms),
    'outbox', (select to_jsonb(o) from aftercommit.outbox o),
    'topics', array(select t from (select pattern from aftercommit.owned where right(pattern, 1) <> '*'
                                   union select topic from aftercommit.hold
                                   union select name from aftercommit.topic) t (t)
                    where aftercommit.size_limit(t) is not null order by t limit 200),
    'subscribed', array(select distinct unnest(topics) from aftercommit.inbox_subscriptions order by 1 limit 200));
end $$;

-- The canary has a topic of Aftercommit's own, so that no consumer meets it.
create function aftercommit.op_canary(topic text) returns jsonb language plpgsql as $$
declare
  id text := gen_random_uuid();
begin
  perform aftercommit.append(array[row(null, null, null, clock_timestamp(), null, id, topic, 'aftercommit.canary', null,
                                       null, null, null, convert_to(id, 'UTF8'), '')::aftercommit.event]);
  return to_jsonb(id);
end $$;

-- Forgets canaries that were parked, and says why they were; null if none was.
create function aftercommit.op_canary_refusal(canary_topic text) returns jsonb language sql
begin atomic
  select true from aftercommit.hold where topic = canary_topic for update;
  with events as (delete from aftercommit.parked where topic = canary_topic returning 1),
       holds as (delete from aftercommit.hold where topic = canary_topic and exists (select from events) returning reason)
  select to_jsonb(min(reason)) from holds;
end;
