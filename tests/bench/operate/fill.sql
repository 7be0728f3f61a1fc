-- Retained events as the relay would have left them over half a day: one per transaction, and three per order.
-- The psql variables are `events` and `batch`.
select now() - interval '12 hours' as first, interval '12 hours' / :events as step \gset

begin;
truncate aftercommit.event;
alter table aftercommit.event disable trigger user;
insert into aftercommit.event (began, txn, n, at, id, topic, type, subject, content_type, key, payload)
select at, i, i, at, md5(i::text)::uuid::text, 'orders',
       case when i % 1000000 = 7 then 'order.disputed' else (array['order.created', 'order.paid', 'order.shipped'])[i % 3 + 1] end,
       'orders/' || id, 'application/json', id::text::bytea, ('"' || repeat('x', 248) || '"')::bytea
from (select i, :'first'::timestamptz + i * :'step'::interval as at,
             -- An order's three events lie far apart.
             (i / 3 + i % 3 * (:events / 9)) % (:events / 3) as id
      from (select generate_series(1::bigint, :events) as i) s offset 0) e;
commit;

insert into aftercommit.batch (no, first_pos, first_at, sealed_at, published_at, total, began, txns)
select no, txns[1], began[1], began[:batch], began[:batch] + interval '20 ms', no * :batch, began, txns
from generate_series(1::bigint, :events / :batch) no,
  lateral (select array_agg(:'first'::timestamptz + i * :'step'::interval) as began, array_agg(i) as txns
           from generate_series((no - 1) * :batch + 1, no * :batch) i) t;

insert into aftercommit.sample
select now() - i * interval '5 s', :events - i * 1000, 0, 0.02, 0.03 from generate_series(1, 720) i;
analyze;
