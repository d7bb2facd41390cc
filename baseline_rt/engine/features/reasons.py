"""Turns the kernels' fault bits into reasons, and reasons into advice."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from baseline_rt.arrays import Ints
from baseline_rt.kernels import faults
from baseline_rt.messages import Reason, ReasonCode

BITS: dict[ReasonCode, int] = {code: getattr(faults, code.name) for code in ReasonCode}

ADVICE = {
    ReasonCode.FLAT: "Check that it is plugged in and switched on, and that samples are in µV.",
    ReasonCode.RAILED: "Reseat it against bare skin, and check the reference electrode.",
    ReasonCode.MISSING: "Move closer to the receiver, and check the battery.",
    ReasonCode.BLINK: "Rest your eyes on one spot, and blink less often.",
    ReasonCode.MUSCLE: "Relax your jaw, forehead and neck.",
    ReasonCode.MOTION: "Keep your head still, and tighten the headset.",
    ReasonCode.POP: "Press it on firmly, and moisten the skin under it.",
    ReasonCode.MAINS: "Move away from chargers and power cables.",
    ReasonCode.POOR_CONTACT: "Move hair aside, moisten the skin, and reseat it.",
    ReasonCode.NO_CONTACT: "Move hair aside, and seat it against bare skin.",
    ReasonCode.UNSETTLED: "Wait a few seconds.",
    ReasonCode.BRIDGED: "Dry the skin between the electrodes.",
    ReasonCode.WRONG_RATE: "Open the stream with the rate that the headset really has.",
}


@lru_cache(maxsize=4096)
def _grouped(bits: bytes, channels: tuple[str, ...]) -> list[tuple[ReasonCode, list[str]]]:
    by_channel = list(zip(channels, np.frombuffer(bits, np.int64).tolist(), strict=True))
    groups = [(code, [name for name, its in by_channel if its & bit]) for code, bit in BITS.items()]
    return [(code, names) for code, names in groups if names]


def name_reasons(bits: Ints, channels: tuple[str, ...]) -> list[Reason]:
    """One reason for each kind of fault, with the channels that have it."""
    return [Reason(code, names.copy()) for code, names in _grouped(bits.tobytes(), channels)]


def explain(channels: Sequence[str], codes: Sequence[ReasonCode]) -> str:
    """Sentences that give each channel's fault and what to do about it."""
    return " ".join(
        f"{', '.join(name for name, its in zip(channels, codes, strict=True) if its == code)}: "
        f"{code.replace('_', ' ')}. {ADVICE[code]}"
        for code in dict.fromkeys(codes)
    )
