-- Claiming events for a handler, and forgetting old claims.

create function aftercommit.inbox_record(_subscription int, _ids text[], _scopes bigint[], _positions int[],
                                         _offsets bigint[], _attempts int[], _replays text[], _outcomes text[])
returns int language plpgsql as $$
declare
  _recorded int;
begin
  insert into aftercommit.inbox_handled
    (subscription, event_id, scope, position, "offset", attempts, replay, outcome)
  select _subscription, id, scope, position, "offset", attempts, replay, coalesce(outcome, 'handled')
  from unnest(_ids, _scopes, _positions, _offsets, _attempts, _replays, _outcomes)
    i(id, scope, position, "offset", attempts, replay, outcome)
  on conflict do nothing;
  get diagnostics _recorded = row_count;
  return _recorded;
end $$;

-- Claims all of the events, or none if any was claimed before. It costs two thirds of inbox_record(), whose ON
-- CONFLICT looks each one up before it inserts it.
create function aftercommit.inbox_record_new(_subscription int, _ids text[], _scopes bigint[], _positions int[],
                                             _offsets bigint[], _attempts int[], _replays text[])
returns boolean language plpgsql as $$
begin
  insert into aftercommit.inbox_handled
    (subscription, outcome, event_id, scope, position, "offset", attempts, replay)
  select _subscription, 'handled', unnest(_ids), unnest(_scopes), unnest(_positions), unnest(_offsets),
         unnest(_attempts), unnest(_replays);
  return true;
exception when unique_violation then
  return false;
end $$;

-- Opens a handler's transaction, and gives the places, from 1, of the events that were claimed before. The owner
-- is checked last: from then on, a new owner's claim on these events has to wait for this transaction.
-- `_shared_ms` is 0 unless calls for several events will share it, which none of them may then hold up.
create function aftercommit.inbox_claim(_subscription int, _epoch bigint, _step bigint, _idle_ms int,
                                        _shared_ms int, _lock_ms int, _ids text[], _scopes bigint[],
                                        _positions int[], _offsets bigint[], _attempts int[], _replays text[])
returns setof bigint language plpgsql as $$
declare
  _usual_lock_timeout text := current_setting('lock_timeout');
  _set text := set_config('lock_timeout', _lock_ms::text, true);
begin
  if not aftercommit.inbox_record_new(_subscription, _ids, _scopes, _positions, _offsets, _attempts, _replays) then
    perform aftercommit.inbox_record(_subscription, _ids, _scopes, _positions, _offsets, _attempts, _replays, null);
    return query
      select i.n from unnest(_ids, _scopes) with ordinality i(id, scope, n)
      where (select h.xmin <> pg_current_xact_id()::xid from aftercommit.inbox_handled h
             where (h.event_id, h.subscription, h.scope) = (i.id, _subscription, i.scope)) is not false;
  end if;
  perform aftercommit.inbox_check_owner(_subscription, _epoch, _step);
  if _shared_ms > 0 then
    _set := set_config('statement_timeout', _shared_ms::text, true);
    _idle_ms := least(_idle_ms, _shared_ms);
  else
    _set := set_config('lock_timeout', _usual_lock_timeout, true);
  end if;
  _set := set_config('idle_in_transaction_session_timeout', _idle_ms::text, true);
end $$;

-- For events that were claimed in this transaction and then not reached.
create function aftercommit.inbox_unclaim(_subscription int, _ids text[], _scopes bigint[]) returns void
language plpgsql as $$
begin
  delete from aftercommit.inbox_handled where ctid = any (array(
    select (select h.ctid from aftercommit.inbox_handled h
            where (h.event_id, h.subscription, h.scope) = (i.id, _subscription, i.scope))
    from unnest(_ids, _scopes) i(id, scope)));
end $$;

-- A handler's transaction has a held cursor on this, which COMMIT would run. The engine closes it first.
create function aftercommit.inbox_guard() returns void language plpgsql as $$
begin
  raise exception 'a handler must not commit the transaction that it is given'
    using errcode = 'invalid_transaction_termination';
end $$;

-- Deletes up to `_max_rows` claims of each kind, and says whether there may be more. Age is counted back from when
-- every partition was last caught up, so time spent stopped or behind does not count.
create function aftercommit.inbox_clean(_name text, _retention_ms bigint, _max_rows int) returns boolean
language plpgsql as $$
declare
  _subscription int;
  _before timestamptz;
  _deleted int;
begin
  select s.id, min(p.caught_up_at) - _retention_ms * interval '1 ms' into _subscription, _before
  from aftercommit.inbox_subscriptions s
  join aftercommit.inbox_positions p on p.subscription = s.id and p.topic = any (s.topics)
  where s.name = _name group by s.id;
  delete from aftercommit.inbox_handled where ctid = any (array(
    select h.ctid from aftercommit.inbox_handled h
    where h.subscription = _subscription and h.handled_at < _before
      and (select true from aftercommit.inbox_parked p
           where (p.event_id, p.subscription, p.scope) = (h.event_id, h.subscription, h.scope)) is null
    order by h.handled_at limit _max_rows for update skip locked));
  get diagnostics _deleted = row_count;
  return greatest(_deleted, aftercommit.forget_claims(_name, _before, _max_rows)) = _max_rows;
end $$;
