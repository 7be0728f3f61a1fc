-- What readers ask about progress.

-- Whether this snapshot has the rows of the event that carried `token`: true, false (not yet), or null if the
-- token is missing or from another outbox or history.
create function aftercommit.visible(token text) returns boolean
language plpgsql stable security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off
set jit = off as $$
declare
  parts text[] := string_to_array(token, '.');
  wanted bigint;
  known text;
begin
  if (token collate "C" ~ '^[0-9a-f]+[.][0-9]{1,18}[.][0-9a-f]+$') is not true
     or not exists (select from aftercommit.outbox where id = parts[1]) then
    return null;
  end if;
  wanted := parts[2];
  select id into known from aftercommit.batch where no = wanted;
  if found then
    return nullif(known = parts[3], false);
  elsif not exists (select from aftercommit.batch where no > wanted) then
    return false;
  end if;
  -- Older than every batch: cleaned up long ago. Otherwise it fell into the gap that a rewind left.
  return nullif(not exists (select from aftercommit.batch where no < wanted), false);
end $$;

-- A position that every transaction committed so far is at or before.
create function aftercommit.horizon() returns bigint
language sql security definer set search_path = pg_catalog, pg_temp
return (select last_value - (not is_called)::int from aftercommit.position);

-- Where a report may start to look for stamps, to avoid the dead ones that an old snapshot keeps.
create function aftercommit.reported_floor() returns bigint language sql stable
return coalesce((select floor from aftercommit.term order by no desc limit 1), -9223372036854775807);

create function aftercommit.last_done() returns bigint language sql stable
return (select no from aftercommit.batch where published_at is not null order by no desc limit 1);

-- Whether every transaction up to `horizon` has been published or parked.
create function aftercommit.drained(horizon bigint) returns boolean
language plpgsql stable security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off
set jit = off as $$
declare
  floor bigint := aftercommit.reported_floor();
  done bigint := aftercommit.last_done();
begin
  return not exists (select from aftercommit.stamp where pos > floor and pos <= horizon)
     and not exists (select from aftercommit.batch where no > done and first_pos <= horizon);
end $$;

create function aftercommit.is_parked(id text) returns boolean
language plpgsql stable security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off
set jit = off as $$
begin
  return exists (select from aftercommit.parked p where p.id = is_parked.id);
end $$;
