"""What a column holds, judged by its name."""

import re
from collections.abc import Collection, Sequence

from baseline_rt.channels import SITE, is_electrode

_NUMBERED = re.compile(rf"(?:[a-h]|ch|chan|channel)[ ._-]?\d+|eeg.*|{SITE}-{SITE}", re.IGNORECASE)
_OTHER_DATA = {
    kind: re.compile(pattern, re.IGNORECASE)
    for kind, pattern in {
        "motion": r"^mot\.|acc|gyr|^mag",
        "metrics": r"^(?:pm|mc|fe)\.|mellow|concentration|attention|meditation",
        "band power": r"^pow\.|delta|theta|alpha|beta|gamma",
        "contact quality": r"cq|^eq[._]|quality|^hsi|headband|impedance",
        "other signals": r"aux|ecg|ekg|eog|emg|ppg|resp|optics",
        "markers": r"marker|event|trig|stim|status|label|class|annot|elements",
        "times and counters": r"time|unix|date|count|index|sampl|packet|epoch|^(?:t|dt|cnt|)$",
        "device state": r"batt|^bat$|interpol|valid|^eeg\.fw|unnamed",
    }.items()
}
_EEG_TYPES = ("eeg", "exg")


def other_data(name: str) -> str | None:
    """What the column holds, if its name says that it is not EEG."""
    return next((kind for kind, pattern in _OTHER_DATA.items() if pattern.search(name)), None)


def eeg_columns(names: Sequence[str], types: Sequence[str] = ()) -> list[int]:
    """Electrodes, numbered channels and those of type EEG; with none, all that may be EEG.

    A name outweighs a type, since muse-lsl and others give every column the type EEG.
    """
    possible = [column for column, name in enumerate(names) if not other_data(name)]
    typed = {column for column, kind in enumerate(types) if kind.casefold() in _EEG_TYPES}
    if typed:
        possible = [column for column in possible if column in typed or not types[column]]
    return [
        column
        for column in possible
        if column in typed or is_electrode(names[column]) or _NUMBERED.fullmatch(names[column])
    ] or possible


def possible_eeg(
    names: Sequence[str], taken: Collection[int], types: Sequence[str] = ()
) -> list[str]:
    """The names, among those not taken, that the file calls EEG or that may be EEG."""
    return [
        name
        for column, name in enumerate(names)
        if column not in taken
        and (
            not other_data(name)
            or name.casefold().startswith("eeg")
            or (column < len(types) and types[column].casefold() in _EEG_TYPES)
        )
    ]


def describe_left_out(names: Sequence[str]) -> str:
    """The warning about `possible_eeg`."""
    return f"Not taken as EEG: {listed(names)}. To take other columns, name them in `channels`."


def listed(names: Sequence[str], most: int = 24) -> str:
    """Names from a file, shortened and quoted for a message."""
    return ", ".join(f"{name[:40]!r}" for name in names[:most]) + ", ..." * (len(names) > most)
