"""`python -m tests.resilience [NAME ...]` runs the trials at full size."""

import sys
import tempfile
import traceback
from pathlib import Path

from tests.resilience.api_fuzz import api_fuzz
from tests.resilience.clock import clock_jumps
from tests.resilience.disk import full_disk
from tests.resilience.input_fuzz import input_fuzz
from tests.resilience.kills import kills
from tests.resilience.leaks import churn, stalled_clients
from tests.resilience.limits import limits
from tests.resilience.privacy import privacy
from tests.resilience.remote import remote_study
from tests.resilience.replicas import replicas
from tests.resilience.starting import refused_starts
from tests.resilience.stopping import isolation, signals

TRIALS = {
    trial.__name__: trial
    for trial in (
        *(kills, full_disk, refused_starts, clock_jumps, churn, stalled_clients, signals),
        *(isolation, api_fuzz, input_fuzz, limits, privacy, remote_study, replicas),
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
