"""Time and memory of reading and analysing a long CSV file, each in a process of its own.

The file is a Cyton and Daisy's 16 channels as the OpenBCI GUI saves them, but at 250 Hz, twice
that board's rate. Ten hours take 2.4 GB in the temporary folder while this runs.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from rich.console import Console
from rich.table import Table

from baseline_rt.engine.warmup import warm_up
from baseline_rt.profiles import find_profile
from baseline_rt.sources.simulator import Simulator

RATE_HZ = 250
HOURS = (1, 10)
_STRETCH_ROWS = 600 * RATE_HZ
_TITLE = (
    f"%OpenBCI Raw EXG Data\n%Number of channels = 16\n%Sample Rate = {RATE_HZ} Hz\n"
    "%Board = OpenBCI_GUI$BoardCytonSerialDaisy\n"
)


def write_recording(path: Path, hours: float) -> None:
    """Simulated EEG with blinks, stamped in the half-second bursts of an untuned dongle."""
    daisy = find_profile("cyton-daisy")
    headset = Simulator(daisy.channels, RATE_HZ, rails_uv=daisy.rails_uv)
    with path.open("wb") as file:
        file.write(_TITLE.encode())
        for first in range(0, round(hours * 3600 * RATE_HZ), _STRETCH_ROWS):
            rows = np.arange(first, first + _STRETCH_ROWS)
            eeg = headset.read(_STRETCH_ROWS) + 30_000
            columns = {
                "Sample Index": rows % 256,
                **{f"EXG Channel {i}": values for i, values in enumerate(eeg.T)},
                **{f"Accel Channel {i}": np.full(len(rows), 0.5) for i in range(3)},
                "Timestamp": 1.7e9 + rows // 120 * 0.48,
                "Marker Channel": rows % 1000 == 0,
            }
            frame = pl.DataFrame(columns).cast({"Marker Channel": pl.Int8})
            frame.write_csv(file, include_header=first == 0, float_precision=6)


def measure(arguments: list[str]) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes of a Python process."""
    before, started_s, peak_bytes = psutil.Process().cpu_times(), time.perf_counter(), 0
    with psutil.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            peak_bytes = max(peak_bytes, child.memory_info().rss)
            time.sleep(0.02)
    if child.returncode:
        raise RuntimeError(f"{arguments} ended with {child.returncode}")
    wall_s, after = time.perf_counter() - started_s, psutil.Process().cpu_times()
    cpu_s = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    return wall_s, cpu_s, peak_bytes / 1e6


def main(lengths_h: Sequence[float] = HOURS) -> None:
    """Print the table."""
    warm_up(None)
    table = Table("Hours", "File (MB)", "Job", "Wall (s)", "CPU (s)", "Peak (MB)", box=None)
    table.title = f"16 channels at {RATE_HZ} Hz; the samples alone take 115 MB an hour"
    with tempfile.TemporaryDirectory() as folder:
        file, page = f"{folder}/recording.txt", f"{folder}/report.html"
        analyze = ["-m", "baseline_rt", "analyze", file]
        read = "import sys, baseline_rt; baseline_rt.read_recording(sys.argv[1])"
        peer = "import sys, polars; polars.read_csv(sys.argv[1], skip_lines=4)[:, 1:17].to_numpy()"
        jobs = {
            "polars alone": ["-c", peer, file],
            "read_recording": ["-c", read, file],
            "analyze": analyze,
            "analyze --json": [*analyze, "--json"],
            "analyze --report": [*analyze, "--report", page],
            "analyze to Parquet": [*analyze, "-o", f"{folder}/frames.parquet"],
            "analyze --annotations": [*analyze, "--annotations", f"{folder}/bad.txt"],
            "export --bids": ["-m", "baseline_rt", "export", file, "--bids", f"{folder}/bids"],
        }
        for hours in lengths_h:
            write_recording(Path(file), hours)
            size = f"{Path(file).stat().st_size / 1e6:,.0f}"
            for job, arguments in jobs.items():
                wall_s, cpu_s, peak_mb = measure(arguments)
                table.add_row(
                    f"{hours:g}", size, job, f"{wall_s:.1f}", f"{cpu_s:.1f}", f"{peak_mb:,.0f}"
                )
    Console().print(table)


if __name__ == "__main__":
    main([float(hours) for hours in sys.argv[1:]] or HOURS)
