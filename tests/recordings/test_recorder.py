import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from baseline_rt import Engine, read_recording
from baseline_rt.engine import commands
from baseline_rt.errors import BaselineError, RecordingError
from baseline_rt.recordings import journal, journal_writer
from baseline_rt.recordings.recorder import RecordingEngine
from baseline_rt.recordings.replay import replay
from baseline_rt.sources.simulator import Simulator
from tests.recordings.samples import MUSE, START, record_a_sitting

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format1" / "recording.brt"


@pytest.fixture(scope="module")
def sitting(tmp_path_factory):
    path = tmp_path_factory.mktemp("recorded") / "new folder" / "sitting.brt"
    return path, *record_a_sitting(path)


def test_replay_gives_the_live_messages_across_a_gap_a_recalibration_and_changes(sitting):
    path, messages, _ = sitting
    done = [m for m in messages if m.type == "calibration" and m.state == "done"]
    assert len(done) == 2
    assert list(replay(path)) == messages


def test_replay_starts_from_the_baseline_and_settings_that_the_engine_was_given(tmp_path):
    headset = Simulator(seed=2)
    first = Engine(MUSE, 256, hop_s=0.5)
    first.calibrate(20)
    first.push(headset.read(256 * 40))
    baseline = first.baseline.for_channels(MUSE[::-1])
    path = tmp_path / "a.brt"
    with RecordingEngine(path, MUSE, 256, baseline=baseline, hop_s=0.5, frozen=True) as engine:
        live = [engine.config(), *engine.push(headset.read(256 * 5))]
    assert live[-1].zscores is not None
    assert list(replay(path)) == live


def test_reading_gives_every_sample_exactly_with_its_events(sitting):
    path, _, pushed = sitting
    recording = read_recording(path)
    np.testing.assert_array_equal(recording.samples, pushed)
    assert recording.gaps == [(256 * 30, 700)]
    # The second was sent late, with the time of its onset.
    assert recording.markers == [(256 * 30, "=after the gap"), (256 * 32, "späte")]
    assert recording.contact == [(256 * 33, (1.0, 0.25, 1.0, 1.0)), (256 * 34, (1.0,) * 4)]
    assert recording.rails_uv == (-1000.0, 999.5)
    assert recording.start_time == pytest.approx(START, abs=1e-5)


def test_a_resumed_stream_whose_caller_controls_learning_replays(tmp_path):
    headset, earlier = Simulator(seed=2), Engine(MUSE, 256)
    earlier.push(headset.read(2560))
    with RecordingEngine(tmp_path / "a.brt", MUSE, 256, auto_learn=False) as engine:
        engine.apply(commands.Resume(earlier.snapshot().state))
        live = [engine.config(), *engine.calibrate(20), *engine.push(headset.read(256 * 23))]
        live += engine.apply(commands.Fit()) + engine.push(headset.read(256)) + engine.mark("cue")
        live += engine.apply(commands.AdoptLearned([commands.BaselineRef(*engine.take_learned())]))
        live += engine.push(headset.read(256))
    assert live[-1].zscores
    assert list(replay(engine.path)) == live
    assert read_recording(engine.path).markers == [(256 * 24, "cue")]


def test_a_refused_call_is_not_recorded(tmp_path):
    with RecordingEngine(tmp_path / "a.brt", MUSE, 256) as engine:
        for call in engine.cancel_calibration, lambda: engine.push(np.zeros((2, 3))):
            with pytest.raises(BaselineError):
                call()
        live = [engine.config(), *engine.push(np.ones((600, 4), np.int16), np.float64(START))]
    assert list(replay(engine.path)) == live


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
def test_only_the_owner_can_read_it(sitting):
    assert sitting[0].stat().st_mode & 0o777 == 0o600
    assert sitting[0].parent.stat().st_mode & 0o777 == 0o700


def test_an_existing_file_is_never_replaced(tmp_path):
    path = tmp_path / "a.brt"
    path.write_text("precious")
    with pytest.raises(RecordingError, match="exists already"):
        RecordingEngine(path, MUSE, 256)
    with pytest.raises(RecordingError, match="stopped"), RecordingEngine(path / "b", MUSE, 256):
        pass
    assert path.read_text() == "precious"


