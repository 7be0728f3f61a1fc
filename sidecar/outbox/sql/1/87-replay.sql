-- Jobs that add events: replay and reconcile. They go in small transactions, and wait for the relay in between.

-- Pass null at first, and then the `horizon` that it gave.
create function aftercommit.op_pace(horizon bigint) returns jsonb language sql
return (select jsonb_build_object(
          'horizon', h, 'drained', aftercommit.drained(h),
          'relaying', exists (select from aftercommit.live_sidecar where leader and state = 'leading')
                      and not (select paused from aftercommit.outbox))
        from coalesce(horizon, aftercommit.horizon()) h);

create table aftercommit.replay (
  id text collate "C" primary key,
  -- With its times made absolute.
  filter jsonb not null,
  -- Whether consumers are to run the events again.
  rerun boolean not null,
  last_batch bigint not null,
  -- How far it has come; see op_forward().
  next bigint[] not null default '{0,0,0}',
  events bigint not null default 0
);

-- A replay covers what has been published when it begins. A dry run is recorded nowhere.
create function aftercommit.op_replay_begin(actor text, filter jsonb, rerun boolean, dry_run boolean) returns jsonb
language plpgsql as $$
declare
  f aftercommit.filter := aftercommit.op_filter(filter);
  r aftercommit.replay := row(aftercommit.op_new_job(),
                              jsonb_strip_nulls(filter || jsonb_build_object('since', f.since, 'until', f.until)),
                              rerun, aftercommit.last_done(), '{0,0,0}', 0);
begin
  if not dry_run then
    insert into aftercommit.replay select r.*;
    perform aftercommit.record_action(actor, 'replay', to_jsonb(r) - '{next,events}'::text[]);
  end if;
  return to_jsonb(r);
end $$;

create function aftercommit.op_replay_continue(actor text, replay text, dry_run boolean) returns jsonb
language plpgsql as $$
declare
  r jsonb := (select to_jsonb(r) from aftercommit.replay r where r.id = op_replay_continue.replay);
begin
  if r is null then
    raise 'there is no replay "%"', replay using hint = '`aftercommit audit` lists the replays.';
  elsif not dry_run then
    perform aftercommit.record_action(actor, 'replay', jsonb_build_object('id', replay, 'continued', true));
  end if;
  return r;
end $$;

-- Copies the next events, and records that in the same transaction. Earlier replays' copies are passed over.
create function aftercommit.op_replay_step(replay jsonb, max_rows int, dry_run boolean) returns jsonb
language plpgsql as $$
declare
  r aftercommit.replay := jsonb_populate_record(null::aftercommit.replay, replay);
  page record;
  copies aftercommit.event[];
begin
  if not dry_run then
    select * into strict r from aftercommit.replay where id = r.id for update;
  end if;
  page := aftercommit.op_forward(aftercommit.op_filter(r.filter), r.next, r.last_batch, max_rows);
  copies := array(
    select row(null, null, null, at, null, id, topic, type, subject, content_type,
               headers || array[case when r.rerun then 'ce_replay' else 'ce_resend' end, r.id], null, key,
               payload)::aftercommit.event
    from unnest(page.events)
    where type <> 'aftercommit.canary'
      and (headers is null
           or coalesce(aftercommit.header(headers, 'ce_replay'), aftercommit.header(headers, 'ce_resend')) is null));
  perform aftercommit.refuse(topic, 'any', 'any', 0) from (select distinct topic from unnest(copies)) t
  where aftercommit.size_limit(topic) is null;
  r.next := page.next;
  r.events := r.events + cardinality(copies);
  if not dry_run then
    perform aftercommit.append(copies);
    update aftercommit.replay set next = r.next, events = r.events where id = r.id;
  end if;
  return to_jsonb(r) || jsonb_build_object(
    'done', r.next[1] > r.last_batch,
    -- Unless nothing has expired yet.
    'kept_since', (select sealed_at from (select * from aftercommit.batch order by no limit 1) b where no > 0));
end $$;

-- Each reconcile, and its latest run.
create table aftercommit.reconcile (
  name text collate "C" primary key,
  started_at timestamptz not null default now(),
  -- Renewed while it runs; null once it has ended.
  seen_at timestamptz default now(),
  failed boolean not null default false,
  emitted bigint not null default 0,
  total bigint not null default 0
);

-- The rows that have had their event.
create table aftercommit.reconciled (
  name text collate "C" not null,
  row_id text collate "C" not null,
  at timestamptz not null default now(),
  primary key (name, row_id)
);

