"""Starting a replica, and copying a data folder into its database."""

import shutil
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from baseline_rt.store.store import Store
from tests.clusters import PASSWORD, WEBHOOK_SECRET, Cluster, free_port, needs_servers
from tests.receivers import Receiver
from tests.resilience.rig import signal_of, state
from tests.servers import START_TIMEOUT_S, wait_for
from tests.store.samples import fill, members

pytestmark = needs_servers
FORMAT_2 = Path(__file__).parents[1] / "fixtures" / "format2" / "store.sqlite3"


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path / "cluster") as cluster:
        yield cluster


def run(*words):
    command = [sys.executable, "-m", "baseline_rt", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=START_TIMEOUT_S)


def test_a_replica_that_cannot_start_says_why_in_one_line_with_no_password(cluster):
    nats, database, closed = cluster.nats.url, cluster.database, f"127.0.0.1:{free_port()}"
    cases = [
        (nats, None, "both --nats and --database"),
        (f"nats://lab:{PASSWORD}@{closed}", database, "NATS with JetStream cannot be reached"),
        (nats.replace("lab:", "nobody:"), database, "Authorization"),
        (nats.replace("lab:", "lab:a@b/"), database, "percent-encoded"),
        (nats, f"postgresql://lab:{PASSWORD}@{closed}/x", "PostgreSQL cannot be reached"),
        (nats, database.replace("lab:", "lab:wrong"), "password authentication failed"),
        (nats, database.replace("lab:", "lab:a@"), "percent-encoded"),
        (nats, database.replace("postgresql", "mysql"), "like postgresql://"),
    ]
    for nats_url, database_url, words in cases:
        more = ["--database", database_url] if database_url else []
        result = run("serve", "--port", 0, "--nats", nats_url, *more)
        line, *more_lines = result.stderr.splitlines()
        assert more_lines == []
        assert (result.returncode, words in line, PASSWORD in line) == (1, True, False), line


def test_another_programs_database_is_left_as_it_is(cluster):
    with psycopg.connect(cluster.database) as database:
        database.execute("CREATE TABLE notes (note text)")
    assert "another program's tables" in run("serve", "--port", 0, *cluster.options).stderr


def test_a_replica_with_a_device_starts_again_at_once_after_a_kill(cluster):
    replica = cluster.replica("--device", "simulator")
    replica.kill()
    assert state(replica.start(), "default")["device"] == "simulator"
    assert (
        "Another replica runs"
        in run("serve", "--port", 0, "--device", "simulator", *cluster.options).stderr
    )


def test_a_copied_folder_carries_on_in_the_cluster(cluster, tmp_path):
    shutil.copy(FORMAT_2, tmp_path)
    with Store(tmp_path) as store:
        fill(store, "Ana")
    copy = "people", "copy", "--data-dir", tmp_path, "--database", cluster.database
    assert "--recordings-dir" in run(*copy).stderr
    assert "Zoë" in run(*copy, "--recordings-dir", cluster.recordings).stdout
    assert "holds people already" in run(*copy, "--recordings-dir", cluster.recordings).stderr
    hook = cluster.enter_context(Receiver())
    env = {"BASELINE_RT_WEBHOOK_SECRET": WEBHOOK_SECRET}
    replica = cluster.replica("--webhook", hook.url, env=env)
    assert [each["channels"] for each in state(replica, "kept")["alerts"]] == [["TP10"], ["AF7"]]
    assert len(replica.http.get("/people/Zoë/tokens").json()) == 1
    wait_for(lambda: "calibration.done" in [each["type"] for each in hook.events()])
    # New rows must get numbers that the copied ones have not taken.
    assert replica.calibrate(replica.open(person="new"), signal_of(40))["state"] == "done"
    exports = tmp_path / "folder.zip", tmp_path / "cluster.zip"
    run("people", "export", "Ana", exports[0], "--data-dir", tmp_path)
    run("people", "export", "Ana", exports[1], "--url", replica.url)
    assert members(exports[0].read_bytes()) == members(exports[1].read_bytes())
