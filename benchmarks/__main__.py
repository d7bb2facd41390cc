"""Run every benchmark, or those named: `python -m benchmarks [engine files ...]`."""

import os
import subprocess
import sys
from pathlib import Path

BENCHMARKS = (
    "engine",
    "feedback",
    "pauses",
    "service_latency",
    "service_cost",
    "service_features",
    "service_capacity",
    "service_footprint",
    "cluster",
    "live_headset",
    "reconnects",
    "client",
    "files",
    "history",
    "studies",
)
ROOT = Path(__file__).parents[1]


def main(names: list[str]) -> None:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"Expected some of {', '.join(BENCHMARKS)}, but got {', '.join(sorted(unknown))}.")
    environment = {**os.environ, "LSLAPICFG": str(ROOT / "tests" / "lsl_api.cfg")}
    failed = []
    for name in names or BENCHMARKS:
        print(f"\n=== {name} ===", flush=True)
        # A process each, so that none inherits another's imports or memory.
        command = [sys.executable, "-m", f"benchmarks.{name}"]
        if subprocess.run(command, cwd=ROOT, env=environment).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
