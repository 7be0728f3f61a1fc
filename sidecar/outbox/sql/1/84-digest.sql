-- Finding published events without an index on them, which every writer would pay for.
--
-- In the background, done batches are taken together in runs, and each run is cut into 31 segments. A run's digest
-- maps the hash of each id, key, subject, type and topic to the segments that hold it. A search reads one of the
-- 64 buckets of each run, and then only those segments. What has no digest yet is read directly.

-- Null fields match anything. The last five are for parked events.
create type aftercommit.filter as (ids text[], key bytea, subject text, type text, topic text, since timestamptz,
                                   until timestamptz, subscription text, relay boolean, state text, error text, ref text);

-- A time, or a span such as "15m" before now.
create function aftercommit.op_moment(given text) returns timestamptz language plpgsql stable strict as $$
declare
  ago text[] := regexp_match(lower(btrim(given)), '^([0-9]{1,9}) ?(ms|s|m|h|d)$');
begin
  if ago is not null then
    return now() - (ago[1] || ago[2])::interval;
  elsif btrim(given) !~ '^[0-9]{4}-[0-9]{2}-[0-9]{2}' then
    raise '"%" is not a time', left(given, 100) using errcode = 'invalid_datetime_format',
      hint = 'Write 2030-01-31T08:00:00Z, or how long ago: 90s, 15m, 2h, 1d. A time without a zone is in UTC.';
  end if;
  return given::timestamptz;
end $$;

create function aftercommit.op_filter(given jsonb) returns aftercommit.filter language plpgsql stable as $$
declare
  f aftercommit.filter := jsonb_populate_record(null::aftercommit.filter, given - '{key,since,until}'::text[]);
begin
  f.key := coalesce(decode(given ->> 'key_hex', 'hex'), convert_to(given ->> 'key', 'UTF8'));
  f.since := aftercommit.op_moment(given ->> 'since');
  f.until := aftercommit.op_moment(given ->> 'until');
  return f;
end $$;

create function aftercommit.fits(f aftercommit.filter, id text, key bytea, subject text, type text, topic text,
                                 at timestamptz) returns boolean language sql immutable
return (f.ids is null or id = any (f.ids)) and (f.key is null or key = f.key)
   and (f.subject is null or subject = f.subject) and (f.type is null or type = f.type)
   and (f.topic is null or topic = f.topic)
   and (f.since is null or at >= f.since) and (f.until is null or at < f.until);

create table aftercommit.digest_run (
  last_batch bigint primary key,
  first_batch bigint not null,
  -- The times of its events; null if it has none.
  oldest timestamptz,
  newest timestamptz
);

create table aftercommit.digest (
  last_batch bigint not null,
  bucket int not null,
  hashes int[] not null,
  -- For each hash, one bit per segment.
  masks int[] not null,
  primary key (last_batch, bucket)
) with (toast_tuple_target = 8160);
alter table aftercommit.digest alter hashes set storage external, alter masks set storage external;

-- The low 6 bits of each choose the bucket, and the high 32 are kept in it.
create function aftercommit.field_hashes(id text, key bytea, subject text, type text, topic text) returns bigint[]
language sql immutable
return array[hashtextextended(id collate "C", 1), hashtextextended(encode(key, 'escape') collate "C", 2),
             hashtextextended(subject collate "C", 3), hashtextextended(type collate "C", 4),
             hashtextextended(topic collate "C", 5)];

-- The segment of transaction `i` of `size` in batch `no`. Each batch counts as equally long.
create function aftercommit.segment(first_batch bigint, last_batch bigint, no bigint, i bigint, size int) returns int
language sql immutable return (((no - first_batch) * size + i - 1) * 31 / ((last_batch - first_batch + 1) * size))::int;

-- The segments that batch `no` has a part in, as a mask.
create function aftercommit.batch_mask(first_batch bigint, last_batch bigint, no bigint) returns bigint
language sql immutable
return (2::bigint << (((no - first_batch + 1) * 31 - 1) / (last_batch - first_batch + 1))::int)
     - (1::bigint << ((no - first_batch) * 31 / (last_batch - first_batch + 1))::int);

create function aftercommit.last_digested() returns bigint language sql stable
return coalesce((select max(last_batch) from aftercommit.digest_run), -1);

-- Digests the next run, if enough is done to make one.
create function aftercommit.op_digest() returns boolean language plpgsql set work_mem = '16MB' as $$
declare
  min_events constant int := 8192;
  max_batches constant int := 2000;
  head record;
  last bigint;
begin
  select no, total into head from aftercommit.batch where no > (select aftercommit.last_digested()) order by no limit 1;
  select no into last from aftercommit.batch
  where no >= head.no and published_at is not null
    and (no - head.no >= max_batches or total - coalesce(
           (select total from aftercommit.batch where no < head.no order by no desc limit 1), head.total) >= min_events)
  order by no limit 1;
  if not found then
    return false;
  end if;
  with events as materialized (
    select e.*, 1 << aftercommit.segment(head.no, last, b.no, t.i, b.size) as bit
    from (select no, began, txns, cardinality(txns) as size from aftercommit.batch
          where no between head.no and last offset 0) b,
      unnest(b.began, b.txns) with ordinality t (began, txn, i),
      lateral (select e.at, aftercommit.field_hashes(e.id, e.key, e.subject, e.type, e.topic) as hashes
               from aftercommit.event e where e.began = t.began and e.txn = t.txn offset 0) e),
  buckets as (
    insert into aftercommit.digest
    select last, hash & 63, array_agg((hash >> 32)::int), array_agg(mask)
    from (select hash, bit_or(bit) as mask from (select unnest(hashes) as hash, bit from events) h
          where hash is not null group by hash) m
    group by hash & 63)
  insert into aftercommit.digest_run select last, head.no, min(at), max(at) from events;
  return true;
