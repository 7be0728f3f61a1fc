import argparse
import functools
import random
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from chaos.sabotage import SABOTAGE
from harness.build import generate_stubs
from harness.lab import Lab

parser = argparse.ArgumentParser("./run chaos", formatter_class=argparse.ArgumentDefaultsHelpFormatter)
parser.add_argument(
    "--seed", type=int, default=random.randrange(1 << 30), help="decides the schedule of faults"
)
parser.add_argument("--minutes", type=float, default=5, help="how long; each fault happens at least once")
parser.add_argument("--rate", type=float, default=400, help="events offered per second")
parser.add_argument(
    "--bulk-rate", type=float, default=200, help="further events per second, in large transactions"
)
parser.add_argument(
    "--pace", type=float, default=6, help="mean seconds between faults; the lease is half of it"
)
parser.add_argument("--sabotage", choices=SABOTAGE, help="break the outbox, to see the checker fail")
arguments = parser.parse_args()

generate_stubs()
from chaos.run import Run  # noqa: E402 (it imports the stubs)

say = functools.partial(print, flush=True)
signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
folder = Path(tempfile.mkdtemp(prefix="aftercommit-chaos-"))
say(f"seed {arguments.seed}; logs in {folder}, kept if the run fails")
lab = Lab(folder)
try:
    seconds = arguments.minutes * 60
    report = Run(
        lab,
        arguments.seed,
        seconds,
        arguments.rate,
        arguments.pace,
        arguments.sabotage,
        say,
        arguments.bulk_rate,
    ).finish()
    say(report)
finally:
    lab.close()
if not report.passed:
    sys.exit("FAILED")
shutil.rmtree(folder)
say("passed")
