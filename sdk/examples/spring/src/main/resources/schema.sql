create table if not exists orders (
  id bigint generated always as identity primary key,
  customer text not null,
  total numeric not null check (total > 0)
);
create table if not exists shipments (
  order_id bigint not null,
  customer text not null,
  tenant text
);
