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

-- Whether advance() would find anything to do after batch `last`. This is all that an idle relay runs.
create function aftercommit.has_work(last bigint, floor bigint) returns boolean
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
  return (select max(no) from aftercommit.batch) <> last
      or (exists (select from aftercommit.stamp where pos > floor)
          or exists (select from aftercommit.delayed where deliver_at <= now())
          or exists (select from aftercommit.hold where not paused and retry_at <= now()))
         and not (select paused from aftercommit.outbox limit 1);
end $$;

-- One step of the relay, which has read batch `last` to its end unless `max_txns` is 0. Marks the batches up to
-- `done` as done, and returns the batch after `last`, sealing one if there is none. `full` says that more may wait.
create function aftercommit.advance(term bigint, term_id text, last bigint, last_id text, done bigint,
                                    done_total bigint, floor bigint, max_txns int)
returns table (next bigint, next_id text, "full" boolean)
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
  was_done bigint := aftercommit.last_done();
  retried bigint;
begin
  perform from aftercommit.batch where no = last and id = last_id;
  if not found then
    raise 'the database has lost batch %', last using errcode = 'AC101';
  end if;
  if done > was_done then
    perform aftercommit.hold_lease(term, term_id);
    update aftercommit.batch set published_at = clock_timestamp(), total = done_total
    where no > was_done and no <= done;
  end if;
  if max_txns = 0 or not aftercommit.has_work(last, floor) then
    -- The cursor in Kafka makes up for a lost mark.
    perform set_config('synchronous_commit', 'off', true);
    return;
  end if;
  perform aftercommit.hold_lease(term, term_id), aftercommit.commit_durably();
  return query select no, id, true from aftercommit.batch where no > last order by no limit 1;
  if found then
    return;
  end if;
  if done = last and exists (select from aftercommit.hold where not paused and retry_at <= now()) then
    retried := aftercommit.release_holds();
  end if;
  if exists (select from aftercommit.delayed where deliver_at <= now()) then
    perform aftercommit.release_delayed();
  end if;
  return query
    with taken as (
      delete from aftercommit.stamp
      where ctid = any (array(
        select ctid from aftercommit.stamp
        -- Asked again in this snapshot, so that nothing committed after a pause slips through.
        where pos > floor and not (select paused from aftercommit.outbox limit 1) order by pos limit max_txns))
      returning pos, began, txn, at)
    insert into aftercommit.batch (no, first_pos, first_at, began, txns)
    select last + 1, min(pos), min(at), array_agg(began), array_agg(txn)
    from (select null as pos, now() as began, retried as txn, now() as at where retried is not null
          union all
          select * from taken
          order by pos nulls first) t
    having count(*) > 0
    returning no, id, cardinality(txns) >= max_txns;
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
  floor := least(greatest(floor, candidate), (select min(pos) - 1 from aftercommit.stamp where pos > floor));
  candidate := taken;
  holders := current;
end $$;
