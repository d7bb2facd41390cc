"""Messages as a table with one row for each frame, in CSV or Parquet."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import numpy as np

from baseline_rt.channels import tangent_names
from baseline_rt.engine.engine import Engine
from baseline_rt.messages import Config, Drift, DriftState, Feedback, Frame, Marker, Message
from baseline_rt.settings import Settings

_SCALARS = ("t", "timestamp", "usable", "reliability", "distance", "excursion")
_TEXTS = ("reasons", "alerts", "markers", "baseline_id")
_FEEDBACK = ("power_db", "value", "threshold", "reward", "held")
_FLAGS = ("usable", "excursion", "feedback.reward", "feedback.held")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_SEPARATOR = " | "
_BATCH_CELLS = 2**19
_encode = msgspec.json.Encoder().encode


class _Row(NamedTuple):
    scalars: list[float | None]
    texts: list[list[str]]
    vectors: list[float | None]


class FrameTable:
    """The columns of one engine's frames. `all_settings` are all that the frames will have."""

    def __init__(self, engine: Engine, all_settings: Collection[Settings]) -> None:
        alignments = {settings.alignment for settings in all_settings}
        self._feedback = _FEEDBACK * any(settings.feedback for settings in all_settings)
        self._features = features = engine.feature_names
        self._plain = features if alignments - {"riemann"} else []
        tangent = tangent_names(engine.channels, engine.settings.bands)
        self._tangent = tangent if "riemann" in alignments else []
        groups = {
            "": features,
            "zscores.": features,
            "relative.": features,
            "aligned.": [*self._plain, *self._tangent],
            "feature_reliability.": features,
            "quality.": engine.channels,
            "bad_channels.": engine.channels,
            "feedback.": list(self._feedback),
        }
        vectors = [prefix + name for prefix, group in groups.items() for name in group]
        self.columns = [*_SCALARS, *_TEXTS, *vectors, "repaired"]
        self._flags = [*_FLAGS, *(f"bad_channels.{name}" for name in engine.channels)]

    def csv_chunks(self, messages: Iterable[Message]) -> Iterator[bytes]:
        """The header, and then the rows."""
        yield _cells([as_csv_text(name) for name in self.columns]) + b"\n"
        for scalars, texts, vectors in self._rows(messages):
            cells = [_SEPARATOR.join(map(as_csv_text, each)) for each in texts]
            yield b"%b,%b,%b\n" % (_numbers(scalars), _cells(cells), _numbers(vectors))

    def parquet_chunks(self, messages: Iterable[Message], scratch: Path) -> Iterator[bytes]:
        """The same table. Its rows wait in the folder `scratch`, so that none pile up in memory."""
        import polars as pl

        types = dict.fromkeys(_TEXTS, pl.String) | dict.fromkeys(self._flags, pl.Boolean)
        schema = pl.Schema([(name, types.get(name, pl.Float64)) for name in self.columns])
        rows, n_rows = self._rows(messages), max(_BATCH_CELLS // len(schema), 1)
        numeric = [name for name in self.columns if name not in _TEXTS]

        def table_of(batch: list[_Row]) -> pl.DataFrame:
            # By way of NumPy, since polars takes rows of Python's numbers slowly.
            numbers = np.array([row.scalars + row.vectors for row in batch], float)
            texts = [[*map(_SEPARATOR.join, row.texts)] for row in batch]
            parts = [
                pl.DataFrame(
                    numbers.reshape(-1, len(numeric)), numeric, orient="row", nan_to_null=True
                ),
                pl.DataFrame(texts, _TEXTS, orient="row"),
            ]
            return parts[0].hstack(parts[1]).select(self.columns).cast(schema)

        with TemporaryDirectory(prefix=".", dir=scratch) as folder:
            parts: list[Path] = []
            while (batch := list(islice(rows, n_rows))) or not parts:
                parts.append(Path(folder, str(len(parts))))
                table_of(batch).write_parquet(
                    parts[-1], compression="uncompressed", statistics=False
                )
            whole = Path(folder, "whole")
            pl.scan_parquet(parts, glob=False).sink_parquet(
                whole, compression="snappy", row_group_size=n_rows
            )
            with whole.open("rb") as file:
                yield from iter(lambda: file.read(2**20), b"")

    def _rows(self, messages: Iterable[Message]) -> Iterator[_Row]:
        no_features, no_plain, no_tangent = (
            [None] * len(each) for each in (self._features, self._plain, self._tangent)
        )
        for frame, config, alerts, markers, feedback in _frames_in_context(messages):
            if config.settings["alignment"] == "riemann":
                aligned = [*no_plain, *(frame.aligned or no_tangent)]
            else:
                aligned = [*(frame.aligned or no_plain), *no_tangent]
            texts = [
                [f"{reason.code}: {' '.join(reason.channels)}" for reason in frame.reasons],
                [f"{alert.cause}: {' '.join(alert.channels)}" for alert in alerts],
                markers,
                [config.baseline_id or ""],
            ]
            vectors = [
                *frame.features,
                *(frame.zscores or no_features),
                *(frame.relative or no_features),
                *aligned,
                *frame.feature_reliability,
                *frame.quality,
                *(name in frame.bad_channels for name in config.channels),
                *(getattr(feedback, name, None) for name in self._feedback),
                frame.repaired,
            ]
            yield _Row([getattr(frame, name) for name in _SCALARS], texts, vectors)


def _frames_in_context(
    messages: Iterable[Message],
) -> Iterator[tuple[Frame, Config, list[Drift], list[str], Feedback | None]]:
    """Each frame with the latest feedback. A marker goes with the next frame, or else the last."""
    alerts: dict[int, Drift] = {}
    markers: list[str] = []
    config = held = feedback = None
    for message in messages:
        if isinstance(message, Frame) and config:
            if held:
                yield held
            held, markers = (message, config, [*alerts.values()], markers, feedback), []
        elif isinstance(message, Config):
            config, feedback = message, feedback if message.settings["feedback"] else None
        elif isinstance(message, Feedback):
            feedback = message
        elif isinstance(message, Marker):
            markers.append(message.label)
        elif isinstance(message, Drift) and message.state is DriftState.RAISED:
            alerts[message.id] = message
        elif isinstance(message, Drift):
            alerts.pop(message.id, None)
    if held:
        held[3].extend(markers)
        yield held


def _numbers(values: Sequence[float | None]) -> bytes:
    """JSON's numbers are CSV's too, exact, and several times as fast to write as Python's."""
    return _encode(values)[1:-1].replace(b"null", b"")


def _cells(texts: Sequence[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(texts)
    return line.getvalue().removesuffix("\r\n").encode(errors="replace")


def as_csv_text(text: str) -> str:
    """The text, quoted if a spreadsheet would run it as a formula."""
    is_formula = text.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{text}" if is_formula else text
