"""`baseline-rt demo`."""

from typing import Annotated

import typer

from baseline_rt.cli import serving

app = typer.Typer()


@app.command()
def demo(
    person: serving.PersonOption = "demo",
    host: serving.HostOption = None,
    port: serving.PortOption = None,
    data_dir: serving.DataDirOption = None,
    browser: Annotated[bool, typer.Option(help="Open the dashboard in a browser.")] = True,
) -> None:
    """Try it without a headset: serve a simulated Muse, and open the dashboard."""
    from baseline_rt.service.options import ServiceOptions

    options = ServiceOptions.load(host=host, port=port, data_dir=data_dir)
    request = serving.stream_request(device="simulator", person=person)
    serving.run_service(options, request, is_demo=True, open_browser=browser)
