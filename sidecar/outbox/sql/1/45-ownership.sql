-- The topics that this outbox claims before other services, as a sorted JSON array. The default patterns count
-- only through the topics that were published to: a service that just consumes, or that is named like another's
-- topic, claims nothing by them.
create function aftercommit.claimed_topics() returns json language sql stable
begin atomic
  with defaults as (
    select w.pattern from aftercommit.outbox o
    join aftercommit.owned w on w.pattern in (o.source, o.source || '.*')
    where (select count(*) from aftercommit.owned where pattern in (o.source, o.source || '.*')) = 2
  ), claimed as (
    (select pattern from aftercommit.owned except select pattern from defaults)
    union
    (select t.name collate "C" from aftercommit.topic t, aftercommit.outbox o
     where exists (select from defaults) and starts_with(t.name || '.', o.source || '.')
     order by 1 limit 1000)
  )
  select coalesce(json_agg(pattern order by pattern), '[]') from claimed;
end;

-- Makes the notices of conflicts match an object from other services' names to messages.
create function aftercommit.report_conflicts(conflicts jsonb) returns void language sql
begin atomic
  delete from aftercommit.notice where kind = 'ownership' and not conflicts ? subject;
  select aftercommit.report('ownership', key, value) from jsonb_each_text(conflicts);
end;
