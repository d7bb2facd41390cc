"""What white noise and silence look like after a stream's filters."""

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.engine.features.spectra import Framing, classic_bins
from baseline_rt.kernels.contact import SILENT_UV, Contact
from baseline_rt.kernels.filters import N_NOTCHES

# The level of n Hann-tapered bins of noise has a mean this far over n under that of its power,
# and a variance of this much over n. The high-frequency level rests on so many bins that its
# variance is mostly a margin for the model.
_BIAS_DB, _VARIANCE_DB2, _HIGH_FREQUENCY_VARIANCE_DB2 = 3.8, 34.0, 1.0
_DEFAULT_WIDTH_HZ = 39.0


def new_contact(framing: Framing, sections: Floats, n_channels: int) -> Contact:
    """No verdicts yet. `sections` are the filter's, the notches first."""
    n_samples = framing.hop * framing.segment_hops
    delay = np.exp(-2j * np.pi * np.arange(n_samples // 2 + 1) / n_samples)
    powers = delay[:, None] ** np.arange(3)
    gains = np.abs((powers @ sections[:, :3].T) / (powers @ sections[:, 3:].T)) ** 2
    passed, notched = gains.prod(axis=1), gains[:, :N_NOTCHES].prod(axis=1)

    bins = classic_bins(framing)
    totals = np.array([passed[start:stop].sum() for start, stop in bins]) + 1e-12
    n_bins = bins[:, 1] - bins[:, 0]
    high_frequency = np.trapezoid(notched * np.abs(1 - delay) ** 4)
    white_db = 10 * np.log10([*totals, high_frequency]) - [*(_BIAS_DB / n_bins), 0.0]
    precision = [
        *(n_bins / _VARIANCE_DB2 * (totals > n_bins / 2)),
        1 / _HIGH_FREQUENCY_VARIANCE_DB2,
    ]
    width_hz = passed.sum() * framing.rate_hz / n_samples
    silent_db = 10 * np.log10(SILENT_UV**2 * min(width_hz / _DEFAULT_WIDTH_HZ, 1.0))
    return Contact(white_db, np.array(precision), float(silent_db), np.zeros(n_channels, np.int64))
