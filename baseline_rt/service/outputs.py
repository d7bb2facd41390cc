"""Features, reliability and alerts over LSL and OSC, and who may ask for that."""

import asyncio
from typing import Protocol

from baseline_rt.messages import Message
from baseline_rt.service.options import ServiceOptions, is_loopback
from baseline_rt.service.refusals import ForbiddenError
from baseline_rt.service.schemas import Outputs


class Output(Protocol):
    """Somewhere that a stream's messages go."""

    failure: str | None
    """Why the last message could not be sent, if it could not."""

    def send(self, message: Message) -> None:
        """Pass on what this output carries of a message. It neither blocks nor raises."""

    async def close(self) -> None:
        """Let go of sockets and threads."""


def check_allowed(outputs: Outputs, options: ServiceOptions) -> None:
    """Raise `ForbiddenError` if data would leave this machine without the operator's consent."""
    if outputs.lsl and not options.allow_lsl_output:
        raise ForbiddenError(
            "Any machine on the network can read an LSL outlet, so the service must be started "
            "with --allow-lsl-output."
        )
    host = outputs.osc.host if outputs.osc else None
    if host is not None and not is_loopback(host) and host not in options.allow_osc_host:
        raise ForbiddenError(
            f"OSC goes only to this machine, not to {host!r}, unless the service is started with "
            "--allow-osc-host for that host."
        )


async def open_outputs(stream_id: str, outputs: Outputs, opened: list[Output]) -> None:
    """Add each output to `opened`, where it can be closed even if a later one fails."""
    if outputs.osc:
        from baseline_rt.service.osc_output import OscOutput

        opened.append(await asyncio.to_thread(OscOutput, stream_id, outputs.osc))
    if outputs.lsl:
        from baseline_rt.service.lsl_output import LslOutput

        opened.append(await asyncio.to_thread(LslOutput, stream_id))
