"""Loaded into a service under trial, to count what it holds and to move its clock alone."""

import asyncio
import gc
import json
import os
import signal
import time
from pathlib import Path

_folder = Path(os.environ["TRIAL_PROBE"])
_true_time = time.time
_offset_s = 0.0


def _answer(*_):
    global _offset_s
    _offset_s = float((_folder / "offset").read_text())
    gc.collect()
    counts = {"tasks": len(asyncio.all_tasks()), "objects": len(gc.get_objects())}
    (_folder / "draft").write_text(json.dumps(counts))
    (_folder / "draft").replace(_folder / "counts")


time.time = lambda: _true_time() + _offset_s
signal.signal(signal.SIGUSR1, _answer)
