"""Progress on standard error, which leaves standard output to the result."""

import time
from collections.abc import Collection, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")

_LINE_EVERY_S = 5.0


def progress(items: Collection[Item], label: str) -> Iterator[Item]:
    """Yield the items, with a bar in a terminal and an occasional line in a log."""
    console = Console(stderr=True)
    if console.is_terminal:
        yield from track(items, label, total=len(items), console=console, transient=True)
        return
    next_line_at = 0.0
    for n_done, item in enumerate(items):
        if time.monotonic() >= next_line_at:
            console.out(f"{label}: {n_done + 1} of {len(items)}", highlight=False)
            next_line_at = time.monotonic() + _LINE_EVERY_S
        yield item
