"""`baseline-rt devices`: the headset profiles, and what is in reach."""

import typer

from baseline_rt.cli.reporting import JsonOption

app = typer.Typer()


@app.command()
def devices(as_json: JsonOption = False) -> None:
    """List the headset profiles, and the dongles, LSL outlets and Emotiv headsets in reach."""
    from rich.console import Console
    from rich.table import Table

    from baseline_rt.sources.discovery import discover

    discovery = discover()
    if as_json:
        typer.echo(discovery.model_dump_json().encode())
        return
    console = Console(markup=False, emoji=False, highlight=False)
    known = Table("Device", "Maker", "Headset", "Channels", "Hz", "Driver", box=None)
    for each in discovery.profiles:
        n_channels, rate = str(len(each.channels)), f"{each.rate_hz:g}"
        known.add_row(each.id, each.maker, each.title, n_channels, rate, each.driver)
    console.print(known, "\nThe devices lsl, simulator and push need no profile.\n")
    found = Table("In reach", "Address", "Description", box=None)
    found.columns[1].overflow = "fold"
    for unit in discovery.found:
        found.add_row(unit.device or "unknown", *map(_printable, (unit.address, unit.description)))
    console.print(found if discovery.found else "Nothing was found in reach.")
    console.print(*discovery.notes, sep="\n")


def _printable(text: str) -> str:
    """Anyone on the network can name an outlet, and a terminal obeys escape codes."""
    return "".join(filter(str.isprintable, text))
