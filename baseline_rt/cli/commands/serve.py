"""`baseline-rt serve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from baseline_rt.cli import serving
from baseline_rt.cli.options import (
    AlignmentOption,
    BoardOption,
    RateOption,
    RenameOption,
    SetOption,
    XdfStreamOption,
    read_with_options,
    settings_changes,
)
from baseline_rt.errors import InvalidInputError

app = typer.Typer()


def _stream(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="The stream `default`", **more)


def _access(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Access and limits", **more)


def _cluster(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="As one of several replicas", **more)


@app.command()
def serve(
    host: serving.HostOption = None,
    port: serving.PortOption = None,
    data_dir: serving.DataDirOption = None,
    device: Annotated[str | None, _stream("A headset profile, lsl or simulator.")] = None,
    address: Annotated[str | None, _stream("Its port, Bluetooth address or outlet.")] = None,
    via: Annotated[str | None, _stream("Take a profile's signal from lsl or simulator.")] = None,
    channels: Annotated[str | None, _stream("The channels to keep, with commas.")] = None,
    replay: Annotated[Path | None, _stream("Play this recording as if it were live.")] = None,
    speed: Annotated[float, _stream("The pace of a replay or the simulator.")] = 1.0,
    loop: Annotated[bool, _stream("Repeat the replay.")] = False,
    person: Annotated[str | None, _stream("Who wears the headset.")] = None,
    baseline: Annotated[str | None, _stream("A stored baseline's id.")] = None,
    condition: Annotated[str | None, _stream("Such as eyes_open or eyes_closed.")] = None,
    markers: Annotated[str | None, _stream("An LSL outlet of markers.")] = None,
    record: Annotated[bool | None, _stream("Keep the raw signal in the data folder.")] = None,
    lsl_output: Annotated[bool, _stream("Publish features over LSL.")] = False,
    osc_output: Annotated[str | None, _stream("Send OSC there.", metavar="HOST:PORT")] = None,
    alignment: AlignmentOption = None,
    settings: SetOption = None,
    token: Annotated[
        str | None, _access("Required of clients; BASELINE_RT_TOKEN hides it.")
    ] = None,
    allow_origin: Annotated[list[str] | None, _access("Let in pages of this origin.")] = None,
    allow_osc_host: Annotated[list[str] | None, _access("Let OSC go to this host.")] = None,
    allow_lsl_output: Annotated[bool | None, _access("Let clients ask for LSL output.")] = None,
    serial_port: Annotated[list[str] | None, _access("Let clients open this port too.")] = None,
    max_streams: Annotated[int | None, _access("Refuse more.", show_default="3000")] = None,
    max_sockets: Annotated[int | None, _access("Refuse more.", show_default="10000")] = None,
    webhook: Annotated[
        str | None, _access("Post alerts and calibration outcomes there.", metavar="URL")
    ] = None,
    nats: Annotated[str | None, _cluster("BASELINE_RT_NATS hides it.", metavar="URL")] = None,
    database: Annotated[
        str | None, _cluster("PostgreSQL's; BASELINE_RT_DATABASE hides it.", metavar="URL")
    ] = None,
    recordings_dir: Annotated[Path | None, _cluster("A folder that all replicas share.")] = None,
    machine: Annotated[
        str | None, _cluster("Where its headsets are plugged in.", show_default="the host name")
    ] = None,
    rate_hz: RateOption = None,
    rename: RenameOption = None,
    board: BoardOption = None,
    stream: XdfStreamOption = None,
) -> None:
    """Run the service. With --device or --replay, it opens the stream `default`."""
    from baseline_rt.service.options import ServiceOptions

    osc = _osc_target(osc_output) if osc_output else None
    options = ServiceOptions.load(
        host=host,
        port=port,
        data_dir=data_dir,
        token=token,
        allow_origin=allow_origin,
        allow_osc_host=[*(allow_osc_host or ()), osc["host"]] if osc else allow_osc_host,
        allow_lsl_output=lsl_output or allow_lsl_output,
        serial_port=serial_port,
        max_streams=max_streams,
        max_sockets=max_sockets,
        webhook=webhook,
        nats=nats,
        database=database,
        recordings_dir=recordings_dir,
        machine=machine,
        device=device,
        address=address,
        replay=replay,
        person=person,
        record=record,
    )
    picked = [name.strip() for name in channels.split(",")] if channels else None
    fields = {
        "address": options.address,
        "via": via,
        "channels": picked,
        "person": options.person,
        "baseline": baseline,
        "condition": condition,
        "settings": settings_changes(alignment, settings),
        "markers": markers,
        "record": options.record,
        "outputs": {"lsl": lsl_output, "osc": osc} if lsl_output or osc else None,
    }
    if options.device and options.replay:
        raise InvalidInputError("Give either --device or --replay, not both.")
    if options.replay:
        from baseline_rt.service.streams.manager import ReplayRequest

        recording = read_with_options(options.replay, rate_hz, channels, rename, board, stream)
        playback = ReplayRequest(recording, speed, loop)
        serving.run_service(options, serving.stream_request(device="replay", **fields), playback)
    elif loop or rename or board is not None or stream:
        raise InvalidInputError("--loop, --rename, --board and --stream go with --replay.")
    elif options.device:
        request = serving.stream_request(
            device=options.device, rate_hz=rate_hz, speed=speed, **fields
        )
        serving.run_service(options, request)
    elif given := [name for name, value in fields.items() if value]:
        raise InvalidInputError(f"The stream's {given[0]} was given, but no --device or --replay.")
    else:
        serving.run_service(options, None)


def _osc_target(text: str) -> dict[str, str]:
    host, _, port = text.rpartition(":")
    return {"host": host.strip("[]") or "127.0.0.1", "port": port}
