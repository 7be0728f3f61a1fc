-- Figures for status and metrics. Each reads a bounded number of rows: small counts are exact, large ones estimates.

-- How much of a table to sample, so as to read about 200 pages.
create function aftercommit.sample_percent(relation regclass) returns real language sql
return least(100, 100.0 * 200 * 8192 / greatest(pg_relation_size(relation), 1));

-- Counts the rows of `relation` that meet `condition`, in which $1 stands for `argument`.
create function aftercommit.op_count(relation regclass, condition text, argument anyelement, exact_up_to int)
returns bigint language plpgsql stable as $$
declare
  found_rows bigint;
  percent real;
begin
  execute format('select count(*) from (select from %s where %s limit $2) r', relation, condition)
  into found_rows using argument, exact_up_to;
  if found_rows = exact_up_to then
    percent := aftercommit.sample_percent(relation);
    execute format('select count(*) * 100 / $2 from %s tablesample system ($2) repeatable (0) where %s',
                   relation, condition) into found_rows using argument, percent;
    return greatest(found_rows, exact_up_to);
  end if;
  return found_rows;
end $$;

-- The reported floor, unless the sequence was set back beneath it and no relay has run since.
create function aftercommit.safe_floor() returns bigint language sql
return case when aftercommit.reported_floor() <= aftercommit.horizon() then aftercommit.reported_floor()
            else -9223372036854775807 end;

-- What is committed and not yet published or parked.
create function aftercommit.op_backlog(out events bigint, out transactions bigint, out exact boolean,
                                       out oldest_seconds numeric) language plpgsql stable as $$
declare
  max_txns constant int := 2000;
  max_events constant int := 10000;
  floor bigint := aftercommit.safe_floor();
  done bigint := aftercommit.last_done();
  stamps record;
  sealed record;
  begans timestamptz[];
  txns bigint[];
begin
  select count(*), min(pos) as low, max(pos) as high, min(at) as oldest, array_agg(began) as begans,
         array_agg(txn) as txns
  into stamps from (select * from aftercommit.stamp where pos > floor order by pos limit max_txns) s;
  select coalesce(sum(cardinality(b.txns)), 0) as count, min(b.first_at) as oldest
  into sealed from aftercommit.batch b where b.no > done;
  oldest_seconds := coalesce(aftercommit.seconds_since(least(
    stamps.oldest, sealed.oldest, (select min(deliver_at) from aftercommit.delayed where deliver_at <= now()))), 0);
  transactions := sealed.count + case when stamps.count < max_txns then stamps.count else
    max_txns::numeric * ((select max(pos) from aftercommit.stamp) - stamps.low + 1) / (stamps.high - stamps.low + 1)
  end;
  select array_agg(t.began) || stamps.begans, array_agg(t.txn) || stamps.txns into begans, txns
  from (select unnest(b.began) as began, unnest(b.txns) as txn from aftercommit.batch b
        where b.no > done limit max_txns) t;
  events := (select count(*) from (
    select from unnest(begans, txns) t (began, txn),
      lateral (select from aftercommit.event e where e.began = t.began and e.txn = t.txn offset 0) e
    limit max_events) r);
  exact := events < max_events and transactions = coalesce(cardinality(txns), 0);
  if events = max_events then
    -- A large transaction's events are numbered almost without gaps.
    events := (select greatest(events, sum(case when (select true from aftercommit.event e
                                                      where e.began = t.began and e.txn = t.txn offset 4 limit 1)
                                                then e.high - e.low + 1 else 1 end))
               from unnest(begans, txns) t (began, txn),
                 lateral (select min(n) as low, max(n) as high from aftercommit.event e
                          where e.began = t.began and e.txn = t.txn) e);
  end if;
  events := coalesce(events::numeric * transactions / cardinality(txns), 0);
  if oldest_seconds > 0 then
    events := events + aftercommit.op_count('aftercommit.delayed', 'deliver_at <= $1', now(), max_events);
  end if;
end $$;

-- How many events had been published at `moment`, by bisection; as many as the oldest batch knows if it is later.
create function aftercommit.op_total_at(moment timestamptz) returns bigint language plpgsql stable as $$
declare
  high bigint := aftercommit.last_done();
  low bigint := high;
  step bigint := 16;
  middle bigint;
