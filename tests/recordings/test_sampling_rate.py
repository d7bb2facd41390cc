"""A file's rate, as its header, its headset and its timestamps give it."""

import re

import numpy as np
import pytest

from baseline_rt.errors import RecordingError
from tests.recordings import samples as made
from tests.recordings.samples import START, eeg, lines, xdf_stream

N_ROWS = 4800
SIGNAL = eeg(N_ROWS, 2)


def as_text(stamps_s, stated_hz=None):
    title = f"# Sampling rate: {stated_hz}\n" if stated_hz else ""
    return title + lines([["timestamp", "O1", "O2"], *np.c_[START + stamps_s, SIGNAL]])


def as_xdf(stamps_s, stated_hz):
    return b"XDF:" + xdf_stream(1, "a", "EEG", stated_hz, stamps_s + 5000, SIGNAL, ["O1", "O2"])


@pytest.mark.parametrize("save", [as_text, as_xdf])
@pytest.mark.parametrize("burst_rows", [1, 32])
@pytest.mark.parametrize(
    ("stated_hz", "true_hz"), [(128, 256), (256, 128), (250, 1000), (220, 256)]
)
def test_a_contradicted_header_is_refused_with_advice_that_works(
    read, caplog, save, burst_rows, stated_hz, true_hz
):
    content = save(np.arange(N_ROWS) // burst_rows * burst_rows / true_hz, stated_hz)
    with pytest.raises(RecordingError, match=f"states {stated_hz} Hz") as refusal:
        read(content)
    recording = read(content, rate_hz=float(re.search(r"give (\S+) as", str(refusal.value))[1]))
    assert (recording.rate_hz, recording.gaps, caplog.text) == (true_hz, [], "")


def test_a_smaller_contradiction_or_one_of_the_callers_rate_is_warned_of(read, caplog):
    assert read(as_text(np.arange(N_ROWS) / 256, 245)).rate_hz == 245
    assert read(as_text(np.arange(N_ROWS) / 256), rate_hz=128).rate_hz == 128
    assert caplog.text.count("timestamps show about 256 Hz") == 2


@pytest.mark.parametrize("stated_hz", [256, None])
@pytest.mark.parametrize("share", [0.025, 0.14, 0.5])
def test_lost_packets_are_gaps_and_no_other_rate(read, share, stated_hz):
    kept = (np.random.default_rng(0).random(1000) > share).repeat(12)
    numbers = np.flatnonzero(kept)[:N_ROWS]
    recording = read(as_text(numbers / 256, stated_hz))
    assert recording.rate_hz == 256
    assert sum(gap.n_lost for gap in recording.gaps) == numbers[-1] - numbers[0] + 1 - N_ROWS


def test_with_no_rate_stated_only_a_common_one_is_taken_from_the_stamps(read):
    rows = ([made.clock(START + i // 8 * 8 / 220), *row] for i, row in enumerate(SIGNAL))
    assert read(lines(rows, ", ")).rate_hz == 220
    with pytest.raises(RecordingError, match="suggest about 173 Hz"):
        read(as_text(np.arange(N_ROWS) / 173))


def test_a_slow_writers_stamps_lead_to_the_headsets_rate(read):
    numbers = np.random.default_rng(0).exponential(9, 1400).cumsum()
    content = made.muse_lsl(eeg(1400, 4), numbers)
    with pytest.raises(RecordingError, match="give 256 as `rate_hz`"):
        read(content)
    assert read(content, rate_hz=256).gaps == []


@pytest.mark.parametrize("times", [np.arange(N_ROWS), np.arange(N_ROWS) % 250 / 250])
def test_a_time_that_counts_samples_or_restarts_contradicts_nothing(read, times):
    recording = read("# fs = 250\n" + lines([["time", "O1", "O2"], *np.c_[times, SIGNAL]]))
    assert (recording.rate_hz, recording.gaps) == (250, [])


@pytest.mark.parametrize("rate_hz", [250, 256, 500, 512, 1000, 1024])
def test_stamps_in_whole_milliseconds_give_the_rate(read, rate_hz):
    times = np.round(np.arange(N_ROWS) * 1000 / rate_hz)
    assert read(lines([["Time (ms)", "O1", "O2"], *np.c_[times, SIGNAL]])).rate_hz == rate_hz


@pytest.mark.parametrize("note", ["Sampling rate: 1 kHz", "Sample rate (Hz),1000", "fs=1000"])
def test_a_stated_rate_in_any_spelling(read, note):
    assert read(f"# {note}\n" + lines([["O1", "O2"], *SIGNAL])).rate_hz == 1000
