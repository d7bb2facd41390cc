"""How many pushed 4-channel headsets, each with a client, one core holds."""

from benchmarks.load.contenders import service, skeleton
from benchmarks.load.fleet import Fleet
from benchmarks.load.table import LoadTable

FLEETS = (1000, 2000, 3000, 4000, 5000, 6000)
CHUNK_ROWS = (64, 12)
SECONDS = 10
MAX_P99_MS = 100


def main() -> None:
    """Grow the fleet until frames are late or lost, for each size of chunk."""
    table = LoadTable("Pushed headsets on one core; the skeleton does no signal processing")
    for contender in (service, skeleton):
        holding = list(CHUNK_ROWS)
        for n_headsets in FLEETS:
            if not holding:
                break
            with contender(n_headsets) as server, Fleet(server.port, server.streams) as fleet:
                fleet.preload(3)
                for rows in list(holding):
                    outcome = fleet.run(rows, SECONDS, server.process)
                    table.add(f"{n_headsets} in chunks of {rows}", contender.__name__, outcome)
                    if outcome.n_lost or outcome.percentile_ms(99) > MAX_P99_MS:
                        holding.remove(rows)
    table.print()


if __name__ == "__main__":
    main()
