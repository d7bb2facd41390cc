"""Real baselines from the simulator, and summaries to go with them."""

import io
import zipfile
from dataclasses import replace
from functools import cache

import pytest

from baseline_rt.engine.engine import Engine
from baseline_rt.messages import Screening, Verdict
from baseline_rt.sources.simulator import Simulator
from baseline_rt.store.records import AlertRecord, SavedStream, StreamSummary
from baseline_rt.store.writes import SaveBaseline, SaveScreening, SaveStream, SaveSummary

DEVICE = "muse-2"
only_sqlite = pytest.mark.parametrize("open_store", ["sqlite"], indirect=True)


@cache
def learned(seed=0, seconds=20):
    simulator = Simulator(seed=seed)
    engine = Engine(simulator.channels, simulator.rate_hz)
    engine.calibrate(seconds)
    while engine.baseline is None:
        engine.push(simulator.read(1024))
    return engine.baseline


def numbered(number, like=None, **changes):
    """A copy of a learned baseline whose id and time are `number`."""
    like = like or learned()
    return replace(like, **{"id": f"{number:016x}", "created_at": float(number), **changes})


def summary(summary_id="first", started_at=1000.0, seconds=600.0):
    return StreamSummary(
        id=summary_id,
        stream="default",
        device=DEVICE,
        channels=learned().channels,
        condition="eyes_open",
        started_at=started_at,
        seconds=seconds,
        baseline_id=learned().id,
        usable_share=0.9,
        band_means_db={band: [9.125, 8.25, 7.375, 6.5] for band in learned().settings.bands},
        alerts=[AlertRecord(t=120.0, cause="electrode_level", channels=["TP9"], size_db=6.0)],
    )


def screening(baseline_id, kept, dropped=()):
    verdicts = [Verdict(other, True, 0.5, "It is the nearest.") for other in kept]
    verdicts += [Verdict(other, False, 2.5, "Another is provably nearer.") for other in dropped]
    return Screening(t=20.0, baseline_id=baseline_id, verdicts=verdicts)


def fill(store, name, seed=0):
    """Give a person something of each kind, and return their handle."""
    person, first, second = store.person(name), learned(seed), learned(seed + 1)
    store.write(
        [
            SaveBaseline(person, DEVICE, first),
            SaveBaseline(person, DEVICE, second),
            SaveScreening(person, screening(second.id, [first.id])),
            SaveSummary(person, summary(f"summary-{seed}")),
            SaveStream(
                person, SavedStream(f"stream-{seed}", {"device": "simulator", "person": name})
            ),
        ]
    )
    (store.recordings_folder(person) / "2030-first.brt").write_bytes(b"signal-%d" % seed * 99)
    return person


def bytes_in(folder):
    return b"".join(
        bytes(path.relative_to(folder)) + (path.read_bytes() if path.is_file() else b"")
        for path in folder.rglob("*")
    )


def traces(baseline):
    """Pieces from all along a baseline's file, each too long to turn up by chance."""
    data = baseline.to_bytes()
    start = data.index(b'"covariances"')
    stop = data.index(b'"mean"')
    return [
        baseline.id.encode(),
        *(data[at : at + 48] for at in range(start + 20, stop - 50, 2000)),
    ]


def members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
