"""A Muse, as muse-lsl, BlueMuse's recorders and Mind Monitor save it."""

from collections.abc import Sequence
from dataclasses import replace

from baseline_rt.channels import find_channel
from baseline_rt.profiles import plain
from baseline_rt.recordings.layout import FileLayout, columns_named, rails_of

OPENMUSE_RAILS_UV = (0.0, 1450.0)
_MIND_MONITOR_RAILS_UV = (0.0, 1682.815)
_RATES_HZ = (256.0, 220.0)  # the second is the model of 2014
_MONTAGES = ({"TP9", "AF7", "AF8", "TP10"}, {"TP9", "Fp1", "Fp2", "TP10"})
_FIT_LEVELS = {1.0: 1.0, 2.0: 0.5, 4.0: 0.0}  # the "horseshoe": good, medium, bad


def recorded(layout: FileLayout) -> bool:
    """Whether the electrodes are a Muse's."""
    return {channel.name for channel in layout.channels} in _MONTAGES


def completed(layout: FileLayout, names: Sequence[str]) -> FileLayout:
    """The layout with the headset's rate and rails, and Mind Monitor's own columns."""
    # Programs differ in where they centre the signal, and an Athena's range is narrower.
    rails_uv = [_MIND_MONITOR_RAILS_UV, *rails_of("muse-2")]
    rails_uv += [OPENMUSE_RAILS_UV, *rails_of("muse-s-athena")]
    if "rawtp9" not in map(plain, names):
        # Without the headset's stamps, nothing shows that a table was not resampled.
        rates_hz = () if layout.time is None else _RATES_HZ
        return replace(layout, device_rates_hz=rates_hz, rails_uv=rails_uv)
    return replace(
        layout,
        device_rates_hz=_RATES_HZ,
        rails_uv=rails_uv,
        markers=[*layout.markers, *columns_named(names, "Elements")],
        contact={
            channel.name: column
            for channel in layout.channels
            for column in columns_named(names, f"HSI_{channel.name}")
        },
        contact_levels=_FIT_LEVELS,
        worn=find_channel(names, "HeadBandOn"),
        mixed_rows=True,
        advice_if_slow="In Mind Monitor's settings, set Recording Interval to Constant.",
    )
