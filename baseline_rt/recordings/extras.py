"""Imports what the `mne` extra installs."""

from importlib import import_module
from typing import Any

from baseline_rt.errors import RecordingError


def import_extra(module: str, purpose: str) -> Any:
    """The module; raises `RecordingError` with a sentence that starts with `purpose`."""
    try:
        return import_module(module)
    except ImportError:
        raise RecordingError(
            f"{purpose} needs the `mne` extra. Install it with: pip install 'baseline-rt[mne]'"
        ) from None
