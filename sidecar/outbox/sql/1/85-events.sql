-- Events and their stories, wherever they are.

-- Parked events that an operator dropped, for as long as published ones are kept.
create table aftercommit.skipped (
  like aftercommit.parked including storage,
  skipped_at timestamptz not null default now(),
  actor text not null,
  primary key (skipped_at, topic, place)
);
create index skipped_id on aftercommit.skipped (id);

create function aftercommit.header(headers text[], name text) returns text language sql immutable
return (select headers[i + 1] from generate_series(1, cardinality(headers), 2) i where headers[i] = name limit 1);

-- Bytes are in hex. With `max_bytes` null it leaves out the headers and the payload.
create function aftercommit.describe(at timestamptz, id text, topic text, type text, subject text, content_type text,
                                     headers text[], key bytea, payload bytea, max_bytes int) returns jsonb
language sql stable
return jsonb_build_object('at', at, 'id', id, 'topic', topic, 'type', type, 'subject', subject,
                          'key_hex', encode(key, 'hex'), 'content_type', content_type, 'size', octet_length(payload),
                          'replay', case when headers is not null then aftercommit.header(headers, 'ce_replay') end,
                          'resend', case when headers is not null then aftercommit.header(headers, 'ce_resend') end)
    || case when max_bytes is null then '{}' else
         jsonb_build_object('headers', coalesce(jsonb_object(headers), '{}'),
                            'payload_hex', encode(substr(payload, 1, max_bytes), 'hex'),
                            'truncated', coalesce(octet_length(payload) > max_bytes, false)) end;

create function aftercommit.describe(e aftercommit.event, max_bytes int) returns jsonb language sql stable
return aftercommit.describe(e.at, e.id, e.topic, e.type, e.subject, e.content_type, e.headers, e.key, e.payload,
                            max_bytes);

create function aftercommit.step(name text, at timestamptz, detail text default null) returns jsonb language sql stable
return jsonb_build_array(jsonb_build_object('step', name, 'at', at, 'detail', detail));

-- An event's state is the last step of the outbox's part of its story.
create function aftercommit.told(event jsonb, steps jsonb) returns jsonb language sql stable
return event || jsonb_build_object('state', steps #> '{-1,step}',
                                   'story', aftercommit.step('committed', (event ->> 'at')::timestamptz) || steps);

-- The newest events that fit, among those in batches. Gives a null if it ran out of time.
create function aftercommit.op_find_sealed(f aftercommit.filter, max_rows int, max_bytes int, deadline timestamptz)
returns setof jsonb language plpgsql stable as $$
declare
  s record := aftercommit.op_span(f, 9223372036854775807, true);
  taken int;
begin
  while s.last_batch is not null and max_rows > 0 loop
    if clock_timestamp() > deadline then
      return next null;
      return;
    end if;
    return query
      select aftercommit.told(aftercommit.describe(e.whole, max_bytes),
               case when e.place is null then '[]'
                    else aftercommit.step('parked', (select sealed_at from aftercommit.batch where no = e.place[1])) end
               || aftercommit.step('sealed', b.sealed_at, 'batch ' || b.no)
               || case when b.published_at is null then '[]' else aftercommit.step('published', b.published_at) end)
      from (select no, sealed_at, published_at, began, txns, cardinality(txns) as size from aftercommit.batch
            where no between s.first_batch and s.last_batch
              and aftercommit.batch_mask(s.first_batch, s.last_batch, no) & s.mask <> 0 order by no desc offset 0) b,
        lateral (select * from unnest(b.began, b.txns) with ordinality t (began, txn, i)
                 where (1 << aftercommit.segment(s.first_batch, s.last_batch, b.no, i, b.size)) & s.mask <> 0
                 order by i desc offset 0) t,
        lateral (select e.place, e as whole from aftercommit.event e
                 where e.began = t.began and e.txn = t.txn
                   and aftercommit.fits(f, e.id, e.key, e.subject, e.type, e.topic, e.at)
                 order by e.n desc offset 0) e
      limit max_rows;
    get diagnostics taken = row_count;
    max_rows := max_rows - taken;
    s := aftercommit.op_span(f, s.first_batch - 1, true);
  end loop;
