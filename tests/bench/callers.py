"""`Commit` against the same writes through libpq into a plain outbox table, which nothing relays."""

from bench.aftercommit import Aftercommit
from bench.debezium import INSERT, TABLE
from bench.meter import peak_megabytes
from bench.rig import Trial, figures


def _time_writers(trial, load, **pids):
    trial.settle()
    before = trial.rig.read_meters(**pids)
    written = figures(trial.load("write", ms=int(trial.rig.options.seconds * 1000), **load))
    return written | trial.rig.read_meters(**pids).since(before, written["events"], written["seconds"])


class SdkCallers:
    def write(self, trial, publishing, **load):
        side = Aftercommit()
        side.prepare(trial)
        trial.create_topics()
        with side.relaying(trial) as sidecar:
            sidecar.cli("resume" if publishing else "pause")
            sample = _time_writers(
                trial, load | {"way": "commit", "socket": sidecar.socket}, relay=sidecar.pid
            )
            sidecar.cli("resume")
            figures(trial.verifier(lazy=1))
            return sample | {"memory_mb": peak_megabytes(sidecar.pid)}


class LibpqCallers:
    def write(self, trial, publishing, **load):
        trial.db.execute(TABLE)
        sample = _time_writers(trial, load | {"url": trial.db.url, "sql": INSERT})
        assert trial.db.value("select count(distinct payload) from outbox") == sample["events"]
        return sample


def commit(rig, side, callers, row):
    """The peer publishes nothing, so Aftercommit is timed both while it publishes and with that paused."""

    def attempt(publishing):
        with Trial(rig, writers=callers) as trial:
            sample = side.write(trial, publishing, row=row)
            assert trial.db.value("select count(*) from orders") == row * sample["events"]
            return sample

    while True:
        sample = attempt(True)
        yield sample | {"paused_rate": (attempt(False) if isinstance(side, SdkCallers) else sample)["rate"]}
