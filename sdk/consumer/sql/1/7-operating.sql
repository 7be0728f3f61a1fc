-- For operators. All of it works while every consumer is down; running ones notice within about a second.

create view aftercommit.inbox_partitions as
select s.name as subscription, p.topic, p.partition, p.next_offset, p.end_offset,
       greatest(p.end_offset - coalesce(p.next_offset, 0), 0) as lag, p.caught_up_at,
       case when o.seen_at > now() - interval '10 seconds' then o.consumer end as consumer
from aftercommit.inbox_subscriptions s
join aftercommit.inbox_positions p on p.subscription = s.id and p.topic = any (s.topics)
left join aftercommit.inbox_owners o on (o.subscription, o.epoch) = (s.id, p.epoch);

-- `lag` is as of the last time a consumer ran. `waiting`, `held` and `dead` are parked now; the rest are totals.
create view aftercommit.inbox_status as
select s.name as subscription, s.kind, s.kafka_group, s.topics, s.paused, o.consumers, o.trouble,
       coalesce(l.lag, 0)::bigint as lag, l.caught_up_at,
       case when s.sampled_at > now() - interval '15 seconds' then s.rate else 0 end as rate,
       k.waiting, k.held, k.dead,
       s.handled, s.duplicates, s.filtered, s.skipped_absent, s.skipped_state, s.retries, s.died
from aftercommit.inbox_subscriptions s,
  lateral (select count(*) as consumers, max(trouble) as trouble from aftercommit.inbox_owners
           where subscription = s.id and seen_at > now() - interval '10 seconds') o,
  lateral (select sum(lag) as lag, min(caught_up_at) as caught_up_at from aftercommit.inbox_partitions
           where subscription = s.name) l,
  lateral (select count(*) filter (where state in ('waiting', 'active')) as waiting,
                  count(*) filter (where state = 'held') as held, count(*) filter (where state = 'dead') as dead
           from aftercommit.inbox_parked
           where position = any (array(select id from aftercommit.inbox_positions where subscription = s.id))) k;

create view aftercommit.inbox_parked_events as
select k.id, s.name as subscription, p.topic, p.partition, k."offset", k.event_id, k.replay, k.type, k.subject,
       k.key, k.state, k.attempts, k.error, k.parked_at, k.failed_at, k.due_at, k.dead_letter_sent_at,
       k.dead_letter_error, k.payload, k.headers
from aftercommit.inbox_parked k
join aftercommit.inbox_subscriptions s on s.id = k.subscription
join aftercommit.inbox_positions p on p.id = k.position;

-- Names and values take turns, each after its length in four bytes; -1 is a null value.
create function aftercommit.inbox_headers(headers bytea) returns table (name text, value bytea)
language plpgsql immutable as $$
declare
  _at int := 1;
  _size int;
begin
  while _at <= length(headers) loop
    _size := ('x' || encode(substr(headers, _at, 4), 'hex'))::bit(32)::int;
    name := encode(substr(headers, _at + 4, _size), 'escape');
    _at := _at + 4 + _size;
    _size := ('x' || encode(substr(headers, _at, 4), 'hex'))::bit(32)::int;
    value := case when _size >= 0 then substr(headers, _at + 4, _size) end;
    _at := _at + 4 + greatest(_size, 0);
    return next;
  end loop;
end $$;

-- What each subscription on this database did with an event: an outcome, or the state in which it is parked.
create function aftercommit.inbox_story(event_id text)
returns table (subscription text, state text, at timestamptz, attempts int, topic text, partition int,
               "offset" bigint, replay text, parked_id bigint, error text)
language sql stable as $$
  select s.name, h.outcome, h.handled_at, h.attempts, p.topic, p.partition, h."offset", h.replay, null, null
  from aftercommit.inbox_handled h
  join aftercommit.inbox_subscriptions s on s.id = h.subscription
  join aftercommit.inbox_positions p on p.id = h.position
  where h.event_id = inbox_story.event_id
  union all
  select k.subscription, k.state, coalesce(k.failed_at, k.parked_at), k.attempts, k.topic, k.partition,
         k."offset", k.replay, k.id, k.error
  from aftercommit.inbox_parked_events k where k.event_id = inbox_story.event_id
  order by 3
$$;

create function aftercommit.inbox_lock_parked(_ids bigint[]) returns void language sql as $$
  select aftercommit.inbox_lock(subscription, true)
  from (select distinct subscription from aftercommit.inbox_parked where id = any (_ids) order by 1) s
$$;

-- The next three give the ids that they changed. None changes an active event: pause its subscription first.

-- Makes waiting and dead events due now. A dead one gets all its attempts back.
create function aftercommit.inbox_retry(ids bigint[]) returns setof bigint language sql as $$
  select aftercommit.inbox_lock_parked(ids);
  update aftercommit.inbox_parked
  set state = 'waiting', due_at = now(), dead_letter_due_at = null,
      attempts = case when state = 'dead' then 0 else attempts end,
      crashed = crashed and state <> 'dead'
  where id = any (ids) and state in ('waiting', 'dead')
  returning id
$$;

-- Drops events for good, and lets their keys go on.
create function aftercommit.inbox_skip(ids bigint[]) returns setof bigint language plpgsql as $$
declare
  _skipped bigint[];
  _lanes bytea[];
begin
  perform aftercommit.inbox_lock_parked(ids);
  with skipped as (
    delete from aftercommit.inbox_parked where id = any (ids) and state <> 'active'
    returning id, lane, subscription, event_id, scope, position, "offset", attempts, replay
  ), recorded as (
    insert into aftercommit.inbox_handled
      (subscription, event_id, scope, position, "offset", attempts, replay, outcome)
    select subscription, event_id, scope, position, "offset", attempts, replay, 'skipped_by_operator' from skipped
    on conflict do nothing)
  select array_agg(id), array_agg(lane) into _skipped, _lanes from skipped;
  perform aftercommit.inbox_promote(_lanes);
  return query select unnest(_skipped);
end $$;

-- Gives an event another payload, for this subscription alone, and retries it.
create function aftercommit.inbox_replace(id bigint, payload bytea) returns setof bigint language plpgsql as $$
begin
  perform aftercommit.inbox_lock_parked(array[id]);
  return query
    update aftercommit.inbox_parked p set payload = inbox_replace.payload
    where p.id = inbox_replace.id and p.state <> 'active' returning p.id;
  perform aftercommit.inbox_retry(array[id]);
end $$;

-- Says whether that changed anything. Running handlers finish.
create function aftercommit.inbox_set_paused(subscription text, paused boolean) returns boolean
language plpgsql as $$
begin
  if not exists (select from aftercommit.inbox_subscriptions where name = subscription) then
    raise exception 'there is no subscription "%"', subscription using errcode = 'undefined_object',
      hint = 'aftercommit.inbox_status lists them';
  end if;
  update aftercommit.inbox_subscriptions s set paused = inbox_set_paused.paused
  where s.name = subscription and s.paused <> inbox_set_paused.paused;
  return found;
end $$;

create function aftercommit.inbox_pause(subscription text) returns boolean language sql as $$
  select aftercommit.inbox_set_paused(subscription, true)
$$;

create function aftercommit.inbox_resume(subscription text) returns boolean language sql as $$
  select aftercommit.inbox_set_paused(subscription, false)
$$;
