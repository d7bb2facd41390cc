"""Finds lost samples from a file's timestamps and packet counter.

Stamps tell when samples arrived, so they repeat, bunch and run backwards. A row's *lag* is its
stamp less the time that its position implies. Late samples raise the lag until they have caught
up; only lost ones raise it for good.
"""

import numpy as np

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.engine.recording import RecordedGap
from baseline_rt.recordings.limits import check_events

MIN_GAP_S = 0.04  # just under one Muse packet
MAX_GAP_S = 365 * 86_400.0
LOOK_BACK_S = 1.0  # longer than the half-second bursts of an untuned Cyton dongle
LOOK_AHEAD_S = 5.0
MAX_CATCH_UP_S = 120.0
MAX_JITTER_ALLOWANCE_S = 0.1
MAX_CLOCK_DRIFT = 0.02
COUNTER_TRUST_S = 1.0  # a counter further than this from the clock has restarted
ZERO_TRUST_S = 0.2  # the same limit for a counter that jumps to zero
PACKET_ROWS = 12  # a driver may spread one dropout over a packet's stamps


def counted_gaps(counter: Floats | None, cycle: int | None) -> list[RecordedGap]:
    """The losses that the packet counter alone shows."""
    counted = None if counter is None else _lost_by_counter(counter, cycle)
    return [RecordedGap(*gap) for gap in counted[0].items()] if counted else []


def find_gaps(
    rate_hz: float, stamps_s: Floats, counter: Floats | None, cycle: int | None
) -> list[RecordedGap]:
    """The counter gives a loss exactly, up to whole cycles, which the clock supplies."""
    by_clock = _lost_by_clock(stamps_s, rate_hz)
    counted = None if counter is None else _lost_by_counter(counter, cycle)
    if counter is None or counted is None:
        return [RecordedGap(*gap) for gap in by_clock.items()]
    by_counter, cycle_rows = counted
    timed = dict.fromkeys(by_counter, 0)
    for row, n_lost in by_clock.items():
        nearby = sorted(range(-PACKET_ROWS, PACKET_ROWS + 1), key=abs)
        home = next((row + shift for shift in nearby if row + shift in by_counter), row)
        timed[home] = timed.get(home, 0) + n_lost
    gaps = []
    for row, n_timed in sorted(timed.items()):
        n_lost = by_counter.get(row, 0)
        n_lost += cycle_rows * max(0, round((n_timed - n_lost) / cycle_rows))
        trust_s = ZERO_TRUST_S if counter[row] == 0 else COUNTER_TRUST_S
        if abs(n_lost - n_timed) > trust_s * rate_hz:
            n_lost = max(n_timed, 1)
        if n_lost:
            gaps.append(RecordedGap(row, n_lost))
    return gaps


def _lost_by_clock(stamps_s: Floats, rate_hz: float) -> dict[int, int]:
    rows = np.flatnonzero(np.isfinite(stamps_s))
    lag = rows / -rate_hz
    lag += _known(stamps_s, rows)
    jumps = np.flatnonzero(np.diff(lag) > MIN_GAP_S) + 1
    # Most jumps begin a burst, and a few probes further on show the lag back where it was.
    for ahead in np.geomspace(1, LOOK_AHEAD_S * rate_hz, 32, endpoint=False).astype(int):
        jumps = jumps[lag.take(jumps + ahead, mode="clip") > lag[jumps - 1] + MIN_GAP_S]
    check_events(len(jumps), "gaps")
    back = max(1, round(LOOK_BACK_S * rate_hz))
    lost: dict[int, int] = {}
    previous = 0
    for jump in jumps.tolist():
        before = lag[max(previous, jump - back) : jump]
        floor, peak = before.min(), before.max()
        bar = peak + MIN_GAP_S + min(peak - floor, MAX_JITTER_ALLOWANCE_S)
        if (settled := _settled_lag(lag[jump:], bar, rate_hz)) is not None:
            lost[int(rows[jump])] = max(1, round(min(settled - floor, MAX_GAP_S) * rate_hz))
            previous = jump
    return lost


def _settled_lag(lag: Floats, bar: float, rate_hz: float) -> float | None:
    """The lag once late samples have caught up; None unless it is seen to stay above the bar."""
    ahead = max(1, round(LOOK_AHEAD_S * rate_hz))
    settled = np.inf
    for start in range(0, round(MAX_CATCH_UP_S * rate_hz), ahead):
        window = lag[start : start + ahead]
        if not len(window) or window.min() > settled - MAX_CLOCK_DRIFT * LOOK_AHEAD_S:
            break
        settled = float(window.min())
        if settled <= bar:
            return None
    # Rows that all came at once as the file ends may be the start of a backlog.
    ends_in_burst = start + ahead >= len(lag) and lag[0] - lag[-1] >= (len(lag) - 1) / rate_hz / 2
    return None if ends_in_burst else settled


def _lost_by_counter(counter: Floats, cycle: int | None) -> tuple[dict[int, int], int] | None:
    """Losses by row, and the rows in a cycle; None if the column does not count steadily."""
    starts, values = _runs(counter)
    if len(values) < 4:
        return None
    cycle = cycle or max(1, int(values.max()) + 1)
    rows_per_value = _middle(np.diff(starts))
    step = _middle(np.diff(values) % cycle)
    steps = np.diff(values)
    steps %= cycle
    if not step or np.mean(steps == step) < 0.5:
        return None
    jumps = np.flatnonzero(steps > step)
    # A Daisy repeats a value when half a sample is missing, and then skips one: nothing is lost.
    held = starts[jumps + 1] - starts[jumps]
    lost = steps[jumps] // step * rows_per_value - np.maximum(held, rows_per_value)
    del steps
    is_loss = (lost > 0) & ~_is_regular_jump(values[:-1], jumps)
    check_events(int(is_loss.sum()), "gaps")
    losses = dict(zip(starts[jumps[is_loss] + 1].tolist(), lost[is_loss].tolist(), strict=True))
    return losses, cycle // step * rows_per_value


def _runs(counter: Floats) -> tuple[Ints, Ints]:
    """The row at which each value begins, and the value. Empty cells are passed over."""
    rows = np.flatnonzero((counter > -(2**53)) & (counter < 2**53))
    values = _known(counter, rows).astype(np.int64)
    is_new = np.append(True, values[1:] != values[:-1])[: len(values)]
    return (rows, values) if is_new.all() else (rows[is_new], values[is_new])


def _known(values: Floats, rows: Ints) -> Floats:
    """The values at these rows, with no copy of hours of them if that is all."""
    return values if len(rows) == len(values) else values[rows]


def _is_regular_jump(values: Ints, jumps: Ints) -> Bools:
    """Which jumps follow the same value in every cycle, and so are no loss."""
    origins, which, n_jumps = np.unique(values[jumps], return_inverse=True, return_counts=True)
    _, n_visits = np.unique(values[np.isin(values, origins)], return_counts=True)
    return ((n_jumps >= 3) & (n_jumps > 0.8 * n_visits))[which]


def _middle(values: Ints) -> int:
    """The lower median. It reorders `values`."""
    return int(np.quantile(values, 0.5, method="lower", overwrite_input=True))