end $$;

-- The same among those that wait to be sealed.
create function aftercommit.op_find_unsealed(f aftercommit.filter, max_rows int, max_bytes int, deadline timestamptz)
returns setof jsonb language plpgsql stable as $$
declare
  floor bigint := aftercommit.safe_floor();
  high bigint := (select max(pos) from aftercommit.stamp where pos > floor);
  low bigint;
  taken int;
begin
  while high is not null and max_rows > 0 loop
    if clock_timestamp() > deadline then
      return next null;
      return;
    end if;
    low := greatest(high - 20000, floor);
    return query
      select aftercommit.describe(e.whole, max_bytes)
             || jsonb_build_object('state', 'committed', 'story', aftercommit.step('committed', s.at))
      from (select * from aftercommit.stamp where pos > low and pos <= high order by pos desc offset 0) s,
        lateral (select e as whole from aftercommit.event e
                 where e.began = s.began and e.txn = s.txn
                   and aftercommit.fits(f, e.id, e.key, e.subject, e.type, e.topic, e.at)
                 order by e.n desc offset 0) e
      limit max_rows;
    get diagnostics taken = row_count;
    max_rows := max_rows - taken;
    high := (select max(pos) from aftercommit.stamp where pos > floor and pos <= low);
  end loop;
end $$;

create function aftercommit.op_find_aside(f aftercommit.filter, max_rows int, max_bytes int) returns setof jsonb
language plpgsql stable set plan_cache_mode = force_custom_plan as $$
begin
  return query
    select aftercommit.told(
      aftercommit.describe(at, id, topic, type, subject, content_type, headers, key, payload, max_bytes), steps)
    from ((select at, id, topic, type, subject, content_type, headers, key, payload,
                  aftercommit.step('parked', parked_at, (select reason from aftercommit.hold h
                                                         where h.topic = p.topic and h.lane in ('', p.lane)
                                                         order by h.since is null, h.lane limit 1)) as steps
           from aftercommit.parked p
           where aftercommit.fits(f, id, key, subject, type, topic, at) and (f.key is null or lane = sha256(f.key))
           order by topic desc, place desc limit max_rows)
          union all
          (select at, id, topic, type, subject, content_type, headers, key, payload,
                  aftercommit.step('parked', parked_at) || aftercommit.step('skipped', skipped_at, 'by ' || actor)
           from aftercommit.skipped where aftercommit.fits(f, id, key, subject, type, topic, at)
           order by skipped_at desc limit max_rows)
          union all
          (select at, id, topic, type, subject, content_type, headers, key, payload,
                  aftercommit.step('delayed', deliver_at, 'due then')
           from aftercommit.delayed where aftercommit.fits(f, id, key, subject, type, topic, at) limit max_rows)) e;
end $$;

-- Other services' events, as far as subscriptions know them: parked ones in full, and handled ones by id.
create function aftercommit.op_find_received(f aftercommit.filter, max_rows int, max_bytes int) returns setof jsonb
language plpgsql stable set plan_cache_mode = force_custom_plan as $$
begin
  return query
    select distinct on (e.event ->> 'id', e.event ->> 'topic', e.event ->> 'replay')
           e.event || '{"state": "received", "story": []}'
    from ((select 1 as rank, aftercommit.op_describe_received(k.id, max_bytes) as event
           from aftercommit.inbox_parked_events k
           where aftercommit.fits(f, k.event_id, k.key, k.subject, k.type, k.topic, k.parked_at)
             and (f.ids is null or k.event_id = any (f.ids)) -- In the collation of its index.
           order by k.id desc limit max_rows)
          union all
          select 2, aftercommit.describe(s.at, i, s.topic, null, null, null, null, null, null, null)
                    || jsonb_build_object('replay', s.replay)
          from unnest(f.ids) i, aftercommit.inbox_story(i) s
          where aftercommit.fits(f, i, null, null, null, s.topic, s.at)) e
    order by e.event ->> 'id', e.event ->> 'topic', e.event ->> 'replay', e.rank;