begin
  while (select published_at > moment from aftercommit.batch where no <= low order by no desc limit 1) loop
    high := low;
    low := low - step;
    step := step * 4;
  end loop;
  while high - low > 1 loop
    middle := (low + high) / 2;
    if (select published_at > moment from aftercommit.batch where no <= middle order by no desc limit 1) then
      high := middle;
    else
      low := middle;
    end if;
  end loop;
  return coalesce((select total from aftercommit.batch where no <= low order by no desc limit 1),
                  (select total from aftercommit.batch where no >= high order by no limit 1));
end $$;

-- From the commit of a batch's oldest transaction until the batch was done, over the last 500 batches of a period.
create function aftercommit.op_latency(since timestamptz, out median_seconds numeric, out max_seconds numeric)
language plpgsql stable as $$
begin
  select round(percentile_disc(0.5) within group (order by seconds), 4), round(max(seconds), 4)
  into median_seconds, max_seconds
  from (select greatest(extract(epoch from published_at - first_at), 0) as seconds, published_at, first_at
        from aftercommit.batch where published_at is not null order by no desc limit 500) b
  where published_at > since and first_at is not null;
end $$;

create function aftercommit.op_published() returns jsonb language plpgsql stable as $$
begin
  return (select jsonb_build_object(
            'total', b.total, 'batch', b.no, 'last_at', case when b.no > 0 then b.published_at end,
            'per_second_10s', round((b.total - aftercommit.op_total_at(now() - interval '10 s')) / 10.0, 2),
            'per_second_1m', round((b.total - aftercommit.op_total_at(now() - interval '1 min')) / 60.0, 2),
            'latency', to_jsonb(aftercommit.op_latency(now() - interval '1 min')))
          from aftercommit.batch b where b.no = (select aftercommit.last_done()));
end $$;

-- For each topic, its own hold and its keys' holds taken together. The oldest come first.
create function aftercommit.op_holds() returns jsonb language plpgsql stable as $$
begin
  return (
    select coalesce(jsonb_agg(to_jsonb(h) || jsonb_build_object(
             'events', aftercommit.op_count('aftercommit.parked', 'topic = $1', h.topic, 2000),
             'seconds', aftercommit.seconds_since(h.held_at)) order by h.held_at), '[]')
    from (select topic, case when bool_or(lane = '') then 'topic' else 'keys' end as scope,
                 count(*) filter (where lane <> '') as keys, bool_or(paused) as paused,
                 (array_agg(reason order by lane <> '', held_at))[1] as reason, max(attempts) as attempts,
                 min(held_at) as held_at, case when not bool_or(paused) then min(retry_at) end as retry_at
          from (select * from aftercommit.hold where since is not null limit 5000) h
          group by topic order by min(held_at) limit 20) h);
end $$;

-- The view inbox_status would count every parked event.
create function aftercommit.op_subscriptions() returns jsonb language plpgsql stable as $$
declare
  parked constant regclass := 'aftercommit.inbox_parked';
begin
  return (
    select coalesce(jsonb_agg(to_jsonb(s) order by s.name), '[]')
    from (select s.name, s.kind, s.topics, s.paused, o.consumers, o.trouble, coalesce(l.lag, 0) as lag,
                 coalesce(aftercommit.seconds_since(l.caught_up_at), 0) as lag_seconds,
                 case when s.sampled_at > now() - interval '15 s' then round(s.rate::numeric, 2) else 0 end as per_second,
                 s.handled, s.duplicates, s.filtered, s.skipped_absent, s.skipped_state, s.retries, s.died,
                 aftercommit.op_count(parked, 'position = any ($1) and state in (''waiting'', ''active'')', p.ids, 2000)
                   as waiting,
                 aftercommit.op_count(parked, 'position = any ($1) and state = ''held''', p.ids, 2000) as held,
                 aftercommit.op_count(parked, 'position = any ($1) and state = ''dead''', p.ids, 2000) as dead
          from (select * from aftercommit.inbox_subscriptions order by name limit 200) s,
            lateral (select count(*) as consumers, max(trouble) as trouble from aftercommit.inbox_owners
                     where subscription = s.id and seen_at > now() - interval '10 s') o,
            lateral (select sum(lag) as lag, min(caught_up_at) as caught_up_at from aftercommit.inbox_partitions
                     where subscription = s.name and lag > 0) l,
            lateral (select array_agg(id) as ids from aftercommit.inbox_positions where subscription = s.id) p) s);
end $$;
