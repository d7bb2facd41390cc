"""CPU time and peak memory of reading and converting files, each job in a process of its own.

`python -m benchmarks.files 1 10` takes other lengths, in hours; ten need 3 GB of temporary files.
"""

import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import psutil
from rich.console import Console
from rich.table import Table

from baseline_rt.engine.warmup import warm_up
from benchmarks.sample_files import FORMATS, RATE_HZ, simulate

HOURS = (0.1, 1)
_READ = "from baseline_rt import assess, read_recording; recording = read_recording(file)"


def measure(arguments: Sequence[object], folder: str) -> str:
    """CPU seconds and peak megabytes of a Python process, its start included."""
    before, peak_bytes = psutil.Process().cpu_times(), 0
    command = [sys.executable, *(str(each).replace("OUT", f"{folder}/out") for each in arguments)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            peak_bytes = max(peak_bytes, child.memory_info().rss)
            time.sleep(0.01)
    if child.returncode:
        raise RuntimeError(f"{command} ended with {child.returncode}")
    after = psutil.Process().cpu_times()
    cpu_s = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    return f"{cpu_s:.2f} s, {peak_bytes / 1e6:,.0f} MB"


def script(code: str, file: Path) -> list[object]:
    return ["-c", f"import sys; file = sys.argv[1]; {code}", file]


def jobs_on(file: Path) -> dict[str, list[object]]:
    analyze, export = (["-m", "baseline_rt", command, file] for command in ("analyze", "export"))
    return {
        "--help": ["-m", "baseline_rt", "--help"],
        "analyze": analyze,
        "analyze --json": [*analyze, "--json"],
        "analyze to Parquet": [*analyze, "-o", "OUT.parquet"],
        "analyze, with epochs and feedback": [
            *(*analyze, "-o", "OUT.parquet"),
            *("--set", "epochs={}", "--set", "feedback={}"),
        ],
        "analyze --report": [*analyze, "--report", "OUT.html"],
        "analyze --annotations": [*analyze, "--annotations", "OUT.txt"],
        "assess": script(f"{_READ}; assess(recording)", file),
        "to_mne": script(f"{_READ}; recording.to_mne()", file),
        "export to BDF": [*export, "OUT.bdf"],
        "export --bids": [*export, "--bids", "OUT"],
    }


def main(lengths_h: Sequence[float] = HOURS) -> None:
    warm_up(None)
    reading, peers, jobs = defaultdict(list), {}, defaultdict(list)
    for hours in lengths_h:
        samples = simulate(hours)
        for name, (file_name, write, peer, peers_code) in FORMATS.items():
            with tempfile.TemporaryDirectory() as folder:
                write(file := Path(folder, file_name), samples)
                reading[name].append(measure(script(_READ.replace("assess, ", ""), file), folder))
                if peer and hours == lengths_h[-1]:
                    peers[name] = f"{peer}: {measure(script(peers_code, file), folder)}"
                for job, arguments in jobs_on(file).items() if name == "EDF+" else ():
                    jobs[job].append(measure(arguments, folder))
    columns = [f"{hours:g} h" for hours in lengths_h]
    table = Table("read_recording", *columns, f"Peer, {columns[-1]}", box=None)
    table.title = f"16 channels at {RATE_HZ} Hz; the samples alone take 115 MB an hour"
    for name, figures in reading.items():
        table.add_row(name, *figures, peers.get(name, ""))
    others = Table("On the EDF+", *columns, box=None)
    for job, figures in jobs.items():
        others.add_row(job, *figures)
    Console(width=100).print(table, "", others)


if __name__ == "__main__":
    main([float(hours) for hours in sys.argv[1:]] or HOURS)
