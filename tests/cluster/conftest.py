import pytest

from tests.clusters import MISSING, PASSWORD, WEBHOOK_SECRET, Cluster, Postgres
from tests.receivers import Receiver

TOKEN = "secret"


class Pair(Cluster):
    """Two replicas with a token and a webhook, and a PostgreSQL that a test may stop."""

    def __init__(self, folder, postgres):
        super().__init__(folder, postgres)
        self.postgres, self.hook = postgres, self.enter_context(Receiver())
        env = {"BASELINE_RT_WEBHOOK": self.hook.url, "BASELINE_RT_WEBHOOK_SECRET": WEBHOOK_SECRET}
        self.a, self.b = (self.replica("--machine", name, token=TOKEN, env=env) for name in "ab")


@pytest.fixture(scope="module")
def _pair(tmp_path_factory):
    if MISSING:
        pytest.skip(f"install {' and '.join(MISSING)}")
    with Postgres() as postgres, Pair(tmp_path_factory.mktemp("cluster"), postgres) as pair:
        yield pair


@pytest.fixture
def pair(_pair):
    """A test may leave a replica dead. Neither may log a traceback or a password."""
    yield _pair
    for replica in _pair.a, _pair.b:
        assert "Traceback" not in replica.output, replica.output
        assert PASSWORD not in replica.output
        if replica.process.poll() is not None:
            replica.start()
    for stream in _pair.a.http.get("/streams").json():
        _pair.a.http.delete(f"/streams/{stream['id']}")
