"""Epochs through the service, and the examples that decode real recordings there."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from baseline_rt import Engine, Recording
from baseline_rt.engine.recording import RecordedGap, RecordedMarker
from baseline_rt.messages import Epoch
from baseline_rt.service.auth.principal import OWNER
from baseline_rt.service.websocket.subscriber import SocketSubscriber
from tests.studies.synthetic import muse_recording, save_recording

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name, *arguments):
    command = [sys.executable, EXAMPLES / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_live_epochs_are_those_of_the_file(server, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    from playback import through_service

    muse = muse_recording(0, 20)
    markers = [RecordedMarker(row, "007") for row in (1500, 1530, 2990, 4000)]
    samples = muse.samples.astype(np.float32)
    recording = Recording(samples, muse.channels, 256, markers, [RecordedGap(3000, 40)])
    settings = {"epochs": {"start_s": -0.1}}
    live, offline = (
        [(m.t, m.label, m.values, m.quality, m.n_lost) for m in messages if m.type == "epoch"]
        for messages in (
            through_service(recording, settings),
            Engine(muse.channels, 256, **settings).run(recording),
        )
    )
    assert live == offline
    assert [each[-1] for each in live] == [0, 0, 40, 0]


def test_a_patch_overrides_a_preset_and_turns_epochs_on(client):
    settings = {"preset": "motor_imagery", "window_s": 2}
    client.open_stream("simulator", stream="default", settings=settings)
    changed = client.change_stream(alignment="ema", settings={"epochs": {}}).settings
    assert (changed["alignment"], changed["window_s"], changed["segment_s"]) == ("ema", 2, 0.75)
    messages = client.messages(types=["epoch"])
    next(messages)
    marker = client.mark("cue")
    assert next(each for each in messages if each.type == "epoch").t == marker.t


def test_a_slow_client_loses_no_epoch(monkeypatch):
    class Socket(list):
        write = list.append

    monkeypatch.setattr("baseline_rt.service.websocket.subscriber.MAX_WAIT_S", -1)
    subscriber = SocketSubscriber(socket := Socket(), frozenset({"epoch"}), OWNER)
    subscriber.pause()
    fields = {"values": [], "quality": [], "reasons": [], "n_lost": 0, "reliability": 0}
    subscriber.offer(Epoch(t=0, label="", start_s=0, n_channels=1, **fields), b"kept")
    subscriber.resume()
    assert [frame[2:] for frame in socket] == [b"kept"]


def test_an_oddball_decoder_works_on_the_next_day(server, real_data):
    done = example("oddball.py", *(real_data / "muse-days" / f"day{n}_*.edf" for n in (1, 2)))
    assert float(re.search(r"AUC ([\d.]+) for 'target'", done.stdout)[1]) >= 0.74


def test_an_ssvep_decoder_works_on_later_runs(server, real_data):
    done = example(
        "ssvep.py", *(real_data / "muse-ssvep" / f"run[{n}].edf" for n in ("1-3", "4-6"))
    )
    assert float(done.stdout.partition("%")[0]) >= 95


@pytest.mark.parametrize("name", ["oddball.py", "ssvep.py", "decoder_across_days.py"])
def test_unsuitable_input_gets_a_message(tmp_path, name):
    unmarked = save_recording(tmp_path / "a.bdf", muse_recording(0, 10))
    for path in unmarked, tmp_path / "absent.edf":
        done = example(name, path, path)
        assert (done.returncode, done.stderr[:7], done.stderr.count("\n")) == (1, "error: ", 1)
