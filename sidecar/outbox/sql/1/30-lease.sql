-- Who may publish. The relay calls these, like all its functions, in READ COMMITTED transactions.

-- Makes this transaction's commit wait for the disk and the synchronous standbys, whatever the server's default.
-- That also flushes every commit that the transaction saw.
create function aftercommit.commit_durably() returns void language plpgsql as $$
begin
  if current_setting('synchronous_commit') <> 'remote_apply' then
    perform set_config('synchronous_commit', 'on', true);
  end if;
  -- A warning is the only sign that someone cancelled the wait.
  perform set_config('client_min_messages', 'warning', true);
end $$;

-- Fails unless the term is current, and keeps it so until the transaction ends.
create function aftercommit.hold_lease(term bigint, term_id text) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
begin
  perform from aftercommit.term t where t.no = hold_lease.term and t.id = term_id and not t.ended for share;
  if not found then
    raise 'the lease has passed to another sidecar' using errcode = 'AC100';
  end if;
end $$;

-- Stops a running sidecar once a migration has left it behind.
create function aftercommit.check_version(known int) returns void language plpgsql as $$
declare
  needed int := (select needs from aftercommit.schema_version where part = 'outbox');
begin
  if needed > known then
    raise 'the outbox schema needs a program that knows version %; this one knows %', needed, known
      using errcode = 'AC007', hint = 'upgrade Aftercommit';
  end if;
end $$;

create function aftercommit.relay_state(asker text, schema_version int,
  out id text, out cluster_id text, out cursor_topic text,
  out resumed boolean, out stop_kind text, out stop_reason text, out done bigint, out done_id text,
  out done_total bigint, out oldest_batch bigint, out term bigint, out beat bigint, out lease_ms bigint,
  out lease_is_free boolean, out original_topic text, out original_transactional_id text)
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
  perform aftercommit.check_version(schema_version);
  select o.id, o.cluster_id, o.cursor_topic, o.resumed, o.stop_kind, o.stop_reason, o.original_topic,
         o.original_transactional_id
  into strict id, cluster_id, cursor_topic, resumed, stop_kind, stop_reason, original_topic, original_transactional_id
  from aftercommit.outbox o;
  done := aftercommit.last_done();
  select b.id, b.total into strict done_id, done_total from aftercommit.batch b where b.no = done;
  select t.no, t.beat, t.lease_ms, t.ended or t.holder = asker into term, beat, lease_ms, lease_is_free
  from aftercommit.term t order by t.no desc limit 1;
  lease_is_free := lease_is_free or not found;
  -- Only a leader needs this, and the batches that an old snapshot keeps make it slow.
  if lease_is_free then
    oldest_batch := (select min(b.no) from aftercommit.batch b);
  end if;
end $$;

-- Grants the next term, unless the lease has moved since the caller saw it. Returns no row then.
create function aftercommit.take_lease(seen_term bigint, seen_beat bigint, taker text, lease_ms bigint)
returns table (term bigint, term_id text) language plpgsql set jit = off as $$
declare
  highest bigint := (select max(pos) from aftercommit.stamp);
begin
  perform aftercommit.commit_durably();
  update aftercommit.term t set ended = true
  where t.no = seen_term and (t.beat = seen_beat or t.ended or t.holder = taker);
  if found or seen_term = 0 then
    return query insert into aftercommit.term as t (no, holder, lease_ms)
      select seen_term + 1, taker, take_lease.lease_ms
      where not exists (select from aftercommit.term later where later.no > seen_term)
      on conflict do nothing returning t.no, t.id;
  end if;
  -- Logical replication copies stamps but not the sequence. Those from before go ahead of the new ones.
  if found then
    update aftercommit.stamp set pos = pos - highest - 1, origin = 0, armed_by = null
    where pos > (select aftercommit.horizon()) or origin not in (0, 'aftercommit.event'::regclass);
  end if;
end $$;

-- Says that a sidecar is alive and renews its term, if it has one. Returns the term's beat, or null if it is over.
create function aftercommit.heartbeat(id text, host text, version text, schema_version int, state text, reason text,
                                      hint text, term bigint, known_beat bigint, floor bigint, let_go boolean)
returns bigint language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
declare
  renewed bigint;
