-- Taking, keeping and giving up partitions.

-- Owners share this lock. Whatever changes their rows behind their backs takes it alone.
create function aftercommit.inbox_lock(_subscription int, _alone boolean) returns void language plpgsql as $$
begin
  if _alone then
    perform pg_advisory_xact_lock(hashtext('aftercommit.inbox'), _subscription);
  else
    perform pg_advisory_xact_lock_shared(hashtext('aftercommit.inbox'), _subscription);
  end if;
end $$;

create function aftercommit.inbox_fenced() returns void language plpgsql as $$
begin
  raise exception 'another consumer took the partitions, or the database was restarted or restored'
    using errcode = 'ACI01';
end $$;

create function aftercommit.inbox_check_owner(_subscription int, _epoch bigint, _step bigint) returns void
language plpgsql as $$
begin
  if not exists (select from aftercommit.inbox_owners
                 where subscription = _subscription and epoch = _epoch and step >= _step
                   and server_started = pg_postmaster_start_time()) then
    perform aftercommit.inbox_fenced();
  end if;
end $$;

-- Lets the first row of each lane go, if it is only held.
create function aftercommit.inbox_promote(_lanes bytea[]) returns void language plpgsql as $$
begin
  update aftercommit.inbox_parked set state = 'waiting', due_at = now()
  where id = any (array(
    select head.id from (select distinct unnest(_lanes) as lane) l,
      lateral (select p.id, p.state from aftercommit.inbox_parked p where p.lane between l.lane and l.lane
               order by p.lane, p.id limit 1) head
    where head.state = 'held'));
end $$;

-- Takes back what an owner had in memory. An attempt in progress is refunded, unless the owner died of it.
create function aftercommit.inbox_unload(_positions int[], _crashed boolean) returns void language plpgsql as $$
declare
  _lanes bytea[];
begin
  with unloaded as (
    update aftercommit.inbox_parked
    set state = case when lane is null then 'waiting' else 'held' end,
        due_at = case when lane is null then now() end,
        attempts = attempts - (running and not _crashed)::int,
        crashed = crashed or running and _crashed,
        running = false
    where position = any (_positions) and state = 'active'
    returning lane)
  select array_agg(lane) into _lanes from unloaded;
  perform aftercommit.inbox_promote(_lanes);
end $$;

-- An owner's orderly end: nothing it read counts as attempted, except what it inherited as such.
create function aftercommit.inbox_release(_subscription int, _epoch bigint, _positions int[], _inherited bigint[])
returns void language plpgsql as $$
declare
  _owned int[];
begin
  perform aftercommit.inbox_lock(_subscription, true);
  delete from aftercommit.inbox_owners where subscription = _subscription and epoch = _epoch;
  with released as (
    update aftercommit.inbox_positions p set epoch = null, started_offset = least(p.started_offset, i.inherited)
    from unnest(_positions, _inherited) i(id, inherited)
    where p.id = i.id and p.epoch = _epoch
    returning p.id)
  select array_agg(id) into _owned from released;
  perform aftercommit.inbox_unload(_owned, false);
end $$;

create function aftercommit.inbox_register(_name text, _kind text, _group text, _topics text[]) returns int
language plpgsql as $$
declare
  _id int;
begin
  update aftercommit.inbox_subscriptions set kind = _kind, kafka_group = _group, topics = _topics
  where name = _name returning id into _id;
  if not found then
    insert into aftercommit.inbox_subscriptions (name, kind, kafka_group, topics)
    values (_name, _kind, _group, _topics)
    on conflict (name) do update set kind = excluded.kind returning id into _id;
  end if;
  return _id;
end $$;

-- Makes a new owner, and fences those that had any of its partitions. Gives a row for each partition, in order,
-- or one without a position.
create function aftercommit.inbox_acquire(_subscription int, _consumer text, _cluster text, _topics text[],
                                          _partitions int[])
returns table (new_epoch bigint, other_cluster boolean, created_ms bigint, position_id int, next_at bigint,
               started_at bigint, landmark_at bigint, fingerprint bigint, newest_ms bigint)
language plpgsql as $$
declare
  _positions int[];
