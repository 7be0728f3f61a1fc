-- These tables swing between empty and huge, and a plan is kept for a connection's life: allow only index lookups.
-- For the same reason the functions look rows up with scalar subqueries and loops. In a join, the planner could
-- read a whole index once for each element of an array. A lane is given as a range, or the planner could look for
-- its first row along the primary key.
do $$
declare
  _function regprocedure;
begin
  for _function in
    select oid from pg_proc
    where pronamespace = 'aftercommit'::regnamespace and (proname like 'inbox\_%' or proname = 'forget_claims')
      and proname not in ('inbox_lane', 'inbox_lock', 'inbox_fenced', 'inbox_guard', 'inbox_record',
                          'inbox_record_new')
  loop
    execute format('alter function %s set enable_seqscan = off set enable_bitmapscan = off '
                   'set enable_hashjoin = off set enable_mergejoin = off set enable_material = off '
                   'set jit = off set plan_cache_mode = force_generic_plan', _function);
  end loop;
end $$;
