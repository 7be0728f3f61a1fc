"""The outbox table of Debezium's documentation, and inserts into it."""

import uuid

OUTBOX = """create table outbox (id uuid primary key, aggregatetype varchar(255) not null,
                                 aggregateid varchar(255) not null, type varchar(255) not null, payload jsonb)"""


def insert(connection, route, key="k", payload="{}", delete=False):
    """Returns the row's id."""
    id = str(uuid.uuid4())
    connection.execute("insert into outbox values (%s, %s, %s, 'created', %s)", [id, route, key, payload])
    if delete:
        connection.execute("delete from outbox where id = %s", [id])
    return id
