"""How many pushed 4-channel headsets, each with a client, one core holds at a stated p99."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.load.contenders import Contender, service, skeleton
from benchmarks.load.fleet import Fleet, Outcome
from benchmarks.load.table import LoadTable

FLEETS = (1000, 1500, 2000, 2500, 3000, 4000, 5000, 6000)
CHUNK_ROWS = (64, 12)
SECONDS = 10
P99_LIMITS_MS = (5, 20, 100)


def main() -> None:
    """A capacity is the largest fleet that was tried and held, with no frame lost."""
    runs = LoadTable("Pushed headsets on one core; the skeleton does no signal processing")
    limits = [f"p99 under {limit_ms} ms" for limit_ms in P99_LIMITS_MS]
    capacities = Table("Server", "Chunk", *limits, title="Headsets on one core", box=box.SIMPLE)
    for contender in (service, skeleton):
        held = {rows: dict.fromkeys(P99_LIMITS_MS, f"under {FLEETS[0]}") for rows in CHUNK_ROWS}
        for n_headsets, rows, outcome in _grow(contender):
            runs.add(f"{n_headsets} in chunks of {rows}", contender.__name__, outcome)
            held[rows] |= {each: str(n_headsets) for each in P99_LIMITS_MS if _holds(outcome, each)}
        for rows, by_limit in held.items():
            capacities.add_row(contender.__name__, str(rows), *by_limit.values())
    runs.print()
    Console(width=120).print(capacities)


def _grow(
    contender: Callable[[int], AbstractContextManager[Contender]],
) -> Iterator[tuple[int, int, Outcome]]:
    """Run ever larger fleets with each size of chunk, until frames are late or lost."""
    holding = list(CHUNK_ROWS)
    for n_headsets in FLEETS:
        if not holding:
            return
        with contender(n_headsets) as server, Fleet(server.port, server.streams) as fleet:
            fleet.preload(3)
            for rows in list(holding):
                outcome = fleet.run(rows, SECONDS, server.process)
                yield n_headsets, rows, outcome
                if not _holds(outcome, max(P99_LIMITS_MS)):
                    holding.remove(rows)


def _holds(outcome: Outcome, p99_ms: float) -> bool:
    return not outcome.n_lost and outcome.percentile_ms(99) < p99_ms


if __name__ == "__main__":
    main()
