"""Bulk events, and two measures of what they cost."""

import statistics
import threading
import time

from harness import wait_until
from harness.database import emit

KEYS = 1000


def fill(db, topic, count, size=20, per_transaction=1000, keys=KEYS, deliver_at=None):
    """Commits events numbered from 0 by their ids."""
    query = """select count(aftercommit.emit(%s, (i %% %s)::text, 'bulk', %s::bytea, id => i::text,
                                             deliver_at => %s))
               from generate_series(%s::int, %s::int) i"""
    connection, payload = db.connect(), b"x" * size
    for first in range(0, count, per_transaction):
        last = min(first + per_transaction, count) - 1
        connection.execute(query, [topic, keys, payload, deliver_at, first, last])
    connection.close()


def verify_filled(kafka, topic, count, keys=KEYS, timeout=600):
    """Each event of `fill` is there once, and each key is in order. Keeps no record in memory."""
    expected, seen = list(range(keys)), 0
    deadline = time.monotonic() + timeout
    with kafka.reader(topic) as reader:
        while seen < count or not reader.at_end:
            assert time.monotonic() < deadline, f"only {seen} of {count} events arrived"
            for record in reader.poll():
                assert int(record.id) == expected[int(record.key)]
                expected[int(record.key)] += keys
                seen += 1
    assert seen == count


def rows_read(db):
    """How many rows and index entries have been read in the outbox: a cost that no busy machine changes.

    A session reports its counts for certain only when it ends, so sidecars must be stopped.
    """
    others = """select count(*) from pg_stat_activity
                where datname = current_database() and application_name like 'aftercommit%'"""
    wait_until(lambda: not db.value(others), what="the sidecar's sessions to end")
    return db.value(
        """select (select sum(seq_tup_read) from pg_stat_user_tables where schemaname = 'aftercommit')
                + (select sum(idx_tup_read) from pg_stat_user_indexes where schemaname = 'aftercommit')"""
    )


def round_trips(db, kafka, topic, count):
    """Emits events one after the other's arrival; returns the seconds from each commit to a consumer."""
    connection, times = db.connect(), []
    with kafka.reader(topic) as reader:
        while not reader.at_end:
            reader.poll()
        for _ in range(count):
            event = emit(connection, topic)
            started = time.monotonic()
            wait_until(lambda event=event: any(r.id == event for r in reader.poll()), interval=0)
            times.append(time.monotonic() - started)
    connection.close()
    return times


def summary(times):
    cuts = statistics.quantiles(times, n=100, method="inclusive")
    return f"p50 {cuts[49] * 1000:.0f} ms, p99 {cuts[98] * 1000:.0f} ms"


class Pump:
    """Commits `rate` small transactions a second from inside PostgreSQL, until the test ends."""

    def __init__(self, lab, db, topic, rate, size=200):
        self.count = 0
        self._stopping = threading.Event()
        self._done = lab.background(self._run, db.connect(), topic, rate, size)
        lab.defer(self.stop)

    def _run(self, connection, topic, rate, size):
        step = rate // 50
        script = f"""do $$ begin for i in 1..{step} loop
                       perform aftercommit.emit('{topic}', i::text, 'pumped', repeat('x', {size})); commit;
                     end loop; end $$"""
        connection.execute("set synchronous_commit = off")
        due = time.monotonic()
        while not self._stopping.wait(max(0, due - time.monotonic())):
            connection.execute(script)
            self.count += step
            due += 1 / 50

    def stop(self):
        self._stopping.set()
        self._done.result(60)
