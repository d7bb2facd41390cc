"""Which column holds what: all that differs between the formats, once they are opened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from baseline_rt.arrays import Floats
from baseline_rt.engine.recording import RecordedMarker
from baseline_rt.errors import RecordingError
from baseline_rt.profiles import find_profile, plain
from baseline_rt.recordings.names import channel_name, find

Rails = tuple[float, float]


class Hints(NamedTuple):
    """What the caller says about a file; `read_recording` explains each."""

    rate_hz: float | None = None
    channels: Sequence[str] | None = None
    board: int | None = None
    stream: str | None = None


class Channel(NamedTuple):
    """An EEG channel, and where it is."""

    name: str
    column: int


@dataclass(frozen=True)
class FileLayout:
    """Columns are counted from 0."""

    channels: Sequence[Channel]
    rate_hz: float | None = None
    """As the file states it."""
    device_rates_hz: Sequence[float] = ()
    """With none stated, the rates that this kind of headset has, the usual one first."""
    rails_uv: Sequence[Rails] = ()
    """Those that the amplifier may have had, narrowest first."""
    time: int | None = None
    milliseconds: int | None = None
    """To be added to `time`."""
    counter: int | None = None
    counter_cycle: int | None = None
    """How many values the counter has; None if the highest one tells."""
    markers: Sequence[int] = ()
    interpolated: int | None = None
    contact: Mapping[str, int] = field(default_factory=dict)
    """By channel name."""
    contact_levels: Mapping[float, float] = field(default_factory=dict)
    """From the maker's scale, in rising order, to ours of 0 (none) to 1 (good)."""
    worn: int | None = None
    mixed_rows: bool = False
    """Whether a row with a time and no EEG is other data, and not a lost sample."""
    advice_if_slow: str = "Save the raw signal, at the headset's own rate."

    @property
    def flags(self) -> list[int]:
        """The columns of numbers that are needed beside the EEG and the time."""
        columns = [self.milliseconds, self.counter, self.interpolated, self.worn]
        columns += [self.contact.get(channel.name) for channel in self.channels]
        return [column for column in columns if column is not None]

    def picking(self, wanted: Sequence[str] | None, names: Sequence[str]) -> Self:
        """With only the wanted channels, which may be any of the file's columns."""
        known = [*self.channels, *(Channel(channel_name(name), i) for i, name in enumerate(names))]
        if wanted is None:
            if not self.channels:
                raise RecordingError(
                    f"No column looks like EEG among {listed(names)}. Pick them with `channels`."
                )
            return self
        by_key = {plain(channel.name): channel for channel in reversed(known)}
        by_key |= {plain(name): by_key[plain(channel_name(name))] for name in names}
        if missing := [name for name in wanted if plain(name) not in by_key]:
            choices = list(dict.fromkeys(channel.name for channel in known))
            raise RecordingError(
                f"The file has no channel {listed(missing)}. It has {listed(choices)}."
            )
        return replace(self, channels=[by_key[plain(name)] for name in wanted])


class Columns(NamedTuple):
    """What a layout points at, with one row for each sample."""

    samples_uv: Floats
    flags: Mapping[int, Floats]
    markers: list[RecordedMarker]
    stamps: Floats | None = None
    stamps_in_seconds: bool = True
    """False where the file leaves their unit open."""


def columns_named(names: Sequence[str], *wanted: str) -> list[int]:
    """The positions of those of `wanted` that are among the names."""
    return [column for name in wanted if (column := find(names, name)) is not None]


def rails_of(profile: str) -> list[Rails]:
    """A headset's rails, if its profile has them."""
    rails_uv = find_profile(profile).rails_uv
    return [rails_uv] if rails_uv else []


def listed(names: Sequence[str], most: int = 24) -> str:
    """Names from a file, shortened and quoted for a message."""
    return ", ".join(f"{name[:40]!r}" for name in names[:most]) + ", ..." * (len(names) > most)
