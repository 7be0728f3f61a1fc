-- The order service's tables.
create table stock (item text primary key, quantity int not null);
insert into stock values ('pallet', 1000);
create table transfer_orders (id int primary key, item text not null, quantity int not null);

-- The shipping service's: a row for each event that it handled.
create table shipping_log (order_id int not null, found boolean not null);

-- What became of the orders from `first` on.
create function outcome(first int, count int)
returns table (committed bigint, events bigint, shipped bigint, missed bigint, phantoms bigint) as $$
  with orders as (select id from transfer_orders where id - first between 0 and count - 1),
       events as (select * from shipping_log where order_id - first between 0 and count - 1),
       fates as (select (select count(*) from events where order_id = id and found) as times from orders)
  select (select count(*) from orders), (select count(*) from events),
         (select count(*) from fates where times = 1), (select count(*) from fates where times = 0),
         (select count(*) from events where order_id not in (select id from orders))
$$ language sql;
