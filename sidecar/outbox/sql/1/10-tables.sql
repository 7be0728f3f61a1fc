-- This database's outbox: one row.
create table aftercommit.outbox (
  one boolean primary key default true check (one),
  id text not null default substr(md5(gen_random_uuid()::text), 1, 16),
  source text,
  paused boolean not null default false,
  -- The Kafka cluster and topic that hold the cursor, once it has been written.
  cluster_id text,
  cursor_topic text,
  transactional_id text,
  -- In a clone that was resumed: the names that stay the original's.
  original_topic text,
  original_transactional_id text,
  -- Set while publishing waits for a person; see resume().
  stop_kind text check (stop_kind in ('clone', 'cluster', 'cursor')),
  stop_reason text,
  -- From resume() until the next cursor is written: a cursor of another outbox may be overwritten.
  resumed boolean not null default false
);
insert into aftercommit.outbox default values;

-- The topics that some sidecar of this service claims. A pattern is a name, or a prefix and a star.
create table aftercommit.owned (
  pattern text collate "C" primary key,
  max_bytes int not null,
  seen_at timestamptz not null default now()
);

-- Orders events within a session, and names transactions.
create sequence aftercommit.serial cache 64;
-- Orders commits across sessions, so it must not be cached.
create sequence aftercommit.position cache 1;

-- Never updated. (began, txn) names the transaction: the sequence alone would repeat itself after an upgrade
-- by logical replication, and the clock alone after it steps back.
create table aftercommit.event (
  began timestamptz not null,
  txn bigint not null,
  n bigint not null,
  at timestamptz not null,
  -- On a transaction's first event, the process that must stamp it.
  armed_by int,
  id text not null,
  topic text not null,
  type text not null,
  subject text,
  content_type text,
  -- Names and values in turn.
  headers text[],
  -- On an event that was parked, where it first stood: {batch, transaction in the batch, n}.
  place bigint[],
  key bytea,
  payload bytea,
  primary key (began, txn, n)
) with (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.05);
-- Compressing would cost the writer more than all the rest of emit(), and hide the size of headers.
alter table aftercommit.event alter payload set storage external, alter headers set storage external;

-- One row per committed transaction that is in no batch yet.
create table aftercommit.stamp (
  pos bigint not null,
  began timestamptz not null,
  txn bigint not null,
  at timestamptz not null,
  -- The event table's oid, which tells stamps that were copied here from another database.
  origin oid not null default 0,
  armed_by int,
  -- True while the stamp waits for the transaction's real commit; see restamp().
  early boolean not null default false
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = off);
create index stamp_pos on aftercommit.stamp (pos);
alter table aftercommit.stamp replica identity full;

-- Transactions in the order in which they are published.
create table aftercommit.batch (
  no bigint primary key,
  id text not null default substr(md5(gen_random_uuid()::text), 1, 16),
  first_pos bigint,
  -- When its oldest transaction committed.
  first_at timestamptz,
  sealed_at timestamptz not null default clock_timestamp(),
  -- Null until the batch is done.
  published_at timestamptz,
  -- Once it is done: how many events had been published by then.
  total bigint,
  began timestamptz[] not null,
  txns bigint[] not null
) with (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.05);
alter table aftercommit.batch alter began set storage external, alter txns set storage external;
-- There is always a done batch, for the cursor to name.
insert into aftercommit.batch (no, published_at, total, began, txns) values (0, now(), 0, '{}', '{}');

-- Events that wait for their time.
create table aftercommit.delayed (
  deliver_at timestamptz not null,
  n bigint not null,
  at timestamptz not null,
  id text not null,
  topic text not null,
  type text not null,
  subject text,
  content_type text,
  headers text[],
  key bytea,
  payload bytea,
  primary key (deliver_at, n, at)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
alter table aftercommit.delayed alter payload set storage external, alter headers set storage external;
create index delayed_id on aftercommit.delayed (id);

-- A key, or with an empty lane a whole topic, whose events from `since` on are parked instead of published.
create table aftercommit.hold (
  topic text not null,
  lane bytea not null,
  -- Null once all its events have been let go; the row then only remembers the attempts.
  since bigint[],
  reason text not null,
  -- An operator's hold, which is never retried by itself.
  paused boolean not null default false,
  attempts int not null default 1,
  -- How many events the next retry may let go.
  quota int not null default 1,
  held_at timestamptz not null default now(),
  retry_at timestamptz not null default now(),
  primary key (topic, lane)
);
create index hold_due on aftercommit.hold (retry_at) where not paused;

create table aftercommit.parked (
  place bigint[] not null,
  lane bytea not null,
  parked_at timestamptz not null default now(),
  at timestamptz not null,
  id text not null,
  topic text not null,
  type text not null,
  subject text,
  content_type text,
  headers text[],
  key bytea,
  payload bytea,
  primary key (topic, place)
);
alter table aftercommit.parked alter payload set storage external, alter headers set storage external;
create index parked_lane on aftercommit.parked (topic, lane, place);
create index parked_id on aftercommit.parked (id);

-- Each grant of the lease. The newest is the current one.
create table aftercommit.term (
  no bigint primary key,
  id text not null default substr(md5(gen_random_uuid()::text), 1, 16),
  -- A sidecar's id.
  holder text not null,
  lease_ms bigint not null,
  -- Counts renewals. Followers watch it move, so no clock is compared with another.
  beat bigint not null default 0,
  ended boolean not null default false,
  -- No stamp is left at or below this. Only a shortcut for reports; the relay never reads it.
  floor bigint,
  started_at timestamptz not null default now()
) with (fillfactor = 50);

-- The sidecars that run, or lately ran, on this database.
create table aftercommit.sidecar (
  id text primary key,
  host text not null,
  version text not null,
  state text not null check (state in ('following', 'recovering', 'leading', 'failing', 'stopped')),
  reason text not null,
  hint text not null,
  started_at timestamptz not null default now(),
  seen_at timestamptz not null default now()
) with (fillfactor = 50);

-- Topics that have been published to.
create table aftercommit.topic (
  name text primary key,
  partitions int not null
);

-- Things that an operator should know of, though publishing goes on.
create table aftercommit.notice (
  kind text not null,
  subject text not null,
  message text not null,
  at timestamptz not null default now(),
  primary key (kind, subject)
);
