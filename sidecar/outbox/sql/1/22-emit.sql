-- What a service calls. See 20-stamp.sql for why names are qualified.

create function aftercommit.emit(topic text, key bytea, type text, payload bytea, id text default null,
                                 subject text default null, headers jsonb default null,
                                 content_type text default null, deliver_at timestamptz default null)
returns text language plpgsql security definer as $$
#variable_conflict use_variable
declare
  flat pg_catalog.text[];
  txn pg_catalog.int8;
begin
  if headers is not null then
    flat := aftercommit.flatten_headers(headers);
  end if;
  if id is null then
    id := pg_catalog.gen_random_uuid();
  elsif not aftercommit.is_id(id) then
    perform aftercommit.refuse(topic, type, id, null);
  end if;
  if aftercommit.admits(topic, type, aftercommit.event_size(key, payload, id, type, subject, content_type, flat))
     is not true then
    perform aftercommit.refuse(topic, type, id,
                               aftercommit.event_size(key, payload, id, type, subject, content_type, flat));
  end if;
  if deliver_at is not null then
    if deliver_at operator(pg_catalog.>) pg_catalog.clock_timestamp() then
      insert into aftercommit.delayed
      values (deliver_at, pg_catalog.nextval('aftercommit.serial'), pg_catalog.clock_timestamp(), id, topic, type,
              subject, content_type, flat, key, payload);
      return id;
    end if;
  end if;
  txn := aftercommit.current_txn();
  insert into aftercommit.event
  values (pg_catalog.now(), coalesce(txn, aftercommit.open_txn()), pg_catalog.nextval('aftercommit.serial'),
          pg_catalog.clock_timestamp(), case when txn is null then pg_catalog.pg_backend_pid() end, id, topic, type,
          subject, content_type, flat, null, key, payload);
  return id;
end $$;

-- The other types of key and payload.
do $$
declare
  key record;
  payload record;
begin
  for key in values ('bytea', 'key'), ('text', 'convert_to(key, ''UTF8'')') loop
    for payload in values ('bytea', 'payload', null),
                          ('text', 'convert_to(payload, ''UTF8'')', 'text/plain; charset=utf-8'),
                          ('json', 'convert_to(payload::text, ''UTF8'')', 'application/json'),
                          ('jsonb', 'convert_to(payload::text, ''UTF8'')', 'application/json') loop
      continue when key.column1 = 'bytea' and payload.column1 = 'bytea';
      execute format(
        'create function aftercommit.emit(topic text, key %s, type text, payload %s, id text default null,
           subject text default null, headers jsonb default null, content_type text default null,
           deliver_at timestamptz default null) returns text language sql
         return aftercommit.emit(topic, %s, type, %s, id, subject, headers, coalesce(content_type, %L), deliver_at)',
        key.column1, payload.column1, key.column2, payload.column2, payload.column3);
    end loop;
  end loop;
end $$;

-- Appends events to the open transaction's, in order and without checks. Their began, txn, n and armed_by are
-- ignored.
create function aftercommit.append(events aftercommit.event[]) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
  current bigint := aftercommit.current_txn();
  first boolean := current is null;
begin
  if cardinality(events) > 0 then
    current := coalesce(current, aftercommit.open_txn());
    insert into aftercommit.event
    select now(), current, nextval('aftercommit.serial'), e.at,
           case when first and e.ordinality = 1 then pg_backend_pid() end,
           e.id, e.topic, e.type, e.subject, e.content_type, e.headers, e.place, e.key, e.payload
    from unnest(events) with ordinality e;
  end if;
end $$;

-- emit() for many events at once. Each of `headers` is a JSON object as text.
create function aftercommit.emit_all(topics text[], keys bytea[], types text[], payloads bytea[],
                                     ids text[] default null, subjects text[] default null,
                                     headers text[] default null, content_types text[] default null,
                                     deliver_ats timestamptz[] default null)
returns text[] language plpgsql security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  total int := greatest(cardinality(topics), cardinality(keys), cardinality(types), cardinality(payloads), cardinality(ids),
                        cardinality(subjects), cardinality(emit_all.headers), cardinality(content_types), cardinality(deliver_ats), 0);
  current bigint := aftercommit.current_txn();
  first boolean := current is null;
  emitted text[];
begin
  if total = 0 or exists (select from unnest(deliver_ats) at where at is not null) then
    return array(
      select aftercommit.emit(g.topic, g.key, g.type, g.payload, g.id, g.subject, g.headers::jsonb, g.content_type, g.at)
      from unnest(topics, keys, types, payloads, ids, subjects, emit_all.headers, content_types, deliver_ats)
           g (topic, key, type, payload, id, subject, headers, content_type, at));
  end if;
  current := coalesce(current, aftercommit.open_txn());
  -- Unnesting in the select list streams, where FROM would first copy every array.
  with added as (
    insert into aftercommit.event
    select now(), current, nextval('aftercommit.serial'), clock_timestamp(),
           case when first and i = 1 then pg_backend_pid() end, id,
           case when aftercommit.is_id(id) and aftercommit.admits(topic, type, aftercommit.event_size(
                       key, payload, id, type, subject, content_type, flat)) then topic
                else aftercommit.refuse(topic, type, id, aftercommit.event_size(
                       key, payload, id, type, subject, content_type, flat))::text end,
           type, subject, content_type, flat, null, key, payload
    from (select i, topic, key, type, payload, coalesce(id, gen_random_uuid()::text) as id, subject, content_type,
                 aftercommit.flatten_headers(object::jsonb) as flat
          from (select generate_series(1, total) as i, unnest(topics) as topic, unnest(keys) as key, unnest(types) as type,
                       unnest(payloads) as payload, unnest(ids) as id, unnest(subjects) as subject,
                       unnest(emit_all.headers) as object, unnest(content_types) as content_type) given
          offset 0) e
    returning id)
  select array_agg(id) into emitted from added;
  return emitted;
end $$;

-- Withdraws a delayed event. False if there is none with this id, or its time has come.
create function aftercommit.cancel(id text) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
begin
  delete from aftercommit.delayed d where d.id = cancel.id;
  return found;
end $$;

-- What the open transaction has emitted, in order. For tests: with many delayed events waiting it is slow.
create function aftercommit.pending()
returns table (id text, topic text, key bytea, type text, payload bytea, subject text, headers jsonb,
               content_type text, deliver_at timestamptz)
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
  select id, topic, key, type, payload, subject, jsonb_object(headers), content_type, deliver_at
  from (select n, id, topic, key, type, payload, subject, headers, content_type, null::timestamptz as deliver_at, xmin
        from aftercommit.event where began = now()
        union all
        select n, id, topic, key, type, payload, subject, headers, content_type, deliver_at, xmin
        from aftercommit.delayed where at >= now()) e
  -- A row that this transaction sees although its writer is in progress is its own.
  where pg_xact_status((pg_current_xact_id_if_assigned()::text::bigint - age(xmin))::text::xid8) = 'in progress'
  order by n
$$;
