"""What an LSL outlet's columns hold, given what each known sender leaves unsaid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from baseline_rt.api import SourceRequest
from baseline_rt.arrays import Floats
from baseline_rt.errors import InvalidInputError
from baseline_rt.profiles import Profile, find_profile
from baseline_rt.recordings.names import eeg_columns, microvolts_in
from baseline_rt.settings import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ
from baseline_rt.sources.layout import Layout, choose_channels, placeholders
from baseline_rt.sources.lsl.outlets import Outlet

_OPENBCI_BOARDS = {4: "ganglion", 8: "cyton", 16: "cyton-daisy"}


@dataclass(frozen=True)
class ColumnMap:
    """How an outlet's rows become a stream's."""

    layout: Layout
    kept: list[int]
    to_microvolts: list[float] | None
    interpolated: int | None

    def extract(self, rows: NDArray[np.number]) -> Floats:
        """The kept channels in µV, with rows that the sender made up as NaN."""
        chunk = rows.take(self.kept, axis=1).astype(np.float64)
        if self.to_microvolts:
            chunk *= self.to_microvolts
        if self.interpolated is not None:
            chunk[rows[:, self.interpolated] > 0] = np.nan
        return chunk


def read_columns(
    outlet: Outlet,
    labels: Sequence[str],
    units: Sequence[str],
    request: SourceRequest,
    profile: Profile | None,
) -> ColumnMap:
    """`labels` and `units` have an entry for each column, empty if the sender gave none."""
    headset = profile or _headset_behind(outlet)
    if not any(labels):
        labels = _assumed_labels(outlet, profile, headset)
    labels = [a or b for a, b in zip(labels, placeholders(len(labels)), strict=True)]
    electrodes = [labels[column] for column in eeg_columns(labels)]
    if profile and not request.channels and len(electrodes) != len(profile.channels):
        raise InvalidInputError(
            f"The {profile.title} has {len(profile.channels)} channels, but the outlet "
            f"{outlet.name!r} has {len(electrodes)}. Choose another device or outlet."
        )
    kept, names = choose_channels(request, labels, electrodes)
    rate_hz = outlet.rate_hz or request.rate_hz or (headset.rate_hz if headset else 0)
    if not (electrodes and len(names) <= MAX_CHANNELS and MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ):
        raise InvalidInputError(
            f"Expected 1-{MAX_CHANNELS} EEG channels at {MIN_RATE_HZ:g}-{MAX_RATE_HZ:g} Hz, but "
            f"the outlet {outlet.name!r} has {len(electrodes)} at {rate_hz:g} Hz. Pick some with "
            "`channels`, or give `rate_hz` if it declares none."
        )
    # EmotivPRO can remove the offset, after which the amplifier's limits are unknown.
    rails_uv = headset.rails_uv if headset and headset.driver != "cortex" else None
    factors = [microvolts_in(units[column]) or 1.0 for column in kept]
    made_up = [column for column, label in enumerate(labels) if "interpolat" in label.casefold()]
    return ColumnMap(
        Layout(profile.id if profile else "lsl", names, rate_hz, request.rails_uv or rails_uv),
        kept,
        factors if set(factors) != {1.0} else None,
        made_up[0] if made_up else None,
    )


def _headset_behind(outlet: Outlet) -> Profile | None:
    if outlet.name.startswith(("Muse", "Petal")):
        return find_profile("muse-2")
    if outlet.source_id != "openbcigui":
        return None
    if outlet.n_channels not in _OPENBCI_BOARDS:
        raise InvalidInputError(
            f"The outlet {outlet.name!r} has {outlet.n_channels} columns, so it is no waveform. "
            "In the OpenBCI GUI's Networking widget, set its data type to TimeSeriesRaw."
        )
    return find_profile(_OPENBCI_BOARDS[outlet.n_channels])


def _assumed_labels(outlet: Outlet, profile: Profile | None, headset: Profile | None) -> list[str]:
    """A Muse's electrodes are fixed, but an OpenBCI's names are only a default wiring."""
    n_columns = outlet.n_channels
    if headset and headset.id.startswith("muse") and n_columns in (4, 5):
        return [*headset.channels, "AUX"][:n_columns]
    if profile and n_columns == len(profile.channels):
        return list(profile.channels)
    return placeholders(n_columns)
