-- One row for each consumer name. Counts are totals over all its consumers, written about once a second.
create table aftercommit.inbox_subscriptions (
  id int generated always as identity primary key,
  name text collate "C" not null unique,
  kind text not null, -- The kind of handler.
  kafka_group text not null,
  kafka_cluster text, -- The cluster that the positions refer to.
  topics text[] not null,
  paused boolean not null default false,
  epoch bigint not null default 0, -- The last one given to an owner.
  created_at timestamptz not null default now(),
  handled bigint not null default 0,
  duplicates bigint not null default 0,
  filtered bigint not null default 0,
  skipped_absent bigint not null default 0,
  skipped_state bigint not null default 0,
  retries bigint not null default 0,
  died bigint not null default 0,
  rate real not null default 0, -- Events handled per second, from the previous sample to this one.
  sampled_at timestamptz not null default now(),
  sampled_handled bigint not null default 0
) with (fillfactor = 20);

-- A consumer's hold on its partitions. Deleting the row fences it. So does a database that went back in time,
-- because `step` or `server_started` is then not what the consumer knows.
create table aftercommit.inbox_owners (
  subscription int not null,
  epoch bigint not null,
  step bigint not null default 0,
  server_started timestamptz not null default pg_postmaster_start_time(),
  consumer text not null, -- Host and process id.
  seen_at timestamptz not null default now(),
  trouble text,
  primary key (subscription, epoch)
) with (fillfactor = 20);

create table aftercommit.inbox_positions (
  id int generated always as identity primary key,
  subscription int not null,
  topic text collate "C" not null,
  partition int not null,
  epoch bigint,
  next_offset bigint, -- Everything before it is handled or parked. Null until something was read.
  started_offset bigint not null default 0, -- An event before it may have been attempted.
  end_offset bigint,
  -- The last record read, a hash of its id and timestamp, and the latest timestamp of any before it. They tell
  -- whether the topic was made anew.
  landmark_offset bigint,
  landmark_fingerprint bigint not null default 0,
  newest_timestamp_ms bigint not null default 0,
  -- Everything that Kafka held at `caught_up_at` lies before next_offset. The goal is the next such moment.
  caught_up_at timestamptz not null default now(),
  goal_offset bigint,
  goal_at timestamptz,
  unique (subscription, topic, partition)
) with (fillfactor = 20);

-- The engine's claims. An id only has to be unique within `scope`, a hash of topic, source and replay.
create table aftercommit.inbox_handled (
  scope bigint not null,
  "offset" bigint not null,
  handled_at timestamptz not null default now(),
  subscription int not null,
  position int not null,
  attempts int not null,
  event_id text collate "C" not null,
  outcome text not null, -- handled, skipped_absent, skipped_state or skipped_by_operator.
  replay text,
  primary key (event_id, subscription, scope)
);
-- The condition keeps the planner from using this index to look up one claim.
create index inbox_handled_by_age on aftercommit.inbox_handled (subscription, handled_at)
  where handled_at is not null;

-- Events that failed, and the later events of their keys. A lane is one key in one partition, in the order of
-- `id`. Only its first row can be waiting or dead. Without a lane, an event neither holds nor is held.
create table aftercommit.inbox_parked (
  id bigint generated always as identity primary key,
  subscription int not null,
  position int not null,
  lane bytea,
  -- waiting: for due_at. held: behind an earlier row. active: in a consumer's memory. dead: for an operator.
  state text not null,
  due_at timestamptz,
  attempts int not null,
  interruptions int not null, -- Attempts in a row that ended with the handler's process.
  running boolean not null default false, -- The last attempt was counted and has no outcome yet.
  crashed boolean not null default false, -- ...and never will.
  error text,
  parked_at timestamptz not null default now(),
  failed_at timestamptz,
  dead_letter_due_at timestamptz,
  dead_letter_sent_at timestamptz,
  dead_letter_error text,
  event_id text collate "C" not null,
  scope bigint not null,
  replay text,
  type text,
  subject text,
  "offset" bigint not null,
  timestamp_ms bigint not null,
  timestamp_type int not null,
  key bytea,
  payload bytea,
  headers bytea not null, -- Read them with inbox_headers().
  unique (event_id, subscription, scope)
) with (fillfactor = 70);
-- Compressing a payload would cost more than all the rest of parking it.
alter table aftercommit.inbox_parked alter payload set storage external;
create index inbox_parked_by_lane on aftercommit.inbox_parked (lane, id) where lane is not null;
create index inbox_parked_by_state on aftercommit.inbox_parked (position, state, due_at);
create index inbox_parked_dead_letters on aftercommit.inbox_parked (subscription, dead_letter_due_at)
  where dead_letter_due_at is not null;