begin
  perform aftercommit.inbox_lock(_subscription, true);
  select coalesce(kafka_cluster <> _cluster, false), floor(extract(epoch from created_at) * 1000)
  into other_cluster, created_ms
  from aftercommit.inbox_subscriptions where id = _subscription;
  -- The clock keeps a restored database from giving out an epoch twice.
  update aftercommit.inbox_subscriptions
  set epoch = greatest(epoch + 1, (extract(epoch from clock_timestamp()) * 1000000)::bigint),
      kafka_cluster = coalesce(_cluster, kafka_cluster)
  where id = _subscription returning epoch into new_epoch;
  if not found then
    perform aftercommit.inbox_fenced();
  end if;
  if other_cluster then
    delete from aftercommit.inbox_owners where subscription = _subscription;
    update aftercommit.inbox_positions
    set next_offset = null, started_offset = 0, end_offset = null, goal_offset = null
    where subscription = _subscription;
  end if;

  insert into aftercommit.inbox_positions (subscription, topic, partition)
  select _subscription, i.* from unnest(_topics, _partitions) i(topic, partition)
  where not exists (select from aftercommit.inbox_positions p
                    where (p.subscription, p.topic, p.partition) = (_subscription, i.topic, i.partition));
  select array_agg(p.id order by i.n) into _positions
  from unnest(_topics, _partitions) with ordinality i(topic, partition, n)
  join aftercommit.inbox_positions p
    on (p.subscription, p.topic, p.partition) = (_subscription, i.topic, i.partition);

  delete from aftercommit.inbox_owners
  where subscription = _subscription
    and (epoch in (select p.epoch from aftercommit.inbox_positions p where p.id = any (_positions))
         or seen_at < now() - interval '1 day');
  insert into aftercommit.inbox_owners (subscription, epoch, consumer) values (_subscription, new_epoch, _consumer);
  update aftercommit.inbox_positions set epoch = new_epoch where id = any (_positions);
  perform aftercommit.inbox_unload(_positions, true);

  return query
    select new_epoch, other_cluster, created_ms, p.id, coalesce(p.next_offset, -1), p.started_offset,
           coalesce(p.landmark_offset, -1), p.landmark_fingerprint, p.newest_timestamp_ms
    from unnest(coalesce(_positions, '{null}')) with ordinality i(id, n)
    left join aftercommit.inbox_positions p on p.id = i.id order by i.n;
end $$;

-- Opens each of an owner's bookkeeping transactions, and says whether the subscription is paused. One that
-- records no outcome need not wait for the disk: if it is lost, so is its step.
create function aftercommit.inbox_step(_subscription int, _epoch bigint, _step bigint, _durable boolean)
returns boolean language plpgsql as $$
begin
  perform aftercommit.inbox_lock(_subscription, false);
  update aftercommit.inbox_owners set step = step + 1, seen_at = now()
  where subscription = _subscription and epoch = _epoch and step = _step
    and server_started = pg_postmaster_start_time();
  if not found then
    perform aftercommit.inbox_fenced();
  end if;
  if not _durable then
    set local synchronous_commit = off;
  end if;
  return (select paused from aftercommit.inbox_subscriptions where id = _subscription);
end $$;

-- Negative offsets are unknown.
create function aftercommit.inbox_advance(_positions int[], _next bigint[], _started bigint[], _end bigint[],
                                          _landmarks bigint[], _fingerprints bigint[], _newest_ms bigint[])
returns void language plpgsql as $$
declare
  i record;
begin
  for i in select id, case when next >= 0 then next end as next, started, case when last >= 0 then last end as last,
                  nullif(landmark, -1) as landmark, fingerprint, newest_ms
           from unnest(_positions, _next, _started, _end, _landmarks, _fingerprints, _newest_ms)
             u(id, next, started, last, landmark, fingerprint, newest_ms) loop
    update aftercommit.inbox_positions p
    set next_offset = i.next, started_offset = i.started, end_offset = coalesce(i.last, p.end_offset),
        landmark_offset = i.landmark, landmark_fingerprint = i.fingerprint, newest_timestamp_ms = i.newest_ms,
        caught_up_at = case when i.next >= i.last then now()
                            when i.next >= p.goal_offset then p.goal_at else p.caught_up_at end,
        goal_offset = case when p.goal_offset is null or i.next >= p.goal_offset then i.last else p.goal_offset end,
        goal_at = case when p.goal_offset is null or i.next >= p.goal_offset then now() else p.goal_at end
    where p.id = i.id;
  end loop;
end $$;

-- `_counts` is what to add to the subscription's counts, in the order of their columns.
create function aftercommit.inbox_report(_subscription int, _epoch bigint, _trouble text, _counts bigint[])
returns void language plpgsql as $$
begin
  update aftercommit.inbox_owners set trouble = _trouble
  where subscription = _subscription and epoch = _epoch and trouble is distinct from _trouble;
  update aftercommit.inbox_subscriptions
  set handled = handled + _counts[1], duplicates = duplicates + _counts[2], filtered = filtered + _counts[3],
      skipped_absent = skipped_absent + _counts[4], skipped_state = skipped_state + _counts[5],
      retries = retries + _counts[6], died = died + _counts[7]
  where id = _subscription and 0 < any (_counts);
  update aftercommit.inbox_subscriptions
  set rate = (handled - sampled_handled) / extract(epoch from now() - sampled_at),
      sampled_at = now(), sampled_handled = handled
  where id = _subscription and sampled_at < now() - interval '5 seconds';
end $$;
