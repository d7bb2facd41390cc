"""Packet loss concealment: brief losses are filled in by linear prediction.

Holding the last value would break the slow waves, the rhythms and the mains hum, and each break
rings through the filters. An autoregressive model of the last second carries all three on. It is
fitted by Burg's method, whose models are always stable, and only when a sample is lost. If samples
follow the loss within its block, the prediction is then bent to meet them, by least squares.
"""

import math
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.filters import MAX_SAMPLE_UV, MAX_STEP_UV
from baseline_rt.kernels.jit import subkernel
from baseline_rt.kernels.rings import earlier
from baseline_rt.kernels.simd import (
    WIDTH,
    dot,
    load_clipped,
    splat,
    store_clipped,
    sum_lanes,
    where,
)

MAX_CONCEALED_S = 0.25
_HISTORY_S, _ORDER_S = 1.0, 0.125
_MAX_ORDER = 64


class Concealer(NamedTuple):
    """The latest raw samples, in blocks of the length that they come in."""

    max_run: int  # the rest of a longer loss stays lost
    blocks: Floats  # ring (n_blocks, block, n_channels), with the losses filled in
    runs: Ints  # (n_channels,): samples lost since the last one that came
    n_lost: Ints  # (n_channels,): in the newest block
    work: Floats  # (3, n_history): a channel's history, and two rows to work in
    equations: Floats  # (order, order + 1): normal equations, with their right-hand side
    predictor: Floats  # (order + 1,): the prediction error filter, which starts with 1


def new_concealer(rate_hz: float, n_channels: int, block: int) -> Concealer:
    """A concealer with no history."""
    n_history, order = round(_HISTORY_S * rate_hz), min(round(_ORDER_S * rate_hz), _MAX_ORDER)
    return Concealer(
        max_run=round(MAX_CONCEALED_S * rate_hz),
        blocks=np.full((math.ceil(n_history / block) + 1, block, n_channels), np.nan),
        runs=np.zeros(n_channels, np.int64),
        n_lost=np.zeros(n_channels, np.int64),
        work=np.zeros((3, n_history)),
        equations=np.zeros((order, order + 1)),
        predictor=np.zeros(order + 1),
    )


@subkernel
def conceal_losses(state: Concealer, raw_uv: Floats, block_index: int, fills: bool) -> int:
    """Copy `raw_uv` into `blocks`, filling in brief losses if asked, and return its slot."""
    slot = block_index % len(state.blocks)
    block = state.blocks[slot]
    is_lost = splat(0.0)
    for lane in range(0, block.shape[1], WIDTH):
        for index in range(len(block)):
            values = load_clipped(raw_uv, (index, lane))
            store_clipped(block, (index, lane), values)
            is_lost = where(abs(values) < MAX_SAMPLE_UV, is_lost, 1.0)
    for channel in range(block.shape[1]):
        state.n_lost[channel] = 0
        if sum_lanes(is_lost):
            _conceal_channel(state, slot, channel, state.max_run * fills)
        else:
            state.runs[channel] = 0
    return slot


@subkernel
def _conceal_channel(state: Concealer, slot: int, channel: int, max_run: int) -> None:
    block, start = state.blocks[slot], 0
    while start < len(block):
        stop = start
        while stop < len(block) and not abs(block[stop, channel]) < MAX_SAMPLE_UV:
            block[stop, channel] = np.nan
            stop += 1
        n_predicted = min(stop - start, max_run - state.runs[channel])
        if n_predicted > 0:
            _predict(state, (slot, start, channel), n_predicted)
        state.n_lost[channel] += stop - start
        state.runs[channel] = state.runs[channel] + stop - start if stop == len(block) else 0
        start = stop + 1


