"""Units of voltage, as files and LSL outlets spell them."""

import re
import unicodedata

from baseline_rt.errors import RecordingError

_POWERS_OF_TEN = {"0": 1e6, "-3": 1e3, "-6": 1.0}  # how MNE-LSL states V, mV and µV
_MICROVOLTS_IN = {
    **dict.fromkeys(("n", "nano"), 1e-3),
    **dict.fromkeys(("u", "μ", "micro"), 1.0),  # casefold turns the micro sign into this mu
    **dict.fromkeys(("m", "milli"), 1e3),
    "": 1e6,
}
# Besides the true prefixes, what a wrong encoding makes of µ.
_VOLTAGE = r"(nano|micro|milli|[num]|(?:[?_]|\\x..|[^\x00-\x7f]){1,6}|)[ -]?v(?:olts?)?"
_UNIT = re.compile(rf"[(\[]?{_VOLTAGE}[)\]]?", re.IGNORECASE)
_LABEL_WITH_UNIT = re.compile(rf"(.+?)(?: in |[ _/(\[]+)({_VOLTAGE})[)\]]?", re.IGNORECASE)


def is_voltage(unit: str) -> bool:
    """Whether the text is a unit of voltage, be its prefix readable or not."""
    return _UNIT.fullmatch(unit.strip()) is not None


def split_unit(label: str) -> tuple[str, str]:
    """`Fp1 (mV)` gives the name and the unit, which is empty if there is none."""
    match = _LABEL_WITH_UNIT.fullmatch(unicodedata.normalize("NFKC", label))
    return (match[1], match[2]) if match else (label, "")


def scale_to_microvolts(unit: str, channel: str) -> float:
    """How many µV the unit is. With no unit of voltage, values are taken as µV."""
    if not (match := _UNIT.fullmatch(unit.strip())):
        return _POWERS_OF_TEN.get(unit, 1.0)
    if (scale := _MICROVOLTS_IN.get(match[1].casefold())) is None:
        raise RecordingError(
            f"The unit of {channel[:40]!r} is damaged: expected V, mV, µV or nV, but found "
            f"{unit!r}. It was probably saved in another encoding than UTF-8. Correct it, as to uV."
        )
    return scale
