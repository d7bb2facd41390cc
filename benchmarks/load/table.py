"""The table that the load benchmarks print."""

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.load.fleet import Outcome


class LoadTable:
    """A row for each run. CPU is the server's whole process, as a share of one core."""

    def __init__(self, title: str) -> None:
        columns = "Load", "Server", "p50 ms", "p99 ms", "Lost", "CPU %", "CPU µs/frame", "Late ms"
        caption = "Late: how far the load fell behind its schedule, at worst."
        self._table = Table(*columns, title=title, caption=caption, box=box.SIMPLE)

    def add(self, load: str, server: str, outcome: Outcome) -> None:
        self._table.add_row(
            load,
            server,
            f"{outcome.percentile_ms(50):.2f}",
            f"{outcome.percentile_ms(99):.2f}",
            str(outcome.n_lost),
            f"{100 * outcome.cpu_s / outcome.seconds:.1f}",
            f"{outcome.cpu_us_per_frame:.0f}",
            f"{outcome.late_ms:.0f}",
        )

    def print(self) -> None:
        Console(width=120).print(self._table)
