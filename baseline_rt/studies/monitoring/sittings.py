"""A folder of continuous recordings, each of one person sitting with a headset on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import edfio
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

from baseline_rt.arrays import Bools, Floats, Ints
from baseline_rt.engine.features.filter_design import design_filter
from baseline_rt.engine.features.spectra import Framing, plan_framing
from baseline_rt.engine.recording import Recording
from baseline_rt.errors import InvalidInputError, RecordingError
from baseline_rt.recordings.formats.edf import is_edf
from baseline_rt.recordings.reading import read_recording
from baseline_rt.settings import Settings

CALM_PEAK_TO_PEAK_UV = 100.0
CATCH_WITHIN_S = 30.0
# Sets in which electrodes are known to be badly seated or to move, whatever their flags say.
UNSOUND_SETS = ("changing", "muse-eyes", "athena-tasks", "athena-one-railed", "mind-monitor")
_SPLIT_FROM = {"changing": "steady", "athena-one-railed": "athena-tasks"}
# Flags may be up while a headset is put on, and flicker for this share of the time after that.
_PUTTING_ON_S, _FLICKER_SHARE = 10.0, 0.03


class Span(NamedTuple):
    """An annotation that lasts, such as `contact_bad:TP9` or `state:eyes_closed`."""

    start_s: float
    stop_s: float
    label: str


@dataclass(frozen=True, eq=False)
class Sitting:
    """One recording. `group` is its subfolder, such as `steady` or `changing`."""

    name: str
    person: str
    group: str
    recording: Recording
    calibration_s: float = 60.0
    fault_lead_s: float = 40.0
    spans: tuple[Span, ...] = ()

    @property
    def onset_s(self) -> float:
        """When a lasting fault begins."""
        return self.calibration_s + self.fault_lead_s

    @property
    def is_steady(self) -> bool:
        return self.group != "changing"

    @property
    def collection(self) -> str:
        """The same for the sets that one source's people have been split into."""
        return _SPLIT_FROM.get(self.group, self.group)

    @property
    def flags(self) -> list[Span]:
        """The maker's contact flags, once the headset has been put on."""
        return [
            s for s in self.spans if s.label.startswith("contact_") and s.stop_s > _PUTTING_ON_S
        ]

    @property
    def is_sound(self) -> bool:
        """Whether nothing is known against any electrode. That is a belief, and no proof."""
        return self.group not in UNSOUND_SETS and not self.flags

    @cached_property
    def sound_channels(self) -> Ints:
        """Those that are hardly ever flagged."""
        flagged_s = [
            sum(s.stop_s - s.start_s for s in self.flags if s.label.partition(":")[2] == name)
            for name in self.recording.channels
        ]
        return np.flatnonzero(np.array(flagged_s) < _FLICKER_SHARE * self.seconds)

    def could_replace(self, other: "Sitting") -> bool:
        """Whether this is another person on the same kind of headset."""
        own, theirs = ((its.recording.channels, its.framing) for its in (self, other))
        return self.person != other.person and own == theirs

    @cached_property
    def frame_times_s(self) -> Floats:
        n_hops = len(self.samples) // self.framing.hop
        return (
            np.arange(self.framing.window_hops, n_hops + 1, dtype=np.float64) * self.framing.hop_s
        )

    @cached_property
    def judged(self) -> Bools:
        """The calm frames that lie wholly after the calibration."""
        window_s = self.framing.window_hops * self.framing.hop_s
        return self.calm & (self.frame_times_s >= self.calibration_s + window_s)

    @property
    def samples(self) -> Floats:
        return self.recording.samples

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.recording.rate_hz

    @cached_property
    def framing(self) -> Framing:
        return plan_framing(self.recording.rate_hz, Settings())

    def row_at(self, seconds: float) -> int:
        """The row of that time."""
        return round(seconds * self.recording.rate_hz)

    def with_samples(self, samples: Floats) -> "Sitting":
        """The same sitting with another waveform."""
        return replace(self, recording=replace(self.recording, samples=samples))

    def until(self, seconds: float) -> "Sitting":
        """The same sitting, cut off there."""
        return self.with_samples(self.samples[: self.row_at(seconds)].copy())

    def filtered(self) -> Floats:
        """The samples through the engine's default filter."""
        settings = Settings()
        sections = design_filter(self.framing.rate_hz, settings.passband_hz, settings.notches_hz)
        centred = np.nan_to_num(self.samples - self.samples[0])
        return np.asarray(signal.sosfilt(sections, centred, axis=0))

    def windows(self) -> Floats:
        """The filtered signal behind each frame, `(n_frames, n_channels, n_samples)`."""
        length = self.framing.window_hops * self.framing.hop
        by_channel = np.ascontiguousarray(self.filtered().T)
        return sliding_window_view(by_channel, length, axis=1)[:, :: self.framing.hop].swapaxes(
            0, 1
        )

    @cached_property
    def calm(self) -> Bools:
        """For each frame, whether every channel stays under 100 µV peak to peak."""
        return np.asarray((np.ptp(self.windows(), axis=2) < CALM_PEAK_TO_PEAK_UV).all(axis=1))

    @cached_property
    def quiet_rms_uv(self) -> Floats:
        """Each channel's RMS over the quieter half of its half-seconds."""
        filtered, length = self.filtered(), self.row_at(0.5)
        segments = filtered[: len(filtered) // length * length].reshape(
            -1, length, filtered.shape[1]
        )
        powers = np.sort((segments**2).mean(axis=1), axis=0)
        return np.asarray(np.sqrt(powers[: len(powers) // 2].mean(axis=0)))


def load_sittings(
    folder: Path, calibration_s: float = 60.0, channels: Sequence[str] | None = None
) -> tuple[list[Sitting], list[str]]:
    """The recordings under a folder that are long enough, and a line for each file left out.

    A name such as `p07a.edf` gives the person by its part up to the end of the first number.
    Otherwise each file counts as another person.
    """
    sittings, skipped = [], []
    lead_s = calibration_s * 2 / 3
    min_s = calibration_s + lead_s + CATCH_WITHIN_S
    for path in [folder] if folder.is_file() else sorted(folder.rglob("[!.]*")):
        if not path.is_file():
            continue
        try:
            recording = read_recording(path, channels=channels)
        except RecordingError as error:
            skipped.append(f"{path.name}: {error}")
            continue
        person = re.sub(r"(\d)\D.*", r"\1", path.stem)
        # The protocols splice and inject by row, so a file counts as one unbroken stretch.
        unbroken = replace(recording, gaps=[], contact=[])
        group, spans = path.parent.name, _read_spans(path)
        sitting = Sitting(path.stem, person, group, unbroken, calibration_s, lead_s, spans)
        if sitting.seconds < min_s:
            skipped.append(f"{path.name}: {sitting.seconds:.0f} s is too short")
        else:
            sittings.append(sitting)
    if not sittings:
        raise InvalidInputError(
            f"Expected recordings of at least {min_s:g} s under {folder}, but found none. "
            + " ".join(skipped[:3])
        )
    return sittings, skipped


def _read_spans(path: Path) -> tuple[Span, ...]:
    with path.open("rb") as file:
        start = file.read(256)
    if not is_edf(start):
        return ()
    read = edfio.read_bdf if start.startswith(b"\xff") else edfio.read_edf
    lasting = [its for its in read(path).annotations if its.duration]
    return tuple(Span(its.onset, its.onset + (its.duration or 0), its.text) for its in lasting)
