-- Claims that services make themselves. The engine's own are in inbox_handled, so the two never collide.
create table aftercommit.inbox_claims (
  consumer text collate "C" not null,
  event_id text collate "C" not null,
  claimed_at timestamptz not null default now(),
  primary key (consumer, event_id)
);
create index inbox_claims_by_age on aftercommit.inbox_claims (consumer, claimed_at);

-- True the first time. While another transaction holds the same claim, this waits for its outcome.
create function aftercommit.claim(consumer text, event_id text) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  if coalesce(consumer, '') = '' or coalesce(event_id, '') = '' then
    raise exception 'claim() needs a consumer and an event id' using errcode = 'invalid_parameter_value';
  end if;
  if octet_length(consumer) > 255 or octet_length(event_id) > 2048 then
    raise exception 'claim() takes a consumer of up to 255 bytes and an event id of up to 2048'
      using errcode = 'string_data_right_truncation';
  end if;
  insert into aftercommit.inbox_claims values (consumer, event_id) on conflict do nothing;
  return found;
end $$;

-- Deletes up to `max_rows` old claims and says how many. The engine calls it for consumers named after a
-- subscription. A parked event can come again at any time, so its claim stays, whether it is by the id or by
-- the idempotency key, which may add 17 characters.
create function aftercommit.forget_claims(consumer text, claimed_before timestamptz, max_rows int default 10000)
returns int language sql as $$
  with forgotten as (
    delete from aftercommit.inbox_claims where ctid = any (array(
      select c.ctid from aftercommit.inbox_claims c
      where c.consumer = forget_claims.consumer and c.claimed_at < claimed_before
        and (select true from aftercommit.inbox_parked p
             where p.event_id = any (array[c.event_id, left(c.event_id, -17)]) limit 1) is null
      order by c.claimed_at
      limit max_rows for update skip locked))
    returning 1)
  select count(*)::int from forgotten
$$;
