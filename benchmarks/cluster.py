"""What a replica costs beside a single process, its load on both servers, and its failover."""

import asyncio
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus

import httpx
import psutil
import psycopg
from rich import box
from rich.console import Console
from rich.table import Table
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from baseline_rt.client.subscription import FIRST_RETRY_S
from baseline_rt.service.streams.tasks import SAVE_EVERY_S
from benchmarks.load.contenders import Contender, service
from benchmarks.load.fleet import HOP, Fleet
from tests.clusters import Cluster, Postgres

N_HEADSETS, N_ROUNDS = 1000, 2
SENDERS = {
    "plain": (False, {}),
    "indexed": (True, {}),
    "indexed, persistent": (True, {"persistent": True}),
}
FAILOVERS = (10, 100, 300, 1000)


def main() -> None:
    with Postgres(syncs=True) as postgres:
        _steady(postgres)
        _failover(postgres)


@contextmanager
def _cluster(postgres: Postgres) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory() as folder, Cluster(folder, postgres) as cluster:
        yield cluster


def _steady(postgres: Postgres) -> None:
    """A round is one whole cycle of the periodic saves. The two servers take turns."""
    title = f"CPU for a frame, µs; {N_HEADSETS} headsets in chunks of {HOP}, each with a client"
    cpu = Table("Sender", "One process", "Replica", "Ratio", title=title, box=box.SIMPLE)
    loads = {}
    for name, (is_indexed, request) in SENDERS.items():
        with _cluster(postgres) as cluster, ExitStack() as stack:
            running = []
            for options in [], cluster.options:
                server = stack.enter_context(service(N_HEADSETS, *options, **request))
                fleet = Fleet(server.port, server.streams, is_indexed=is_indexed)
                stack.enter_context(fleet).preload(3)
                running.append((server, fleet))
            rounds = [
                [_round(*each, cluster, postgres) for each in running] for _ in range(N_ROUNDS)
            ]
            alone_us, replica_us = (statistics.mean(r[n][0] for r in rounds) for n in (0, 1))
            cpu.add_row(
                name, f"{alone_us:.0f}", f"{replica_us:.0f}", f"{replica_us / alone_us:.2f}"
            )
            loads[name] = rounds[-1][1][1]
    loads["indexed, client elsewhere"] = _with_clients_elsewhere(postgres, cpu)
    load = Table("A second", *loads, title="One stream's load on the servers", box=box.SIMPLE)
    for measure in loads["plain"]:
        load.add_row(measure, *(f"{each[measure]:.3g}" for each in loads.values()))
    Console(width=120).print(cpu, load)


def _with_clients_elsewhere(postgres: Postgres, cpu: Table) -> dict[str, float]:
    n_headsets = N_HEADSETS // 2
    with _cluster(postgres) as cluster, service(n_headsets, *cluster.options) as server:
        door = cluster.replica()
        with Fleet(server.port, server.streams, is_indexed=True, clients_port=door.port) as fleet:
            fleet.preload(3)
            before_s = _cpu_s(door.process.pid)
            cpu_us, load = _round(server, fleet, cluster, postgres)
            door_us = (
                1e6 * (_cpu_s(door.process.pid) - before_s) / (4 * n_headsets * (SAVE_EVERY_S + 2))
            )
    cpu.add_row("indexed, client elsewhere", "", f"{cpu_us:.0f} + {door_us:.0f} there", "")
    return load


def _round(
    server: Contender, fleet: Fleet, cluster: Cluster, postgres: Postgres
) -> tuple[float, dict[str, float]]:
    fleet.run(HOP, 2, server.process)
    before = _counters(cluster, postgres)
    outcome = fleet.run(HOP, SAVE_EVERY_S, server.process)
    (counts := _counters(cluster, postgres)).subtract(before)
    if outcome.n_lost:
        raise RuntimeError(f"{outcome.n_lost} frames were lost.")
    stream_s = outcome.seconds * len(server.streams)
    return outcome.cpu_us_per_frame, {name: count / stream_s for name, count in counts.items()}


def _counters(cluster: Cluster, postgres: Postgres) -> Counter[str]:
    nats = httpx.get(f"http://127.0.0.1:{cluster.nats.monitor_port}/varz", trust_env=False).json()
    with psycopg.connect(cluster.database) as database:
        n_commits, wal_bytes, n_rows = database.execute(
            "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::int8,"
            " (pg_current_wal_lsn() - '0/0')::int8, (SELECT last_value FROM summaries_row_seq)"
        ).fetchone()
    return Counter(
        {
            "NATS messages": nats["in_msgs"],
            "NATS bytes": nats["in_bytes"],
            "NATS CPU, µs": 1e6 * _cpu_s(cluster.nats.process.pid),
            "PostgreSQL rows": n_rows,
            "PostgreSQL commits": n_commits,
            "PostgreSQL WAL bytes": wal_bytes,
            "PostgreSQL CPU, µs": 1e6 * _cpu_s(postgres.process.pid),
        }
    )


def _cpu_s(pid: int) -> float:
    """With its children's, whether they run or have ended."""
    total_s = 0.0
    for process in psutil.Process(pid), *psutil.Process(pid).children():
        with suppress(psutil.NoSuchProcess):
            total_s += sum(process.cpu_times()[:4])
    return total_s


def _failover(postgres: Postgres) -> None:
    title = "Seconds from a replica's end until one other has taken its senders: median, last"
    table = Table("Streams", "SIGKILL", "SIGTERM", title=title, box=box.SIMPLE)
    for n_streams in FAILOVERS:
        cells = []
        for end in "kill", "terminate":
            with _cluster(postgres) as cluster, service(n_streams, *cluster.options) as server:
                survivor = cluster.replica()
                waits_s = asyncio.run(_resume_all(server, end, survivor.port))
            cells.append(f"{statistics.median(waits_s):.1f}, {max(waits_s):.1f}")
        table.add_row(str(n_streams), *cells)
    Console(width=120).print(table)


async def _resume_all(server: Contender, end: str, survivors_port: int) -> list[float]:
    async def sender(port: int, stream: str):
        url = f"ws://127.0.0.1:{port}/v1/streams/{stream}/samples?indexed=true"
        socket = await connect(url, proxy=None, open_timeout=120)
        await socket.recv()
        return socket

    async def resume(socket, stream: str) -> float:
        await socket.wait_closed()
        while True:
            try:
                await sender(survivors_port, stream)
                return time.monotonic() - ended_at
            except InvalidStatus as refusal:  # the clients try again too
                if refusal.response.status_code != HTTPStatus.SERVICE_UNAVAILABLE:
                    raise
                await asyncio.sleep(FIRST_RETRY_S)

    sockets = [await sender(server.port, stream) for stream in server.streams]
    ended_at = time.monotonic()
    getattr(server.process, end)()
    return await asyncio.gather(*map(resume, sockets, server.streams))


if __name__ == "__main__":
    main()
