"""`baseline-rt export`."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from baseline_rt.cli import options
from baseline_rt.cli.commands.people import DataDir, UrlOption, open_people
from baseline_rt.cli.compiling import warm_up_aloud
from baseline_rt.cli.outputs import check_outputs, write_output
from baseline_rt.errors import BaselineError, InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from baseline_rt.engine.recording import Recording
    from baseline_rt.recordings.bids import BidsWriter

app = typer.Typer()

_BIDS = "BIDS"


@app.command()
def export(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE OUT",
            help="A recording, and a .bdf or .fif to write. With --bids, recordings or folders.",
        ),
    ] = None,
    bids: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Add to this EEG-BIDS data set.", rich_help_panel=_BIDS),
    ] = None,
    person: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Take this person's stored recordings.", rich_help_panel=_BIDS
        ),
    ] = None,
    subject: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL",
            help="Make all the recordings runs of this subject.",
            show_default="the next number, for each file or for the person",
            rich_help_panel=_BIDS,
        ),
    ] = None,
    task: Annotated[
        str, typer.Option(metavar="LABEL", help="What was done.", rich_help_panel=_BIDS)
    ] = "unspecified",
    data_dir: DataDir = None,
    url: UrlOption = None,
    rate_hz: options.RateOption = None,
    channels: options.ChannelsOption = None,
    rename: options.RenameOption = None,
    board: options.BoardOption = None,
    stream: options.XdfStreamOption = None,
) -> None:
    """Convert recordings to BDF, FIF or EEG-BIDS, with their bad channels and bad spans."""
    files = files or []

    def read(file: Path) -> "Recording":
        recording = options.read_with_options(file, rate_hz, channels, rename, board, stream)
        warm_up_aloud()
        return recording

    if bids is None:
        if len(files) != 2 or person or subject:
            raise InvalidInputError("Expected export FILE OUT.bdf, or export FILE... --bids DIR.")
        _convert(files[0], files[1], read)
        return

    from baseline_rt.recordings.bids import BidsWriter, checked_label
    from baseline_rt.studies.datasets import recordings_in

    if bool(files) == (person is not None):
        raise InvalidInputError("Expected either recordings or --person NAME beside --bids.")
    writer = BidsWriter(bids, task)
    subject = None if subject is None else checked_label(subject, "--subject")
    if person is None:
        found = [recordings_in(f, [bids.resolve()]) if f.is_dir() else [f] for f in files]
        _add_all(writer, [file for each in found for file in each], subject, read)
        return
    _refuse_name(person, {"--subject": subject or "", "--task": task})
    with TemporaryDirectory() as folder:
        stored = _stored_recordings(person, data_dir, url, Path(folder))
        _add_all(writer, stored, subject or writer.new_subject(), read)


def _convert(file: Path, output: Path, read: Callable[[Path], "Recording"]) -> None:
    from baseline_rt.recordings.assessment import assess_for_export
    from baseline_rt.recordings.export import bdf_chunks

    if output.suffix.lower() not in (".bdf", ".fif"):
        raise InvalidInputError(
            f"Expected a name that ends in .bdf or .fif, but got {output.name!r}."
        )
    check_outputs([file], [output])
    recording = read(file)
    if output.suffix.lower() == ".bdf":
        write_output(output, bdf_chunks(recording, assess_for_export(recording)))
    else:
        # MNE splits a long recording into files that name each other, so their names must stay.
        with TemporaryDirectory(prefix=".", dir=output.parent) as folder:
            raw = recording.to_mne()
            for part in raw.save(Path(folder, output.name), fmt="double", verbose="error"):
                part.chmod(0o600)
                part.replace(output.with_name(part.name))
    typer.echo(f"Wrote {output}", err=True)


def _add_all(
    writer: "BidsWriter",
    files: list[Path],
    subject: str | None,
    read: Callable[[Path], "Recording"],
) -> None:
    """Only the printed lines link a file to its subject."""
    from baseline_rt.studies.progress import progress

    n_failed = 0
    for file in progress(files, "Exporting"):
        try:
            typer.echo(f"{file.name}: {writer.add(read(file), subject or writer.new_subject())}")
        except BaselineError as error:
            typer.echo(f"error: {file.name}: {error}", err=True)
            n_failed += 1
    if n_failed:
        raise typer.Exit(1)


def _refuse_name(person: str, labels: dict[str, str]) -> None:
    for option, label in labels.items():
        names = {"".join(filter(str.isalnum, part)) for part in (person, *person.split())}
        if label.casefold() in {name.casefold() for name in names if name}:
            raise InvalidInputError(f"{option} would put the person's name into the data set.")


def _stored_recordings(
    person: str, data_dir: Path | None, url: str | None, folder: Path
) -> list[Path]:
    """Copies in `folder`, oldest first, whether or not a service holds the data."""
    with open_people(data_dir, url) as backend:
        backend.export(person, zipped := folder / "person.zip")
    with zipfile.ZipFile(zipped) as archive:
        names = sorted(name for name in archive.namelist() if name.startswith("recordings/"))
        paths = [Path(archive.extract(name, folder)) for name in names]
    zipped.unlink()
    if not paths:
        raise NotFoundError(f'{person} has no recording. Open their stream with "record": true.')
    return paths
