"""A short chaos run, and proof that its checker notices a broken outbox."""

import pytest

from chaos.faults import LANES
from chaos.run import Run
from chaos.sabotage import SABOTAGE
from harness import checker, wait_until


@pytest.mark.timeout(1500)
def test_p3_p4_p5_every_kind_of_fault_once(lab):
    report = Run(lab, seed=1, seconds=0, rate=50, pace_s=1).finish()
    assert report.passed, str(report)
    assert set(report.faults) == {fault.__name__ for lane in LANES for fault in lane.faults}


@pytest.mark.parametrize("fault", ["lost", "repeated", "out_of_order"])
def test_the_checker_catches_a_broken_outbox(lab, sidecar, db, fault):
    db.execute(SABOTAGE[fault], user="postgres")
    writers = lab.writers(keys=2, rate=None)
    writers.advance(500)
    assert fault in writers.check(patience_s=3).faults()


def test_the_checker_catches_events_that_are_sent_before_their_commit(lab, sidecar, db, kafka, source):
    db.execute(SABOTAGE["phantom"], user="postgres")
    writers = lab.writers(rollbacks=0.5)
    witness = checker.Witness(kafka, source, db.url)
    lab.defer(witness.stop)
    wait_until(
        lambda: writers.acknowledged.intersection(witness.too_early) and writers.outcomes["rolled back"]
    )
    writers.advance(10)
    assert "phantom" in writers.check().faults()
