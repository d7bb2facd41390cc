"""One simulated signal, saved in each format, with how a peer would read it."""

import struct
from pathlib import Path

import edfio
import numpy as np
import polars as pl

from baseline_rt import Recording
from baseline_rt.engine.commands import Push
from baseline_rt.profiles import find_profile
from baseline_rt.recordings import journal
from baseline_rt.recordings.export import bdf_chunks
from baseline_rt.sources.simulator import Simulator

RATE_HZ = 250
CHANNELS = list(find_profile("cyton-daisy").channels)
_STRETCH_ROWS = 120 * RATE_HZ
_START = 1.7e9
_TITLE = (
    f"%OpenBCI Raw EXG Data\n%Number of channels = 16\n%Sample Rate = {RATE_HZ} Hz\n"
    "%Board = OpenBCI_GUI$BoardCytonSerialDaisy\n"
)


def simulate(hours: float) -> np.ndarray:
    """EEG with blinks, on an amplifier's offset."""
    headset = Simulator(CHANNELS, RATE_HZ)
    return headset.read(round(hours * 3600) * RATE_HZ) + 3000


def write_openbci(path: Path, samples: np.ndarray) -> None:
    """Stamped in the half-second bursts of an untuned dongle, with a marker every 4 s."""
    with path.open("wb") as file:
        file.write(_TITLE.encode())
        for first in range(0, len(samples), _STRETCH_ROWS):
            eeg = samples[first : first + _STRETCH_ROWS]
            rows = first + np.arange(len(eeg))
            columns = {
                "Sample Index": rows % 256,
                **{f"EXG Channel {i}": values for i, values in enumerate(eeg.T)},
                **{f"Accel Channel {i}": np.full(len(rows), 0.5) for i in range(3)},
                "Timestamp": _START + rows // 120 * 0.48,
                "Marker Channel": (rows % 1000 == 0).astype(np.int8),
            }
            pl.DataFrame(columns).write_csv(file, include_header=first == 0, float_precision=6)


def write_dated(path: Path, samples: np.ndarray) -> None:
    """A plain table whose first column is a date, as pandas and Mind Monitor write."""
    dates = (1e3 * (_START + np.arange(len(samples)) / RATE_HZ)).astype("datetime64[ms]")
    table = pl.DataFrame({"time": dates, **dict(zip(CHANNELS, samples.T, strict=True))})
    table.write_csv(path, float_precision=3, datetime_format="%F %T%.3f")


def write_edf(path: Path, samples: np.ndarray) -> None:
    signals = [
        edfio.EdfSignal(values, RATE_HZ, label=name, physical_dimension="uV")
        for name, values in zip(CHANNELS, samples.T, strict=True)
    ]
    cues = [edfio.EdfAnnotation(t, None, "cue") for t in range(0, len(samples) // RATE_HZ, 4)]
    edfio.Edf(signals, annotations=cues).write(path)


def write_bdf(path: Path, samples: np.ndarray) -> None:
    with path.open("wb") as file:
        file.writelines(bdf_chunks(Recording(samples, CHANNELS, RATE_HZ)))


def write_xdf(path: Path, samples: np.ndarray) -> None:
    """As LabRecorder does: a chunk each half second, and a clock offset every 5 s."""

    def chunk(tag: int, content: bytes) -> bytes:
        return struct.pack("<BIHI", 4, len(content) + 6, tag, 1) + content

    labels = "".join(f"<channel><label>{name}</label></channel>" for name in CHANNELS)
    header = (
        f"<info><name>cap</name><type>EEG</type><channel_count>{len(CHANNELS)}</channel_count>"
        f"<nominal_srate>{RATE_HZ}</nominal_srate><channel_format>float32</channel_format>"
        f"<desc><channels>{labels}</channels></desc></info>"
    )
    rows = np.empty(len(samples), [("size", "u1"), ("t", "<f8"), ("uv", "<f4", len(CHANNELS))])
    rows["size"], rows["t"], rows["uv"] = 8, 5000 + np.arange(len(rows)) / RATE_HZ, samples
    jitter = np.random.default_rng(0)
    with path.open("wb") as file:
        file.write(b"XDF:" + chunk(2, header.encode()))
        for number, part in enumerate(rows.reshape(-1, RATE_HZ // 2)):
            file.write(chunk(3, struct.pack("<BI", 4, len(part)) + part.tobytes()))
            if number % 10 == 0:
                file.write(chunk(4, struct.pack("<dd", part["t"][0], jitter.normal(0, 2e-5))))


def write_fif(path: Path, samples: np.ndarray) -> None:
    import mne

    info = mne.create_info(CHANNELS, RATE_HZ, "eeg")
    mne.io.RawArray(samples.T * 1e-6, info, verbose="error").save(path, verbose="error")


def write_own(path: Path, samples: np.ndarray) -> None:
    """As a stream records a headset that sends ten samples at a time."""
    start = journal.Start("0", CHANNELS, RATE_HZ, {}, None, False, "eyes_open", None)
    with path.open("wb") as file:
        file.write(journal.MAGIC + journal.encode_block([start]))
        for second in samples.astype(np.float32).reshape(-1, RATE_HZ // 10, 10, len(CHANNELS)):
            file.write(journal.encode_block([Push.of(chunk, _START) for chunk in second]))


_MNE = "import mne; mne.io.read_raw(file, preload=True, verbose='error')"
_POLARS = "import polars; polars.read_csv(file, {})[:, 1:17].to_numpy()"
FORMATS = {
    "OpenBCI text": ("gui.txt", write_openbci, "polars", _POLARS.format("skip_lines=4")),
    "CSV with dates": ("dated.csv", write_dated, "polars", _POLARS.format("try_parse_dates=True")),
    "EDF+": ("a.edf", write_edf, "MNE", _MNE),
    "BDF+": ("a.bdf", write_bdf, "MNE", _MNE),
    "XDF": ("a.xdf", write_xdf, "pyxdf", "import pyxdf; pyxdf.load_xdf(file)"),
    "FIF": ("a_raw.fif", write_fif, "MNE", _MNE),
    ".brt": ("a.brt", write_own, None, None),
}
