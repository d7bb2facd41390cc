"""Packet loss concealment: brief losses are filled in by linear prediction.

Holding the last value would break the slow waves, the rhythms and the mains hum, and each break
rings through the filters. An autoregressive model of the last second carries all three on. It is
fitted by Burg's method, whose models are always stable, and only when a sample is lost.
"""

import math
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.filters import MAX_SAMPLE_UV
from baseline_rt.kernels.jit import subkernel

MAX_CONCEALED_S = 0.25
_HISTORY_S, _ORDER_S = 1.0, 0.125
_MAX_ORDER = 64


class Concealer(NamedTuple):
    """The latest raw samples, in blocks of the length that they come in."""

    max_run: int  # the rest of a longer loss stays lost
    blocks: Floats  # ring (n_blocks, block, n_channels), with the losses filled in
    runs: Ints  # (n_channels,): samples lost since the last one that came
    n_lost: Ints  # (n_channels,): in the newest block
    work: Floats  # (3, n_history): a channel's history, and its forward and backward errors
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
        predictor=np.zeros(order + 1),
    )


@subkernel
def conceal_losses(state: Concealer, raw_uv: Floats, block_index: int) -> int:
    """Copy `raw_uv` into `blocks`, fill in its brief losses, and return its slot there."""
    slot = block_index % len(state.blocks)
    block = state.blocks[slot]
    n_lost = 0
    for index in range(np.uint64(block.size)):
        value = block.flat[index] = raw_uv.flat[index]
        n_lost += not abs(value) < MAX_SAMPLE_UV
    for channel in range(block.shape[1]):
        state.n_lost[channel] = 0
        if n_lost:
            _conceal_channel(state, slot, channel)
        else:
            state.runs[channel] = 0
    return slot


@subkernel
def _conceal_channel(state: Concealer, slot: int, channel: int) -> None:
    block, start = state.blocks[slot], 0
    while start < len(block):
        stop = start
        while stop < len(block) and not abs(block[stop, channel]) < MAX_SAMPLE_UV:
            block[stop, channel] = np.nan
            stop += 1
        n_predicted = min(stop - start, state.max_run - state.runs[channel])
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
    for index in range(start, start + n_samples):
        value = 0.0
        for lag in range(len(predictor) - 1, 0, -1):
            value -= predictor[lag] * history[lag - 1]
            history[lag] = history[lag - 1]
        history[0] = value
        state.blocks[slot, index, channel] = last + min(max(value + mean, lowest), highest)


@subkernel
def _gather_history(state: Concealer, place: tuple[int, int, int]) -> int:
    """Copy the unbroken run of samples before `place` into `work`, newest first, and count it."""
    slot, index, channel = place
    history = state.work[0]
    for age in range(len(history)):
        if index == 0:
            slot, index = slot - 1, state.blocks.shape[1]  # a negative index wraps round the ring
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
        ahead, n_errors = forward[order:], np.uint64(n_known - order)
        product, energy = 0.0, 1e-12
        for index in range(n_errors):
            product += ahead[index] * backward[index]
            energy += ahead[index] ** 2 + backward[index] ** 2
        reflection = -2 * product / energy
        for index in range(n_errors):
            first, second = ahead[index], backward[index]
            ahead[index], backward[index] = first + reflection * second, second + reflection * first
        predictor[order] = 0.0
        for lag in range(order // 2 + 1):
            first, second = predictor[lag], predictor[order - lag]
            predictor[lag] = first + reflection * second
            predictor[order - lag] = second + reflection * first
