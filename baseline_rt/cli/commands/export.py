"""`baseline-rt export`."""

from pathlib import Path
from typing import Annotated

import typer

from baseline_rt.cli import options
from baseline_rt.cli.outputs import check_outputs, write_output
from baseline_rt.errors import InvalidInputError

app = typer.Typer()


@app.command()
def export(
    file: options.RecordingArgument,
    output: Annotated[Path, typer.Argument(metavar="OUT.bdf", help="The file to write.")],
    rate_hz: options.RateOption = None,
    channels: options.ChannelsOption = None,
    rename: options.RenameOption = None,
    board: options.BoardOption = None,
    stream: options.XdfStreamOption = None,
) -> None:
    """Convert a recording to BDF, for MNE, EEGLAB or EDFbrowser."""
    from baseline_rt.recordings.export import bdf_chunks

    if output.suffix.lower() != ".bdf":
        raise InvalidInputError(f"Expected a name that ends in .bdf, but got {output.name!r}.")
    check_outputs([file], [output])
    recording = options.read_with_options(file, rate_hz, channels, rename, board, stream)
    write_output(output, bdf_chunks(recording))
    typer.echo(f"Wrote {output}", err=True)
