"""Wearable EEG features aligned to a personal baseline, with reliability and drift alerts."""

from importlib import import_module
from typing import TYPE_CHECKING

from baseline_rt.errors import BaselineError

if TYPE_CHECKING:
    from baseline_rt.engine.alignment.aligner import Aligner
    from baseline_rt.engine.alignment.transformer import AlignmentTransformer
    from baseline_rt.engine.baseline.model import Baseline
    from baseline_rt.engine.engine import Engine
    from baseline_rt.engine.recording import Recording
    from baseline_rt.recordings.assessment import assess
    from baseline_rt.recordings.reading import read_recording
    from baseline_rt.screening.screen import screen
    from baseline_rt.settings import Settings

__all__ = [
    "Aligner",
    "AlignmentTransformer",
    "Baseline",
    "BaselineError",
    "Engine",
    "Recording",
    "Settings",
    "assess",
    "read_recording",
    "screen",
]

# Loaded on first use, so that the client and --help never pay for numba.
_HOMES = {
    "Aligner": "engine.alignment.aligner",
    "AlignmentTransformer": "engine.alignment.transformer",
    "Baseline": "engine.baseline.model",
    "Engine": "engine.engine",
    "Recording": "engine.recording",
    "Settings": "settings",
    "assess": "recordings.assessment",
    "read_recording": "recordings.reading",
    "screen": "screening.screen",
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("baseline-rt")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
