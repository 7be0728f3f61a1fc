-- Clean-up, in small steps that lock nothing a writer needs.

-- Deletes some events and batches that were published before the retention period, and returns how many rows.
-- The newest done batch stays: recovery and visible() need it.
create function aftercommit.expire_events(keep_ms bigint) returns int
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
  max_rows constant int := 5000;
  done bigint := aftercommit.last_done();
  b record;
  deleted int;
  deleted_in_all int := 0;
begin
  if not pg_try_advisory_xact_lock(hashtext('aftercommit.expire_events')) then
    return 0;
  end if;
  for b in select no, published_at, began, txns from aftercommit.batch where no < done order by no loop
    exit when b.published_at > now() - keep_ms * interval '1 millisecond';
    delete from aftercommit.event where ctid = any (array(
      select e.address from unnest(b.began, b.txns) t (began, txn),
        lateral (select e.ctid as address from aftercommit.event e
                 where e.began = t.began and e.txn = t.txn offset 0) e
      limit max_rows));
    get diagnostics deleted = row_count;
    if deleted < max_rows then
      delete from aftercommit.batch where no = b.no;
    end if;
    deleted_in_all := deleted_in_all + deleted + 1;
    exit when deleted_in_all >= max_rows;
  end loop;
  return deleted_in_all;
end $$;

-- Forgets topic patterns that no sidecar has renewed for `grace_ms` (null: none), and old helper rows.
create function aftercommit.tidy(grace_ms bigint) returns void language plpgsql set jit = off as $$
declare
  floor bigint := aftercommit.reported_floor();
begin
  if not pg_try_advisory_xact_lock(hashtext('aftercommit.tidy')) then
    return;
  end if;
  delete from aftercommit.owned where seen_at < now() - grace_ms * interval '1 millisecond';
  delete from aftercommit.sidecar where seen_at < now() - interval '10 minutes';
  delete from aftercommit.notice where at < now() - interval '7 days';
  delete from aftercommit.term where no < (select max(no) - 1000 from aftercommit.term);
  -- Only a sequence that someone set back puts a stamp under the floor. A new term starts without one.
  if (select min(pos) from aftercommit.stamp) <= floor then
    update aftercommit.term set ended = true where no = (select max(no) from aftercommit.term);
  end if;
end $$;
