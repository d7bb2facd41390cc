"""A file's layout: which columns hold the EEG, time, counter, markers and flags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from baseline_rt.arrays import Floats
from baseline_rt.channels import find_channel, standard_name
from baseline_rt.engine.recording import RecordedMarker
from baseline_rt.errors import RecordingError
from baseline_rt.profiles import find_profile
from baseline_rt.recordings.names import listed, other_data

Rails = tuple[float, float]


class Hints(NamedTuple):
    """The caller's options for a file; `read_recording` explains each."""

    rate_hz: float | None = None
    channels: Sequence[str] | None = None
    board: int | None = None
    stream: str | None = None


class Channel(NamedTuple):
    """An EEG channel's name and column."""

    name: str
    column: int


@dataclass(frozen=True)
class FileLayout:
    """The roles of a file's columns, which are counted from 0."""

    channels: Sequence[Channel]
    rate_hz: float | None = None
    """As the file states it."""
    left_out: Sequence[str] = ()
    """Names of other columns that may be EEG, of which the caller is warned."""
    device_rates_hz: Sequence[float] = ()
    """With none stated, the rates that this kind of headset has, the usual one first."""
    rails_uv: Sequence[Rails] = ()
    """Those that the amplifier may have had, the likeliest first."""
    time: int | None = None
    time_in_ms: bool = False
    """Whether the time column's name says so."""
    milliseconds: int | None = None
    """To be added to `time`."""
    counter: int | None = None
    counter_cycle: int | None = None
    """How many values the counter has; None if the highest one tells."""
    markers: Sequence[int] = ()
    marker_separator: str | None = None
    """What divides several markers in one cell."""
    interpolated: int | None = None
    valid: int | None = None
    """The opposite of `interpolated`: 0 for a row that was made up."""
    contact: Mapping[str, int] = field(default_factory=dict)
    """By channel name."""
    contact_levels: Mapping[float, float] = field(default_factory=dict)
    """From the maker's scale, in rising order, to ours of 0 (none) to 1 (good)."""
    worn: int | None = None
    mixed_rows: bool = False
    """Whether a row with a time and no EEG is other data, and not a lost sample."""
    optional_cells: int = 0
    """How many more cells some rows may have at their end."""
    advice_if_slow: str = "Save the raw signal, at the headset's own rate."

    @property
    def flags(self) -> list[int]:
        """The columns of numbers that are needed beside the EEG and the time."""
        columns = [self.milliseconds, self.counter, self.interpolated, self.valid, self.worn]
        columns += [self.contact.get(channel.name) for channel in self.channels]
        return [column for column in columns if column is not None]

    def picking(self, wanted: Sequence[str] | None, names: Sequence[str]) -> Self:
        """With only the wanted channels, which may be any of the file's columns."""
        if wanted is None:
            if not self.channels:
                raise RecordingError(_describe_no_eeg(names))
            return self
        columns = [Channel(standard_name(name), i) for i, name in enumerate(names)]
        # A file's own spelling comes last, and tells apart two columns of one electrode.
        known = [*self.channels, *columns]
        labels = [*(channel.name for channel in self.channels), *names]
        found = {name: find_channel(labels, name) for name in wanted}
        if missing := [name for name, position in found.items() if position is None]:
            choices = list(dict.fromkeys(channel.name for channel in known))
            raise RecordingError(
                f"The file has no channel {listed(missing)}. It has {listed(choices)}."
            )
        return replace(self, channels=[known[found[name] or 0] for name in wanted], left_out=())


class Columns(NamedTuple):
    """The values of a layout's columns, with one row for each sample."""

    samples_uv: Floats
    flags: Mapping[int, Floats]
    markers: list[RecordedMarker]
    stamps: Floats | None = None
    stamps_in_seconds: bool = True
    """False where the file leaves their unit open."""


def columns_named(names: Sequence[str], *wanted: str) -> list[int]:
    """The positions of those of `wanted` that are among the names."""
    return [column for name in wanted if (column := find_channel(names, name)) is not None]


def rails_of(profile: str) -> list[Rails]:
    """A headset's rails, if its profile has them."""
    rails_uv = find_profile(profile).rails_uv
    return [rails_uv] if rails_uv else []


def _describe_no_eeg(names: Sequence[str]) -> str:
    kinds = [other_data(name) for name in names]
    if kinds and all(kinds):
        return (
            f"The file holds no raw EEG, only: {', '.join(map(str, dict.fromkeys(kinds)))}. Export "
            "it again with the raw signal; from EmotivPRO, that needs a licence for EEG. If some "
            f"of {listed(names, 8)} are EEG after all, pick them with `channels`."
        )
    return f"No column looks like EEG among {listed(names)}. Pick them with `channels`."
