"""Imports what the `mne` extra installs."""

from importlib import import_module
from typing import Any

from baseline_rt.errors import RecordingError
from baseline_rt.extras import needing_extra


def import_extra(module: str, purpose: str) -> Any:
    """The module; raises `RecordingError` with a sentence that starts with `purpose`."""
    with needing_extra("mne", purpose, RecordingError):
        return import_module(module)