def test_a_file_cut_anywhere_gives_all_its_whole_blocks(tmp_path):
    rows = np.arange(12.0).reshape(3, 4)
    start = journal.Start("0", MUSE, 256.0, {}, None, False, "eyes_open", None)
    push = commands.Push(rows.tobytes(), "<f8", None)
    whole, last = journal.MAGIC + journal.encode_block([start, push]), journal.encode_block([push])
    path = tmp_path / "a.brt"
    for length in range(len(last)):
        for zeros in b"", bytes(500):
            path.write_bytes(whole + last[:length] + zeros)
            np.testing.assert_array_equal(read_recording(path).samples, rows)
    path.write_bytes(whole + last.replace(b"push", b"bush") + last)
    with pytest.raises(RecordingError, match=f"damaged at byte {len(whole)}"):
        read_recording(path)


def test_a_newer_format_is_refused_by_name(tmp_path):
    path = tmp_path / "a.brt"
    path.write_bytes(journal.MAGIC[:-2] + b"\x03\x00")
    with pytest.raises(RecordingError, match=r"format 3.*Upgrade"):
        read_recording(path)


LIVE_SCRIPT = """
import sys, time, numpy as np
from baseline_rt.recordings.recorder import RecordingEngine
engine = RecordingEngine(sys.argv[1], ["a", "b"], 256)
for count in range(1, 1200):
    engine.push(np.ones((12, 2)))
    print(12 * count, flush=True)
    time.sleep(12 / 256)
"""


def test_a_kill_loses_under_two_seconds(tmp_path):
    path = tmp_path / "a.brt"
    command = [sys.executable, "-c", LIVE_SCRIPT, path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        counts = [int(child.stdout.readline()) for _ in range(70)]
        child.kill()
        counts += map(int, child.stdout)
    assert counts[-1] - len(read_recording(path).samples) < 2 * 256


FULL_DISK_SCRIPT = """
import resource, sys, time, numpy as np
from baseline_rt.recordings.recorder import RecordingEngine
from baseline_rt.engine.warmup import warm_up
warm_up(None)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
engine = RecordingEngine(sys.argv[1], ["a", "b"], 256)
while engine.failure is None:
    engine.push(np.ones((256, 2)))
    time.sleep(0.05)
print(len(engine.push(np.ones((256, 2)))), engine.failure)
engine.close()
"""


@pytest.mark.skipif(os.name == "nt", reason="needs a limit on the size of files")
def test_the_engine_goes_on_when_the_disk_takes_no_more(tmp_path):
    path = tmp_path / "a.brt"
    command = [sys.executable, "-c", FULL_DISK_SCRIPT, path]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.startswith("4 Recording stopped: File too large")
    assert len(read_recording(path).samples) >= 256


def test_a_stalled_disk_never_blocks_the_caller_or_fills_memory(tmp_path, monkeypatch):
    disk = threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: disk.wait(60))
    monkeypatch.setattr(journal_writer, "MAX_BACKLOG_BYTES", 50_000)
    engine = RecordingEngine(tmp_path / "a.brt", MUSE, 256)
    for _ in range(20):
        engine.push(np.ones((256, 4)))
    assert "cannot keep up" in engine.failure
    disk.set()
    engine.close()
    assert 0 < len(read_recording(engine.path).samples) < 20 * 256


def test_a_recording_of_format_1_still_opens_and_replays():
    recording = read_recording(FIXTURE)
    assert (recording.channels, recording.rate_hz) == (["T7", "T8"], 128)
    assert recording.samples.shape == (128 * 6, 2)
    assert (recording.gaps, recording.markers) == ([(384, 64)], [(384, "cue")])
    messages = list(replay(FIXTURE))
    configs = [m for m in messages if m.type == "config"]
    assert [(c.settings["alignment"], c.baseline_id is None) for c in configs] == [
        ("ema", True),
        ("ema", False),
        ("zscore", False),
        ("zscore", True),
    ]
    assert [m.state for m in messages if m.type == "calibration"][-1] == "cancelled"
    assert any(m.type == "frame" and m.zscores for m in messages)
