"""Starts NATS, PostgreSQL and replicas as real processes on loopback, for tests and benchmarks."""

import atexit
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import psycopg
import pytest

from tests.servers import Server, wait_for

PASSWORD = "not-for-the-log"
WEBHOOK_SECRET = "whsec_" + "c2VjcmV0" * 4
# Debian keeps both out of a user's PATH.
_PATH = os.pathsep.join(
    [os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
)
MISSING = [name for name in ("nats-server", "postgres") if not shutil.which(name, path=_PATH)]
needs_servers = pytest.mark.skipif(bool(MISSING), reason=f"install {' and '.join(MISSING)}")
BACK_ENDS = ["sqlite", pytest.param("postgresql", marks=needs_servers)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class _Daemon:
    """A server with a folder and a port of its own, which it keeps over restarts."""

    stop_signal, user = signal.SIGTERM, None

    def __init__(self):
        self.folder, self.port, self.process = Path(tempfile.mkdtemp()), free_port(), None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        self.process = self._run(*self._command())
        wait_for(lambda: self.process.poll() is not None or self._answers())
        assert self.process.poll() is None, (self.folder / "log").read_text()
        return self

    def stop(self, signal_number=None):
        self.process.send_signal(signal_number or self.stop_signal)
        self.process.wait(60)

    def _run(self, program, *args):
        command = [shutil.which(program, path=_PATH), *map(str, args)]
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(command, stdout=log, stderr=log, user=self.user, cwd="/")


class Nats(_Daemon):
    """With JetStream and a password, and otherwise as it comes."""

    def __init__(self):
        super().__init__()
        self.url, self.monitor_port = f"nats://lab:{PASSWORD}@127.0.0.1:{self.port}", free_port()

    def _command(self):
        where = "--addr", "127.0.0.1", "--port", self.port, "--http_port", self.monitor_port
        login = "--user", "lab", "--pass", PASSWORD
        return "nats-server", "--jetstream", "--store_dir", self.folder, *where, *login

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 5) as link:
            return link.recv(4) == b"INFO"


class Postgres(_Daemon):
    """No test cuts the power, so it does not wait for the disk unless it `syncs`."""

    stop_signal = signal.SIGINT
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # it refuses root

    def __init__(self, syncs=False):
        super().__init__()
        self._syncs = syncs
        (password := self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)
        login = "--username=lab", f"--pwfile={password}", "--auth=scram-sha-256"
        text = "--encoding=UTF8", "--no-locale"
        assert self._run("initdb", self.folder / "data", "--no-sync", *login, *text).wait() == 0

    def url(self, name="postgres"):
        return f"postgresql://lab:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        """The URL of an empty database."""
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'test_{uuid.uuid4().hex}')}")
        return self.url(name)

    def _command(self):
        where = "-h", "127.0.0.1", "-p", self.port, "-k", ""
        return "postgres", "-D", self.folder / "data", *where, *([] if self._syncs else ["-F"])

    def _answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True


@cache
def shared_postgres():
    """One server for all of this process's tests that do not stop it."""
    postgres = Postgres().start()
    atexit.register(postgres.__exit__)
    return postgres


class Cluster(ExitStack):
    """NATS, a database and a recordings folder. `replica` starts one more replica on them."""

    def __init__(self, folder, postgres=None):
        super().__init__()
        self.folder, self.recordings = Path(folder), Path(folder, "recordings")
        self.database = (postgres or shared_postgres()).new_database()
        self.nats = self.enter_context(Nats())
        self.options = ["--nats", self.nats.url, "--database", self.database]

    def replica(self, *args, **options):
        shared = "--recordings-dir", self.recordings
        folder = self.folder / f"replica-{uuid.uuid4().hex[:8]}"
        return self.enter_context(Server(folder, *self.options, *shared, *args, **options))


class Replica(Server):
    """Stands in for a `Server`, as the only replica of a cluster of its own."""

    def __init__(self, data_dir, *args, env=None, **options):
        self.cluster = cluster = Cluster(data_dir)
        shared = "--recordings-dir", cluster.recordings
        env = {"BASELINE_RT_WEBHOOK_SECRET": WEBHOOK_SECRET} | (env or {})
        super().__init__(data_dir, *cluster.options, *shared, *args, env=env, **options)

    def __exit__(self, *_):
        with self.cluster:
            super().__exit__()


class TwoReplicas(Replica):
    """Senders connect to a second replica, so this one forwards whatever else is asked of them."""

    def __init__(self, data_dir, *args, **options):
        super().__init__(data_dir, *args, **options)
        self.senders_end = self.cluster.replica(*args, **options)

    def connect(self, path, **options):
        return (self.senders_end if "/samples" in path else super()).connect(path, **options)
