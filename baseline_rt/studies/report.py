"""A study's result, and how it looks in a terminal, as JSON and as one HTML page."""

import base64
import io
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, TypeAlias

import msgspec
import numpy as np
import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

import baseline_rt

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
MISSING = "–"

_PLOT_WIDTH_IN = 9.0
_PLOT_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#9aa4af",
    "axes.grid": True,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": "#e8ebee",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "baseline-rt",
    "text.parse_math": False,  # A dollar sign in a user's label is not a formula.
}

Cell: TypeAlias = str | int | float | None


@dataclass(frozen=True)
class Note:
    """A paragraph of plain text."""

    kind: ClassVar[str] = "note"
    text: str


@dataclass(frozen=True)
class Table:
    """Rows of cells. A float shows three significant digits; None and NaN show a dash."""

    kind: ClassVar[str] = "table"
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    in_terminal: bool = True
    """False keeps a long table for the HTML page alone."""

    @property
    def texts(self) -> list[list[str]]:
        """Every cell as it is shown."""
        return [[_cell_text(cell) for cell in row] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold figures, and so are set to the right."""
        rows = self.texts
        return [
            column > 0 and all(_is_figure(row[column]) for row in rows)
            for column in range(len(self.columns))
        ]


@dataclass(frozen=True)
class Plot:
    """A picture for the HTML page. `draw` fills an empty figure, and runs only for that page."""

    kind: ClassVar[str] = "plot"
    title: str
    draw: Callable[["Figure"], None]
    caption: str = ""
    height_in: float = 3.2

    def as_data_uri(self) -> str:
        """The picture as SVG. Inside an `img` element, nothing in it can run."""
        import matplotlib.style
        from matplotlib.figure import Figure

        svg = io.BytesIO()
        with matplotlib.style.context(["default", _PLOT_STYLE]), warnings.catch_warnings():
            # The browser sets the text, with its own fonts.
            warnings.filterwarnings("ignore", message="Glyph .* missing")
            figure = Figure(figsize=(_PLOT_WIDTH_IN, self.height_in), layout="constrained")
            self.draw(figure)
            figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
        return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


Part: TypeAlias = Note | Table | Plot


@dataclass(frozen=True)
class Report:
    """`parts` are for people and `data` is for programs. All text is plain, never markup."""

    title: str
    summary: str
    parts: Sequence[Part]
    data: Mapping[str, object]
    """JSON values, dataclasses, and NumPy arrays or scalars."""

    def to_json(self) -> str:
        """`data` as indented JSON, with null for NaN and infinity."""
        return msgspec.json.format(msgspec.json.encode(self.data, enc_hook=_to_builtin)).decode()

    def to_html(self) -> str:
        """One page that needs no other file and no network."""
        import jinja2

        pages = jinja2.Environment(
            loader=jinja2.PackageLoader("baseline_rt.studies"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        template = pages.get_template("report.html")
        return template.render(report=self, version=baseline_rt.__version__)

    def print(self) -> None:
        """Write the notes and tables to standard output."""
        console = Console()
        if not console.is_terminal:
            console.width = 160  # A pipe has no width, and the default would fold the figures.
        console.print(_plain(self.title), style="bold")
        console.print(_plain(self.summary))
        for part in self.parts:
            if isinstance(part, Note):
                console.print("", _plain(part.text), sep="\n")
            elif isinstance(part, Table) and part.in_terminal:
                _print_table(console, part)


def count_people(n_people: int) -> str:
    """`1 person`, or `9 people`."""
    return f"{n_people} {'person' if n_people == 1 else 'people'}"


def _print_table(console: Console, table: Table) -> None:
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, numeric in zip(table.columns, table.numeric, strict=True):
        grid.add_column(_plain(name), justify="right" if numeric else "left", overflow="fold")
    for row in table.texts:
        grid.add_row(*map(_plain, row))
    console.print("", _plain(table.title), sep="\n", style="bold")
    console.print(grid)
    if table.caption:
        console.print(_plain(table.caption), style="dim")


def _plain(text: str) -> Text:
    """Text that neither rich's markup nor a terminal's escape codes can act on."""
    return Text("".join(letter if letter.isprintable() else " " for letter in text).rstrip())


def _cell_text(cell: Cell) -> str:
    if not isinstance(cell, float | np.floating):
        return MISSING if cell is None else str(cell)
    if not math.isfinite(cell):
        return MISSING
    return f"{cell:,.0f}" if abs(cell) >= 99.95 else f"{cell:#.3g}"


def _is_figure(text: str) -> bool:
    return text in ("", MISSING) or text.lstrip("+-−<>≤≥ ")[:1].isdigit()


def _to_builtin(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise NotImplementedError(f"{type(value).__name__} is not a JSON value")
