-- Parked events, the relay's and the subscriptions' alike.
--
--   refused   Kafka refused it. The relay tries it again now and then.
--   dead      A subscription gave up on it.
--   retrying  It is being tried, or waits for its next attempt.
--   held      Nothing is wrong with it: it waits behind its key or its topic.

-- What a long job has chosen to work on, so that it can go in small transactions.
create table aftercommit.worklist (
  job text collate "C" not null,
  seq bigint not null,
  item text not null,
  primary key (job, seq)
);

-- Job names sort by age.
create function aftercommit.op_new_job(at timestamptz default now()) returns text language sql
return to_char(at, 'YYYYMMDD-HH24MISS-') || left(gen_random_uuid()::text, 8);

-- A hold's quota is 1 from a refusal until the next try, and 16 during that try.
create view aftercommit.relay_parked as
select 'refused' as state, p.*
from aftercommit.hold h join aftercommit.parked p on (p.topic, p.place, p.lane) = (h.topic, h.since, h.lane)
where h.quota = 1
union all
select 'held', p.* from aftercommit.parked p
where not exists (select from aftercommit.hold h
                  where (h.topic, h.lane) = (p.topic, p.lane) and h.since = p.place and h.quota = 1)
union all
select case when h.quota = 16 or (h.quota = 1 and h.since = e.place) then 'refused' else 'retrying' end, e.place,
       aftercommit.lane(e.key, e.id), coalesce(h.held_at, e.began), e.at, e.id, e.topic, e.type, e.subject,
       e.content_type, e.headers, e.key, e.payload
from aftercommit.retried_events() e
left join aftercommit.hold h on h.topic = e.topic and h.lane = aftercommit.lane(e.key, e.id);

-- A ref names one parked event: "TOPIC/1.2.3" by its place, or a subscription's by its number.
create function aftercommit.ref_topic(ref text) returns text language sql immutable return split_part(ref, '/', 1);
create function aftercommit.ref_place(ref text) returns bigint[] language sql immutable
return string_to_array(nullif(split_part(ref, '/', 2), ''), '.')::bigint[];
create function aftercommit.ref_number(ref text) returns bigint language sql immutable
return case when strpos(ref, '/') = 0 then ref::bigint end;

create function aftercommit.op_parked_refs(f aftercommit.filter, states text[], max_rows int)
returns table (ref text, event_id text) language plpgsql stable set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_column
declare
  wanted text;
  taken int;
begin
  if f.state not in ('refused', 'dead', 'retrying', 'held', 'any') then
    raise 'there is no state "%"', f.state using hint = 'Use refused, dead, retrying, held or any.';
  elsif f.subscription is not null and f.relay then
    raise 'name the relay or a subscription, not both';
  elsif f.subscription not in (select name from aftercommit.inbox_subscriptions) and f.subscription is not null then
    raise 'there is no subscription "%"', f.subscription using hint = '`aftercommit status` lists them.';
  end if;
  foreach wanted in array case when f.state = 'any' or f.state is null and states is null
                               then '{refused,dead,retrying,held}' when f.state is null then states
                               else array[f.state] end loop
    if f.subscription is null then
      return query
        select p.topic || '/' || array_to_string(p.place, '.'), p.id from (
          select p.topic, p.place, p.id from aftercommit.relay_parked p
          where p.state = wanted and aftercommit.fits(f, p.id, p.key, p.subject, p.type, p.topic, p.at)
            and (f.key is null or p.lane = sha256(f.key))
            and (f.ref is null or (p.topic, p.place) = (aftercommit.ref_topic(f.ref), aftercommit.ref_place(f.ref)))
            and (f.error is null or exists (select from aftercommit.hold h where h.topic = p.topic and h.lane in ('', p.lane)
                                            and strpos(lower(h.reason), lower(f.error)) > 0))
          limit max_rows) p
        order by p.topic, p.place;
      get diagnostics taken = row_count;
      max_rows := max_rows - taken;
    end if;
    continue when f.relay;
    return query
      select k.id::text, k.event_id::text collate "default" from (
        select k.id, k.event_id from aftercommit.inbox_subscriptions s
        join aftercommit.inbox_positions p on p.subscription = s.id
        join aftercommit.inbox_parked k on k.position = p.id
        where k.state = any (case wanted when 'retrying' then '{waiting,active}' else array[wanted] end)
          and aftercommit.fits(f, k.event_id, k.key, k.subject, k.type, p.topic, k.parked_at)
          and (f.ids is null or k.event_id = any (f.ids)) -- In the collation of its index.
          and (f.subscription is null or s.name = f.subscription)
          and (f.ref is null or k.id = aftercommit.ref_number(f.ref))
          and (f.error is null or strpos(lower(k.error), lower(f.error)) > 0)
        limit max_rows) k
      order by k.id;
    get diagnostics taken = row_count;
    max_rows := max_rows - taken;
  end loop;
end $$;

