-- The state of the outbox and of the subscriptions on this database. It holds no payload, key or event id.

-- The sidecars whose heartbeat is fresh.
create view aftercommit.live_sidecar as
select s.*, coalesce(s.id = t.holder and not t.ended, false) as leader
from aftercommit.sidecar s left join (select * from aftercommit.term order by no desc limit 1) t on true
where s.seen_at > now() - interval '5 seconds';

-- What is wrong in `status`, worst first, each with the command or step that mends it.
create function aftercommit.op_problems(status jsonb) returns jsonb language sql stable as $$
  with failing as (
    select s ->> 'reason' as reason, nullif(s ->> 'hint', '') as hint from jsonb_array_elements(status -> 'sidecars') s
    where s ->> 'state' = 'failing' order by (s -> 'leader')::boolean desc limit 1),
  cause as (
    select case when status -> 'sidecars' = '[]' then 'no sidecar is running'
                else coalesce((select reason from failing), 'the relay is behind') end as reason,
           case when status -> 'sidecars' = '[]' then 'start one with `aftercommit run`'
                else coalesce((select hint from failing), 'aftercommit doctor') end as fix),
  subscription as (
    select s.*, aftercommit.shell_word(s.name) as word from jsonb_to_recordset(status -> 'subscriptions')
      s (name text, paused boolean, consumers int, trouble text, lag bigint, lag_seconds numeric, waiting bigint,
         held bigint, dead bigint)),
  problem (rank, code, message, fix) as (
    select 1, 'stopped', 'Publishing has stopped: ' || (status #>> '{stop,reason}'), 'aftercommit resume'
    where status -> 'stop' <> 'null'
    union all
    select 2, 'stalled',
           format('Delivery is stalled, the oldest of %s has waited %s: %s',
                  aftercommit.counted((status #> '{backlog,events}')::bigint, 'event'),
                  aftercommit.spoken((status #> '{backlog,oldest_seconds}')::numeric), reason), fix
    from cause where (status -> 'stalled')::boolean and status -> 'stop' = 'null'
    union all
    select 3, 'paused', 'Publishing is paused', 'aftercommit resume' where (status -> 'paused')::boolean
    union all
    select 4, 'relay', 'Nothing is being published: ' || reason, fix from cause
    where not (status -> 'stalled')::boolean and status -> 'stop' = 'null' and status -> 'source' <> 'null'
      and not status -> 'sidecars' @> '[{"state": "leading", "leader": true}]'
      and (status -> 'sidecars' = '[]' or exists (select from failing))
    union all
    select 5, case when paused then 'topic_paused' else scope || '_held' end,
           case when paused then format('Topic %s is paused, with %s parked', topic, parked)
                when scope = 'topic' then format('Topic %s is held, with %s parked: %s', topic, parked, reason)
                else format('Kafka refuses an event of %s in topic %s, with %s parked: %s',
                            aftercommit.counted(keys, 'key'), topic, parked, reason) end,
           case when paused then 'aftercommit resume --topic ' || topic
                when scope = 'topic' then 'mend the topic, then `aftercommit parked retry --topic ' || topic || '`'
                else 'aftercommit parked list --topic ' || topic end
    from jsonb_to_recordset(status -> 'holds')
           h (topic text, scope text, keys bigint, paused boolean, reason text, events bigint),
         aftercommit.counted(events, 'event') parked
    union all
    select 6, 'dead', format('Subscription %s has %s, with %s behind', name, aftercommit.counted(dead, 'dead event'),
                             held), 'aftercommit parked list --subscription ' || word
    from subscription where dead > 0
    union all
    select 7, 'subscription_paused', format('Subscription %s is paused', name),
           'aftercommit resume --subscription ' || word from subscription where paused
    union all
    select 8, 'subscription_trouble', format('Subscription %s is in trouble: %s', name, trouble), 'aftercommit doctor'
    from subscription where trouble is not null
    union all
    select 9, 'no_consumer', format('Subscription %s has no running consumer', name), 'start its consumer'
    from subscription where consumers = 0 and not paused
    union all
    select 10, 'subscription_behind',
           format('Subscription %s is %s behind, by %s', name, aftercommit.spoken(lag_seconds),
                  aftercommit.counted(lag, 'event')), 'check that its handler is connected and keeps up'
    from subscription
    where consumers > 0 and not paused and lag_seconds >= (status -> 'stalled_after_seconds')::numeric
    union all
    select 11, 'retrying', format('Subscription %s is retrying %s', name, aftercommit.counted(waiting, 'event')),
           'aftercommit parked list --subscription ' || word
    from subscription where waiting > 0 and not paused
    union all
    select 12, 'reconcile', format('Reconcile %s failed', r ->> 'name'),
           'aftercommit reconcile ' || aftercommit.shell_word(r ->> 'name')
    from jsonb_array_elements(status -> 'reconciles') r where (r -> 'failed')::boolean
    union all
    select 13, n ->> 'kind', n ->> 'message', null from jsonb_array_elements(status -> 'notices') n
    where (n ->> 'at')::timestamptz > now() - interval '1 hour')
  select coalesce(jsonb_agg(jsonb_build_object('code', code, 'message', message, 'fix', fix) order by rank), '[]')
  from problem
$$;

create function aftercommit.op_status(stalled_after_ms bigint) returns jsonb language plpgsql stable as $$
declare
  o aftercommit.outbox := (select o from aftercommit.outbox o);
  backlog record := aftercommit.op_backlog();
  stalled boolean := not o.paused and backlog.oldest_seconds * 1000 >= stalled_after_ms;
  sidecars jsonb := (select coalesce(jsonb_agg(to_jsonb(s) - 'seen_at' order by not s.leader, s.started_at), '[]')
                     from aftercommit.live_sidecar s);
  status jsonb;
  problems jsonb;
begin
  status := jsonb_build_object(
    'at', now(), 'source', o.source, 'outbox', o.id, 'paused', o.paused, 'stalled', stalled,
    'stalled_after_seconds', round(stalled_after_ms / 1000.0, 3),
    'stopped', o.stop_kind is not null,
    'stop', case when o.stop_kind is not null then jsonb_build_object('kind', o.stop_kind, 'reason', o.stop_reason) end,
    'leader', case when (sidecars #> '{0,leader}')::boolean then sidecars -> 0 end,
    'sidecars', sidecars,
    'counts', jsonb_build_object('sidecars', jsonb_array_length(sidecars),
                                 'leading', (sidecars @> '[{"state": "leading", "leader": true}]')::int),
    'term', (select coalesce(max(no), 0) from aftercommit.term),
    'backlog', to_jsonb(backlog),
    'published', aftercommit.op_published(),
    'parked', jsonb_build_object(
      'events', aftercommit.op_count('aftercommit.parked', 'topic > $1', ''::text, 10000),
      'held_keys', aftercommit.op_count('aftercommit.hold', 'lane > $1 and since is not null', ''::bytea, 5000),
      'held_topics', aftercommit.op_count('aftercommit.hold', 'lane = $1 and since is not null and not paused',
                                          ''::bytea, 5000),
      'paused_topics', aftercommit.op_count('aftercommit.hold', 'lane = $1 and paused', ''::bytea, 5000)),
    'delayed', jsonb_build_object(
      'events', aftercommit.op_count('aftercommit.delayed', 'deliver_at > $1', now(), 10000),
      'next_at', (select min(deliver_at) from aftercommit.delayed where deliver_at > now())),
    'holds', aftercommit.op_holds(),
    'topics', (select coalesce(jsonb_agg(t order by t.name), '[]')
               from (select * from aftercommit.topic order by name limit 200) t),
    'subscriptions', aftercommit.op_subscriptions(),
    'reconciles', aftercommit.op_reconciles(),
    'notice_kinds', (select coalesce(jsonb_agg(n order by n.kind), '[]') from (
      select kind, aftercommit.seconds_since(max(at)) as seconds from aftercommit.notice group by kind) n),
    'notices', (select coalesce(jsonb_agg(n order by n.at desc), '[]')
                from (select * from aftercommit.notice order by at desc limit 20) n));
  problems := aftercommit.op_problems(status);
  return status || jsonb_build_object(
    'problems', problems,
    'health', case when o.stop_kind is not null then 'stopped' when stalled then 'stalled' when o.paused then 'paused'
                   when problems <> '[]' then 'attention' else 'ok' end,
    'summary', coalesce(problems #>> '{0,message}',
                        case backlog.events when 0 then 'Everything is published' else 'Events are flowing' end));
end $$;

-- The parked events that the relay is trying again just now. They lead their batch.
create function aftercommit.retried_events() returns setof aftercommit.event language sql stable
begin atomic
  select e.* from aftercommit.batch b,
    lateral (select * from aftercommit.event e where e.began = b.began[1] and e.txn = b.txns[1] limit 2000) e
  where b.no > (select aftercommit.last_done()) and e.place is not null;
end;

-- One look by someone who waits for what was committed before their first look. They pass each answer to the next
-- call, until `waiting_for` is null.
create function aftercommit.op_wait(mark jsonb, ignore_parked boolean) returns jsonb language plpgsql stable as $$
declare
  began timestamptz := coalesce((mark ->> 'began')::timestamptz, now());
  horizon bigint := mark ->> 'horizon';
  waiting_for text;
begin
  if exists (select from aftercommit.delayed where deliver_at <= began) then
    waiting_for := 'delayed events that are due';
  else
    horizon := coalesce(horizon, aftercommit.horizon());
    if not aftercommit.drained(horizon)
       or exists (select from aftercommit.stamp where pos > (select aftercommit.safe_floor()) and pos <= horizon) then
      waiting_for := 'the relay';
    elsif not ignore_parked
      and (exists (select from aftercommit.parked) or exists (select from aftercommit.retried_events())) then
      waiting_for := 'parked events';
    end if;
  end if;
  return jsonb_build_object('began', began, 'horizon', horizon, 'waiting_for', waiting_for);
end $$;

-- The topics of the subscriptions in `names`; null means each.
create function aftercommit.op_subscribed(names text[]) returns jsonb language plpgsql stable as $$
declare
  missing text := (select min(n) from unnest(names) n where n not in (select name from aftercommit.inbox_subscriptions));
begin
  if missing is not null then
    raise 'there is no subscription "%"', missing using hint = '`aftercommit status` lists them.';
  end if;
  return to_jsonb(array(select distinct unnest(topics) from aftercommit.inbox_subscriptions
                        where names is null or name = any (names) order by 1));
end $$;

-- Like op_wait(), for subscriptions that must reach `ends`: an array of objects with topic, partition and offset.
create function aftercommit.op_wait_consumed(names text[], ends jsonb, ignore_parked boolean) returns jsonb
language plpgsql stable as $$
begin
  return jsonb_build_object('waiting_for', (
    select 'subscription ' || s.name from aftercommit.inbox_subscriptions s
    where (names is null or s.name = any (names))
      and (exists (select from jsonb_to_recordset(ends) e (topic text, partition int, "offset" bigint)
                   where e.topic = any (s.topics) and not exists (
                     select from aftercommit.inbox_positions p
                     where (p.subscription, p.topic, p.partition) = (s.id, e.topic, e.partition)
                       and p.next_offset >= e."offset"))
           or not ignore_parked and exists (
                select from aftercommit.inbox_positions p join aftercommit.inbox_parked k on k.position = p.id
                where p.subscription = s.id))
    limit 1));
end $$;