begin
  perform aftercommit.check_version(schema_version), aftercommit.commit_durably();
  insert into aftercommit.sidecar values (id, host, version, state, reason, hint)
  on conflict on constraint sidecar_pkey do update
  set state = excluded.state, reason = excluded.reason, hint = excluded.hint, seen_at = now();
  -- A beat that went back means a failover that lost commits, behind a pooler that hid it.
  update aftercommit.term t set beat = t.beat + 1, floor = floor, ended = let_go
  where t.no = term and t.holder = id and not t.ended and t.beat >= known_beat
  returning case when not let_go then t.beat end into renewed;
  return renewed;
end $$;

create function aftercommit.report(kind text, subject text, message text) returns void language sql
begin atomic
  insert into aftercommit.notice values (report.kind, report.subject, report.message)
  on conflict on constraint notice_pkey do update set message = excluded.message, at = now();
end;

-- Whether this database has the history that a cursor speaks of. A rewind may keep a batch and lose the parking
-- of some of its events; it then has more of them than the cursor counted.
create function aftercommit.trace(term_id text, beat bigint, batch bigint, batch_id text, index int, n bigint,
                                  total bigint, out has_term boolean, out has_batch boolean)
language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
  done bigint := aftercommit.last_done();
begin
  has_term := exists (select from aftercommit.term t where t.id = term_id and t.beat >= trace.beat);
  has_batch := exists (select from aftercommit.batch b where b.no = batch and b.id = batch_id);
  if has_batch and batch > done then
    select (select b.total from aftercommit.batch b where b.no = done) + count(*) <= trace.total into has_batch
    from aftercommit.batch b, unnest(b.began, b.txns) with ordinality t (began, txn, i),
         lateral (select e.n from aftercommit.event e where (e.began, e.txn) = (t.began, t.txn) offset 0) e
    where b.no > done and b.no <= batch and (b.no < batch or index = 0 or (t.i, e.n) <= (index, trace.n));
  end if;
end $$;

-- After a rewind: later batches get numbers above the lost ones, so that visible() can tell the lost tokens.
create function aftercommit.skip_batches(term bigint, term_id text, lost bigint) returns void language sql
begin atomic
  select aftercommit.hold_lease(term, term_id), aftercommit.commit_durably();
  insert into aftercommit.batch (no, began, txns)
  select lost + 1, '{}', '{}' where not exists (select from aftercommit.batch where no > lost);
end;

-- Records where the cursor is kept, and lifts any stop.
create function aftercommit.bind(term bigint, term_id text, cluster text, topic text, producer text)
returns void language sql
begin atomic
  select aftercommit.hold_lease(term, term_id), aftercommit.commit_durably();
  update aftercommit.outbox
  set cluster_id = cluster, cursor_topic = topic, transactional_id = producer, stop_kind = null, stop_reason = null,
      resumed = false;
end;

create function aftercommit.stop(term bigint, term_id text, kind text, reason text) returns void language sql
begin atomic
  select aftercommit.hold_lease(term, term_id);
  update aftercommit.outbox set stop_kind = kind, stop_reason = reason;
end;

-- Records a topic's partitions, and returns how many it had before if that has changed.
create function aftercommit.note_topic(name text, partitions int) returns int language plpgsql as $$
#variable_conflict use_variable
declare
  before int := (select t.partitions from aftercommit.topic t where t.name = name);
begin
  if before is distinct from partitions then
    insert into aftercommit.topic values (name, partitions)
    on conflict on constraint topic_pkey do update set partitions = excluded.partitions;
  end if;
  return nullif(before, partitions);
end $$;

-- Ends a stop that needed a person, and returns its kind; null if there was none. Publishing goes on after the
-- last done batch. A clone becomes an outbox of its own, so that it can never fence the original.
create function aftercommit.resume() returns text language plpgsql as $$
declare
  kind text := (select stop_kind from aftercommit.outbox for update);
begin
  update aftercommit.outbox
  set stop_kind = null, stop_reason = null, cluster_id = null, cursor_topic = null, resumed = true,
      id = case kind when 'clone' then substr(md5(gen_random_uuid()::text), 1, 16) else id end,
      original_topic = case kind when 'clone' then cursor_topic else original_topic end,
      original_transactional_id = case kind when 'clone' then transactional_id else original_transactional_id end
  where kind is not null;
  return kind;
end $$;
