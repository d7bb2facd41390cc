"""Formats that are not read, known by their first bytes so that the refusal can name them."""

from baseline_rt.errors import RecordingError

_BY_MNE = 'Convert it with MNE-Python: mne.io.read_raw("recording.gdf").save("recording.fif").'
_AS_CSV = "Save it as CSV UTF-8, with one row for each sample and the channels' names above."
_FORMATS = {
    (b"GDF ",): ("a GDF file", _BY_MNE),
    (b"PAR1",): ("a Parquet table", _AS_CSV),
    (b"\x93NUMPY",): ("a NumPy array", _AS_CSV),
    (b"\x89HDF",): ("an HDF5 file", _AS_CSV),
    (b"\xd0\xcf\x11\xe0",): ("an Excel workbook", _AS_CSV),
    (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!"): ("an archive", "Unpack it."),
    (b"\xff\xfe", b"\xfe\xff"): ("UTF-16 text", "Save it as UTF-8 (in a spreadsheet, CSV UTF-8)."),
}


def refuse_foreign(start: bytes) -> None:
    """Raise if a file that begins so, and is not EDF, BDF or XDF, is no text table either."""
    for signatures, (name, advice) in _FORMATS.items():
        if start.removeprefix(b"\xef\xbb\xbf").startswith(signatures):
            raise RecordingError(f"The file is {name}, which cannot be read as it is. {advice}")
    if b"\0" in start:
        raise RecordingError(
            "The file is not EDF, BDF, XDF, a zip or UTF-8 text. Save text as CSV UTF-8. For "
            "BrainVision's .eeg or EEGLAB's .fdt, take the .vhdr or .set beside it."
        )
