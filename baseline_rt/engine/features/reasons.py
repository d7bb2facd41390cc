"""Turns the kernels' fault bits into reasons, and reasons into advice."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from baseline_rt.arrays import Ints
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.kernels import faults
from baseline_rt.kernels.window_stats import TOTAL
from baseline_rt.messages import Reason, ReasonCode

BITS: dict[ReasonCode, int] = {code: getattr(faults, code.name) for code in ReasonCode}

ADVICE = {
    ReasonCode.FLAT: "Check that it is plugged in and switched on, and reseat it.",
    ReasonCode.RAILED: "Reseat it against bare skin, and check the reference electrode.",
    ReasonCode.MISSING: "The radio is losing packets. Move near the receiver; check the battery.",
    ReasonCode.BLINK: "Rest your eyes on one spot, and blink less often.",
    ReasonCode.MUSCLE: "Relax your jaw, forehead and neck.",
    ReasonCode.MOTION: "Keep your head still, and tighten the headset.",
    ReasonCode.POP: "Press it on firmly, and moisten the skin under it.",
    ReasonCode.MAINS: "Move away from chargers and power cables.",
    ReasonCode.POOR_CONTACT: "Move hair aside, moisten the skin, and reseat it.",
    ReasonCode.NO_CONTACT: "Move hair aside, and reseat it against bare skin.",
    ReasonCode.UNSETTLED: "Wait a few seconds.",
    ReasonCode.BRIDGED: "Dry the skin between the electrodes.",
    ReasonCode.WRONG_RATE: "Open the stream with the rate that the headset really has.",
}
# The levels that EEG of 1 to 60 µV has when it comes in another unit, in dB re 1 µV².
_OTHER_UNITS = {
    (
        -119.0,
        -84.0,
    ): "The values look like volts (V), but the unit must be µV: multiply them by 1e6.",
    (-60.0, -24.0): (
        "The values look like millivolts (mV), but the unit must be µV: multiply them by 1,000."
    ),
    (60.0, 96.0): (
        "If the headset is on, the values look like nanovolts (nV), but the unit must be µV: "
        "divide them by 1,000."
    ),
}


@lru_cache(maxsize=4096)
def _grouped(bits: bytes, channels: tuple[str, ...]) -> list[tuple[ReasonCode, list[str]]]:
    by_channel = list(zip(channels, np.frombuffer(bits, np.int64).tolist(), strict=True))
    groups = [(code, [name for name, its in by_channel if its & bit]) for code, bit in BITS.items()]
    return [(code, names) for code, names in groups if names]


def name_reasons(bits: Ints, channels: tuple[str, ...]) -> list[Reason]:
    """One reason for each kind of fault, with the channels that have it."""
    return [Reason(code, names.copy()) for code, names in _grouped(bits.tobytes(), channels)]


def explain(channels: Sequence[str], codes: Sequence[ReasonCode | None]) -> str:
    """Sentences that give each channel's fault and what to do about it. None is `exclude`."""
    return " ".join(
        f"{', '.join(name for name, its in zip(channels, codes, strict=True) if its == code)}: "
        + (f"{code.replace('_', ' ')}. {ADVICE[code]}" if code else "excluded.")
        for code in dict.fromkeys(codes)
    )


def advise_on_units(path: FeaturePipeline) -> str:
    """A sentence if most channels' latest window looks like EEG in another unit than µV."""
    filters, levels_db = path.pipeline.filters, path.pipeline.measures.window[:, TOTAL]
    # The filter of a frozen or lost channel rings down through every level.
    is_live = (filters.repeats < filters.flat_samples) & np.isfinite(filters.last_uv)
    for (low_db, high_db), advice in _OTHER_UNITS.items():
        if np.mean(is_live[: len(levels_db)] & (levels_db > low_db) & (levels_db < high_db)) > 0.5:
            return advice
    return ""