create function aftercommit.op_describe_parked(ref text, max_bytes int) returns jsonb language plpgsql stable as $$
declare
  number bigint := aftercommit.ref_number(ref);
  first_place bigint[] := aftercommit.ref_place(ref);
begin
  if number is not null then
    return (select aftercommit.op_describe_received(number, max_bytes) || jsonb_build_object(
              'ref', ref, 'subscription', k.subscription, 'attempts', k.attempts, 'parked_at', k.parked_at,
              'state', case when k.state in ('waiting', 'active') then 'retrying' else k.state end,
              'error', coalesce(k.error, case k.state when 'held' then 'behind an earlier event of its key' end),
              'retry_at', k.due_at, 'partition', k.partition, 'offset', k."offset")
            from aftercommit.inbox_parked_events k where k.id = number);
  end if;
  return (select aftercommit.describe(at, id, topic, type, subject, content_type, headers, key, payload, max_bytes)
                 || jsonb_build_object(
                      'ref', ref, 'subscription', null, 'state', state, 'parked_at', parked_at,
                      'attempts', case when state = 'held' then 0 else h.attempts end,
                      'error', case when state = 'held' and h.by_key then 'behind an earlier event of its key'
                                    else h.reason end,
                      'retry_at', case when not h.paused then h.retry_at end)
          from aftercommit.relay_parked p left join lateral (
            select h.lane <> '' as by_key, h.attempts, h.reason, h.paused, h.retry_at from aftercommit.hold h
            where h.topic = p.topic and h.lane in ('', p.lane)
            order by (h.lane = '') = (p.state = 'refused') limit 1) h on true
          where p.topic = aftercommit.ref_topic(ref) and p.place = first_place limit 1);
end $$;

-- Those at fault come first.
create function aftercommit.op_parked(filter jsonb, max_rows int, max_bytes int) returns jsonb language sql stable
return (select jsonb_build_object(
          'events', coalesce(jsonb_agg(aftercommit.op_describe_parked(r.ref, max_bytes) order by r.ordinality)
                               filter (where r.ordinality <= max_rows), '[]'),
          'more', count(*) > max_rows)
        from aftercommit.op_parked_refs(aftercommit.op_filter(filter), null, max_rows + 1) with ordinality r);

-- Chooses what `action` (retry, skip or replace) works on, and retries the held topics that it covers. Unless they
-- are named, or chosen by state, events that are not at fault are left alone.
create function aftercommit.op_parked_choose(actor text, action text, filter jsonb, every boolean, dry_run boolean)
returns jsonb language plpgsql as $$
declare
  f aftercommit.filter := aftercommit.op_filter(filter);
  named boolean := f.ids is not null or f.ref is not null;
  narrow boolean := named or num_nonnulls(f.key, f.subject, f.type, f.since, f.until, f.state, f.error) > 0;
  new_job text := aftercommit.op_new_job();
  chosen record;
  held_topic text;
  topics text[] := '{}';
begin
  if action = 'replace' and not named then
    raise 'replace needs the id of one event';
  elsif not (narrow or every or f.topic is not null or f.subscription is not null) then
    raise 'say which events to %: by id, by a filter, or --all', action;
  end if;
  with refs as materialized (
    select * from aftercommit.op_parked_refs(f, case when named then null when action = 'skip' then '{refused,dead}'
                                                     else '{refused,dead,retrying}'::text[] end, null) with ordinality),
  listed as (insert into aftercommit.worklist select new_job, ordinality, ref from refs where not dry_run)
  select count(*), case when named then count(distinct event_id) end as ids,
         coalesce(jsonb_agg(aftercommit.op_describe_parked(ref, null) order by ordinality)
                    filter (where ordinality <= 20), '[]') as first
  into chosen from refs;
  if action = 'replace' and chosen.count > 1 or action = 'skip' and chosen.count > chosen.ids and not every then
    raise '% parked events match', chosen.count using
      hint = 'Choose with --subscription, --relay or --ref' || case action when 'skip' then ', or pass --all.' else '.' end;
  end if;
  f.relay := true;
  for held_topic in select h.topic from aftercommit.hold h
                    where action = 'retry' and f.subscription is null and h.lane = '' and not h.paused
                      and h.since is not null and h.topic = coalesce(f.topic, h.topic) loop
    f.topic := held_topic;
    continue when narrow and not exists (select from aftercommit.op_parked_refs(f, null, 1));
    topics := topics || held_topic;
  end loop;
  if topics <> '{}' and not dry_run then
    update aftercommit.hold set retry_at = now() where topic = any (topics) and lane = '';
    perform aftercommit.record_action(actor, 'parked retry', jsonb_build_object('topics', topics));
  end if;
  return jsonb_build_object('action', action, 'dry_run', dry_run, 'job', new_job, 'matched', chosen.count,
                            'events', chosen.first, 'topics', topics);
end $$;

-- `edit` may have a `key` for an event without one, and `drop_headers`.
create function aftercommit.op_replace_parked(ref text, new_payload bytea, edit jsonb) returns boolean
language plpgsql as $$
declare
  p aftercommit.parked;
