"""The Python examples, run as a user would. The web page is in the dashboard's tests."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from tests.servers import wait_for
from tests.wearers import Wearer

EXAMPLES = Path(__file__).parents[2] / "examples"


@contextmanager
def listening(example, client):
    """Runs it until the block ends; the list then holds its lines."""
    lines = []
    command = [sys.executable, EXAMPLES / example]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_for(lambda: client.stream_info().clients)
            yield lines
        finally:
            client.close_stream()
        lines += process.communicate(timeout=60)[0].splitlines()
    assert process.returncode == 0


def test_an_app_pauses_for_an_alert_and_goes_on(server, client):
    wearer = Wearer(server)
    with listening("drift_alerts.py", client) as lines:
        wearer.start("noise", "AF8")
        wearer.stop("noise")
    assert lines[0].startswith("electrode_noise at AF8: ")
    assert lines[1:] == ["paused", "running"]


def test_feedback_rises_with_alpha_and_holds_still_while_unusable(server, client):
    wearer = Wearer(server)
    with listening("neurofeedback.py", client) as lines:
        wearer.wear(20)
        wearer.simulator.start("alpha")
        wearer.wear(20)
        wearer.simulator.start("headset_off")
        wearer.wear(20)
    levels = np.array([float(line.split()[0]) for line in lines])
    held = np.array([line.split()[1] == "held" for line in lines])
    assert 0.2 < levels[:640].mean() < 0.7 < levels[800:1120].mean() <= levels.max() <= 1
    assert np.abs(np.diff(levels)).max() < 0.2
    assert held[-320:].all()
    assert not np.diff(levels)[held[1:]].any()


def test_pushing_gives_every_frame_and_the_tones_power(server):
    command = [sys.executable, EXAMPLES / "push_samples.py"]
    lines = subprocess.check_output(command, text=True, timeout=60).splitlines()
    assert len(lines) == 33
    assert float(lines[-1].split()[-2]) == pytest.approx(10 * np.log10(10**2 / 2), abs=1)
    assert server.http.get("/streams").json() == []
