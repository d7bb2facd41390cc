"""`baseline-rt calibrate`: guide a wearer through a calibration from the terminal."""

from typing import Annotated

import typer

from baseline_rt.cli.connection import StreamArgument, UrlOption, choose_stream, printable
from baseline_rt.cli.reporting import JsonOption

app = typer.Typer()
_INTERRUPTED = 130


@app.command()
def calibrate(
    stream: StreamArgument = None,
    seconds: Annotated[float | None, typer.Option(help="One step of this length.")] = None,
    protocol: Annotated[
        str | None, typer.Option(help="quick, standard (the default) or eyes_open_closed.")
    ] = None,
    url: UrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Learn the wearer's baseline on a running stream. Ctrl-C cancels; exits 0 only if done."""
    import msgspec

    from baseline_rt.cli.calibration_view import describe_outcome, guide
    from baseline_rt.client import Client
    from baseline_rt.messages import CalibrationState

    with Client(url) as client:
        stream = stream or choose_stream(client)
        try:
            outcome = guide(client.calibration_progress(stream, seconds=seconds, protocol=protocol))
            exit_code = 0 if outcome.state == CalibrationState.DONE else 1
        except KeyboardInterrupt:
            outcome, exit_code = client.cancel_calibration(stream), _INTERRUPTED
    typer.echo(msgspec.json.encode(outcome) if as_json else printable(describe_outcome(outcome)))
    raise typer.Exit(exit_code)
