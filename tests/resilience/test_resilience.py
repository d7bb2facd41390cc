"""Each trial in small. A trial asserts what must hold as it goes, and returns its own account."""

import json
import signal
import sys

import pytest

if sys.platform != "linux":
    pytest.skip("the trials use Linux's signals, limits and mounts", allow_module_level=True)

from tests.clusters import needs_servers
from tests.resilience import disk
from tests.resilience.api_fuzz import api_fuzz, harmless
from tests.resilience.clock import YEAR_S, clock_jumps
from tests.resilience.input_fuzz import input_fuzz
from tests.resilience.kills import kills
from tests.resilience.leaks import churn, stalled_clients
from tests.resilience.limits import limits
from tests.resilience.privacy import privacy
from tests.resilience.remote import remote_study
from tests.resilience.replicas import replicas
from tests.resilience.starting import refused_starts
from tests.resilience.stopping import isolation, signals

_BUSY_MACHINE_S = 25
_QUICK = {
    kills: {"n_kills": 2},
    refused_starts: {},
    clock_jumps: {"offsets_s": [-YEAR_S]},
    churn: {"n_streams": 20},
    stalled_clients: {"n_clients": 5, "seconds": 0.5, "n_rounds": 2},
    signals: {"sent": [signal.SIGINT], "n_streams": 2, "limit_s": _BUSY_MACHINE_S},
    isolation: {},
    api_fuzz: {"n_examples": 5, "phases": "fuzzing"},
    input_fuzz: {"n_cases": 15},
    limits: {"limit_s": _BUSY_MACHINE_S},
    privacy: {"n_rounds": 1},
    remote_study: {"n_people": 6, "speed": 20},
}


@pytest.mark.parametrize("trial", _QUICK, ids=lambda trial: trial.__name__)
def test_the_service_passes(trial, tmp_path):
    assert trial(tmp_path, **_QUICK[trial])


def test_the_service_survives_a_full_disk(tmp_path):
    if not disk.can_mount():
        pytest.skip("this system lets no user mount a disk of their own")
    assert disk.full_disk(tmp_path)


@needs_servers
def test_replicas_survive_a_kill_a_pause_and_a_stop(tmp_path):
    assert replicas(tmp_path, n_faults=2, n_people=3, n_outages=0)


def test_no_generated_request_can_reach_hardware_or_the_network():
    risky = {"device": "crown", "via": "lsl", "address": "x", "markers": "y", "outputs": {"lsl": 1}}
    for body in json.dumps(risky).encode(), json.dumps(risky).encode("utf-16"):
        assert json.loads(harmless(body)) == {"device": "simulator"}