@subkernel
def _predict(state: Concealer, place: tuple[int, int, int], n_samples: int) -> None:
    slot, start, channel = place
    history, predictor = state.work[0], state.predictor
    n_known = _gather_history(state, place)
    if n_known < 2 * len(predictor):
        return
    # Taken from the last value first, so that a frozen channel is predicted exactly.
    last = history[0]
    mean = lowest = highest = 0.0
    for age in range(n_known):
        change = history[age] - last
        mean, lowest, highest = mean + change / n_known, min(lowest, change), max(highest, change)
    for age in range(n_known):
        history[age] = (history[age] - last) - mean
    _fit_burg(state, n_known)
    # From here on time runs forward: `order` known samples, the lost ones, and those that follow.
    order, block, series = len(predictor) - 1, state.blocks[slot], state.work[1]
    for age in range(order):
        series[order - 1 - age] = history[age]
    stop = order + n_samples
    for index in range(order, stop):
        series[index] = 0.0
        series[index] = -_prediction_error(predictor, series, index)
    end = stop
    for index in range(start + n_samples, min(start + n_samples + order, len(block))):
        change = block[index, channel] - last
        if not abs(change) < MAX_STEP_UV:
            break
        series[end], lowest, highest = change - mean, min(lowest, change), max(highest, change)
        end += 1
    _meet_later_samples(state, series, (max(order, stop - order), stop, end))
    for index in range(n_samples):
        change = series[order + index] + mean
        block[start + index, channel] = last + min(max(change, lowest), highest)


@subkernel
def _prediction_error(predictor: Floats, series: Floats, index: int) -> float:
    error = 0.0
    for lag in range(len(predictor)):
        error += predictor[lag] * series[index - lag]
    return error


@subkernel
def _meet_later_samples(state: Concealer, series: Floats, span: tuple[int, int, int]) -> None:
    """Move `series[start:stop]` so that the squared prediction errors up to `end` are least."""
    start, stop, end = span
    predictor, equations, size = state.predictor, state.equations, stop - start
    equations[:size, : size + 1] = 0.0
    for index in range(start, end):
        error = _prediction_error(predictor, series, index) if index >= stop else 0.0
        age = index - start
        for row in range(max(age + 1 - len(predictor), 0), min(age + 1, size)):
            equations[row, size] -= predictor[age - row] * error
            for column in range(row, min(age + 1, size)):
                equations[row, column] += predictor[age - row] * predictor[age - column]
    # Gaussian elimination on the upper triangle, as the matrix is positive definite.
    for pivot in range(size):
        equations[pivot, pivot] = max(equations[pivot, pivot], 1e-9)
        for row in range(pivot + 1, size):
            factor = equations[pivot, row] / equations[pivot, pivot]
            for column in range(row, size + 1):
                equations[row, column] -= factor * equations[pivot, column]
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            equations[row, size] -= equations[row, column] * equations[column, size]
        equations[row, size] /= equations[row, row]
        series[start + row] += equations[row, size]


@subkernel
def _gather_history(state: Concealer, place: tuple[int, int, int]) -> int:
    """Copy the unbroken run of samples before `place` into `work`, newest first, and count it."""
    slot, index, channel = place
    history = state.work[0]
    for age in range(len(history)):
        if index == 0:
            slot, index = earlier(slot, 1, len(state.blocks)), state.blocks.shape[1]
        index -= 1
        history[age] = state.blocks[slot, index, channel]
        if np.isnan(history[age]):
            return age
    return len(history)


@subkernel
def _fit_burg(state: Concealer, n_known: int) -> None:
    """Fit `predictor` to the history. The method is symmetric in time, so its order is free."""
    history, forward, backward = state.work[0], state.work[1], state.work[2]
    predictor = state.predictor
    for index in range(n_known):
        forward[index] = backward[index] = history[index]
    predictor[0] = 1.0
    for order in range(1, len(predictor)):
        n_errors = n_known - order
        ahead, behind = forward[order:n_known], backward[:n_errors]
        energy = dot(ahead, ahead, 0, n_errors) + dot(behind, behind, 0, n_errors) + 1e-12
        reflection = -2 * dot(ahead, behind, 0, n_errors) / energy
        for index in range(0, n_errors, WIDTH):
            first, second = load_clipped(ahead, (index,)), load_clipped(behind, (index,))
            store_clipped(ahead, (index,), first + reflection * second)
            store_clipped(behind, (index,), second + reflection * first)
        predictor[order] = 0.0
        for lag in range(order // 2 + 1):
            low, high = predictor[lag], predictor[order - lag]
            predictor[lag] = low + reflection * high
            predictor[order - lag] = high + reflection * low
