"""Holds on keys and topics together: the outbox's real SQL, driven by a relay that misbehaves at random.

Kafka is a list here. It refuses chosen events and topics, and the relay crashes between any two steps.
"""

import collections
import random
from typing import NamedTuple

import pytest

NO_FLOOR = -(2**63) + 1
KEYS = ["a", "b", "c", None]


class Position(NamedTuple):
    batch: int
    batch_id: str
    index: int = 0  # 0 at the end of the batch
    n: int = 0


class Event(NamedTuple):
    batch: int
    index: int
    n: int
    id: str
    topic: str | None


class Crash(Exception):
    pass


class World:
    def __init__(self, connection, topics, seed):
        self.connection, self.topics, self.random = connection, topics, random.Random(seed)
        self.emitted = {}
        self.published = []
        self.bad_events, self.bad_topics = set(), set()
        self.troubled = set()
        self.stormy = True
        self.cursor = Position(*self.row("select no, id from aftercommit.batch order by no desc"))
        self.recover()

    def row(self, query, *parameters):
        return self.connection.execute(query, parameters).fetchone()

    def chance(self, probability):
        return self.stormy and self.random.random() < probability

    def recover(self):
        seen = self.row("select coalesce(max(no), 0) from aftercommit.term")
        self.term = self.row("select * from aftercommit.take_lease(%s, 0, 'relay', 1000)", *seen)

    def emit(self):
        with self.connection.transaction():
            for _ in range(self.random.choice((1, 1, 2, 7))):
                topic, key = self.random.choice(self.topics), self.random.choice(KEYS)
                (id,) = self.row("select aftercommit.emit(%s, %s::text, 't', '')", topic, key)
                self.emitted[id] = (topic, key or id)
                if self.chance(0.04):
                    self.bad_events.add(id)

    def interfere(self):
        """What may happen between any two of the relay's steps."""
        if self.chance(0.3):
            self.emit()
        if self.chance(0.06):
            self.bad_topics ^= {self.random.choice(self.topics)}
        if self.chance(0.08) and self.bad_events:
            self.bad_events.remove(next(id for id in self.emitted if id in self.bad_events))
        if self.chance(0.04):
            self.bad_events.add(self.random.choice(list(self.emitted)[-30:]))
        if self.chance(0.4):
            self.reschedule_holds(0.6)
        if self.chance(0.04):
            raise Crash

    def reschedule_holds(self, share_due):
        """Also takes the clock and the jitter out of the run."""
        query = """select topic, lane from aftercommit.hold h order by topic, since,
                   (select min(place) from aftercommit.parked p where p.lane = h.lane)"""
        for topic, lane in self.connection.execute(query).fetchall():
            hours = self.random.uniform(0, 1000) * (-1 if self.random.random() < share_due else 1)
            self.connection.execute(
                "update aftercommit.hold set retry_at = now() + %s * interval '1 hour' where (topic, lane) = (%s, %s)",
                [hours, topic, lane],
            )

    def read(self, after):
        """The next page and where it ends, or None."""
        rows = self.random.choice((2, 3, 5, 50))
        done = 0 if self.cursor.index else self.cursor.batch
        arguments = *self.term, after.batch, after.batch_id, done, NO_FLOOR, 0 if after.index else rows - 1
        sealed = self.row("select * from aftercommit.advance(%s, %s, %s, %s, %s, 0, %s, %s)", *arguments)
        if not after.index and not sealed:
            return None
        self.interfere()
        start = after if after.index else Position(*sealed[:2], 1, 0)
        query = "select i, n, id, topic from aftercommit.read_page(%s, %s, %s, %s, 1000000)"
        found = self.connection.execute(query, [start.batch, start.index, start.n, rows])
        page = [Event(start.batch, start.index + i - 1, n, id, topic) for i, n, id, topic in found]
        if held := [event for event in page if not event.topic]:
            self.interfere()
            places = [event.index for event in held], [event.n for event in held]
            self.row(
                "select aftercommit.park(%s, %s, %s, %s::int8[], %s::int8[])",
                *self.term,
                start.batch,
                *places,
            )
        end = page[-1][1:3] if len(page) == rows else (0, 0)
        return [event for event in page if event.topic], Position(*start[:2], *end)

    def hold_refused(self, events):
        """Kafka names some of the culprits, not always the first."""
        refused = [e for e in events if e.id in self.bad_events or e.topic in self.bad_topics]
        if not refused:
            return False
        named = self.random.sample(refused, self.random.randint(1, len(refused)))
        rows = [(*event[:3], int(event.topic in self.bad_topics), "refused") for event in named]
        self.troubled |= {e.topic if e.topic in self.bad_topics else self.emitted[e.id] for e in named}
        query = """select aftercommit.hold_events(%s, %s, %s::int8[], %s::int8[], %s::int8[], %s::int4[],
                                                  %s::text[])"""
        self.row(query, *self.term, *map(list, zip(*rows, strict=True)))
        self.interfere()
        return True

    def transact(self):
        """One Kafka transaction of a few pages. False if there was nothing to read."""
        sent, position = [], self.cursor
        while page := self.read(position):
            events, end = page
            self.interfere()
            if self.chance(0.5) and self.hold_refused(events):
                continue
            sent, position = sent + events, end
            if not self.chance(0.4):
                break
        if self.hold_refused(sent):
            raise Crash
        moved, self.cursor = position != self.cursor, position
        self.published += [event.id for event in sent]
        self.interfere()
        return moved

    def step(self):
        try:
            return self.transact()
        except Crash:
            self.recover()
            return True

    def settle(self, share_due):
        for _ in range(500):
            self.reschedule_holds(share_due)
            busy = self.step()
            if not busy and self.row("select count(*) from aftercommit.hold where retry_at < now()") == (0,):
                return
        raise AssertionError("the relay goes round in circles")

    def by_key(self, ids):
        lanes = collections.defaultdict(list)
        for id in ids:
            lanes[self.emitted[id]].append(id)
        return lanes

    def check_prefixes(self):
        emitted = self.by_key(self.emitted)
        for lane, ids in self.by_key(self.published).items():
            assert ids == emitted[lane][: len(ids)], f"{lane} is out of order, repeated or has a hole"


