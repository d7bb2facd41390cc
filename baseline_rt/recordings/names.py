"""What a column holds, and in which unit, judged by its name."""

import re
from collections.abc import Sequence

from baseline_rt.profiles import plain

_SITE = (
    r"(?:af|ft|fc|tp|cp|po|af[fp]|f[fct][ct]|[ct][ctp]p|p[po]o|oi|fp|[ftcpoinam])(?:z|\d{1,2}h?)"
)
_ELECTRODE = re.compile(rf"(?:eeg|raw)?[ ._-]*({_SITE})(?:-ref|-le)?\.*", re.IGNORECASE)
_NUMBERED = re.compile(rf"(?:[a-h]|ch|chan|channel)[ ._-]?\d+|eeg.*|{_SITE}-{_SITE}", re.IGNORECASE)
_NOT_EEG = re.compile(
    r"time|unix|date|count|index|sample|packet|unnamed|marker|event|trig|stim|status|label|class"
    r"|annot|interpol|aux|acc|gyro|batt|cq|quality|ecg|ekg|eog|emg|ppg|resp|^t?$",
    re.IGNORECASE,
)
_WITH_UNIT = re.compile(r"(.*?)[ _(\[]+([nuµμm]?v)[)\]]?", re.IGNORECASE)
_POWERS_OF_TEN = {"0": 1e6, "-3": 1e3, "-6": 1.0}  # how MNE-LSL states V, mV and µV
_MICROVOLTS_IN = {
    **dict.fromkeys(("nv", "nanovolt"), 1e-3),
    **dict.fromkeys(("uv", "μv", "microvolt"), 1.0),
    **dict.fromkeys(("mv", "millivolt"), 1e3),
    **dict.fromkeys(("v", "volt"), 1e6),
}


def find(names: Sequence[str], *wanted: str) -> int | None:
    """The position of the first of `wanted` that is among the names."""
    keys = [plain(name) for name in names]
    return next((keys.index(plain(name)) for name in wanted if plain(name) in keys), None)


def is_electrode(label: str) -> bool:
    """Whether it names a site of the 10-20 system or its extensions."""
    return _ELECTRODE.fullmatch(label) is not None


def channel_name(label: str) -> str:
    """An electrode in its usual spelling (`EEG FP1-REF` gives `Fp1`); any other label as it is."""
    if match := _ELECTRODE.fullmatch(label):
        return match[1].upper().replace("Z", "z").replace("H", "h").replace("FP", "Fp")
    return label


def eeg_columns(names: Sequence[str]) -> list[int]:
    """Electrodes and numbered channels or, with none, whatever is not known to be other data."""
    possible = [column for column, name in enumerate(names) if not _NOT_EEG.search(name)]
    return [
        column
        for column in possible
        if is_electrode(names[column]) or _NUMBERED.fullmatch(names[column])
    ] or possible


def split_unit(label: str) -> tuple[str, str]:
    """`Fp1 (mV)` gives the name and the unit, which is empty if there is none."""
    match = _WITH_UNIT.fullmatch(label)
    return (match[1], match[2]) if match else (label, "")


def microvolts_in(unit: str) -> float | None:
    """How many µV the unit is, or None if it is no voltage."""
    return _POWERS_OF_TEN.get(unit) or _MICROVOLTS_IN.get(plain(unit).removesuffix("s"))
