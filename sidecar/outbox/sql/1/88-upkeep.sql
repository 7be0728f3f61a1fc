-- Background work for operators' sake. Every sidecar offers to do it, and one at a time does.

create table aftercommit.upkeep (
  one boolean primary key default true check (one),
  rest_until timestamptz not null
) with (fillfactor = 50);
insert into aftercommit.upkeep values (true, now());

-- The last hour, for the console's charts.
create table aftercommit.sample (
  at timestamptz primary key,
  total bigint not null,
  backlog bigint not null,
  median_seconds real,
  max_seconds real
);

create function aftercommit.op_history(seconds int) returns jsonb language sql stable
return (select coalesce(jsonb_agg(jsonb_build_object(
          'at', at, 'backlog', backlog, 'median_seconds', median_seconds, 'max_seconds', max_seconds,
          'per_second', round(greatest(total - total_before, 0) / extract(epoch from at - before), 2)) order by at), '[]')
        from (select *, lag(at) over w as before, lag(total) over w as total_before from aftercommit.sample
              where at > now() - seconds * interval '1 s' window w as (order by at)) s
        where before is not null);

create function aftercommit.op_sample() returns void language plpgsql as $$
declare
  before timestamptz := (select max(at) from aftercommit.sample);
begin
  if before between now() - interval '4.5 s' and now() then
    return;
  end if;
  delete from aftercommit.sample where at < now() - interval '1 hour';
  delete from aftercommit.sample where at >= now();
  insert into aftercommit.sample
  select now(), b.total, (select events from aftercommit.op_backlog()), l.*
  from aftercommit.batch b, aftercommit.op_latency(coalesce(before, now())) l
  where b.no = (select aftercommit.last_done());
end $$;

create function aftercommit.op_expire(keep_ms bigint) returns void language plpgsql as $$
declare
  stale_job text := aftercommit.op_new_job(now() - interval '7 days');
begin
  with runs as (
    delete from aftercommit.digest_run where last_batch = any (array(
      select last_batch from aftercommit.digest_run where last_batch < (select min(no) from aftercommit.batch)
      order by last_batch limit 50))
    returning last_batch)
  delete from aftercommit.digest where last_batch = any (array(select last_batch from runs));
  delete from aftercommit.skipped where ctid = any (array(
    select ctid from aftercommit.skipped where skipped_at < now() - keep_ms * interval '1 ms' limit 2000));
  delete from aftercommit.worklist where ctid = any (array(
    select ctid from aftercommit.worklist where job < stale_job limit 5000));
  delete from aftercommit.replay where id < stale_job;
end $$;

-- One short turn. Returns how many milliseconds to wait for the next. All sidecars together keep one database
-- process busy for at most a tenth of the time.
create function aftercommit.op_upkeep(keep_ms bigint, digests boolean) returns jsonb language plpgsql as $$
declare
  idle constant interval := '5 s';
  rest interval := (select rest_until - now() from aftercommit.upkeep);
  more boolean;
begin
  if rest between '1 ms' and idle then
    return to_jsonb(ceil(extract(epoch from rest) * 1000));
  elsif not pg_try_advisory_xact_lock(hashtext('aftercommit.upkeep')) then
    return '1000';
  end if;
  set local synchronous_commit = off;
  perform aftercommit.op_sample(), aftercommit.op_expire(keep_ms);
  loop
    more := digests and aftercommit.op_digest();
    exit when not more or clock_timestamp() > now() + interval '50 ms';
  end loop;
  rest := case when more then least((clock_timestamp() - now()) * 9, idle) else idle end;
  update aftercommit.upkeep set rest_until = clock_timestamp() + rest;
  return to_jsonb(ceil(extract(epoch from rest) * 1000));
end $$;
