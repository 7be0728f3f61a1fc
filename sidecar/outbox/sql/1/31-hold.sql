-- Holding back what Kafka refuses.
--
-- An event's place is where it first stood in a batch, and never changes. An event is parked exactly when a hold
-- on its key or topic has `since` at or before its place. A retry moves the first parked events into a new batch
-- and raises `since` past them; a refusal lowers it again. So a key's parked events are always its newest.

-- Events without a key have no order to keep, so each has a lane of its own.
create function aftercommit.lane(key bytea, id text) returns bytea language sql stable
return coalesce(sha256(key), sha256(convert_to(id, 'UTF8')) || '\x00'::bytea);

-- Holds the key, or the topic, of each given event. They are parked when their batch is read again.
create function aftercommit.hold_events(term bigint, term_id text, batches bigint[], indexes bigint[], ns bigint[],
                                        whole_topics int[], reasons text[]) returns void
language plpgsql set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off set jit = off as $$
begin
  perform aftercommit.hold_lease(term, term_id), aftercommit.commit_durably();
  insert into aftercommit.hold as h (topic, lane, since, reason, retry_at)
  select distinct on (topic, lane) topic, lane, since, reason, now() + interval '1 second'
  from (select e.topic, f.reason,
               case f.whole when 1 then '' else aftercommit.lane(e.key, e.id) end as lane,
               case f.whole when 1 then '{0}' else coalesce(e.place, array[f.batch, f.index, f.n]) end as since
        from unnest(batches, indexes, ns, whole_topics, reasons) f (batch, index, n, whole, reason)
        join aftercommit.batch b on b.no = f.batch
        join aftercommit.event e on (e.began, e.txn, e.n) = (b.began[f.index], b.txns[f.index], f.n)) refused
  order by topic, lane, since
  on conflict (topic, lane) do update
  set since = least(h.since, excluded.since), reason = excluded.reason, quota = 1, attempts = h.attempts + 1,
      retry_at = now() + least(2 ^ least(h.attempts, 10), case h.lane when '' then 30 else 600 end)
                         * (0.5 + random() / 2) * interval '1 second';
end $$;

-- Moves events of the holds that are due into a new transaction, and returns its name if there were any. The
-- caller puts it first in a batch, when all earlier batches are done and so have parked what they must.
create function aftercommit.release_holds() returns bigint
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off as $$
declare
  new_txn bigint := nextval('aftercommit.serial');
  max_rows constant int := 2000;
  rows_left int := max_rows;
  bytes_left bigint := 8388608;
  topics_seen text[] := '{}';
  size int;
  h record;
  p record;
  queue refcursor;
begin
  for h in select * from aftercommit.hold where not paused and retry_at <= now()
           order by retry_at limit 200 for update skip locked loop
    exit when rows_left = 0 or bytes_left <= 0;
    if h.since is null then
      delete from aftercommit.hold where (topic, lane) = (h.topic, h.lane);
      continue;
    elsif h.lane = '' then
      topics_seen := topics_seen || h.topic;
      open queue for select place from aftercommit.parked
                     where topic = h.topic and place >= h.since order by place;
    elsif h.topic = any (topics_seen)
       or exists (select from aftercommit.hold where topic = h.topic and lane = '' and since is not null) then
      -- A key waits for its topic, so that two holds never let go of one key's events.
      update aftercommit.hold set retry_at = now() + interval '2 seconds' where (topic, lane) = (h.topic, h.lane);
      continue;
    else
      open queue for select place from aftercommit.parked
                     where topic = h.topic and lane = h.lane and place >= h.since order by place;
    end if;
    for taken in 0 .. h.quota loop
      fetch queue into p;
      exit when not found or taken = h.quota or rows_left = 0 or bytes_left <= 0;
      with moved as (delete from aftercommit.parked where topic = h.topic and place = p.place returning *)
      insert into aftercommit.event
      select now(), new_txn, nextval('aftercommit.serial'), at, null, id, topic, type, subject, content_type, headers,
             place, key, payload
      from moved
      returning aftercommit.event_size(key, payload, id, type, subject, content_type, headers) into size;
      bytes_left := bytes_left - coalesce(size, 0);
      rows_left := rows_left - 1;
    end loop;
    close queue;
    update aftercommit.hold set since = p.place, quota = least(quota * 16, max_rows), retry_at = now()
    where (topic, lane) = (h.topic, h.lane);
  end loop;
  return case when rows_left < max_rows then new_txn end;
end $$;
