-- The idempotency keys of committed calls.
create table aftercommit.request (
  at timestamptz not null default now(),
  key text collate "C" primary key,
  -- SHA-256 of what the call asked for.
  digest bytea not null,
  -- An aftercommit.v1.CommitResponse.
  response bytea not null default ''
) with (fillfactor = 90, autovacuum_vacuum_scale_factor = 0.05);
create index request_at on aftercommit.request (at);

-- How far each import has come. Rows never expire, or an import that resumed late would repeat its items.
create table aftercommit.import (
  key text collate "C" primary key,
  committed bigint not null,
  -- SHA-256, chained over the committed items.
  digest bytea not null,
  updated_at timestamptz not null default now()
) with (fillfactor = 50);

-- Forgets some of the keys that are older than `keep_ms`, and says how many.
create function aftercommit.expire_requests(keep_ms bigint) returns int
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  deleted int;
begin
  delete from aftercommit.request
  where ctid = any (array(select ctid from aftercommit.request
                          where at < now() - keep_ms * interval '1 millisecond' order by at limit 1000));
  get diagnostics deleted = row_count;
  return deleted;
end $$;

-- Clears what a caller's statements can leave in a session. It is DISCARD ALL, but it keeps plans and works
-- in a pipeline. The encoding is set again because behind a pooler the session's default is not the sidecar's.
create function aftercommit.reset_session() returns void language plpgsql as $$
declare
  unused pg_catalog.text;
begin
  reset all;
  execute 'close all';
  unlisten *;
  discard temp;
  discard sequences;
  unused := pg_advisory_unlock_all();
  if pg_client_encoding() <> 'UTF8' then
    set client_encoding = 'UTF8';
  end if;
end $$;
