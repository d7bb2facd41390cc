"""Channel names: validation, matching, and the feature names made from them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from baseline_rt.errors import InvalidInputError
from baseline_rt.profiles import plain
from baseline_rt.settings import MAX_CHANNELS

SITE = r"(?:af|ft|fc|tp|cp|po|af[fp]|f[fct][ct]|[ct][ctp]p|p[po]o|oi|fp|[ftcpoinam])(?:z|\d{1,2}h?)"
"""The pattern of a site of the 10-20 system or its extensions."""
_ELECTRODE = re.compile(rf"(?:eeg|raw)?[ ._-]*({SITE})(?:-ref|-le)?\.*", re.IGNORECASE)
_MAX_NAME_LENGTH = 64


def folded(names: Iterable[str]) -> list[str]:
    """Names as stored keys hold them: letter case and outer spaces do not count."""
    return [name.strip().casefold() for name in names]


def is_electrode(label: str) -> bool:
    """Whether it names a site of the 10-20 system or its extensions."""
    return _ELECTRODE.fullmatch(label) is not None


def standard_name(label: str) -> str:
    """An electrode in its usual spelling (`EEG FP1-REF` gives `Fp1`); any other label as it is."""
    if match := _ELECTRODE.fullmatch(label):
        return match[1].upper().replace("Z", "z").replace("H", "h").replace("FP", "Fp")
    return label


def find_channel(labels: Sequence[str], *names: str) -> int | None:
    """The position among `labels` of the first of `names` that is there.

    Letter case never counts. Failing a label of the same spelling, neither do separators nor a
    maker's additions to an electrode's name, so that `TP9` finds `EEG_TP9`.
    """
    spellings = folded(labels)
    keys = [plain(standard_name(label)) for label in spellings]
    for name in folded(names):
        if name in spellings:
            return spellings.index(name)
        if (key := plain(standard_name(name))) and key in keys:
            return keys.index(key)
    return None


def checked_channels(channels: Sequence[str]) -> list[str]:
    """The names as a list, or an error that says what is wrong with them."""
    names = list(channels) if isinstance(channels, Iterable) else None
    if names is None or isinstance(channels, str) or not all(isinstance(n, str) for n in names):
        raise InvalidInputError(
            f"Expected a list of channel names, such as ['TP9', 'AF7'], but got {channels!r:.80}."
        )
    if not 1 <= len(names) <= MAX_CHANNELS:
        raise InvalidInputError(
            f"Expected 1 to {MAX_CHANNELS} channels, but got {len(names)}. Pick those you need."
        )
    for name in names:
        if not 1 <= len(name.strip()) <= _MAX_NAME_LENGTH:
            raise InvalidInputError(
                f"Expected channel names of 1 to {_MAX_NAME_LENGTH} characters, "
                f"but got {name!r:.80}."
            )
    name, count = Counter(folded(names)).most_common(1)[0]
    if count > 1:
        raise InvalidInputError(
            f"Each channel needs its own name, but {name!r} comes {count} times. Rename one."
        )
    return [str(name) for name in names]


def feature_names(channels: Sequence[str], bands: Iterable[str]) -> list[str]:
    """Names such as `TP9.alpha`, channel by channel."""
    band_names = list(bands)
    return [f"{channel}.{band}" for channel in channels for band in band_names]


def tangent_names(channels: Sequence[str], bands: Iterable[str]) -> list[str]:
    """Names such as `TP9:AF7.alpha`: band by band, each upper triangle row by row."""
    return [
        f"{first}:{second}.{band}"
        for band in bands
        for row, first in enumerate(channels)
        for second in channels[row:]
    ]
