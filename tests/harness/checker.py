"""Compares what writers committed with what Kafka shows. It knows the writers' tables, never the product's.

Each event's payload holds a random mark. Its transaction bumps the key's version under the row's lock and
notes mark, key and version in the ledger, so the ledger says which events exist and in which order.
"""

import collections
import json
import threading
import time
from dataclasses import dataclass, field, fields

import psycopg

TABLES = """
create table if not exists accounts (topic text, key text, version bigint not null, primary key (topic, key));
create table if not exists ledger (mark text primary key, topic text not null, key text not null,
                                   version bigint not null)
"""

# Its parameters are the topic, the key and the mark.
BUMP = """
with bumped as (insert into accounts values ($1, $2, 1)
                on conflict (topic, key) do update set version = accounts.version + 1 returning *)
insert into ledger select $3, topic, key, version from bumped
"""

# The same for arrays of keys and marks.
BUMP_MANY = """
with given as (select * from unnest($2::text[], $3::text[]) with ordinality g (key, mark, i)),
bumped as (insert into accounts select $1, key, count(*) from given group by key order by key
           on conflict (topic, key) do update set version = accounts.version + excluded.version returning *)
insert into ledger select mark, topic, key, version + 1 - row_number() over (partition by key order by i desc)
from given join bumped using (key)
"""


@dataclass
class Verdict:
    """The marks of the events that went wrong, by kind."""

    committed: int = 0
    lost: list = field(default_factory=list)
    phantom: list = field(default_factory=list)
    repeated: list = field(default_factory=list)
    out_of_order: list = field(default_factory=list)
    seen_before_visible: list = field(default_factory=list)

    def counts(self):
        return {f.name: len(getattr(self, f.name)) for f in fields(self)[1:]}

    def faults(self):
        return {kind: count for kind, count in self.counts().items() if count}

    def __str__(self):
        counts = [f"{count} {kind.replace('_', ' ')}" for kind, count in self.counts().items()]
        return ", ".join([f"{self.committed} committed", *counts])


def judge(ledger, marks):
    """`ledger` maps each committed mark to its key and version; `marks` are in the order they were seen."""
    verdict = Verdict(committed=len(ledger))
    seen, newest = set(), collections.defaultdict(int)
    for mark in marks:
        if mark not in ledger:
            verdict.phantom.append(mark)
        elif mark in seen:
            verdict.repeated.append(mark)
        else:
            seen.add(mark)
            key, version = ledger[mark]
            if version < newest[key]:
                verdict.out_of_order.append(mark)
            newest[key] = max(newest[key], version)
    verdict.lost = [mark for mark in ledger if mark not in seen]
    return verdict


def read_ledger(database, topic):
    rows = database.rows("select mark, key, version from ledger where topic = %s", [topic])
    return {mark: (key, version) for mark, key, version in rows}


def mark_of(record):
    return json.loads(record.value)["mark"]


def read_marks(kafka, topic, ledger, patience_s=60):
    """Reads until the topic has shown every mark of the ledger, or nothing new for `patience_s`."""
    marks, missing = [], set(ledger)
    deadline = time.monotonic() + patience_s
    with kafka.reader(topic) as reader:
        while not reader.at_end or missing:
            if fresh := [mark_of(record) for record in reader.poll()]:
                marks += fresh
                missing.difference_update(fresh)
                deadline = time.monotonic() + patience_s
            elif time.monotonic() > deadline:
                break
    return marks


def check(database, kafka, topic, patience_s=60):
    """Judges a topic whose writers have stopped."""
    ledger = read_ledger(database, topic)
    return judge(ledger, read_marks(kafka, topic, ledger, patience_s))


class Witness:
    """Looks up each event's ledger row the moment that even a `read_uncommitted` consumer gets it."""

    def __init__(self, kafka, topic, url):
        self.seen = 0
        self.too_early = []
        self._stopping = threading.Event()
        self._failure = None
        self._url = url
        self._connection = None
        self._thread = threading.Thread(target=self._watch, args=(kafka, topic), daemon=True)
        self._thread.start()

    def _invisible(self, marks):
        query = "select m from unnest(%s::text[]) m where (select 1 from ledger where mark = m) is null"
        while not self._stopping.is_set():
            try:
                if not self._connection or self._connection.closed:
                    self._connection = psycopg.connect(self._url, autocommit=True, prepare_threshold=None)
                return [mark for (mark,) in self._connection.execute(query, [marks])]
            except psycopg.OperationalError:
                self._stopping.wait(0.1)
        return []

    def _watch(self, kafka, topic):
        try:
            with kafka.reader(topic, "read_uncommitted") as reader:
                while not self._stopping.is_set():
                    if marks := [mark_of(record) for record in reader.poll()]:
                        self.too_early += self._invisible(marks)
                        self.seen += len(marks)
        except Exception as failure:
            self._failure = failure

    def stop(self):
        """Returns the marks that were seen before their rows."""
        self._stopping.set()
        self._thread.join()
        if self._connection:
            self._connection.close()
        if failure := self._failure:
            self._failure = None
            raise failure
        return self.too_early
