"""`python -m tests.trials [NAME ...]` runs the trials at full size."""

import sys
import tempfile
import traceback
from pathlib import Path

from tests.trials.api_fuzz import api_fuzz
from tests.trials.clock import clock_jumps
from tests.trials.disk import full_disk
from tests.trials.input_fuzz import input_fuzz
from tests.trials.kills import kills
from tests.trials.leaks import churn, stalled_clients
from tests.trials.limits import limits
from tests.trials.privacy import privacy
from tests.trials.starting import refused_starts
from tests.trials.stopping import isolation, signals

TRIALS = {
    trial.__name__: trial
    for trial in (
        *(kills, full_disk, refused_starts, clock_jumps, churn, stalled_clients, signals),
        *(isolation, api_fuzz, input_fuzz, limits, privacy),
    )
}


def main():
    names = sys.argv[1:] or list(TRIALS)
    if not TRIALS.keys() >= set(names):
        sys.exit(f"The trials are {', '.join(TRIALS)}.")
    failed = []
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            try:
                print(f"{name}: {TRIALS[name](Path(folder))}", flush=True)
            except Exception:
                traceback.print_exc()
                failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


main()
