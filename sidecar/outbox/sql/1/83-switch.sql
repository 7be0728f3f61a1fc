-- Pausing and resuming. Each helper makes its change and says what it was, or returns null if there was none to make.

create function aftercommit.op_switch_all(pausing boolean) returns text language plpgsql as $$
declare
  stop text := case when not pausing then aftercommit.resume() end;
begin
  update aftercommit.outbox set paused = pausing where paused <> pausing;
  return case when stop = 'clone' then 'make this clone an outbox of its own, and publish from it'
              when stop is not null then 'end the stop, and publish on from the last done batch'
              when found and pausing then 'pause publishing'
              when found then 'resume publishing' end;
end $$;

create function aftercommit.op_switch_topic(name text, pausing boolean) returns text language plpgsql as $$
begin
  if aftercommit.size_limit(name) is null and not exists (select from aftercommit.hold h where h.topic = name) then
    raise 'this service does not own topic "%"', name using errcode = 'AC001',
      hint = 'It owns ' || coalesce((select string_agg(pattern, ', ' order by pattern) from aftercommit.owned), 'none');
  elsif pausing then
    insert into aftercommit.hold as h (topic, lane, since, reason, paused)
    values (name, '', '{0}', 'paused by an operator', true)
    on conflict (topic, lane) do update set since = '{0}', reason = excluded.reason, paused = true where not h.paused;
  else
    update aftercommit.hold set paused = false, retry_at = now(), reason = 'resumed by an operator, and draining'
    where topic = name and lane = '' and paused;
  end if;
  return case when found then case when pausing then 'pause topic ' else 'resume topic ' end || name end;
end $$;

-- With neither a topic nor a subscription it is about all publishing.
create function aftercommit.op_switch(actor text, pausing boolean, topic text, subscription text, dry_run boolean)
returns jsonb language plpgsql as $$
declare
  action text := case when pausing then 'pause' else 'resume' end;
  change text;
begin
  begin
    if topic is not null then
      change := aftercommit.op_switch_topic(topic, pausing);
    elsif subscription is null then
      change := aftercommit.op_switch_all(pausing);
    elsif aftercommit.inbox_set_paused(subscription, pausing) then
      change := action || ' subscription ' || subscription;
    end if;
    if dry_run then
      raise using errcode = 'AC200';
    elsif change is not null then
      perform aftercommit.record_action(actor, action, jsonb_build_object('topic', topic, 'subscription', subscription,
                                                                          'change', change));
    end if;
  exception when sqlstate 'AC200' then
    null;
  end;
  return jsonb_build_object('action', action, 'topic', topic, 'subscription', subscription, 'dry_run', dry_run,
                            'changed', change is not null, 'change', change);
end $$;
