"""Threads that commit rows and events the way the checker expects, and carry on through outages."""

import collections
import json
import random
import threading
import time
import uuid

import psycopg

from harness import checker
from stack.host import wait_until

EMIT = "select aftercommit.emit($1::text, $2::text, 'bumped', $3::text)"


def new_change(key, padding=0):
    """A key, a fresh mark, and the payload that carries it."""
    mark = uuid.uuid4().hex
    return key, mark, json.dumps({"mark": mark, "padding": "x" * padding})


class SqlWriter:
    """Writes through `emit()`. It emits first and updates last, as an ORM does.

    `session` runs on each new connection; `before` and `after` run in each transaction, around the emits.
    """

    def __init__(self, url, session=None, before=None, after=None):
        self._url, self._session, self._before, self._after = url, session, before, after
        self._connection = None

    def _connect(self):
        options = {"cursor_factory": psycopg.RawCursor, "prepare_threshold": None, "connect_timeout": 10}
        self._connection = psycopg.connect(self._url, **options)
        if self._session:
            self._connection.execute(self._session)
            self._connection.commit()

    def write(self, topic, changes, commit):
        """Returns the outcome: committed, rolled back, conflict, or unknown after a lost connection."""
        try:
            if not self._connection or self._connection.closed:
                self._connect()
            self._change(topic, changes)
            if not commit:
                self._connection.rollback()
                return "rolled back"
            self.commit(self._connection)
            return "committed"
        except psycopg.errors.SerializationFailure, psycopg.errors.DeadlockDetected:
            self.close()
            return "conflict"
        except (
            psycopg.OperationalError,
            psycopg.errors.ReadOnlySqlTransaction,
            psycopg.errors.ProtocolViolation,
        ):
            self.close()
            return "unknown"

    def _change(self, topic, changes):
        if self._before:
            self._connection.execute(self._before)
        for key, _, payload in changes:
            self._connection.execute(EMIT, [topic, key, payload])
        if self._after:
            self._connection.execute(self._after)
        for key, mark, _ in changes:
            self.bump(self._connection, topic, key, mark)

    def bump(self, connection, topic, key, mark):
        connection.execute(checker.BUMP, [topic, key, mark])

    def commit(self, connection):
        connection.commit()

    def close(self):
        if self._connection:
            self._connection.close()


class BulkWriter(SqlWriter):
    """Many events in a transaction, in two statements, so that the writer itself costs little."""

    size = 50

    def _change(self, topic, changes):
        keys, marks, payloads = map(list, zip(*changes, strict=True))
        emits = "select aftercommit.emit($1, k, 'bumped', p) from unnest($2::text[], $3::text[]) e (k, p)"
        self._connection.execute(emits, [topic, keys, payloads])
        self._connection.execute(checker.BUMP_MANY, [topic, keys, marks])


class Writers:
    """Runs each of `writers` (objects like `SqlWriter`) in a thread. `rate` is in events/s, for all together."""

    def __init__(self, database, kafka, topic, writers, keys=20, rate=400, rollbacks=0.05, padding=0, seed=0):
        self.database, self.kafka, self.topic = database, kafka, topic
        self.outcomes = collections.Counter()
        self.acknowledged = set()
        self._keys, self._rollbacks, self._padding = keys, rollbacks, padding
        self._event_interval_s = len(writers) / rate if rate else 0
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._failures = []
        database.execute(checker.TABLES)
        self._threads = [
            threading.Thread(target=self._run, args=(writer, random.Random(f"{seed}/{i}")), daemon=True)
            for i, writer in enumerate(writers)
        ]
        for thread in self._threads:
            thread.start()

    def _run(self, writer, rng):
        due = time.monotonic()
        try:
            while not self._stopping.wait(max(0, due - time.monotonic())):
                # Sorted keys cannot deadlock; a key drawn twice tests the order within a transaction.
                count = rng.choice((1, 1, 2, 4)) * getattr(writer, "size", 1)
                keys = sorted(f"k{rng.randrange(self._keys)}" for _ in range(count))
                changes = [new_change(key, self._padding) for key in keys]
                outcome = writer.write(self.topic, changes, rng.random() >= self._rollbacks)
                with self._lock:
                    self.outcomes[outcome] += len(changes)
                    if outcome == "committed":
                        self.acknowledged.update(mark for _, mark, _ in changes)
                due = max(due + len(changes) * self._event_interval_s, time.monotonic() - 1)
                if outcome == "unknown":
                    self._stopping.wait(0.1)
        except Exception as failure:
            self._failures.append(failure)
        finally:
            writer.close()

    @property
    def committed(self):
        """Events whose commit was acknowledged."""
        return self.outcomes["committed"]

    def raise_failure(self):
        if self._failures:
            raise self._failures[0]

    def advance(self, events=100, timeout=60):
        """Waits until that many more events are committed."""
        goal = self.committed + events
        wait_until(lambda: self.raise_failure() or self.committed >= goal, timeout, "the writers to commit")

    def cancel(self):
        self._stopping.set()

    def stop(self):
        self.cancel()
        wait_until(lambda: not any(thread.is_alive() for thread in self._threads), what="the writers to stop")
        self.raise_failure()

    def check(self, database=None, patience_s=60):
        """Stops the writers and returns the checker's `Verdict`. After a failover, name the new `database`."""
        self.stop()
        return checker.check(database or self.database, self.kafka, self.topic, patience_s)

    def verify(self, database=None):
        """Asserts that Kafka has every committed event once and in order, and no other."""
        verdict = self.check(database)
        assert verdict.committed > 0 and not verdict.faults(), str(verdict)
        return verdict
