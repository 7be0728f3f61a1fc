"""A database of a test's own, owned by a plain role of the same name."""

import psycopg
from psycopg.types.json import Jsonb

from stack.host import wait_until


class Database:
    def __init__(self, postgres, name):
        self.postgres = postgres
        self.name = name
        self._roles = [name]
        self._connections = []

    def on(self, postgres):
        """The same database on a standby or a copy of its cluster."""
        other = Database(postgres, self.name)
        other._connections = self._connections
        return other

    def url_for(self, user=None, port=None):
        return self.postgres.url(self.name, user or self.name, port)

    @property
    def url(self):
        return self.url_for()

    def connect(self, user=None, port=None, autocommit=True, **options):
        """A connection that is closed when the test ends. The superuser is `postgres`."""
        connection = psycopg.connect(self.url_for(user, port), autocommit=autocommit, **options)
        self._connections.append(connection)
        return connection

    def rows(self, query, parameters=None, user=None):
        """Runs a statement, or several without parameters, on a new connection."""
        with psycopg.connect(self.url_for(user), autocommit=True) as connection:
            cursor = connection.execute(query, parameters)
            return cursor.fetchall() if cursor.description else []

    execute = rows

    def value(self, query, parameters=None, user=None):
        rows = self.rows(query, parameters, user)
        return rows[0][0] if rows else None

    def emit(self, topic, *arguments, **named):
        """Commits one event, and returns its id."""
        with psycopg.connect(self.url, autocommit=True) as connection:
            return emit(connection, topic, *arguments, **named)

    def await_wait(self, event, count=1):
        """Waits until that many sessions wait for `event` (such as SyncRep) or its type; returns their ids."""
        query = """select pid from pg_stat_activity
                   where datname = current_database() and %s in (wait_event, wait_event_type)"""

        def waiting():
            pids = [pid for (pid,) in self.rows(query, [event], user="postgres")]
            return len(pids) >= count and pids

        return wait_until(waiting, what=f"{count} sessions to wait for {event}")

    def create_role(self, suffix):
        """A further role with no rights; returns its name."""
        role = f"{self.name}_{suffix}"
        self._administer(f'create role "{role}" login')
        self._roles.append(role)
        return role

    def _administer(self, *statements):
        with psycopg.connect(self.postgres.url(), autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)

    def create(self):
        self._administer(
            f'create role "{self.name}" login', f'create database "{self.name}" owner "{self.name}"'
        )
        return self

    def disconnect(self):
        for connection in self._connections:
            connection.close()

    def drop(self):
        prepared = "select gid from pg_prepared_xacts where database = current_database()"
        for (gid,) in self.rows(prepared, user="postgres"):
            self.execute(f"rollback prepared '{gid}'", user="postgres")
        roles = ", ".join(f'"{role}"' for role in self._roles)
        self._administer(f'drop database "{self.name}" with (force)', f"drop role {roles}")


def emit(connection, topic, key="k", type="test", payload="{}", **named):
    """Calls `aftercommit.emit()` and returns the id. A str is text, bytes are bytea, a dictionary is jsonb."""
    values = [Jsonb(v) if isinstance(v, dict) else v for v in (topic, key, type, payload, *named.values())]
    arguments = ["%s", "%s", "%s", "%s::text" if isinstance(payload, str | None) else "%s"]
    arguments += [f"{name} => %s" for name in named]
    return connection.execute(f"select aftercommit.emit({', '.join(arguments)})", values).fetchone()[0]
