"""EDF, EDF+ and BDF."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import IO

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.channels import find_channel
from baseline_rt.engine.recording import Recording
from baseline_rt.errors import RecordingError
from baseline_rt.recordings.assembly import assemble, markers_in
from baseline_rt.recordings.formats.edf_annotations import read_annotations
from baseline_rt.recordings.formats.edf_file import EdfFile, Signal
from baseline_rt.recordings.formats.named import layout_by_names
from baseline_rt.recordings.layout import Columns, FileLayout, Hints, Rails
from baseline_rt.recordings.names import listed
from baseline_rt.recordings.units import is_voltage, scale_to_microvolts

_TRIGGER_BITS = 0xFFFF  # the rest of BioSemi's Status signal is the amplifier's state
# Headers are read as Latin-1, in which these are µV as UTF-8 and Shift JIS writers spell it.
_MICROVOLTS = ("\xc2\xb5V", "\xce\xbcV", "\x83\xcaV")


def is_edf(start: bytes) -> bool:
    """Whether it is EDF or BDF, by the header's length, as Emotiv misuses the version field."""
    n_bytes, n_signals = start[184:192].strip(b" \0"), start[252:256].strip(b" \0")
    if n_bytes.isdigit() and n_signals.isdigit() and int(n_bytes) == 256 * (int(n_signals) + 1):
        return True
    return start.startswith((b"0       ", b"\xffBIOSEMI")) and b"\n" not in start[:256]


def read_edf(file: IO[bytes], hints: Hints) -> Recording:
    """Read EDF or BDF. The file's size is trusted over the header's count of records."""
    try:
        return _read(EdfFile(file), hints)
    except RecordingError:
        raise
    except (ValueError, ArithmeticError, LookupError) as error:
        # The error's own message may quote the header, which can hold a name.
        raise RecordingError(
            f"The EDF or BDF file is damaged: its header does not describe its data "
            f"({type(error).__name__}). Export it again."
        ) from None


def _read(edf: EdfFile, hints: Hints) -> Recording:
    signals = edf.signals
    if not signals or not edf.n_records:
        raise RecordingError("The file holds no waveform: it has only a header or annotations.")
    names = [signal.label for signal in signals]
    types = ["EEG" if "eeg" in signal.transducer.casefold() else "" for signal in signals]
    layout = _at_one_rate(layout_by_names(names, None, types), signals)
    layout = layout.picking(hints.channels, names)
    eeg = [signals[channel.column] for channel in layout.channels]
    if len({signal.per_record for signal in eeg}) > 1:
        raise RecordingError(
            f"The channels {listed([signal.label for signal in eeg])} differ in their rates. "
            "Pick those of one rate with `channels`."
        )
    rate_hz = round(edf.rate_hz(eeg[0]), 6)
    samples = edf.physical(eeg, [_scale(signal) for signal in eeg])
    n_rows = len(samples)

    def stretched(column: int) -> Floats:
        try:
            values = edf.physical([signals[column]], [1.0])[:, 0]
        except (RecordingError, ValueError):  # a flag needs no range
            values = edf.digital(signals[column]).astype(float).ravel()
        return values[np.arange(n_rows) * len(values) // n_rows]

    markers = [marker for i in layout.markers for marker in markers_in(stretched(i).round())]
    status = find_channel(names, "Status")
    if status is not None and signals[status].per_record == eeg[0].per_record:
        codes = edf.digital(signals[status]).astype(int).ravel() & _TRIGGER_BITS
        markers += markers_in(codes.astype(float))
    gaps, annotations, filled_in = read_annotations(edf, eeg[0].per_record, rate_hz)
    layout = replace(layout, rate_hz=rate_hz, rails_uv=[*layout.rails_uv, *_rails(eeg)])
    columns = Columns(
        samples,
        {column: stretched(column) for column in layout.flags},
        markers + annotations,
        None if layout.time is None or layout.milliseconds is None else stretched(layout.time),
    )
    recording = assemble(layout, columns, hints)
    if filled_in.any():
        recording = replace(recording, interpolated=filled_in)
    return replace(recording, gaps=gaps) if gaps else recording


def _at_one_rate(layout: FileLayout, signals: Sequence[Signal]) -> FileLayout:
    """Without the signals that are no voltage, or not at the rate that most EEG has."""
    voltages = [
        channel for channel in layout.channels if is_voltage(_unit(signals[channel.column]))
    ] or layout.channels
    rates = [signals[channel.column].per_record for channel in voltages]
    usual = [rate for rate, _ in Counter(sorted(rates, reverse=True)).most_common(1)]
    kept = [channel for channel, rate in zip(voltages, rates, strict=True) if rate in usual]
    left_out = [channel.name for channel in layout.channels if channel not in kept]
    return replace(layout, channels=kept, left_out=[*layout.left_out, *left_out])


def _unit(signal: Signal) -> str:
    return "uV" if signal.unit in _MICROVOLTS else signal.unit


def _scale(signal: Signal) -> float:
    return scale_to_microvolts(_unit(signal), signal.label)


def _rails(eeg: Sequence[Signal]) -> list[Rails]:
    """The stated range, unless an exporter merely fitted it to the data."""
    ranges = {tuple(sorted(edge * _scale(s) for edge in s.physical_range)) for s in eeg}
    low, high = next(iter(ranges))
    is_amplifiers = len(ranges) == 1 and (low == 0 or abs(low + high) < (high - low) / 1000)
    return [(low, high)] if is_amplifiers else []