-- Takes a scheduled run, if one is due. A run whose sidecar has died is due again after `silence_ms`.
create function aftercommit.op_reconcile_due(this text, every_ms bigint, silence_ms bigint) returns jsonb
language plpgsql as $$
begin
  insert into aftercommit.reconcile select this where not exists (select from aftercommit.reconcile where name = this)
  on conflict do nothing;
  if not found then
    update aftercommit.reconcile set started_at = now(), seen_at = now()
    where name = this and case when seen_at is not null then seen_at <= now() - silence_ms * interval '1 ms'
                               else started_at not between now() - every_ms * interval '1 ms'
                                                       and now() + interval '1 min' end;
  end if;
  return to_jsonb(found);
end $$;

-- Rows whose event is older than `cutoff` get another.
create function aftercommit.op_reconcile_begin(this text, topic text, again_after_ms bigint, dry_run boolean)
returns jsonb language plpgsql as $$
begin
  if topic is not null and aftercommit.size_limit(topic) is null then
    perform aftercommit.refuse(topic, 'any', 'any', 0);
  elsif not dry_run then
    insert into aftercommit.reconcile values (this)
    on conflict (name) do update set started_at = now(), seen_at = now(), emitted = 0;
  end if;
  return jsonb_build_object('job', aftercommit.op_new_job(),
                            'cutoff', coalesce(now() - again_after_ms * interval '1 ms', '-infinity'));
end $$;

create function aftercommit.op_reconcile_next(this_job text, after bigint, max_rows int) returns jsonb
language sql stable
return (select jsonb_build_object('last', max(seq), 'count', count(*), 'row_ids', array_agg(item)::text)
        from (select * from aftercommit.worklist where job = this_job and seq > after order by seq limit max_rows) w);

create type aftercommit.reconcile_row as (row_id text, topic text, key bytea, type text, payload bytea, subject text,
                                          headers jsonb, content_type text);

-- Emits for those of `given` that are on the job's list between `after` and `last`, in the list's order, each in the
-- transaction that marks its row. One that emit() would refuse is left unmarked, and keeps no other from going.
-- `actor` is null once the run is in the audit.
create function aftercommit.op_reconcile_emit(actor text, this text, this_job text, after bigint, last bigint,
                                              cutoff timestamptz, given aftercommit.reconcile_row[]) returns jsonb
language plpgsql as $$
declare
  places jsonb;
  fresh aftercommit.reconcile_row[];
  r aftercommit.reconcile_row;
  refused text[] := '{}';
  cause text;
begin
  -- Runs of one reconcile take turns here.
  update aftercommit.reconcile set seen_at = now() where name = this;
  with listed as (
    delete from aftercommit.worklist where job = this_job and seq > after and seq <= last returning seq, item)
  select jsonb_object_agg(item, seq) into places from listed;
  select array_agg(g order by seq) into fresh
  from (select distinct on (seq) (places -> g.row_id)::bigint as seq, g from unnest(given) g
        where places ? g.row_id order by seq) u
  where (select at >= cutoff from aftercommit.reconciled d where d.name = this and d.row_id = (u.g).row_id) is not true;
  begin
    perform aftercommit.emit_all(array_agg(topic), array_agg(key), array_agg(type), array_agg(payload), null,
                                 array_agg(subject), array_agg(headers::text), array_agg(content_type))
    from unnest(fresh);
  exception when sqlstate 'AC000' then
    foreach r in array fresh loop
      begin
        perform aftercommit.emit(r.topic, r.key, r.type, r.payload, null, r.subject, r.headers, r.content_type);
      exception when sqlstate 'AC000' then
        refused := refused || r.row_id;
        cause := coalesce(cause, format('row %s: %s', left(r.row_id, 100), sqlerrm));
      end;
    end loop;
  end;
  insert into aftercommit.reconciled select this, row_id from unnest(fresh) where row_id <> all (refused)
  on conflict (name, row_id) do update set at = now();
  if found and actor is not null then
    perform aftercommit.record_action(actor, 'reconcile', jsonb_build_object('name', this, 'job', this_job));
  end if;
  update aftercommit.reconcile
  set emitted = emitted + count, total = total + count
  from (select coalesce(cardinality(fresh), 0) - cardinality(refused) as count) c where name = this;
  return jsonb_build_object('emitted', coalesce(cardinality(fresh), 0) - cardinality(refused),
                            'refused', cardinality(refused), 'cause', cause);
end $$;

create function aftercommit.op_reconcile_end(this text, this_job text, has_failed boolean) returns void language sql
begin atomic
  delete from aftercommit.worklist where job = this_job;
  update aftercommit.reconcile set seen_at = null, failed = has_failed where name = this;
end;

create function aftercommit.op_reconciles() returns jsonb language sql stable
return (select coalesce(jsonb_agg(r order by r.name), '[]')
        from (select name, started_at, failed, emitted, total from aftercommit.reconcile
              where started_at > now() - interval '1 day' order by name limit 100) r);
