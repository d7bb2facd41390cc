"""The sampling rate that timestamps show, in a file or a live stream.

Stamps often tell when samples arrived, so they repeat, bunch and step back. Only their advance
over many rows says anything about the rate.
"""

import numpy as np

from baseline_rt.arrays import Floats, Ints

UNIX_RANGE_S = (1e9, 4e9)
SECONDS_IN_UNIT = (1.0, 1e-3, 1e-6, 1e-9)
RATE_TOLERANCE = 0.1
BLOCK_S = 8.0
"""Stamps are judged over this much signal, so that half-second bursts stay within tolerance."""
MIN_LOSS_S = 0.035
"""Without a counter, a smaller loss cannot be told from jitter. A Muse's packet lasts 47 ms."""
_COMMON_RATES_HZ = (100, 125, 128, 160, 200, 220, 250, 256, 300, 500, 512, 1000, 1024, 2000, 2048)
_MAX_CHUNK_S = 0.6  # longer runs between even gaps are epochs
_HALF_RATE_LAG = 2 / 3  # seconds that the lag grows in a second of signal, at 0.6 of the rate


def is_unix_time(seconds: float) -> bool:
    """Whether a stamp is a date, and not a machine's uptime."""
    return UNIX_RANGE_S[0] < seconds < UNIX_RANGE_S[1]


def unix_unit_s(stamp: float) -> float | None:
    """The unit, from seconds to nanoseconds, in which the stamp is a date; None if in none."""
    return next((unit_s for unit_s in SECONDS_IN_UNIT if is_unix_time(stamp * unit_s)), None)


def row_period(stamps: Floats) -> float | None:
    """The usual step from row to row, whatever the bursts and dropouts; None if unknown."""
    known = np.flatnonzero(np.isfinite(stamps))
    marks = known[:: max(1, min(1000, len(known) // 8))]
    if len(marks) < 2:
        return None
    period = float(np.median(np.diff(stamps[marks]) / np.diff(marks)))
    return period if period > 0 else None


def even_period(stamps_s: Floats) -> float | None:
    """The step of stamps that are evenly spaced apart from their gaps; None for any others."""
    steps = np.diff(stamps_s)
    steps = steps[np.isfinite(steps)]
    if not len(steps) or (usual := np.median(steps)) <= 0:
        return None
    steps = steps[steps < usual + MIN_LOSS_S]
    if np.mean(np.abs(steps - usual) < 0.4 * usual) <= 0.95:
        return None
    # The few short steps count: rounded to milliseconds, they are all that tells 512 Hz from 500.
    return float(steps[(steps >= 0) & (steps < 1.4 * usual)].mean())


def usual_period(stamps: Floats) -> float | None:
    """`even_period` where there is one, since no number of gaps lengthens it."""
    return even_period(stamps) or row_period(stamps)


def common_rate(measured_hz: float) -> float | None:
    """The rate within 1% of this one that amplifiers commonly have, if there is one."""
    nearest_hz = min(_COMMON_RATES_HZ, key=lambda rate_hz: abs(rate_hz - measured_hz))
    return float(nearest_hz) if abs(measured_hz / nearest_hz - 1) < 0.01 else None


def contradicting_rate(
    stamps_s: Floats,
    numbers: Ints,
    rate_hz: float,
    tolerance: float = RATE_TOLERANCE,
    allow_loss: bool = True,
) -> float | None:
    """The rate that most of the stamps show, if it is not `rate_hz`.

    Args:
        stamps_s: Each row's time, or NaN.
        numbers: Each row's place among all samples, counting those known to be lost.
        rate_hz: The rate to check.
        tolerance: The share by which the two may differ.
        allow_loss: Whether further lost packets may account for a lower rate.
    """
    if not (known := np.isfinite(stamps_s)).all():
        stamps_s, numbers = stamps_s[known], numbers[known]
    nominal_s = np.diff(numbers) / rate_hz
    lag_steps_s = np.diff(stamps_s)
    lag_steps_s -= nominal_s
    if len(nominal_s) < 4:
        return None
    n_blocks = max(1, int(len(nominal_s) / (BLOCK_S * rate_hz)))
    paces = np.array(
        [
            _pace(steps_s, float(block_s.sum()), tolerance, allow_loss)
            for steps_s, block_s in zip(
                np.array_split(lag_steps_s, n_blocks),
                np.array_split(nominal_s, n_blocks),
                strict=True,
            )
        ]
    )
    for agreeing in paces[paces > 1], paces[paces < 1]:
        if 2 * len(agreeing) > n_blocks:
            return rate_hz * float(np.median(agreeing))
    return None


def _pace(lag_steps_s: Floats, nominal_s: float, tolerance: float, allow_loss: bool) -> float:
    """One block's rate over the stated one; exactly 1 unless its stamps prove another."""
    lag_s = float(lag_steps_s.sum())
    # No single step proves anything: it is a burst, a dropout or a clock that was set.
    if abs(lag_s) <= tolerance * nominal_s + np.abs(lag_steps_s).max():
        return 1.0
    if nominal_s + lag_s < 0.02 * nominal_s:  # stamps that stand still or restart
        return 1.0
    if lag_s > 0 and allow_loss and _may_be_loss(lag_steps_s, nominal_s, tolerance):
        return 1.0
    # A fitted line depends less than the two ends on where the bursts fall.
    slope = np.polyfit(np.linspace(0, nominal_s, len(lag_steps_s)), lag_steps_s.cumsum(), 1)[0]
    return 1 / max(1 + float(slope), 0.02)


def _may_be_loss(lag_steps_s: Floats, nominal_s: float, tolerance: float) -> bool:
    """Lost packets raise the lag in jumps at irregular places, and a low rate all the time."""
    jumps = np.flatnonzero(lag_steps_s > MIN_LOSS_S)
    between_jumps_s = float(lag_steps_s.sum() - lag_steps_s[jumps].sum())
    if between_jumps_s > tolerance * nominal_s:
        return False
    if lag_steps_s.sum() < _HALF_RATE_LAG * nominal_s:
        return True
    # A slow sender jumps after every chunk, whether it stamps rows on arrival or counts back.
    runs = np.diff(np.flatnonzero(lag_steps_s > MIN_LOSS_S / 2))
    is_chunked = len(runs) >= max(8, nominal_s / _MAX_CHUNK_S)
    after_every_chunk = is_chunked and np.mean(runs == np.median(runs)) > 0.9
    return not (after_every_chunk or between_jumps_s < -0.5 * nominal_s)
