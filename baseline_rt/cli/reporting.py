"""The options that every study shares, and the delivery of its report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from baseline_rt.cli.outputs import write_output

if TYPE_CHECKING:
    from baseline_rt.studies.report import Report


def _check_page(page: Path | None) -> Path | None:
    """Refuse now what would otherwise fail, or overwrite a recording, after a long study."""
    if page is None:
        return None
    if page.suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter(f"expected a name that ends in .html, but got {page.name!r}")
    if not page.parent.is_dir():
        raise typer.BadParameter(f"the folder {str(page.parent)!r} does not exist")
    return page


JsonOption: TypeAlias = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ReportOption: TypeAlias = Annotated[
    Path | None,
    typer.Option(
        "--report",
        metavar="FILE.html",
        dir_okay=False,
        callback=_check_page,
        help="Also write a self-contained page with plots.",
    ),
]
SeedOption: TypeAlias = Annotated[
    int, typer.Option(min=0, max=2**31, help="Seed of every random choice.")
]


def deliver(report: "Report", as_json: bool, page: Path | None) -> None:
    """Write a report's HTML page if one was asked for, and print it.

    Neither a closed pipe nor a full disk costs the other copy.
    """
    try:
        if page is not None:
            write_output(page, [report.to_html().encode()])
            typer.echo(f"Wrote {page}", err=True)
    finally:
        if as_json:
            write_output(None, [report.to_json().encode(), b"\n"])
        else:
            report.print()
