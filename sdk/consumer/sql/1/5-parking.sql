-- Parking events and bringing them back. Except for the count and dead letters, these follow inbox_step().

create function aftercommit.inbox_lane(_position int, _key bytea) returns bytea language sql immutable as $$
  select substr(sha256(int4send(_position) || _key), 1, 16)
$$;

create function aftercommit.inbox_is_handled(_subscription int, _id text, _scope bigint) returns boolean
language plpgsql stable as $$
begin
  return exists (select from aftercommit.inbox_handled
                 where (event_id, subscription, scope) = (_id, _subscription, _scope));
end $$;

-- Of events fresh from Kafka, gives the places, from 1, of those that cannot run now. They are either known
-- already, or must be parked because their key has events that are not in the owner's memory. With
-- `_trust_claims` and nothing parked, those that were handled before are left for inbox_claim() to find.
create function aftercommit.inbox_screen(_subscription int, _trust_claims boolean, _ids text[], _scopes bigint[],
                                         _positions int[], _keys bytea[])
returns table (place bigint, known boolean) language plpgsql as $$
declare
  _any_parked boolean := exists (select from aftercommit.inbox_parked
                                 where position = any (array(select distinct unnest(_positions))));
begin
  if _any_parked or not _trust_claims then
    return query
      select i.n, true from unnest(_ids, _scopes) with ordinality i(id, scope, n)
      where (select true from aftercommit.inbox_handled h
             where (h.event_id, h.subscription, h.scope) = (i.id, _subscription, i.scope));
  end if;
  if _any_parked then
    return query
      select i.n, true from unnest(_ids, _scopes) with ordinality i(id, scope, n)
      where (select true from aftercommit.inbox_parked p
             where (p.event_id, p.subscription, p.scope) = (i.id, _subscription, i.scope))
      union all
      select i.n, false
      from (select n, aftercommit.inbox_lane(position, key) as lane
            from unnest(_positions, _keys) with ordinality u(position, key, n) offset 0) i
      where (select p.state <> 'active' from aftercommit.inbox_parked p
             where p.lane between i.lane and i.lane order by p.lane desc, p.id desc limit 1);
  end if;
end $$;

-- Stores events in order, each due as soon as nothing of its key comes before it.
create function aftercommit.inbox_park(_subscription int, _ids text[], _scopes bigint[], _positions int[],
                                       _offsets bigint[], _attempts int[], _replays text[], _types text[],
                                       _subjects text[], _timestamps bigint[], _timestamp_types int[],
                                       _keys bytea[], _payloads bytea[], _headers bytea[])
returns void language plpgsql as $$
declare
  _lanes bytea[];
begin
  with parked as (
    insert into aftercommit.inbox_parked
      (subscription, lane, state, due_at, interruptions, event_id, scope, position, "offset", attempts, replay,
       type, subject, timestamp_ms, timestamp_type, key, payload, headers)
    select _subscription, aftercommit.inbox_lane(position, key),
           case when key is null then 'waiting' else 'held' end, case when key is null then now() end, 0, i.*
    from unnest(_ids, _scopes, _positions, _offsets, _attempts, _replays, _types, _subjects, _timestamps,
                _timestamp_types, _keys, _payloads, _headers)
      i(id, scope, position, "offset", attempts, replay, type, subject, ms, ms_type, key, payload, headers)
    on conflict do nothing
    returning lane)
  select array_agg(lane) into _lanes from parked;
  perform aftercommit.inbox_promote(_lanes);
end $$;

-- Says what becomes of parked events: `_states` are their new states. A negative delay grows with the
-- event's time in this table. An event whose commit went through after all comes back, to be found done.
create function aftercommit.inbox_reschedule(_subscription int, _release_dead boolean, _dead_letters boolean,
                                             _ids text[], _scopes bigint[], _states text[], _delays_ms bigint[],
                                             _attempts int[], _interruptions int[], _errors text[])
returns void language plpgsql as $$
declare
  c record;
  _dead boolean;
  _lane bytea;
  _lanes bytea[];
begin
  for c in select * from unnest(_ids, _scopes, _states, _delays_ms, _attempts, _interruptions, _errors)
                           i(id, scope, state, delay_ms, attempts, interruptions, error) loop
    _dead := c.state = 'dead' and not aftercommit.inbox_is_handled(_subscription, c.id, c.scope);
    update aftercommit.inbox_parked p
    set state = case when c.state = 'dead' and not _dead then 'waiting' else c.state end,
        due_at = case when _dead or c.state in ('held', 'active') then null
                      when c.delay_ms >= 0 then now() + c.delay_ms * interval '1 ms'
                      else now() + least(interval '200 ms' + (now() - p.parked_at) / 4, interval '30 s') end,
        lane = case when not (_dead and _release_dead) then p.lane end,
        attempts = c.attempts, interruptions = c.interruptions, running = false, crashed = false,
        error = coalesce(c.error, p.error),
        failed_at = case when c.error is null then p.failed_at else now() end,
        dead_letter_due_at = case when _dead and _dead_letters then now() end
    where (p.event_id, p.subscription, p.scope) = (c.id, _subscription, c.scope)
    returning aftercommit.inbox_lane(p.position, p.key) into _lane;
    _lanes := _lanes || _lane;
  end loop;
  perform aftercommit.inbox_promote(_lanes);
end $$;

