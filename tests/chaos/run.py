"""One run: load, faults, then the verdicts."""

import collections
import threading
import time
from dataclasses import dataclass

from chaos import consumers, faults
from chaos.sabotage import SABOTAGE
from chaos.world import SUBSCRIPTION, World
from harness import checker, wait_until
from harness.rpc_writer import RpcWriter
from harness.writers import BulkWriter, SqlWriter

PATIENCE_S = 300
MEGABYTE = 1 << 20


@dataclass
class Report:
    faults: collections.Counter
    outcomes: collections.Counter
    kafka: checker.Verdict
    bulk: checker.Verdict
    effects: checker.Verdict
    memory_by_tenth: list
    peak_memory: int

    @property
    def passed(self):
        return self.kafka.committed > 0 and not any(
            each.faults() for each in (self.kafka, self.bulk, self.effects)
        )

    def __str__(self):
        def counts(counter):
            return ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counter.most_common())

        megabytes = " ".join(f"{size / MEGABYTE:.0f}" for size in self.memory_by_tenth)
        return (
            f"faults:  {self.faults.total()} ({counts(self.faults)})\n"
            f"writers: {counts(self.outcomes)}\n"
            f"Kafka:   {self.kafka}\n"
            f"bulk:    {self.bulk}\n"
            f"effects: {self.effects}\n"
            f"memory:  {megabytes} MB at most in each tenth of the run, in the sidecar that ran throughout; "
            f"{self.peak_memory / MEGABYTE:.0f} MB at most in any"
        )


class Run:
    """Lasts `seconds`, and beyond that until each kind of fault has happened once."""

    def __init__(self, lab, seed, seconds, rate=400, pace_s=6, sabotage=None, say=print, bulk_rate=200):
        self._lab, self._seed, self._seconds, self._pace_s, self._say = lab, seed, seconds, pace_s, say
        self._faults = collections.Counter()
        self._memory = []
        self._peak_memory = 0
        self._abandoned = threading.Event()
        lab.defer(self._abandoned.set)

        world = self._world = World(lab, lease_s=pace_s / 2)
        world.db.execute(consumers.TABLE)
        if sabotage:
            world.db.execute(SABOTAGE[sabotage], user="postgres")
        writers = [SqlWriter(world.url) for _ in range(4)] + [RpcWriter(world.sidecars) for _ in range(4)]
        self._writers = lab.writers(world.db, world.kafka, writers=writers, keys=200, rate=rate, seed=seed)
        self._witness = checker.Witness(world.kafka, world.topic, world.url)
        lab.defer(self._witness.stop)
        bulk_topic = f"{world.topic}.bulk"
        world.kafka.create_topic(bulk_topic)
        writers = [BulkWriter(world.url) for _ in range(2)]
        self._bulk = lab.writers(
            world.db, world.kafka, bulk_topic, writers=writers, keys=200, rate=bulk_rate, seed=seed
        )
        self._bulk_witness = checker.Witness(world.kafka, bulk_topic, world.url)
        lab.defer(self._bulk_witness.stop)
        self._consumers = [
            consumers.Consumer(lab, sidecar, SUBSCRIPTION, f"{seed}/{sidecar.name}")
            for sidecar in world.sidecars
        ]
        self._await_flow()
        self._began = time.monotonic()

    @property
    def _elapsed_s(self):
        return time.monotonic() - self._began

    def _await_flow(self):
        seen = self._witness.seen
        wait_until(
            lambda: self._witness.seen > seen or self._abandoned.is_set(), PATIENCE_S, "events to flow"
        )

    def _inflict(self, lane):
        for count, (pause_s, fault, choice, duration_s) in enumerate(
            faults.schedule(lane, self._seed, self._pace_s)
        ):
            if count >= len(lane.faults) and self._elapsed_s + pause_s > self._seconds:
                self._abandoned.wait(max(0, self._seconds - self._elapsed_s))
                return
            if self._abandoned.wait(pause_s):
                return
            if choice < faults.AT_LEADER:
                self._await_flow()
            progress = f"{self._writers.committed} committed, {self._witness.seen} seen, {self._bulk.committed} in bulk"
            self._say(
                f"{time.strftime('%T')} {fault.__name__.replace('_', ' ')} for {duration_s:.1f} s ({progress})"
            )
            for _ in fault(self._world, choice):
                if self._abandoned.wait(duration_s):
                    return
            self._faults[fault.__name__] += 1

    def _watch(self, lanes):
        """Samples memory until the lanes have ended, and passes on the first failure of any thread."""
        while not all(lane.done() for lane in lanes):
            time.sleep(0.5)
            self._writers.raise_failure()
            self._bulk.raise_failure()
            for task in [*lanes, *(consumer.ended for consumer in self._consumers)]:
                if task.done():
                    task.result()
            for process in self._lab.processes:
                assert process.returncode in (None, 0, -9), f"{process.name} exited:\n{process.log[-4000:]}"
            sizes = [sidecar.memory_bytes() for sidecar in self._world.sidecars]
            self._memory.append(sizes[faults.SURVIVOR])
            self._peak_memory = max(self._peak_memory, *sizes)

    def _read_effects(self, expected):
        """Waits until the consumers have caught up, or have stopped making progress."""
        done, deadline = -1, 0
        while (count := self._world.db.value("select count(*) from effects")) < expected:
            if count > done:
                done, deadline = count, time.monotonic() + PATIENCE_S
            elif time.monotonic() > deadline:
                break
            time.sleep(0.5)
        return [mark for (mark,) in self._world.db.rows("select mark from effects order by n")]

    def _judge(self, writers, witness):
        world = self._world
        ledger = checker.read_ledger(world.db, writers.topic)
        verdict = checker.judge(ledger, checker.read_marks(world.kafka, writers.topic, ledger, PATIENCE_S))
        verdict.seen_before_visible = witness.stop()
        verdict.lost += writers.acknowledged - ledger.keys()
        return ledger, verdict

    def finish(self):
        self._watch([self._lab.background(self._inflict, lane) for lane in faults.LANES])
        self._writers.advance(100, PATIENCE_S)
        self._writers.stop()
        self._bulk.stop()

        ledger, in_kafka = self._judge(self._writers, self._witness)
        _, in_bulk = self._judge(self._bulk, self._bulk_witness)
        effects = checker.judge(ledger, self._read_effects(len(ledger) - len(in_kafka.lost)))
        tenths = [
            self._memory[len(self._memory) * i // 10 : len(self._memory) * (i + 1) // 10] for i in range(10)
        ]
        memory = [max(tenth) for tenth in tenths if tenth]
        return Report(
            self._faults, self._writers.outcomes, in_kafka, in_bulk, effects, memory, self._peak_memory
        )