end $$;

-- The runs, each with the segments that may hold an event that fits.
create function aftercommit.digested(hashes bigint[], since timestamptz, until timestamptz)
returns table (first_batch bigint, last_batch bigint, mask int) language sql stable
begin atomic
  select r.first_batch, r.last_batch, coalesce((
    select bit_and(coalesce((select d.masks[array_position(d.hashes, (h >> 32)::int)] from aftercommit.digest d
                             where d.last_batch = r.last_batch and d.bucket = (h & 63)::int), 0))
    from unnest(digested.hashes) h), -1)
  from aftercommit.digest_run r
  where r.newest >= coalesce(since, '-infinity') and r.oldest < coalesce(until, 'infinity');
end;

create function aftercommit.filter_hashes(f aftercommit.filter) returns bigint[] language sql immutable
return array_remove(aftercommit.field_hashes(case cardinality(f.ids) when 1 then f.ids[1] end, f.key, f.subject,
                                             f.type, f.topic), null);

-- The stretch of batches nearest to `edge`, at or before it if `backward` and else at or after it, that may hold an
-- event that fits. Null if there is none.
create function aftercommit.op_span(f aftercommit.filter, edge bigint, backward boolean, out first_batch bigint,
                                    out last_batch bigint, out mask int) language plpgsql stable as $$
declare
  stride constant int := 32;
  digested bigint := aftercommit.last_digested();
  hashes bigint[] := aftercommit.filter_hashes(f);
begin
  if backward then
    last_batch := (select max(no) from aftercommit.batch where no <= edge and no > digested);
    first_batch := greatest(last_batch - stride, digested + 1);
    mask := -1;
    if last_batch is null then
      select * into first_batch, last_batch, mask
      from (select * from aftercommit.digested(hashes, f.since, f.until) d
            where d.last_batch <= edge order by d.last_batch desc offset 0) d
      where d.mask <> 0 limit 1;
    end if;
    return;
  end if;
  select * into first_batch, last_batch, mask
  from (select * from aftercommit.digested(hashes, f.since, f.until) d
        where d.last_batch >= edge order by d.last_batch offset 0) d
  where d.mask <> 0 limit 1;
  if not found then
    first_batch := (select min(no) from aftercommit.batch where no >= greatest(edge, digested + 1));
    last_batch := first_batch + stride;
    mask := -1;
  end if;
end $$;

-- The next published events that fit, in the order of publication, up to batch `last`. `next` is {batch,
-- transaction in the batch, n} of what was read last; its batch is past `last` once all is read. A call is short,
-- and may find nothing.
create function aftercommit.op_forward(f aftercommit.filter, inout next bigint[], last bigint, max_rows int,
                                       out events aftercommit.event[]) language plpgsql stable as $$
declare
  deadline timestamptz := clock_timestamp() + interval '200 ms';
  bytes_left bigint := 4194304;
  s record;
  r record;
begin
  events := '{}';
  while next[1] <= last and clock_timestamp() < deadline loop
    s := aftercommit.op_span(f, next[1], false);
    for r in
      select b.no, t.i, e.n, e.whole, e.size
      from (select no, began, txns, cardinality(txns) as size from aftercommit.batch
            where no between greatest(s.first_batch, next[1]) and least(s.last_batch, last)
              and aftercommit.batch_mask(s.first_batch, s.last_batch, no) & s.mask <> 0 order by no offset 0) b,
        lateral (select * from unnest(b.began, b.txns) with ordinality t (began, txn, i)
                 where (b.no, i) >= (next[1], next[2])
                   and (1 << aftercommit.segment(s.first_batch, s.last_batch, b.no, i, b.size)) & s.mask <> 0
                 offset 0) t,
        lateral (select e.n, e as whole,
                        aftercommit.event_size(e.key, e.payload, e.id, e.type, e.subject, e.content_type, e.headers) as size
                 from aftercommit.event e
                 where e.began = t.began and e.txn = t.txn
                   and e.n > case when (b.no, t.i) = (next[1], next[2]) then next[3] else 0 end
                   and aftercommit.fits(f, e.id, e.key, e.subject, e.type, e.topic, e.at)
                 order by e.n offset 0) e
    loop
      events := array_append(events, r.whole);
      bytes_left := bytes_left - r.size;
      if cardinality(events) = max_rows or bytes_left <= 0 then
        next := array[r.no, r.i, r.n];
        return;
      end if;
    end loop;
    next := array[least(s.last_batch, last) + 1, 0, 0];
  end loop;
end $$;