end $$;

create function aftercommit.op_describe_received(parked_id bigint, max_bytes int) returns jsonb
language plpgsql stable as $$
begin
  return (select aftercommit.describe(k.parked_at, k.event_id, k.topic, k.type, k.subject,
                                      aftercommit.header(h.flat, 'content-type'), h.flat, k.key, k.payload, max_bytes)
          from aftercommit.inbox_parked_events k,
            lateral (select array_agg(part) as flat from aftercommit.inbox_headers(k.headers) h,
                       unnest(array[h.name, encode(h.value, 'escape')]) part) h
          where k.id = parked_id);
end $$;

create function aftercommit.op_handling(event jsonb) returns jsonb language plpgsql stable as $$
begin
  return (select coalesce(jsonb_agg(jsonb_build_object(
            'step', case when s.state in ('waiting', 'active') then 'retrying' else s.state end, 'at', s.at,
            'subscription', s.subscription, 'attempts', s.attempts, 'partition', s.partition, 'offset', s."offset",
            'detail', s.error) order by s.at), '[]')
          from aftercommit.inbox_story(event ->> 'id') s
          where s.topic = event ->> 'topic' and s.replay is not distinct from event ->> 'replay');
end $$;

-- Newest first. `complete` is false if time ran out before everything was searched.
create function aftercommit.op_events(filter jsonb, max_rows int, max_bytes int, budget_ms bigint) returns jsonb
language plpgsql stable as $$
declare
  f aftercommit.filter := aftercommit.op_filter(filter);
  budget interval := budget_ms * interval '1 ms';
begin
  return (
    with own as materialized (
      select row_number() over () as n, e from (
        select aftercommit.op_find_unsealed(f, max_rows + 1, max_bytes, clock_timestamp() + budget / 2) as e union all
        select aftercommit.op_find_aside(f, max_rows + 1, max_bytes) union all
        select aftercommit.op_find_sealed(f, max_rows + 1, max_bytes, now() + budget)) found),
    merged as (
      select row_number() over (order by (e ->> 'at')::timestamptz desc, n) as n, e
      from (select n, e from own where e is not null
            union all
            select 0, r from aftercommit.op_find_received(f, max_rows + 1, max_bytes) r
            where (r ->> 'id', r ->> 'topic') not in (select e ->> 'id', e ->> 'topic' from own where e is not null)) a)
    select jsonb_build_object(
      'events', coalesce(jsonb_agg(e || jsonb_build_object('story', (e -> 'story') || aftercommit.op_handling(e))
                                   order by n) filter (where n <= max_rows), '[]'),
      'more', count(*) > max_rows, 'complete', not exists (select from own where e is null))
    from merged);
end $$;

-- What was published after `next`, which the last answer gave. At first that is null: from now on, or from the
-- filter's time.
create function aftercommit.op_tail(filter jsonb, next bigint[], max_bytes int) returns jsonb
language plpgsql stable as $$
declare
  f aftercommit.filter := aftercommit.op_filter(filter);
  done bigint := aftercommit.last_done();
  page record := aftercommit.op_forward(
    f, coalesce(next, array[case when f.since is null then done + 1 else 0 end, 0, 0]), done, 500);
begin
  return jsonb_build_object(
    'next', page.next::text, 'more', page.next[1] <= done, 'since', f.since,
    'events', to_jsonb(array(select aftercommit.describe(e, max_bytes) from unnest(page.events) e)));
end $$;
