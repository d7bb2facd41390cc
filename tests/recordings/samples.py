"""Small files of each format, made up in the layout that each program writes."""

import io
import struct
import zipfile
from datetime import UTC, datetime

import edfio
import numpy as np

from baseline_rt.recordings.recorder import RecordingEngine
from baseline_rt.sources.simulator import Simulator

MUSE = ["TP9", "AF7", "AF8", "TP10"]
START = 1_700_000_000.0


def eeg(n_rows, n_channels, offset_uv=0.0):
    noise = np.random.default_rng(n_channels).normal(offset_uv, 20, (n_rows, n_channels))
    return noise.round(3)


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def zipped(*members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members:
            archive.writestr(name, text)
    return content.getvalue()


def muse_lsl(samples, numbers=None, markers=()):
    """`numbers` are the rows' places among all that the headset took."""
    numbers = range(len(samples)) if numbers is None else numbers
    return "timestamps,TP9,AF7,AF8,TP10,Right AUX,Marker0\n" + lines(
        [f"{START + number / 256:.3f}", *row, 0.0, dict(markers).get(i, 0)]
        for i, (number, row) in enumerate(zip(numbers, samples, strict=True))
    )


def clock(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S.%f")[:-3]


def mind_monitor(samples, rate_hz=256, start=START, flags=lambda row: (1, 1, 1, 1, 1), events=()):
    """With an Athena's further columns. `flags` gives HeadBandOn and the four HSI values."""
    names = ["TimeStamp", "Alpha_TP9", *(f"RAW_{name}" for name in MUSE), "AUX_1", "Optics1"]
    names += ["HeadBandOn", *(f"HSI_{name}" for name in MUSE), "Battery", "Elements"]
    rows = [names]
    for i, row in enumerate(samples):
        time = clock(start + (i // 12 + 1) * 12 / rate_hz if rate_hz > 20 else start + i / rate_hz)
        rows += [[time[:-4], *[""] * 13, label] for at, label in events if at == i]
        rows.append([time, 0.5, *row, 800, "", *flags(i), 90])
    return lines(rows)


def openbci_v6(samples, numbers=None, markers=()):
    numbers = range(len(samples)) if numbers is None else numbers
    names = ["Sample Index", *(f"EXG Channel {i}" for i in range(8)), "Accel Channel 0", "Not Used"]
    names += ["Not Used", "Timestamp", "Marker Channel", "Timestamp (Formatted)"]
    title = (
        "%OpenBCI Raw EXG Data\n%Number of channels = 8\n%Sample Rate = 250 Hz\n"
        "%Board = OpenBCI_GUI$BoardCytonSerial\n"
    )
    rows = [names]
    for i, (number, row) in enumerate(zip(numbers, samples, strict=True)):
        time = START + (number // 120 + 1) * 0.48  # an untuned dongle's bursts
        marker = float(dict(markers).get(i, 0))
        rows.append([float(number % 256), *row, 0.0, 0.0, 0.0, f"{time:.12E}", marker, clock(time)])
    return title + lines(rows, ", ")


def emotiv_pro(samples, channels, rate_hz=128):
    names = ["Timestamp", "OriginalTimestamp", "EEG.Counter", "EEG.Interpolated"]
    names += [
        *(f"EEG.{name}" for name in channels),
        "EEG.FwBufferSize",
        "MarkerIndex",
        "MarkerValueInt",
    ]
    names += [*(f"CQ.{name}" for name in channels), "CQ.Overall", f"POW.{channels[0]}.Alpha"]
    title = (
        "title:FS: 12, start timestamp:1700000000.0, headset type:MN8, subject name:someone, "
        f"channels:{len(names)}, sampling rate:eeg_{rate_hz};pow_8, samples:9  , version:2.2\n"
    )
    rows = [names]
    for i, row in enumerate(samples):
        time = f"{START + i / rate_hz:.6f}"
        marker = [1, 7] if i == 50 else ["", ""]
        contact = [4 if i < 100 else 1] * len(channels)
        rows.append([time, time, i % rate_hz, int(i == 30), *row, 9, *marker, *contact, 100, ""])
    return title + lines(rows)


def edf(columns, rate_hz=256, unit="uV", limit=1000, annotations=(), kind="edf"):
    """`columns` maps labels to values."""
    file, signal = (edfio.Edf, edfio.EdfSignal) if kind == "edf" else (edfio.Bdf, edfio.BdfSignal)
    signals = [
        signal(
            np.asarray(values, float),
            rate_hz * len(values) / len(next(iter(columns.values()))),
            label=label,
            physical_dimension=unit,
            physical_range=(-limit, limit),
        )
        for label, values in columns.items()
    ]
    events = [edfio.EdfAnnotation(onset, None, text) for onset, text in annotations]
    return file(signals, annotations=events).to_bytes()


def xdf_stream(
    number,
    name,
    kind,
    rate_hz,
    stamps,
    rows,
    labels=(),
    unit="microvolts",
    offset_s=0,
    channel_type="",
):
    is_text = isinstance(rows[0][0], str)
    facts = f"<unit>{unit}</unit><type>{channel_type}</type>"
    channels = "".join(f"<channel><label>{label}</label>{facts}</channel>" for label in labels)
    header = (
        f"<info><name>{name}</name><type>{kind}</type><channel_count>{len(rows[0])}</channel_count>"
        f"<nominal_srate>{rate_hz}</nominal_srate><channel_format>"
        f"{'string' if is_text else 'double64'}</channel_format>"
        f"<desc><channels>{channels}</channels></desc></info>"
    )

    def chunk(tag, content):
        return struct.pack("<BIHI", 4, len(content) + 6, tag, number) + content

    def sample(stamp, row):
        if is_text:
            values = b"".join(bytes([1, len(text.encode())]) + text.encode() for text in row)
        else:
            values = np.asarray(row, "<f8").tobytes()
        return struct.pack("<Bd", 8, stamp) + values

    samples = [sample(stamp, row) for stamp, row in zip(stamps, rows, strict=True)]
    batches = [samples[first : first + 100] for first in range(0, len(samples), 100)]
    return b"".join(
        [
            chunk(2, header.encode()),
            chunk(4, struct.pack("<dd", stamps[0], offset_s)),
            *(chunk(3, struct.pack("<BI", 4, len(batch)) + b"".join(batch)) for batch in batches),
        ]
    )


def record_a_sitting(path):
    """Returns the messages that the engine gave, and the samples that it took."""
    headset, chunks = Simulator(seed=1, blinks_per_minute=0), []
    with RecordingEngine(path, MUSE, 256, rails_uv=headset.rails_uv) as engine:
        messages = [engine.config()]

        def stream(seconds):
            for _ in range(seconds * 8):
                chunks.append(headset.read(32).astype(np.float32 if len(chunks) % 2 else float))
                messages.extend(engine.push(chunks[-1], START + engine.t + 31 / 256))

        messages += engine.calibrate(20)
        stream(30)
        first_baseline = engine.baseline
        messages += engine.gap(700) + engine.mark("=after the gap")
        stream(3)
        messages += engine.mark("späte", START + engine.t - 1)
        messages += engine.report_contact([1, 0.25, 1, 1])
        stream(1)
        messages += engine.report_contact(np.ones(4)) + engine.reconfigure(alignment="riemann")
        messages += engine.calibrate(protocol="standard") + engine.cancel_calibration()
        messages += engine.calibrate(20)
        stream(30)
        messages += engine.use_baseline(first_baseline) + engine.reconfigure(frozen=True)
        stream(3)
        messages += engine.change_wearer(None, condition="eyes closed")
        stream(2)
    return messages, np.concatenate(chunks)
