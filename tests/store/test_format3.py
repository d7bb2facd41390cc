"""Stores of format 3, made from simulated signal. Every later version must open these very files.

Baselines, recordings, exports and engine snapshots are still of their earlier formats.
"""

import asyncio
import shutil
from pathlib import Path

import nats
import psycopg

from tests.clusters import Cluster, needs_servers
from tests.resilience.rig import state, stored_ids
from tests.servers import Server, read_until

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format3"


def test_a_service_carries_on_from_the_file(tmp_path):
    shutil.copy(FIXTURES / "store.sqlite3", tmp_path)
    with Server(tmp_path) as server:
        stream = state(server, "kept")
        assert stream["baseline_id"] in stored_ids(server, "Zoë")
    assert [alert["channels"] for alert in stream["alerts"]] == [["TP10"], ["AF7"]]


@needs_servers
def test_a_replica_carries_on_from_the_database_and_the_snapshot(tmp_path):
    """It was stopped after 45 s of an indexed sender, with TP9 flat and a calibration running."""

    async def put_snapshot(url):
        connection = await nats.connect(url)
        bucket = await connection.jetstream().create_key_value(bucket="baseline-rt-snapshots")
        await bucket.put("kept", snapshot)
        await connection.close()

    snapshot = (FIXTURES / "nats-snapshot.bin").read_bytes()
    with Cluster(tmp_path) as cluster:
        with psycopg.connect(cluster.database) as database:
            database.execute((FIXTURES / "postgres.sql").read_bytes())
        asyncio.run(put_snapshot(cluster.nats.url))
        replica = cluster.replica()
        stream = state(replica, "kept")
        assert {stream["baseline_id"]} == stored_ids(replica, "Zoë")
        with replica.connect("/streams/kept/samples?indexed=true") as sender:
            assert read_until(sender, type="ack")[-1]["next"] == 45 * 256
    assert (stream["t"], stream["calibration"]["state"]) == (45, "running")
    assert [alert["channels"] for alert in stream["alerts"]] == [["TP9"]]