begin
  select * into p from aftercommit.parked
  where topic = aftercommit.ref_topic(ref) and place = aftercommit.ref_place(ref) for update;
  if not found then
    return false;
  elsif edit ? 'key' and p.key is not null then
    raise 'the event has a key, and another would take it out of its order';
  end if;
  p.payload := coalesce(new_payload, p.payload);
  p.key := coalesce(p.key, convert_to(edit ->> 'key', 'UTF8'));
  p.headers := (select array_agg(h order by i) from unnest(p.headers) with ordinality u (h, i)
                where not coalesce(edit -> 'drop_headers', '[]') ? p.headers[i - (i + 1) % 2]);
  if aftercommit.event_size(p.key, p.payload, p.id, p.type, p.subject, p.content_type, p.headers)
     > aftercommit.size_limit(p.topic) then
    perform aftercommit.refuse(p.topic, p.type, p.id, aftercommit.event_size(p.key, p.payload, p.id, p.type, p.subject,
                                                                             p.content_type, p.headers));
  end if;
  update aftercommit.parked set payload = p.payload, key = p.key, headers = p.headers
  where topic = p.topic and place = p.place;
  return true;
end $$;

-- Each of these two returns the refs that it changed.
create function aftercommit.op_mend_relay(actor text, action text, refs text[], new_payload bytea, edit jsonb)
returns text[] language plpgsql as $$
declare
  ref text;
  p record;
  changed text[] := '{}';
begin
  foreach ref in array refs loop
    select topic, place, lane into p from aftercommit.parked
    where topic = aftercommit.ref_topic(ref) and place = aftercommit.ref_place(ref);
    continue when not found;
    -- The hold comes first, as for the relay, which then leaves its events alone.
    update aftercommit.hold set retry_at = now() where topic = p.topic and lane = p.lane;
    if action = 'skip' then
      with gone as (delete from aftercommit.parked where topic = p.topic and place = p.place returning *)
      insert into aftercommit.skipped select gone.*, now(), op_mend_relay.actor from gone;
      continue when not found;
    elsif action = 'replace' then
      continue when not aftercommit.op_replace_parked(ref, new_payload, edit);
    end if;
    changed := changed || ref;
  end loop;
  return changed;
end $$;

create function aftercommit.op_mend_inbox(action text, numbers bigint[], new_payload bytea, edit jsonb) returns text[]
language plpgsql as $$
begin
  if numbers = '{}' then
    return '{}';
  elsif edit <> '{}' then
    raise 'a subscription''s event can be given another payload, and nothing else';
  end if;
  return case action when 'retry' then array(select aftercommit.inbox_retry(numbers))
                     when 'skip' then array(select aftercommit.inbox_skip(numbers))
                     else array(select aftercommit.inbox_replace(numbers[1], new_payload)) end;
end $$;

-- Works on the job's next events after `after`. Those that are being tried just now are left on the list, as `busy`.
create function aftercommit.op_parked_step(actor text, action text, this_job text, after bigint, new_payload bytea,
                                           edit jsonb) returns jsonb language plpgsql as $$
declare
  chunk record;
  described jsonb;
  changed text[];
  busy text[];
begin
  select max(seq) as last, array_agg(item) as refs,
         array_remove(array_agg(aftercommit.ref_number(item)), null) as numbers
  into chunk from (select * from aftercommit.worklist where job = this_job and seq > after order by seq limit 200) w;
  if chunk.last is null then
    return '{"last": null}';
  end if;
  described := (select jsonb_object_agg(k.id, jsonb_build_object('id', k.event_id, 'subscription', k.subscription))
                from aftercommit.inbox_parked_events k where k.id = any (chunk.numbers));
  described := coalesce(described, '{}') || (
    select coalesce(jsonb_object_agg(r, jsonb_build_object('id', p.id, 'topic', p.topic)), '{}')
    from unnest(chunk.refs) r join aftercommit.parked p
      on p.topic = aftercommit.ref_topic(r) and p.place = aftercommit.ref_place(r));
  changed := aftercommit.op_mend_inbox(action, chunk.numbers, new_payload, edit)
          || aftercommit.op_mend_relay(actor, action, array(select r from unnest(chunk.refs) r
                                                            where strpos(r, '/') > 0 and described ? r),
                                       new_payload, edit);
  busy := array(select r from unnest(chunk.refs) r
                where r <> all (changed) and case when aftercommit.ref_number(r) is null or action <> 'retry'
                                                  then aftercommit.op_describe_parked(r, null) is not null end);
  delete from aftercommit.worklist where job = this_job and seq > after and seq <= chunk.last and item <> all (busy);
  if changed <> '{}' then
    perform aftercommit.record_action(actor, 'parked ' || action, jsonb_build_object(
      'job', this_job, 'events', (select jsonb_agg(described -> r) from unnest(changed) r)));
  end if;
  return jsonb_build_object('last', chunk.last, 'changed', cardinality(changed), 'busy', cardinality(busy));
end $$;
