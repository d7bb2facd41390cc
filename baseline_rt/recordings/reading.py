"""Opens a recording, whose format is known by its content."""

from os import PathLike
from pathlib import Path

import numpy as np

from baseline_rt.engine.recording import RecordedGap, RecordedMarker, Recording

MUSE_CHANNELS = ["TP9", "AF7", "AF8", "TP10"]


def read_recording(path: str | PathLike[str]) -> Recording:
    """Read an EDF or muse-lsl CSV file."""
    with Path(path).open("rb") as file:
        is_edf = file.read(8) == b"0       "
    return _read_edf(Path(path)) if is_edf else _read_muse_lsl(Path(path))


def _read_edf(path: Path) -> Recording:
    import edfio

    edf = edfio.read_edf(path)
    first = edf.signals[0]
    rate_hz = first.sampling_frequency
    return Recording(
        np.column_stack([signal.data for signal in edf.signals]),
        list(edf.labels),
        rate_hz,
        markers=[RecordedMarker(round(a.onset * rate_hz), a.text) for a in edf.annotations],
        rails_uv=(first.physical_min, first.physical_max),
    )


def _read_muse_lsl(path: Path) -> Recording:
    import polars as pl

    table = pl.read_csv(path, infer_schema_length=None)
    steps = np.diff(table["timestamps"].to_numpy())
    return Recording(
        np.ascontiguousarray(table.select(MUSE_CHANNELS).to_numpy(), np.float64),
        list(MUSE_CHANNELS),
        256.0,
        gaps=[
            RecordedGap(int(row) + 1, round(steps[row] * 256) - 1)
            for row in np.flatnonzero(steps > 1)
        ],
        rails_uv=(-1000.0, 999.5),
    )
