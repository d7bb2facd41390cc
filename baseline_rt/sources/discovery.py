"""Device discovery: serial dongles, LSL outlets and the headsets that Cortex sees."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from pydantic import BaseModel

from baseline_rt.errors import BaselineError, SourceError
from baseline_rt.profiles import Profile, profiles
from baseline_rt.sources.brainflow.serial_ports import known_ports
from baseline_rt.sources.cortex.client import CortexOptions, open_cortex
from baseline_rt.sources.lsl.outlets import visible_outlets

CORTEX_S = 3.0
_NO_BLUETOOTH = (
    "Bluetooth is not searched. Open a stream with the headset's profile, and its driver looks."
)


class Found(BaseModel):
    """A discovered device, with the `device` and `address` that open it."""

    device: str | None
    """None for a serial port that no profile knows."""
    address: str
    description: str


class Discovery(BaseModel):
    """The profiles, what was found, and what could not be searched."""

    profiles: list[Profile]
    found: list[Found]
    notes: list[str]


def discover(serial_ports: Sequence[str] = ()) -> Discovery:
    """Search everywhere at once. Blocks for a second, and for three at most."""
    notes = [_NO_BLUETOOTH]
    known = list(profiles(notes.append).values())
    searches: list[Callable[[], Iterator[Found]]] = [
        partial(_on_serial_ports, known, serial_ports),
        _on_lsl,
        partial(_on_cortex, known),
    ]
    discovery = Discovery(profiles=known, found=[], notes=notes)
    with ThreadPoolExecutor(len(searches)) as pool:
        for search in [pool.submit(lambda each: list(each()), search) for search in searches]:
            try:
                discovery.found += search.result()
            except BaselineError as error:
                discovery.notes.append(str(error))
    return discovery


def cortex_headsets(options: CortexOptions) -> list[dict[str, Any]]:
    """The headsets that Cortex sees; raises `SourceError` with advice."""

    async def query() -> list[dict[str, Any]]:
        async with asyncio.timeout(CORTEX_S), open_cortex(options) as cortex:
            headsets = await cortex.ask("queryHeadsets")
            return [{"id": str(each["id"]), "status": str(each["status"])} for each in headsets]

    try:
        return asyncio.run(query())
    except TimeoutError:
        raise SourceError("Cortex did not answer. Restart EMOTIV Launcher.") from None


def _on_serial_ports(known: list[Profile], granted: Sequence[str]) -> Iterator[Found]:
    for port in known_ports(granted):
        devices: list[str | None] = [
            profile.id for profile in known if port.usb_id in profile.usb_ids
        ]
        for device in devices or [None]:
            yield Found(device=device, address=port.path, description=port.description)


def _on_lsl() -> Iterator[Found]:
    outlets = [outlet for outlet in visible_outlets() if outlet.is_eeg]
    for outlet in outlets:
        yield Found(
            device="lsl",
            address=outlet.address_among(outlets),
            description=f"{outlet.name}: {outlet.n_channels} columns at {outlet.rate_hz:g} Hz, "
            f"from {outlet.host}",
        )


def _on_cortex(known: list[Profile]) -> Iterator[Found]:
    options = CortexOptions()
    for headset in cortex_headsets(options) if options.has_credentials else []:
        models = (
            profile.id
            for profile in known
            if profile.driver == "cortex"
            and headset["id"].upper().startswith(profile.name_prefixes)
        )
        yield Found(
            device=next(models, None),
            address=headset["id"],
            description=f"Emotiv headset, {headset['status']}",
        )
