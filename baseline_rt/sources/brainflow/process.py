"""Running BrainFlow's child process from the event loop."""

import subprocess
import sys
from collections.abc import Callable, Generator
from contextlib import suppress

import msgspec

from baseline_rt.errors import SourceError
from baseline_rt.sources.brainflow import child as brainflow_child
from baseline_rt.sources.brainflow.child import Order, Report
from baseline_rt.sources.threads import relay

# -P keeps the working folder's files from shadowing libraries.
_COMMAND = [sys.executable, "-P", "-m", brainflow_child.__name__]


async def run_child(order: Order, handle: Callable[[Report], None]) -> None:
    """Handle a child's reports until it dies, which raises `SourceError`, or is stopped."""
    child = _spawn()
    orders = child.stdin
    assert orders

    def dismiss() -> None:
        with suppress(OSError):
            orders.close()

    try:
        with suppress(OSError):  # It has died already, which its reader reports.
            orders.write(msgspec.json.encode(order) + b"\n")
            orders.flush()
        await relay(_reports(child), handle, dismiss, join_s=order.release_s + 0.25)
    finally:
        child.kill()


def _spawn() -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            _COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
    except OSError as error:
        raise SourceError(f"BrainFlow's process could not start: {error.strerror}.") from None


def _reports(child: subprocess.Popen[bytes]) -> Generator[Report, None, None]:
    assert child.stdout
    decoder = msgspec.json.Decoder(Report)
    with child.stdout:
        for line in child.stdout:
            if line.endswith(b"\n"):  # A crash can cut the last one short.
                yield decoder.decode(line)
    raise SourceError(f"BrainFlow's process ended with code {child.wait()}, and is started again.")
