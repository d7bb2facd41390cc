"""Damages files at random and reads them. At full size: `python -m tests.recordings.fuzz 3000`."""

import logging
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from baseline_rt import read_recording
from baseline_rt.errors import LimitError, RecordingError
from baseline_rt.recordings import journal
from baseline_rt.recordings.replay import replay
from tests.recordings import samples as made
from tests.recordings.samples import MUSE, START, eeg, lines

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format1" / "recording.brt"
_COLUMNS = dict(zip([*MUSE, "Status", "Marker"], eeg(512, 6).T, strict=True))
_STAMPS = np.arange(200) / 256
SEED_FILES = {
    "muse-lsl": lambda: made.muse_lsl(eeg(80, 4), markers=[(3, 1)]),
    "mind monitor": lambda: made.mind_monitor(eeg(80, 4), events=[(3, "blink")]),
    "openbci": lambda: made.openbci_v6(eeg(80, 8)),
    "old openbci": lambda: "%OpenBCI\n" + lines([i, *r, "1:2:3"] for i, r in enumerate(eeg(9, 8))),
    "emotiv": lambda: made.emotiv_pro(eeg(80, 2), ["T7", "T8"]),
    "brainflow": lambda: lines([i, *r, START + i / 200, 0] for i, r in enumerate(eeg(60, 12))),
    "plain": lambda: "# fs = 256\ntime,a (mV),b\n" + lines(np.c_[_STAMPS, eeg(200, 2)]),
    "zip": lambda: made.zipped(("a.csv", made.muse_lsl(eeg(20, 4)))),
    "edf": lambda: made.edf(_COLUMNS, annotations=[(1, "a")]).replace(b"EDF+C", b"EDF+D"),
    "bdf": lambda: made.edf(_COLUMNS, annotations=[(1, "a")], kind="bdf"),
    "xdf": lambda: (
        b"XDF:"
        + made.xdf_stream(2, "m", "Markers", 0, [0.1, 0.2], [["a"], ["b"]])
        + made.xdf_stream(1, "a", "EEG", 256, _STAMPS, eeg(200, 4), MUSE)
    ),
    "own": FIXTURE.read_bytes,
    "own, with sound checksums": FIXTURE.read_bytes,
}
_TOKENS = [b"", b"0", b"-1", b"1e308", b"1e-320", b"99999999", b"nan", b"inf", b'"', b"\n", b","]
_TOKENS += [b"\0", b"\xff\xff\xff\xff", b"%", b" ", b":", b"\r", b"\t", b"\xc3", b"9" * 400]


@cache
def seed_file(name):
    content = SEED_FILES[name]()
    return content.encode() if isinstance(content, str) else content


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        # Headers are at the start, and a zip's is at the end.
        at = rng.randrange(min(len(content), rng.choice([300, 2000, 10**9])) + 1)
        at = len(content) - at if rng.random() < 0.15 else at
        token = rng.choice(_TOKENS)
        match rng.randrange(7):
            case 0:
                content[at : at + 1] = rng.randbytes(1)
            case 1:
                content[at : at + len(token)] = token
            case 2:
                content[at:at] = token
            case 3:
                del content[at : at + rng.choice([1, 10, 1000, 10**9])]
            case 4:
                content[at // 8 * 8 : at // 8 * 8 + 8] = token[:8].ljust(8)
            case _ if number := re.compile(rb"[\d.]+").search(bytes(content), at):
                content[number.start() : number.end()] = token
    return bytes(content)


def damaged_journal(rng):
    with FIXTURE.open("rb") as file:
        start, calls = journal.read_journal(file)
        entries = msgspec.msgpack.decode(journal.encode_block([start, *calls])[12:])
    entry = rng.choice([entries[0], *entries])
    values = [None, 0, -1, 2**63, 1e308, 1e-320, float("nan"), "", b"x", [], [1, 0], ["a"] * 2]
    entry[rng.choice(list(entry))] = rng.choice([*values, {"self": 1}, {"alignment": 1}, "push"])
    return journal.MAGIC + journal.encode_block(entries)


def run(name, seeds, folder):
    """How often each outcome came. An unexpected one is its seed and its traceback."""
    outcomes = Counter()
    path = folder / "damaged"
    for seed in seeds:
        rng = random.Random(seed)
        is_journal = name.endswith("checksums")
        path.write_bytes(damaged_journal(rng) if is_journal else damaged(seed_file(name), rng))
        started_s = time.process_time()
        try:
            with warnings.catch_warnings(action="error"):
                check(read_recording(path))
            if is_journal:
                list(replay(path))
            outcomes["read"] += 1
        except (RecordingError, LimitError) as error:
            outcomes[type(error).__name__] += 1
        except Exception:
            outcomes[f"seed {seed}: {traceback.format_exc(-3)}"] += 1
        if time.process_time() - started_s > 60:
            outcomes[f"seed {seed} took over a minute"] += 1
    return outcomes


def check(recording):
    n_rows, n_channels = recording.samples.shape
    assert n_rows > 0
    assert n_channels == len(recording.channels) > 0
    assert 0 < recording.rate_hz < np.inf
    assert all(0 < gap.n_lost <= 10**12 for gap in recording.gaps)
    events = [*recording.gaps, *recording.markers, *recording.contact]
    assert all(0 <= event.sample <= n_rows for event in events)
    assert recording.start_time is None or np.isfinite(recording.start_time)
    low, high = recording.rails_uv or (0, 1)
    assert -np.inf < low < high < np.inf


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        for each in SEED_FILES:
            for outcome, count in run(each, range(int(sys.argv[1])), Path(scratch)).items():
                print(f"{each}: {count} {outcome}", flush=True)
