"""Tells the user why a first run takes longer."""

import typer


def warm_up_aloud() -> None:
    """Load the kernels, saying so on stderr if they must be compiled first."""
    from baseline_rt.engine.warmup import warm_up

    notice = "Compiling the signal kernels. This happens once, and takes up to a minute."
    warm_up(lambda: typer.echo(notice, err=True))
