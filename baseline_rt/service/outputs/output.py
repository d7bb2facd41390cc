"""Features, reliability and alerts over LSL and OSC, and who may ask for that."""

from collections.abc import Iterator
from typing import Protocol

from baseline_rt.api import Outputs
from baseline_rt.messages import Feedback, Frame, Message
from baseline_rt.service.errors import ForbiddenError
from baseline_rt.service.options import ServiceOptions, is_loopback

FEEDBACK_FIELDS = ["power_db", "value", "threshold", "reward", "held"]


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


def vectors(message: Frame | Feedback) -> Iterator[tuple[str, list[float]]]:
    """What goes out of a message, by name."""
    if isinstance(message, Feedback):
        yield "feedback", [float(getattr(message, field)) for field in FEEDBACK_FIELDS]
        return
    yield "reliability", [message.reliability, float(message.usable)]
    for name in ("quality", "features", "zscores", "relative", "aligned"):
        if (values := getattr(message, name)) is not None:
            yield name, values
