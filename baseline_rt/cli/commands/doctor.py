"""`baseline-rt doctor`: is this computer ready for a headset?"""

from pathlib import Path
from typing import Annotated

import typer

from baseline_rt.cli.reporting import JsonOption

app = typer.Typer()

_STYLES = {"ok": "green", "note": "yellow", "problem": "bold red"}


@app.command()
def doctor(
    port: Annotated[int | None, typer.Option(help="The port that `serve` will use.")] = None,
    data_dir: Annotated[Path | None, typer.Option(help="The folder that `serve` will use.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Check libraries, ports and permissions, and say what to do. Exits with 1 on a problem."""
    import msgspec
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from baseline_rt.service.options import ServiceOptions
    from baseline_rt.sources.checkup import check_all
    from baseline_rt.store.folder import default_folder

    options = ServiceOptions.load(port=port, data_dir=data_dir)
    checks = list(check_all(options.port, options.data_dir or default_folder()))
    if as_json:
        typer.echo(msgspec.json.encode(checks))
    else:
        table = Table("", "", "", box=None, show_header=False)
        table.columns[2].overflow = "fold"
        for check in checks:
            table.add_row(Text(check.state, _STYLES[check.state]), check.name, Text(check.detail))
        Console().print(table)
    raise typer.Exit(any(check.state == "problem" for check in checks))