-- Deletes parked events that are done.
create function aftercommit.inbox_unpark(_subscription int, _ids text[], _scopes bigint[]) returns void
language plpgsql as $$
declare
  _lanes bytea[];
begin
  with gone as (
    delete from aftercommit.inbox_parked where id = any (array(
      select (select p.id from aftercommit.inbox_parked p
              where (p.event_id, p.subscription, p.scope) = (i.id, _subscription, i.scope))
      from unnest(_ids, _scopes) i(id, scope)))
    returning lane)
  select array_agg(lane) into _lanes from gone;
  perform aftercommit.inbox_promote(_lanes);
end $$;

-- Hands the owner events that are due, each with some of those behind it unless it is likely to fail again. The
-- last one may go over `_max_bytes`.
create function aftercommit.inbox_load(_positions int[], _max_rows int, _max_bytes bigint)
returns setof aftercommit.inbox_parked language plpgsql as $$
declare
  _head record;
  _row record;
  _chosen bigint[] := '{}';
begin
  <<heads>>
  for _head in
    select due.* from unnest(_positions) i(position),
      lateral (select p.id, p.lane, p.due_at, p.error is null or p.attempts = 0 as promising,
                      length(p.headers) + coalesce(length(p.key), 0) + coalesce(length(p.payload), 0) as size
               from aftercommit.inbox_parked p
               where p.position = i.position and p.state = 'waiting' and p.due_at <= now()
               order by p.due_at limit _max_rows) due
    order by due.due_at, due.id limit _max_rows
  loop
    _chosen := _chosen || _head.id;
    _max_bytes := _max_bytes - _head.size;
    exit when _max_bytes <= 0 or cardinality(_chosen) >= _max_rows;
    continue when not _head.promising;
    for _row in
      select p.id, length(p.headers) + length(p.key) + coalesce(length(p.payload), 0) as size
      from aftercommit.inbox_parked p where p.lane between _head.lane and _head.lane and p.id <> _head.id
      order by p.lane, p.id limit 100
    loop
      _chosen := _chosen || _row.id;
      _max_bytes := _max_bytes - _row.size;
      exit heads when _max_bytes <= 0 or cardinality(_chosen) >= _max_rows;
    end loop;
  end loop;
  return query
    with loaded as (
      update aftercommit.inbox_parked set state = 'active', due_at = null where id = any (_chosen) returning *)
    select * from loaded order by id;
end $$;

-- Milliseconds until the next event is due; null if none is waiting.
create function aftercommit.inbox_next_due(_positions int[]) returns bigint language plpgsql as $$
begin
  return (select ceil(extract(epoch from min(first.due_at) - now()) * 1000)
          from unnest(_positions) i(position),
            lateral (select p.due_at from aftercommit.inbox_parked p
                     where p.position = i.position and p.state = 'waiting' order by p.due_at limit 1) first);
end $$;

-- Counts attempts before they are made, in a transaction of its own. It has to outlive the consumer, not the server.
create function aftercommit.inbox_count(_subscription int, _epoch bigint, _step bigint, _ids text[],
                                        _scopes bigint[], _attempts int[], _interruptions int[])
returns void language plpgsql as $$
declare
  c record;
begin
  perform aftercommit.inbox_lock(_subscription, false);
  perform aftercommit.inbox_check_owner(_subscription, _epoch, _step);
  set local synchronous_commit = off;
  for c in select * from unnest(_ids, _scopes, _attempts, _interruptions) i(id, scope, attempts, interruptions) loop
    update aftercommit.inbox_parked p
    set attempts = c.attempts, interruptions = c.interruptions, running = true, crashed = false
    where (p.event_id, p.subscription, p.scope) = (c.id, _subscription, c.scope);
  end loop;
end $$;

-- Gives dead events to publish, a few megabytes at most, and keeps them from other consumers for a minute.
create function aftercommit.inbox_take_dead_letters(_name text) returns setof aftercommit.inbox_parked
language plpgsql as $$
declare
  _subscription int := (select id from aftercommit.inbox_subscriptions where name = _name);
begin
  perform aftercommit.inbox_lock(_subscription, false);
  return query
    with due as (
      select id, length(headers) + coalesce(length(key), 0) + coalesce(length(payload), 0) as size
      from aftercommit.inbox_parked where subscription = _subscription and dead_letter_due_at <= now()
      order by dead_letter_due_at limit 500 for update skip locked
    ), taken as (
      update aftercommit.inbox_parked set dead_letter_due_at = now() + interval '1 minute'
      where id = any (array(select id from (select id, sum(size) over (order by id) - size as before from due) d
                            where before < 2000000))
      returning *)
    select * from taken order by id;
end $$;

-- A null error means sent. Otherwise it is tried again, less often the longer it has been dead.
create function aftercommit.inbox_settle_dead_letters(_name text, _ids bigint[], _errors text[]) returns void
language plpgsql as $$
begin
  perform aftercommit.inbox_lock(id, false) from aftercommit.inbox_subscriptions where name = _name;
  update aftercommit.inbox_parked p
  set dead_letter_error = i.error,
      dead_letter_sent_at = case when i.error is null then now() end,
      dead_letter_due_at = case when i.error is not null then
                             now() + least(interval '1 s' + (now() - p.failed_at) / 2, interval '5 minutes') end
  from unnest(_ids, _errors) i(id, error)
  where p.id = any (_ids) and p.id = i.id and p.state is not distinct from 'dead';
end $$;
