"""Turns the columns of any format into a `Recording`."""

import math

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.engine.recording import RecordedContact, RecordedMarker, Recording
from baseline_rt.errors import RecordingError
from baseline_rt.recordings.gaps import find_gaps, row_period
from baseline_rt.recordings.layout import Columns, FileLayout, Hints, Rails
from baseline_rt.recordings.limits import check_events

MIN_WAVEFORM_HZ, MAX_WAVEFORM_HZ = 20.0, 100_000.0
UNIX_RANGE_S = (1e9, 4e9)
_SECONDS_IN_UNIT = (1.0, 1e-3, 1e-6, 1e-9, 86_400.0)  # the last is a spreadsheet's days


def assemble(layout: FileLayout, columns: Columns, hints: Hints) -> Recording:
    """Settle the rate, and find the gaps, rails and contact changes."""
    samples = columns.samples_uv
    if not len(samples):
        raise RecordingError("The file holds no samples.")
    stamps_s = _stamps_in_seconds(layout, columns, hints)
    period_s = None if stamps_s is None else row_period(stamps_s)
    rate_hz = _settle_rate(layout, hints, period_s and 1 / period_s, len(samples))
    if period_s is None or not 0.5 < period_s * rate_hz < 4:
        stamps_s = None  # rounded away by a spreadsheet, or not times at all
    counter = None if layout.counter is None else columns.flags[layout.counter]
    invented = None if layout.interpolated is None else columns.flags[layout.interpolated] > 0
    start_time = None if stamps_s is None else float(stamps_s[0])
    return Recording(
        samples,
        [channel.name for channel in layout.channels],
        rate_hz,
        markers=sorted(columns.markers, key=lambda marker: marker.sample),
        gaps=find_gaps(rate_hz, stamps_s, counter, layout.counter_cycle),
        contact=_contact_changes(layout, columns),
        rails_uv=_narrowest_rails(layout, samples),
        interpolated=invented if invented is not None and invented.any() else None,
        start_time=start_time if start_time and is_unix_time(start_time) else None,
    )


def is_unix_time(seconds: float) -> bool:
    """Whether a stamp is a date, and not a machine's uptime."""
    return UNIX_RANGE_S[0] < seconds < UNIX_RANGE_S[1]


def markers_in(codes: Floats) -> list[RecordedMarker]:
    """An event wherever a trigger signal changes to a code other than 0."""
    codes = np.nan_to_num(codes)
    onsets = np.flatnonzero((codes != 0) & (np.diff(codes, prepend=0) != 0))
    check_events(len(onsets), "markers")
    return [RecordedMarker(int(row), f"{codes[row]:.15g}") for row in onsets]


def _stamps_in_seconds(layout: FileLayout, columns: Columns, hints: Hints) -> Floats | None:
    if columns.stamps is None:
        return None
    stamps = np.where(np.abs(columns.stamps) < 1e20, columns.stamps, np.nan)
    if layout.milliseconds is not None:
        stamps += columns.flags[layout.milliseconds] / 1000
    elif not columns.stamps_in_seconds and (period := row_period(stamps)):
        middle = float(np.nanmedian(stamps))
        as_dates = [unit for unit in _SECONDS_IN_UNIT[:-1] if is_unix_time(middle * unit)]
        rate_hz = hints.rate_hz or layout.rate_hz or 250.0
        stamps *= min(
            as_dates or _SECONDS_IN_UNIT,
            key=lambda unit: abs(math.log(period) + math.log(unit * rate_hz)),
        )
        if as_dates:
            stamps[stamps < UNIX_RANGE_S[0]] = np.nan  # rows that were never stamped
    return stamps


def _settle_rate(layout: FileLayout, hints: Hints, measured_hz: float | None, n_rows: int) -> float:
    """The rate comes from the caller, the header or the headset; the stamps only check it."""
    rate_hz = hints.rate_hz or layout.rate_hz or None
    # In a handful of rows, one dropout looks like a slow rate.
    slowest_hz = min(rate_hz or math.inf, measured_hz if measured_hz and n_rows > 3 else math.inf)
    if slowest_hz < MIN_WAVEFORM_HZ:
        raise RecordingError(
            f"The file holds no waveform: it has about {slowest_hz:.2g} rows a second. "
            f"{layout.advice_if_slow}"
        )
    if rate_hz is not None:
        if not rate_hz <= MAX_WAVEFORM_HZ:
            raise RecordingError(f"The file states a rate of {rate_hz:g} Hz. Give `rate_hz`.")
        return rate_hz
    if layout.device_rates_hz:
        usual_hz, *others_hz = layout.device_rates_hz
        # A few seconds of bursts can make the rate seem anything above half of what it is.
        if measured_hz is None or (n_rows < 8 * usual_hz and measured_hz > 0.51 * usual_hz):
            return usual_hz
        for other_hz in others_hz:
            if abs(measured_hz / other_hz - 1) < 0.02:
                return other_hz
        if 0.6 < measured_hz / usual_hz < 1.2:  # lost packets lower it
            return usual_hz
    suggestion = f" Its timestamps suggest about {measured_hz:.4g} Hz." if measured_hz else ""
    raise RecordingError(
        f"The file does not state its sampling rate.{suggestion} "
        "Give it as `rate_hz` (--rate-hz on the command line)."
    )


def _narrowest_rails(layout: FileLayout, samples: Floats) -> Rails | None:
    lowest, highest = np.fmin.reduce(samples, axis=None), np.fmax.reduce(samples, axis=None)
    for low, high in layout.rails_uv:
        slack = (high - low) / 1000
        if 0 < slack < math.inf and low - slack <= lowest and highest <= high + slack:
            return low, high
    return None


def _contact_changes(layout: FileLayout, columns: Columns) -> list[RecordedContact]:
    sources = [layout.contact.get(channel.name) for channel in layout.channels]
    flags = {i: columns.flags[i] for i in (*sources, layout.worn) if i is not None}
    changed = np.zeros(len(columns.samples_uv), bool)
    for values in flags.values():
        # Slower flags leave the rows between them empty.
        known = np.flatnonzero(np.isfinite(values))
        changed[known[np.diff(values[known], prepend=np.inf) != 0]] = True
    rows = np.flatnonzero(changed)
    check_events(len(rows), "changes of contact")
    quality = np.full((len(rows), len(sources)), np.nan)
    for channel, source in enumerate(sources):
        if source is not None:
            levels = layout.contact_levels
            quality[:, channel] = np.interp(
                _held(flags[source], rows), [*levels], [*levels.values()]
            )
    if layout.worn is not None:
        quality[_held(flags[layout.worn], rows) == 0] = 0.0
    return [
        RecordedContact(row, tuple(values))
        for row, values in zip(rows.tolist(), quality.tolist(), strict=True)
    ]


def _held(values: Floats, rows: Ints) -> Floats:
    """The latest value known at each of the rows."""
    known = np.flatnonzero(np.isfinite(values))
    return np.append(np.nan, values[known])[np.searchsorted(known, rows, side="right")]
