import pytest

from baseline_rt.client import Client
from tests.servers import Server


@pytest.fixture(scope="session")
def _guarded_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("client"), token="s3cret/+=") as running:
        yield running


@pytest.fixture
def server(_guarded_server, monkeypatch):
    """A service with a token and no stream, which the environment points to."""
    monkeypatch.setenv("BASELINE_RT_URL", _guarded_server.url)
    monkeypatch.setenv("BASELINE_RT_TOKEN", _guarded_server.token)
    yield _guarded_server
    for stream in _guarded_server.http.get("/streams").json():
        _guarded_server.http.delete(f"/streams/{stream['id']}")


@pytest.fixture
def client(server):
    with Client() as client:
        yield client
