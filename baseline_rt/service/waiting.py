"""Lets a socket's handshake, which is a generator of the seconds to wait, await a coroutine."""

import asyncio
from collections.abc import Coroutine, Generator
from typing import Any, TypeVar

Result = TypeVar("Result")

_FIRST_POLL_S, _LONGEST_POLL_S = 0.001, 0.02


def awaited(work: Coroutine[Any, Any, Result]) -> Generator[float, None, Result]:
    """Yield the seconds to wait until `work` is done, then give its result."""
    task, wait_s = asyncio.create_task(work), _FIRST_POLL_S
    while not task.done():
        yield wait_s
        wait_s = min(1.5 * wait_s, _LONGEST_POLL_S)
    return task.result()
