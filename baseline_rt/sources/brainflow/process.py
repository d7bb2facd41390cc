"""Runs BrainFlow's child process from the event loop."""

import subprocess
import sys
from collections.abc import Callable, Generator
from contextlib import suppress

import msgspec

from baseline_rt.errors import SourceError
from baseline_rt.sources.brainflow import child as brainflow_child
from baseline_rt.sources.brainflow.child import BoardConfig, ChildMessage
from baseline_rt.sources.threads import iterate_in_thread

# -P keeps the working folder's files from shadowing libraries.
_COMMAND = [sys.executable, "-P", "-m", brainflow_child.__name__]


async def run_child(config: BoardConfig, handle: Callable[[ChildMessage], None]) -> None:
    """Handle a child's messages until it dies, which raises `SourceError`, or is stopped."""
    child = _spawn()
    parent_pipe = child.stdin
    assert parent_pipe

    def close_input() -> None:
        with suppress(OSError):
            parent_pipe.close()

    try:
        with suppress(OSError):  # It has died already, which its reader reports.
            parent_pipe.write(msgspec.json.encode(config) + b"\n")
            parent_pipe.flush()
        await iterate_in_thread(
            _messages(child), handle, close_input, join_s=config.release_s + 0.25
        )
    finally:
        child.kill()


def _spawn() -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            _COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
    except OSError as error:
        raise SourceError(f"BrainFlow's process could not start: {error.strerror}.") from None


def _messages(child: subprocess.Popen[bytes]) -> Generator[ChildMessage, None, None]:
    assert child.stdout
    decoder = msgspec.json.Decoder(ChildMessage)
    with child.stdout:
        for line in child.stdout:
            if line.endswith(b"\n"):  # A crash can cut the last one short.
                yield decoder.decode(line)
    raise SourceError(f"BrainFlow's process ended with code {child.wait()}, and is started again.")
