"""The recordings and data sets that the manual's examples name, made from the simulator."""

from dataclasses import replace

import numpy as np
import polars as pl

from baseline_rt.engine.recording import RecordedMarker
from baseline_rt.recordings.recorder import RecordingEngine
from tests.studies import synthetic


def write_files(folder):
    muse = synthetic.muse_recording(0, 100)
    times = {"timestamps": 1.7e9 + np.arange(len(muse.samples)) / muse.rate_hz}
    table = pl.DataFrame(times | dict(zip(muse.channels, muse.samples.T, strict=True)))
    (folder / "recordings").mkdir()
    for name in ("muse.csv", "rest.csv", "recordings/a.csv"):
        table.write_csv(folder / name, float_precision=3)
    cued = replace(muse, markers=[RecordedMarker(256 * t, "cue") for t in range(5, 95, 5)])
    for name in ("muse.edf", "task.edf", "today.edf", "day1.edf", "day2.edf", "recordings/b.edf"):
        synthetic.save_recording(folder / name, cued)
    with RecordingEngine(folder / "sitting.brt", muse.channels, muse.rate_hz) as engine:
        engine.push(muse.samples)

    sittings = ["muse-sittings/steady/p01a", "muse-sittings/steady/p01b", "muse-days/day1_run1"]
    for seed, name in enumerate([*sittings, "muse-days/day2_run1", "earlier/a", "earlier/b"]):
        synthetic.save_recording(folder / f"{name}.bdf", synthetic.muse_recording(seed, 156))
    for name in ("DIR", "long-sittings"):
        (folder / name).symlink_to("muse-sittings/steady")
    synthetic.save_imagery(folder / "motor-imagery", (1.6, 1, 0.6), 1, [(1, 1, 1)] * 3)
    synthetic.save_rest_and_task(folder / "sam40", [0.6, 0.6, 1.6])