def run(connection, topics, seed, steps):
    world = World(connection, topics, seed)
    world.emit()
    for _ in range(steps):
        if not world.step():
            world.emit()
        world.check_prefixes()

    world.stormy = False
    world.settle(share_due=0)
    for id in set(world.emitted) - set(world.published):
        lane = world.emitted[id]
        assert {lane, lane[0]} & world.troubled, f"{lane} is held back for another's fault"

    world.bad_events.clear()
    world.bad_topics.clear()
    world.settle(share_due=1)
    assert world.by_key(world.published) == world.by_key(world.emitted)
    assert world.row("select (select count(*) from aftercommit.hold), count(*) from aftercommit.parked") == (
        0,
        0,
    )
    return world


@pytest.mark.parametrize(
    "seeds", [range(8), pytest.param(range(8, 300), marks=pytest.mark.soak)], ids=["few", "many"]
)
@pytest.mark.timeout(1800)
def test_p4_p5_p6_random_holds_keep_each_key_whole_and_in_order(db, source, migrated, seeds):
    connection = db.connect()
    troubles = set()
    for seed in seeds:
        print("seed", seed)
        troubles |= run(connection, [source, f"{source}.other"], seed, steps=100).troubled
    assert {type(trouble) for trouble in troubles} == {str, tuple}, "both topics and keys were to be held"


def test_p5_a_hold_is_retried_only_once_every_earlier_batch_is_done(db, source, migrated):
    """A batch that is read again may still have to park events of that key."""
    world = World(db.connect(), [source], seed=1)
    world.stormy = False
    world.bad_events.add(db.emit(source, "bad"))
    world.emitted = {id: (source, "bad") for id in world.bad_events}
    while world.row("select count(*) from aftercommit.parked") == (0,):
        world.step()
    world.reschedule_holds(share_due=0)
    db.emit(source, "good")
    _, in_flight = world.read(world.cursor)
    world.reschedule_holds(share_due=1)
    while in_flight.index:
        _, in_flight = world.read(in_flight)
    assert world.read(in_flight) is None
    world.cursor = in_flight
    assert [event.id for event in world.read(in_flight)[0]] == list(world.bad_events)
