-- Adds `events` each of backlog, parked and delayed events.
begin;
insert into aftercommit.event (began, txn, n, at, id, topic, type, key, payload)
select now(), i, i, now(), 'backlog' || i, 'orders', 'order.created', i::text::bytea, repeat('x', 250)::bytea
from generate_series(1, :events) i;
alter table aftercommit.stamp disable trigger user;
insert into aftercommit.stamp select nextval('aftercommit.position'), now(), i, now() from generate_series(1, :events) i;

insert into aftercommit.hold (topic, lane, since, reason) values ('orders.held', '', '{0}', 'the topic is missing');
insert into aftercommit.parked (place, lane, at, id, topic, type, key, payload)
select array[1, 1, i], sha256(i::text::bytea), now(), 'parked' || i, 'orders.held', 'order.created', i::text::bytea,
       repeat('x', 250)::bytea
from generate_series(1, :events) i;

insert into aftercommit.delayed (deliver_at, n, at, id, topic, type, key, payload)
select now() + interval '1 day', i, now(), 'delayed' || i, 'orders', 'order.due', i::text::bytea, repeat('x', 250)::bytea
from generate_series(1, :events) i;
commit;
analyze aftercommit.stamp, aftercommit.parked, aftercommit.delayed;
