"""A recording's bad channels, and each other channel's bad spans."""

import logging
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from baseline_rt.arrays import Bools, Ints
from baseline_rt.engine.features.reasons import BITS
from baseline_rt.engine.hops import ARTIFACTS, name_artifact
from baseline_rt.engine.recording import Recording
from baseline_rt.engine.scan import Scanner, channel_groups
from baseline_rt.errors import InvalidInputError
from baseline_rt.kernels import faults
from baseline_rt.settings import MAX_RATE_HZ, MIN_RATE_HZ

_LEAD_IN_S = 16.0
# The lead-in's mains hum breaks off at the start, and rings in the notches.
_RINGING_HOPS = 2
# A span goes on through hops that are this near their limit, and through so many quiet ones.
_NEAR_DB, _MAX_HOLE_HOPS = 3.0, 2
# The window that is centred on a hop ends so many hops later.
_HALF_WINDOW_HOPS = 4
_BAD_CHANNEL_SHARE = 0.5
_CODES = {bit: code.value for code, bit in BITS.items()}
# A hop's grade has these bits, beside the artifacts that its window names.
_OVER, _NEAR, _FAST, _ENDS_FROZEN = 1 << 0, 1 << 1, 1 << 2, 1 << 7

logger = logging.getLogger(__name__)


class BadSpan(NamedTuple):
    """Times are on the signal's clock, which counts lost samples. `stop_s` is excluded."""

    start_s: float
    stop_s: float
    channels: list[str]
    reason: str
    """A frame's reason code, such as `blink`."""


@dataclass(frozen=True)
class Assessment:
    """What cannot be trusted in a recording."""

    bad_channels: list[str]
    """Those that are damaged for more than half the time in which samples came."""
    bad_spans: list[BadSpan]
    """Those of the other channels, in the order of their starts."""
    reasons: dict[str, str]
    """Each bad channel's commonest reason."""


def assess(recording: Recording) -> Assessment:
    """Judge each quarter second of each channel as it was recorded, with no repair."""
    if not isinstance(recording, Recording):
        raise InvalidInputError(
            f"Expected a Recording, but got {recording!r:.80}. Read a file with read_recording."
        )
    reasons: dict[str, str] = {}
    spans: dict[tuple[float, float, str], list[str]] = defaultdict(list)
    for group in channel_groups(recording, range(len(recording.channels))):
        scanner = Scanner(group)
        numbers, known, grades = _scan(scanner)
        n_samples = len(group.samples) + sum(gap.n_lost for gap in group.gaps)
        edges_s = (np.append(numbers * scanner.hop, n_samples) / group.rate_hz).tolist()
        has_signal = ~(known & faults.MISSING).all(axis=1)
        for column, name in enumerate(group.channels):
            bits = _damage(known[:, column].astype(np.int64), grades[:, column])
            judged = bits[has_signal] if has_signal.any() else bits
            if np.count_nonzero(judged) > _BAD_CHANNEL_SHARE * len(judged):
                reasons[name] = _CODES[int(np.bincount(judged[judged != 0]).argmax())]
                continue
            for start, stop in _runs(bits):
                spans[edges_s[start], edges_s[stop], _CODES[bits[start]]].append(name)
    bad_spans = [
        BadSpan(start_s, stop_s, names, reason)
        for (start_s, stop_s, reason), names in sorted(spans.items())
    ]
    return Assessment(list(reasons), bad_spans, reasons)


def assess_for_export(recording: Recording) -> Assessment:
    """`assess`, or nothing and a warning: a rate that the engine refuses can still be converted."""
    if MIN_RATE_HZ <= recording.rate_hz <= MAX_RATE_HZ:
        return assess(recording)
    logger.warning(
        "Bad channels and spans are found only at %g to %g Hz, so none are marked at %g Hz.",
        *(MIN_RATE_HZ, MAX_RATE_HZ, recording.rate_hz),
    )
    return Assessment([], [], {})


def _scan(scanner: Scanner) -> tuple[Ints, NDArray[np.uint16], NDArray[np.uint8]]:
    """The hops' numbers, and their faults and grades `(n_hops, n_channels)` in three bytes."""
    numbers, known, grades = array("q"), bytearray(), bytearray()
    for number, hop in scanner.scan(_LEAD_IN_S):
        grade = hop.named & ARTIFACTS | _FAST * hop.is_fast | _ENDS_FROZEN * hop.ends_frozen
        if number >= _RINGING_HOPS:
            grade |= _OVER * (hop.excess_db > 0) | _NEAR * (hop.excess_db > -_NEAR_DB)
        numbers.append(number)
        known += hop.faults.astype(np.uint16).tobytes()
        grades += grade.astype(np.uint8).tobytes()
    shape = len(numbers), len(scanner.channels)
    return (
        np.array(numbers, np.int64),
        np.frombuffer(known, np.uint16).reshape(shape),
        np.frombuffer(grades, np.uint8).reshape(shape),
    )


def _damage(known: Ints, grades: NDArray[np.uint8]) -> Ints:
    """For each hop of one channel, the one bit of `faults` that is its reason, or 0."""
    bits = known & -known
    # A frozen channel is recognised only after an eighth of a second.
    is_early = (grades[:-1] & _ENDS_FROZEN != 0) & (bits[:-1] == 0)
    bits[:-1] |= is_early * (bits[1:] & (faults.FLAT | faults.RAILED))
    is_spoiled: Bools = ndimage.binary_propagation(grades & _OVER, mask=grades & _NEAR)
    is_spoiled |= ndimage.binary_closing(is_spoiled, np.ones(_MAX_HOLE_HOPS + 1))
    for start, stop in _runs((is_spoiled & (bits == 0)).astype(np.int64)):
        named = grades[start + 1 : stop + _HALF_WINDOW_HOPS].astype(np.int64)
        is_fast = 2 * np.count_nonzero(grades[start:stop] & _FAST) > stop - start
        bits[start:stop] = name_artifact(named, bool(is_fast))
    return bits


def _runs(values: Ints) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of one value other than 0."""
    edges = np.flatnonzero(np.diff(values, prepend=0, append=0)).tolist()
    return ((start, stop) for start, stop in pairwise(edges) if values[start])
