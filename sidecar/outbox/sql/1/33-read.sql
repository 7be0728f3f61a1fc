-- Reading a batch, a page at a time.

-- The events after event `after_n` of the first transaction, in order: a nested loop is the only plan there is,
-- and the relay checks. `bytes` is a running sum, and the last row is the first to reach a limit.
create function aftercommit.scan(begans timestamptz[], txns bigint[], after_n bigint, max_rows int, max_bytes int)
returns table (i bigint, n bigint, bytes bigint, at timestamptz, id text, topic text, type text, subject text,
               content_type text, headers text[], key bytea, payload bytea, place bigint[])
language sql stable
begin atomic
  select i, n, bytes, at, id, topic, type, subject, content_type, headers, key, payload, place
  from (select *, sum(size) over (rows unbounded preceding) as bytes
        from (select t.i, e.*,
                     aftercommit.event_size(e.key, e.payload, e.id, e.type, e.subject, e.content_type, e.headers) as size
              from unnest(begans, txns) with ordinality t (began, txn, i),
                   lateral (select * from aftercommit.event e
                            where e.began = t.began and e.txn = t.txn
                              and e.n > case t.i when 1 then after_n else 0 end
                            order by e.n offset 0) e
              limit max_rows) limited) summed
  where bytes - size < max_bytes;
end;

-- A page of the first batch numbered `wanted` or more, from transaction `index` on; `i` counts from there. Events
-- under a hold come without a topic, for park(). It takes no lock: a frozen relay would keep that while PostgreSQL
-- waits to send the rows.
create function aftercommit.read_page(wanted bigint, index int, after_n bigint, max_rows int, max_bytes int)
returns table (i bigint, n bigint, bytes bigint, at timestamptz, id text, topic text, type text, subject text,
               content_type text, headers text[], key bytea, payload bytea)
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set enable_hashjoin = off set enable_mergejoin = off set enable_memoize = off set jit = off
set plan_cache_mode = force_generic_plan set work_mem = '32MB' as $$
#variable_conflict use_column
declare
  b record;
begin
  select no, began[index:] as began, txns[index:] as txns into b
  from aftercommit.batch where no >= wanted order by no limit 1;
  if not found then
    return;
  elsif not exists (select from aftercommit.hold) then
    return query select i, n, bytes, at, id, topic, type, subject, content_type, headers, key, payload
                 from aftercommit.scan(b.began, b.txns, after_n, max_rows, max_bytes);
    return;
  end if;
  return query
    select i, n, bytes, at, id,
           case when (select true from aftercommit.hold h
                      where h.topic = s.topic and h.lane = any (array['', aftercommit.lane(s.key, s.id)])
                        and h.since <= coalesce(s.place, array[b.no, s.i + index - 1, s.n]) limit 1) is null
                then topic end,
           type, subject, content_type, headers, key, payload
    from aftercommit.scan(b.began, b.txns, after_n, max_rows, max_bytes) s;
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
