-- Operators' functions run on tables that swing between empty and huge, so they may only look up indexes. They also
-- read and write times in UTC.
do $$
declare
  pinned regprocedure;
begin
  for pinned in select oid from pg_proc where pronamespace = 'aftercommit'::regnamespace and proname like 'op\_%' loop
    execute format('alter function %s set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off '
                   'set enable_mergejoin = off set enable_memoize = off set max_parallel_workers_per_gather = 0 '
                   'set jit = off set timezone = ''UTC''', pinned);
  end loop;
end $$;
