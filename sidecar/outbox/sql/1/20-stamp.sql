-- Gives each transaction that emitted a position, as late in its commit as possible: by then it holds its row
-- locks, so positions follow commit order wherever order matters.
--
-- Functions that every writer runs name the schema of each function, operator and type, because they are
-- SECURITY DEFINER and a SET search_path clause would cost as much as an insert. They read no table that the
-- transaction did not write, or SERIALIZABLE writers would fail. Each call that they contain is looked up anew in
-- every transaction, which is most of their cost.

-- Whether a row's trigger is firing in the transaction that wrote it, and not in a restore or a logical replica.
create function aftercommit.is_mine(began timestamptz, armed_by int) returns boolean
language sql stable return began = now() and armed_by = pg_backend_pid();

-- The first step runs among the other deferred triggers, and queues the second behind them all.
create function aftercommit.stamp() returns trigger language plpgsql security definer as $$
begin
  if aftercommit.is_mine(new.began, new.armed_by) then
    insert into aftercommit.stamp (pos, began, txn, at, origin, armed_by)
    values (pg_catalog.nextval('aftercommit.position'), new.began, new.txn, pg_catalog.clock_timestamp(),
            new.tableoid, new.armed_by);
  end if;
  return null;
end $$;

-- The second step. If nobody has taken a position since the first, that one is as good as a new one.
create function aftercommit.confirm_stamp() returns trigger language plpgsql security definer as $$
begin
  if pg_catalog.pg_sequence_last_value('aftercommit.position') operator(pg_catalog.=) new.pos
     and pg_catalog.pg_trigger_depth() operator(pg_catalog.=) 1 and not new.early then
    return null;
  elsif aftercommit.is_mine(new.began, new.armed_by) then
    perform aftercommit.restamp(new.ctid, new.early, pg_catalog.pg_trigger_depth() operator(pg_catalog.>) 1);
  end if;
  return null;
end $$;

-- `nested` means SET CONSTRAINTS ... IMMEDIATE and not the commit: defer again, and take both steps anew.
-- Otherwise take a new position, which is final unless the stamp was early.
create function aftercommit.restamp(stamp tid, was_early boolean, nested boolean) returns void
language plpgsql set search_path = pg_catalog, pg_temp set enable_seqscan = off set enable_tidscan = on
set jit = off as $$
declare
  -- After RESET ALL a transaction has several stamps. None may become final ahead of an older one that is early.
  older bigint[] := nullif(current_setting('aftercommit.early', true), '');
begin
  if nested then
    set constraints aftercommit.at_commit, aftercommit.at_replica_commit deferred;
  end if;
  update aftercommit.stamp s
  set pos = nextval('aftercommit.position'), at = clock_timestamp(), early = nested,
      armed_by = case when nested or was_early or (s.txn > older[1] and s.pos < older[2]) then s.armed_by end
  where s.ctid = restamp.stamp returning array[s.txn, s.pos] into older;
  if was_early then
    perform set_config('aftercommit.early', older::text, true);
  end if;
end $$;

create constraint trigger at_commit after insert on aftercommit.event deferrable initially deferred
  for each row when (new.armed_by is not null) execute function aftercommit.stamp();
create constraint trigger at_commit after insert or update on aftercommit.stamp deferrable initially deferred
  for each row execute function aftercommit.confirm_stamp();
-- The same under session_replication_role = replica, where a logical replica's first copy may queue no trigger.
create constraint trigger at_replica_commit after insert on aftercommit.event deferrable initially deferred
  for each row when (new.began = now() and new.armed_by = pg_backend_pid())
  execute function aftercommit.stamp();
create constraint trigger at_replica_commit after insert or update on aftercommit.stamp deferrable initially deferred
  for each row when (new.began = now() and new.armed_by = pg_backend_pid())
  execute function aftercommit.confirm_stamp();
alter table aftercommit.event enable replica trigger at_replica_commit;
alter table aftercommit.stamp enable replica trigger at_replica_commit;

-- The open transaction's name among events, or null before its first event. A rolled-back savepoint undoes
-- the setting, the first event and its queued trigger together.
create function aftercommit.current_txn() returns bigint
language sql stable return nullif(current_setting('aftercommit.txn', true), '')::bigint;

-- Names the open transaction. The caller then inserts an event with armed_by set.
create function aftercommit.open_txn() returns bigint
language sql return set_config('aftercommit.txn', nextval('aftercommit.serial')::text, true)::bigint;
