"""A calibration in the terminal: each prompt once, a progress bar, and the outcome in words."""

from collections.abc import Iterable

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from baseline_rt.cli.connection import printable
from baseline_rt.messages import Calibration, CalibrationState, SourceState, Status


def guide(messages: Iterable[Calibration | Status]) -> Calibration:
    """Show a calibration on stderr as it runs, and return its outcome."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    step = hindrance = None
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Ctrl-C cancels", total=1)
        for message in messages:
            if isinstance(message, Calibration):
                latest = message
                bar.update(task, completed=message.progress)
                if message.step != step and message.state == CalibrationState.RUNNING:
                    if step is not None:
                        console.bell()  # the wearer's eyes may be closed
                    step = message.step
                    console.print(printable(message.prompt), style="bold")
            if (now := _hindrance(message)) and now != hindrance:
                hindrance = now
                console.print(printable(now), style="yellow")
    console.bell()
    return latest


def describe_outcome(outcome: Calibration) -> str:
    """What came of a calibration, and which baseline now holds."""
    if outcome.state == CalibrationState.DONE:
        ending = f"{outcome.prompt} Saved as {' and '.join(outcome.baseline_ids)}."
    else:
        ending = outcome.prompt
    return f"{ending} {outcome.reason}" if outcome.reason else ending


def _hindrance(message: Calibration | Status) -> str | None:
    if isinstance(message, Calibration):
        return message.reason if message.state == CalibrationState.RUNNING else None
    if message.state == SourceState.STREAMING:
        return None
    return f"Waiting for signal. {message.advice or ''}"
