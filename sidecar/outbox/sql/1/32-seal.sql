-- Turning stamps into batches. Plans are pinned: made while a table was empty, they would scan all of it.

-- Stamps the delayed events whose time has come, as one transaction.
create function aftercommit.release_delayed() returns void
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  new_txn bigint := nextval('aftercommit.serial');
begin
  with due as (
    select ctid, size, sum(size) over (rows unbounded preceding) as total
    from (select ctid, aftercommit.event_size(key, payload, id, type, subject, content_type, headers) as size
          from aftercommit.delayed where deliver_at <= now()
          order by deliver_at, n limit 2000 for update skip locked) d),
  moved as (
    delete from aftercommit.delayed where ctid = any (array(select ctid from due where total - size < 8388608))
    returning *)
  insert into aftercommit.event
  select now(), new_txn, nextval('aftercommit.serial'), at, null, id, topic, type, subject, content_type, headers,
         null, key, payload
  from (select * from moved order by deliver_at, n) m;
  if found then
    insert into aftercommit.stamp
    values (nextval('aftercommit.position'), now(), new_txn, clock_timestamp(), 'aftercommit.event'::regclass);
  end if;
end $$;

-- The newest batch and the newest done one, the first stamp, and when the next delayed event and the next retry are due.
create function aftercommit.outlook(floor bigint)
returns table (newest bigint, was_done bigint, first_pos bigint, delayed_at timestamptz, retry_at timestamptz)
language sql stable
begin atomic
  select (select no from aftercommit.batch order by no desc limit 1),
         (select no from aftercommit.batch where published_at is not null order by no desc limit 1),
         (select pos from aftercommit.stamp where pos > floor order by pos limit 1),
         (select deliver_at from aftercommit.delayed order by deliver_at limit 1),
         (select retry_at from aftercommit.hold where not paused order by retry_at limit 1);
end;

-- How long the relay, which has read batch `last`, need look for nothing but new commits; 0 if there is work.
create function aftercommit.idle_ms(last bigint, floor bigint) returns int
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
  -- This long at most, a new delayed event or an operator's command goes unnoticed.
  until timestamptz := now() + interval '200 ms';
  ahead record;
begin
  select newest, first_pos, delayed_at, retry_at into ahead from aftercommit.outlook(floor);
  until := least(until, ahead.delayed_at, ahead.retry_at, case when ahead.first_pos is not null then now() end);
  if ahead.newest <> last then
    return 0;
  elsif until > now() then
    return ceil(extract(epoch from until - now()) * 1000);
  end if;
  return (select paused::int from aftercommit.outbox limit 1);
end $$;

-- One step of the relay, which has read batch `last` to its end unless `max_txns` is 0. Marks the batches up to
-- `done` as done, and returns the batch after `last`, sealing one if there is none. `full` says that more may wait.
-- `retry_due` asks the caller not to read ahead, because a hold is retried only once every batch is done.
create function aftercommit.advance(term bigint, term_id text, last bigint, last_id text, done bigint,
                                    done_total bigint, floor bigint, max_txns int)
returns table (next bigint, next_id text, "full" boolean, retry_due boolean)
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
  ahead record;
  due boolean;
  bound bigint;
  retried bigint;
begin
  select o.*, (select paused from aftercommit.outbox limit 1) as paused
  into ahead from aftercommit.outlook(floor) o, aftercommit.batch b where b.no = last and b.id = last_id;
  if not found then
    raise 'the database has lost batch %', last using errcode = 'AC101';
  end if;
  retry_due := (ahead.retry_at <= now()) is true;
  due := max_txns > 0 and (ahead.newest <> last or not ahead.paused and (
           ahead.first_pos is not null or retry_due or (ahead.delayed_at <= now()) is true));
  if due or done > ahead.was_done then
    perform aftercommit.hold_lease(term, term_id);
  end if;
  if done > ahead.was_done then
    update aftercommit.batch set published_at = clock_timestamp(), total = done_total
    where no > ahead.was_done and no <= done;
  end if;
  if not due then
    -- The cursor in Kafka makes up for a lost mark.
    set local synchronous_commit = off;
    return;
  end if;
  perform aftercommit.commit_durably();
  if ahead.newest <> last then
    return query select no, id, true, retry_due from aftercommit.batch where no > last order by no limit 1;
    return;
  end if;
  if done = last and retry_due then
    retried := aftercommit.release_holds();
  end if;
  if ahead.delayed_at <= now() then
    perform aftercommit.release_delayed();
  end if;
  -- Every stamp below this that one snapshot sees is taken, so none can pass one that committed before it.
  bound := coalesce(ahead.first_pos, aftercommit.horizon()) + max_txns;
  return query
    with taken as (
      delete from aftercommit.stamp
      -- Asked again in this snapshot, so that nothing committed after a pause slips through.
      where pos > floor and pos < bound and not (select paused from aftercommit.outbox limit 1)
      returning pos, began, txn, at)
    insert into aftercommit.batch (no, first_pos, first_at, began, txns)
    select last + 1, min(pos), min(at), array_agg(began), array_agg(txn)
    from (select null as pos, now() as began, retried as txn, now() as at where retried is not null
          union all
          select * from taken
          order by pos nulls first) t
    having count(*) > 0
    returning no, id, (pg_sequence_last_value('aftercommit.position') >= bound) is true, retry_due;
end $$;

-- Raises the position at or below which no stamp is left, so that dead stamps need not be walked over.
--
-- Whoever takes a position locks the sequence until it ends. `candidate` is a position that had been taken when
-- `holders` had that lock; once they are all gone, every stamp up to it is visible or never will be.
create function aftercommit.raise_floor(inout floor bigint, inout candidate bigint, inout holders text[])
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
  taken bigint := aftercommit.horizon();
  -- A transaction changes its name when it is prepared, so any prepared one may be an old holder.
  current text[] := array(
    select case when l.pid is null then 'prepared' else l.virtualtransaction end from pg_locks l
    where l.relation = 'aftercommit.position'::regclass and l.mode = 'RowExclusiveLock'
      and l.database = (select oid from pg_database where datname = current_database()));
begin
  if current = '{}' then
    candidate := taken;
  elsif current && (holders || 'prepared'::text) then
    return;
  end if;
  floor := least(greatest(floor, candidate), (select first_pos - 1 from aftercommit.outlook(floor)));
  candidate := taken;
  holders := current;
end $$;
