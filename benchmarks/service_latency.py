"""From a window's last sample to a client's frame: alone, to a crowd, and in a storm of saves."""

from benchmarks.load.contenders import service, skeleton
from benchmarks.load.fleet import Fleet
from benchmarks.load.table import LoadTable

N_CALIBRATING = 1000


def main() -> None:
    """Each load on the service, and those that need no engine on the skeleton too."""
    table = LoadTable("Latency; the skeleton does no signal processing")
    for load, n_clients, seconds in ("1 headset", 1, 50), ("1 headset, 500 clients", 500, 15):
        for contender in (service, skeleton):
            with contender(1) as server, Fleet(server.port, server.streams, n_clients) as fleet:
                fleet.preload(3)
                outcome = fleet.run(12, seconds, server.process)
                table.add(f"{load}, chunks of 12", contender.__name__, outcome)

    # They all send the same signal, so that they all finish within one hop.
    with service(N_CALIBRATING) as server, Fleet(server.port, server.streams, n_signals=1) as fleet:
        for stream in server.streams:
            server.server.http.post(f"/streams/{stream}/calibration", json={"seconds": 20})
        fleet.preload(19.5)
        outcome = fleet.run(64, 5, server.process)
        table.add(
            f"{outcome.n_calibrated} of {N_CALIBRATING} calibrations saved", "service", outcome
        )
    table.print()


if __name__ == "__main__":
    main()
