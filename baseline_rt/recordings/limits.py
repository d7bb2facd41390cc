"""The most that a recording may hold."""

from baseline_rt.errors import LimitError

MAX_VALUES = 2**29  # 4 GiB in memory: about 30 hours of 16 channels at 250 Hz
MAX_COLUMNS = 1024
MAX_LINE_CHARS = 2**16
MAX_EVENTS = 1_000_000
MAX_NAME_CHARS = 64
MAX_ZIP_RATIO = 200  # real recordings pack to between a third and a fiftieth


def check_values(n_values: int) -> None:
    """Refuse more values than may be held in memory."""
    if n_values > MAX_VALUES:
        raise LimitError(
            f"The recording holds more than {MAX_VALUES:,} values (samples × channels). "
            "Split it, or pick fewer channels."
        )


def check_columns(n_columns: int) -> None:
    """Refuse a table, an EDF file or an XDF stream that is too wide."""
    if n_columns > MAX_COLUMNS:
        raise LimitError(
            f"The recording has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Save it with one row for each sample and one column for each channel."
        )


def check_events(n_events: int, kind: str) -> None:
    """Refuse more markers, gaps or contact changes than a real recording has."""
    if n_events > MAX_EVENTS:
        raise LimitError(f"The recording holds more than {MAX_EVENTS:,} {kind}. Split it.")
