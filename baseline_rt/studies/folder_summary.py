"""One row for each recording of a folder."""

import io
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import get_type_hints

from baseline_rt.recordings.frame_table import as_csv_text
from baseline_rt.studies.recording_summary import Summary
from baseline_rt.studies.report import Cell, Report, Table


@dataclass(frozen=True)
class FileSummary:
    """A file that could not be analysed has only an `error`."""

    file: str
    duration_s: float | None = None
    n_channels: int | None = None
    rate_hz: float | None = None
    usable_share: float | None = None
    bad_channels: str | None = None
    """Those that were set aside in most frames, divided by spaces."""
    n_alerts: int | None = None
    n_markers: int | None = None
    lost_s: float | None = None
    error: str | None = None


def summarise_file(name: str, summary: Summary) -> FileSummary:
    """The row of a recording."""
    return FileSummary(
        name,
        summary.duration_s,
        len(summary.channels),
        summary.rate_hz,
        summary.usable_s / summary.duration_s if summary.duration_s else 0.0,
        " ".join(each.name for each in summary.channels if each.set_aside_share > 0.5),
        len(summary.alerts),
        summary.n_markers,
        summary.lost_s,
    )


def folder_report(name: str, rows: Sequence[FileSummary]) -> Report:
    """`name` is the folder's, without its path."""
    cells: list[list[Cell]] = [
        [
            row.file,
            row.duration_s,
            row.n_channels,
            None if row.usable_share is None else f"{row.usable_share:.0%}",
            row.n_alerts,
            row.n_markers,
            row.bad_channels,
            row.error or "",
        ]
        for row in rows
    ]
    columns = ["File", "Seconds", "Channels", "Usable", "Alerts", "Markers", "Set aside", "Error"]
    n_done = sum(row.error is None for row in rows)
    return Report(
        f"Recordings in {name}",
        f"Analysed: {n_done} of {len(rows)}.",
        [Table("Each file", columns, cells)],
        {"folder": name, "files": rows},
    )


def encode_summaries(rows: Sequence[FileSummary], kind: str) -> bytes:
    """The table as `csv`, `jsonl` or `parquet`."""
    import polars as pl

    types = {str: pl.String, str | None: pl.String, int | None: pl.Int64, float | None: pl.Float64}
    schema = pl.Schema(
        [(name, types[annotation]) for name, annotation in get_type_hints(FileSummary).items()]
    )

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = value.encode(errors="replace").decode()  # a file's name may be no Unicode
        return as_csv_text(text) if kind == "csv" else text

    table = pl.DataFrame([[*map(cell, astuple(row))] for row in rows], schema, orient="row")
    file = io.BytesIO()
    if kind == "csv":
        table.write_csv(file)
    elif kind == "parquet":
        table.write_parquet(file)
    else:
        table.write_ndjson(file)
    return file.getvalue()
