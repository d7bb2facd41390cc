"""The service's CPU for a frame, over that of a skeleton which only moves the same messages."""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.load.contenders import Contender, service, skeleton
from benchmarks.load.fleet import HOP, Fleet

N_HEADSETS, N_ROUNDS = 1000, 4
WARM_S, ROUND_S = 0.25, 1.0
SOCKETS = {"two": 1, "one": 0}
"""A headset's sockets, and so how many listeners it has beside its sender."""


def main() -> None:
    """Each server is suspended but for its own rounds. A ratio is the median of the rounds'."""
    loads = [(skeleton, sockets, False) for sockets in SOCKETS]
    loads += [(service, sockets, is_indexed) for sockets in SOCKETS for is_indexed in (False, True)]
    with ExitStack() as stack:
        running = []
        for contender, sockets, is_indexed in loads:
            server = stack.enter_context(contender(N_HEADSETS))
            fleet = Fleet(server.port, server.streams, SOCKETS[sockets], is_indexed=is_indexed)
            stack.enter_context(fleet).preload(3)
            stack.enter_context(_suspended(server))
            running.append((server, fleet))
        rounds = [[_cpu_us(*each) for each in running] for _ in range(N_ROUNDS)]

    ratios = [f"Over the skeleton on {sockets}" for sockets in SOCKETS]
    title = f"CPU for a frame; {N_HEADSETS} headsets in chunks of {HOP}"
    table = Table("Server", "Sockets", "Sender", "µs", *ratios, title=title, box=box.SIMPLE)
    for row, (contender, sockets, is_indexed) in enumerate(loads):
        table.add_row(
            contender.__name__,
            sockets,
            "indexed" if is_indexed else "plain",
            f"{statistics.median(costs[row] for costs in rounds):.0f}",
            *(
                f"{statistics.median(costs[row] / costs[peer] for costs in rounds):.2f}"
                for peer in range(len(SOCKETS))
            ),
        )
    Console(width=120).print(table)


@contextmanager
def _suspended(server: Contender) -> Iterator[None]:
    server.process.suspend()
    try:
        yield
    finally:
        server.process.resume()


def _cpu_us(server: Contender, fleet: Fleet) -> float:
    server.process.resume()
    fleet.run(HOP, WARM_S, server.process)
    outcome = fleet.run(HOP, ROUND_S, server.process)
    streams = server.server.http.get("/streams").json() if server.server else []
    server.process.suspend()
    # A pause that is taken for a wrong rate would void the frames, and make them cheaper.
    advice = {stream["advice"] for stream in streams if stream["state"] == "streaming"} - {None}
    if outcome.n_lost or advice:
        raise RuntimeError(f"{outcome.n_lost} frames were lost. {' '.join(advice):.200}")
    return outcome.cpu_us_per_frame


if __name__ == "__main__":
    main()
