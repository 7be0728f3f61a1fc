-- Reading a batch, a page at a time.

-- The first batch numbered `wanted` or more, from transaction `index` on.
create function aftercommit.rest_of(wanted bigint, index int) returns table (no bigint, began timestamptz[], txns bigint[])
language sql stable
begin atomic
  select no, began[index:], txns[index:] from aftercommit.batch where no >= wanted order by no limit 1;
end;

-- A page of that, after event `after_n` of its first transaction; `i` counts from there. `bytes` is a running sum, and
-- the last row is the first to reach a limit. Events under a hold come without a topic, for park().
--
-- The rows are in order because a nested loop is the only plan there is, and the relay checks. It takes no lock: a
-- frozen relay would keep that while PostgreSQL waits to send the rows. It is inlined, so its caller must pin the plan.
create function aftercommit.read_page(wanted bigint, index int, after_n bigint, max_rows int, max_bytes int)
returns table (i bigint, n bigint, bytes bigint, at timestamptz, id text, topic text, type text, subject text,
               content_type text, headers text[], key bytea, payload bytea)
language sql stable
begin atomic
  select s.i, s.n, s.bytes, s.at, s.id,
         case when exists (select from aftercommit.hold) and (
                select true from aftercommit.hold h
                where h.topic = s.topic and h.lane = any (array['', aftercommit.lane(s.key, s.id)])
                  and h.since <= coalesce(s.place, array[(select no from aftercommit.rest_of(wanted, index)),
                                                         s.i + index - 1, s.n]) limit 1)
              then null else s.topic end,
         s.type, s.subject, s.content_type, s.headers, s.key, s.payload
  from (select t.i, e.*, sum(e.size) over (rows unbounded preceding) as bytes
        from unnest((select began from aftercommit.rest_of(wanted, index)),
                    (select txns from aftercommit.rest_of(wanted, index))) with ordinality t (began, txn, i),
             lateral (select n, at, aftercommit.event_size(key, payload, id, type, subject, content_type, headers) as size,
                             id, topic, type, subject, content_type, headers, place, key, payload
                      from aftercommit.event e
                      where e.began = t.began and e.txn = t.txn and e.n > case t.i when 1 then after_n else 0 end
                      order by e.n offset 0) e
        limit max_rows) s
  where s.bytes - s.size < max_bytes;
end;

-- For a caller behind a pooler, who can keep neither plans nor settings. It copies each row once more.
create function aftercommit.read_page_pinned(wanted bigint, index int, after_n bigint, max_rows int, max_bytes int)
returns table (i bigint, n bigint, bytes bigint, at timestamptz, id text, topic text, type text, subject text,
               content_type text, headers text[], key bytea, payload bytea)
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set enable_memoize = off set jit = off
set plan_cache_mode = force_generic_plan set work_mem = '32MB' as $$
begin
  return query select * from aftercommit.read_page(wanted, index, after_n, max_rows, max_bytes);
end $$;

-- Moves events of a batch to the parked ones.
create function aftercommit.park(term bigint, term_id text, batch bigint, indexes bigint[], ns bigint[]) returns void
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off
set enable_mergejoin = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
  begans timestamptz[];
  txns bigint[];
begin
  perform aftercommit.hold_lease(term, term_id), aftercommit.commit_durably();
  select b.began[:], b.txns[:] into begans, txns from aftercommit.batch b where b.no = batch;
  with moved as (
    delete from aftercommit.event e using unnest(indexes, ns) held (index, n)
    where (e.began, e.txn, e.n) = (begans[held.index], txns[held.index], held.n) returning e.*, held.index)
  insert into aftercommit.parked
  select coalesce(place, array[batch, index, n]), aftercommit.lane(key, id), now(), at, id, topic, type, subject,
         content_type, headers, key, payload
  from moved;
end $$;
