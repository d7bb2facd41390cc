"""A recording and its assessment as MNE's objects."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baseline_rt.engine.recording import Recording
from baseline_rt.recordings.annotations import Annotation, annotations_of
from baseline_rt.recordings.assessment import assess_for_export
from baseline_rt.recordings.extras import import_extra
from baseline_rt.recordings.filling import held_blocks, n_filled_rows, start_date
from baseline_rt.recordings.verdicts import BAD_CHANNEL

_PURPOSE = "Making MNE's objects and FIF files"


def to_raw(recording: Recording) -> Any:
    """An `mne.io.Raw` in volts, with gaps filled. Bad channels are in `info["bads"]`."""
    mne = import_extra("mne", _PURPOSE)
    assessment = assess_for_export(recording)
    volts, n_rows = np.empty((len(recording.channels), n_filled_rows(recording))), 0
    for block in held_blocks(recording):
        volts[:, n_rows : n_rows + len(block)] = block.T * 1e-6
        n_rows += len(block)
    info = mne.create_info(list(recording.channels), recording.rate_hz, "eeg")
    info["bads"] = list(assessment.bad_channels)
    raw = mne.io.RawArray(volts, info, verbose="error").set_meas_date(start_date(recording))
    # MNE would reject every epoch that lies under a bad channel's annotation.
    found = [each for each in annotations_of(recording, assessment) if each.text != BAD_CHANNEL]
    return raw.set_annotations(to_annotations(found), emit_warning=False)


def to_annotations(annotations: Sequence[Annotation]) -> Any:
    """An `mne.Annotations`, in seconds from the first sample."""
    return import_extra("mne", _PURPOSE).Annotations(
        [each.onset_s for each in annotations],
        [each.duration_s or 0.0 for each in annotations],
        [each.text for each in annotations],
        ch_names=[tuple(each.channels) for each in annotations],
    )
