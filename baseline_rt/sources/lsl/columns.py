"""Maps an LSL outlet's columns to channels, filling in what known senders leave out."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from baseline_rt.api import SourceRequest
from baseline_rt.arrays import Floats
from baseline_rt.channels import folded, standard_name
from baseline_rt.errors import InvalidInputError
from baseline_rt.profiles import Profile, find_profile
from baseline_rt.recordings.formats.muse import OPENMUSE_RAILS_UV
from baseline_rt.recordings.names import describe_left_out, eeg_columns, possible_eeg
from baseline_rt.recordings.units import scale_to_microvolts
from baseline_rt.settings import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ
from baseline_rt.sources.layout import Layout, choose_channels, placeholders
from baseline_rt.sources.lsl.inlet import OutletDescription
from baseline_rt.sources.lsl.outlets import Outlet

logger = logging.getLogger(__name__)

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
    described: OutletDescription, request: SourceRequest, profile: Profile | None
) -> ColumnMap:
    """Which of an outlet's columns a request takes, with their names, unit and rails."""
    outlet, labels, units, types = described
    headset = profile or _headset_behind(outlet)
    if not any(labels):
        labels = _assumed_labels(outlet, profile, headset)
    labels = _channel_names(labels)
    columns = eeg_columns(labels, types)
    electrodes = [labels[column] for column in columns]
    if not request.channels and (left_out := possible_eeg(labels, columns)):
        logger.warning("The outlet %r: %s", outlet.name, describe_left_out(left_out))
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
    rails_uv = request.rails_uv or _rails(outlet, headset)
    factors = [scale_to_microvolts(units[column], labels[column]) for column in kept]
    made_up = [column for column, label in enumerate(labels) if "interpolat" in label.casefold()]
    return ColumnMap(
        Layout(profile.id if profile else "lsl", names, rate_hz, rails_uv),
        kept,
        factors if set(factors) != {1.0} else None,
        made_up[0] if made_up else None,
    )


def _channel_names(labels: Sequence[str]) -> list[str]:
    """`EEG_TP9` becomes `TP9`, as in a file, so that baselines and the head map know it."""
    labels = [a or b for a, b in zip(labels, placeholders(len(labels)), strict=True)]
    names = [standard_name(label) for label in labels]
    keys = folded(names)
    return [
        label if key == own_key or keys.count(key) > 1 else name
        for label, own_key, name, key in zip(labels, folded(labels), names, keys, strict=True)
    ]


def _rails(outlet: Outlet, headset: Profile | None) -> tuple[float, float] | None:
    if outlet.is_openmuse:
        return OPENMUSE_RAILS_UV
    # EmotivPRO can remove the offset, after which the amplifier's limits are unknown.
    return headset.rails_uv if headset and headset.driver != "cortex" else None


def _headset_behind(outlet: Outlet) -> Profile | None:
    if outlet.name == "Muse" and outlet.n_channels == 4:  # muse-lsl adds AUX to the other models
        return find_profile("muse-s-athena")
    if outlet.name.startswith(("UN-", "UnicornRecorder")):
        return find_profile("unicorn")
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
    if headset and headset.id == "unicorn" and n_columns > len(headset.channels):
        # Motion, battery, a counter and flags follow the EEG.
        return [*headset.channels, *(f"AUX{i}" for i in range(n_columns))][:n_columns]
    if profile and n_columns == len(profile.channels):
        return list(profile.channels)
    return placeholders(n_columns)
