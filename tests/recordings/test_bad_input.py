"""Damaged files give a recording or this package's own error, and oversized ones are refused."""

import os
import subprocess
import sys

import pytest

from baseline_rt import read_recording
from baseline_rt.errors import LimitError, RecordingError
from baseline_rt.recordings import limits
from tests.recordings import fuzz
from tests.recordings.samples import MUSE, edf, eeg, muse_lsl, xdf_stream


@pytest.mark.parametrize("name", fuzz.SEED_FILES)
def test_a_damaged_file_never_gives_a_traceback(tmp_path, name):
    outcomes = fuzz.run(name, range(60), tmp_path)
    assert outcomes.keys() <= {"read", "RecordingError", "LimitError"}
    assert outcomes["read"] < 60


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_files_that_lie_about_their_size_are_refused_under_a_cap(tmp_path):
    command = [sys.executable, "-m", "tests.recordings.oversized", tmp_path]
    root = os.fspath(fuzz.FIXTURE.parents[3])
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "content",
    [
        muse_lsl(eeg(1024, 4)),
        edf(dict(zip(MUSE, eeg(1024, 4).T, strict=True))),
        b"XDF:" + xdf_stream(1, "a", "EEG", 256, range(1024), eeg(1024, 4)),
        fuzz.FIXTURE.read_bytes(),
    ],
    ids=["text", "edf", "xdf", "own"],
)
def test_every_format_keeps_to_the_limit_on_values(read, monkeypatch, content):
    monkeypatch.setattr(limits, "MAX_VALUES", 1000)
    with pytest.raises(LimitError, match="more than 1,000 values"):
        read(content)


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path in tmp_path / "absent.csv", tmp_path:
        with pytest.raises(RecordingError, match="Cannot read"):
            read_recording(path)


def test_reading_another_programs_file_loads_no_numba(tmp_path):
    (path := tmp_path / "a.edf").write_bytes(edf(dict(zip(MUSE, eeg(1024, 4).T, strict=True))))
    code = "import sys, baseline_rt; baseline_rt.read_recording(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    assert {"numba", "polars"}.isdisjoint(loaded)
