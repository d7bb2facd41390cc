"""Decides a file's sampling rate, and checks it against the timestamps."""

import logging
import math
from collections.abc import Sequence

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.engine.recording import RecordedGap
from baseline_rt.errors import RecordingError
from baseline_rt.recordings.layout import FileLayout
from baseline_rt.recordings.timestamps import (
    common_rate,
    contradicting_rate,
    even_period,
    usual_period,
)

MIN_WAVEFORM_HZ, MAX_WAVEFORM_HZ = 20.0, 100_000.0
_CLOSE = 0.02  # 250 Hz and 256 Hz are further apart than this
_MIN_UNEVEN_S = 5.0  # less signal than this, stamped in bursts, can seem to have any rate
_OPTION = "`rate_hz` (--rate-hz on the command line)"

logger = logging.getLogger(__name__)


def choose_rate(
    layout: FileLayout,
    given_hz: float | None,
    stamps_s: Floats | None,
    counted: Sequence[RecordedGap],
) -> float:
    """The caller's rate, else the header's or the headset's, else the one that the stamps show.

    `counted` are the gaps that a packet counter shows. Only the caller's rate is believed
    against the stamps.
    """
    rate_hz, measured_hz = given_hz or layout.rate_hz or None, _measured_rate(stamps_s)
    if (slowest_hz := min(rate_hz or math.inf, measured_hz)) < MIN_WAVEFORM_HZ:
        raise RecordingError(
            f"The file holds no waveform: it has about {slowest_hz:.2g} rows a second. "
            f"{layout.advice_if_slow}"
        )
    if rate_hz and not rate_hz <= MAX_WAVEFORM_HZ:
        raise RecordingError(f"The file states a rate of {rate_hz:g} Hz. Give `rate_hz`.")
    if stamps_s is None or measured_hz > MAX_WAVEFORM_HZ:
        if rate_hz or layout.device_rates_hz:
            return rate_hz or layout.device_rates_hz[0]
        raise RecordingError(f"The file does not state its sampling rate. Give it as {_OPTION}.")
    if given_hz:
        return given_hz
    numbers = _sample_numbers(len(stamps_s), counted)
    if rate_hz:
        return _checked_header_rate(rate_hz, stamps_s, numbers)
    if layout.device_rates_hz:
        return _headset_rate(layout.device_rates_hz, measured_hz, stamps_s, numbers)
    return _rate_from_stamps(measured_hz, stamps_s)


def warn_of_other_rate(rate_hz: float, stamps_s: Floats, gaps: Sequence[RecordedGap]) -> None:
    """Say so if the stamps, with all gaps counted, still show another rate than the one in use."""
    numbers = _sample_numbers(len(stamps_s), gaps)
    if shown_hz := contradicting_rate(stamps_s, numbers, rate_hz, _CLOSE, allow_loss=False):
        logger.warning(
            "The file is read at %g Hz, but its timestamps show about %s Hz. Unless they are "
            "wrong or samples were lost, give the true rate as `rate_hz`.",
            rate_hz,
            _spelled(shown_hz),
        )


def _measured_rate(stamps_s: Floats | None) -> float:
    """Infinite if unknown. In a handful of rows, one dropout would look like a slow rate."""
    if stamps_s is None or len(stamps_s) <= 3:
        return math.inf
    period_s = usual_period(stamps_s)
    return 1 / period_s if period_s else math.inf


def _sample_numbers(n_rows: int, gaps: Sequence[RecordedGap]) -> Ints:
    """Each row's place among all samples, lost ones included."""
    steps = np.ones(n_rows, np.int64)
    for gap in gaps:
        steps[gap.sample] += min(gap.n_lost, 2**40)
    return np.cumsum(steps) - 1


def _checked_header_rate(rate_hz: float, stamps_s: Floats, numbers: Ints) -> float:
    if shown_hz := contradicting_rate(stamps_s, numbers, rate_hz):
        cause = "holds each sample twice" if shown_hz > rate_hz else "lost that many samples"
        raise RecordingError(
            f"The file states {rate_hz:g} Hz, but its timestamps show about {_spelled(shown_hz)} "
            f"Hz. Unless it {cause}, its header is wrong: give {_spelled(shown_hz)} as {_OPTION}. "
            f"If the timestamps are wrong, give {rate_hz:g}."
        )
    return rate_hz


def _headset_rate(
    rates_hz: Sequence[float], measured_hz: float, stamps_s: Floats, numbers: Ints
) -> float:
    usual_hz = rates_hz[0]
    nearest_hz = min(rates_hz, key=lambda rate_hz: abs(rate_hz - measured_hz))
    if abs(measured_hz / nearest_hz - 1) < _CLOSE and contradicting_rate(
        stamps_s, numbers, usual_hz, _CLOSE / 2, allow_loss=False
    ):
        usual_hz = nearest_hz
    if not (shown_hz := contradicting_rate(stamps_s, numbers, usual_hz)):
        return usual_hz
    if even_period(stamps_s):
        raise RecordingError(
            f"This headset samples at {usual_hz:g} Hz, but the file's timestamps show about "
            f"{_spelled(shown_hz)} Hz. If it was set or resampled to that rate, give it as "
            f"{_OPTION}."
        )
    raise RecordingError(
        f"This headset samples at {usual_hz:g} Hz, but the file's uneven timestamps show "
        f"{_spelled(shown_hz)} rows a second, as when rows are stamped while they are written. "
        f"If the file holds every sample once, give {usual_hz:g} as {_OPTION}."
    )


def _rate_from_stamps(measured_hz: float, stamps_s: Floats) -> float:
    """Only a common rate is taken, as lost samples or a slow writer can give any other."""
    rate_hz = common_rate(measured_hz)
    if rate_hz and even_period(stamps_s):
        return rate_hz
    if rate_hz and len(stamps_s) >= _MIN_UNEVEN_S * rate_hz:
        logger.warning("The file states no rate, so its timestamps' %g Hz is taken.", rate_hz)
        return rate_hz
    raise RecordingError(
        f"The file does not state its sampling rate. Its timestamps suggest about "
        f"{_spelled(measured_hz)} Hz, which is too low if samples were lost. Give the "
        f"amplifier's rate as {_OPTION}."
    )


def _spelled(measured_hz: float) -> str:
    return f"{common_rate(measured_hz) or float(f'{measured_hz:.4g}'):g}"
