import re
import uuid

import pytest

from baseline_rt.sources.simulator import Simulator
from tests.servers import Server

ALLOWED_ORIGIN = "https://app.example"


@pytest.fixture(scope="session")
def _shared_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    with Server(folder, "--allow-origin", ALLOWED_ORIGIN, "--allow-lsl-output") as running:
        yield running


@pytest.fixture
def service(_shared_server):
    """A running service with no stream, which must get through the test with nothing to log."""
    logged = _shared_server.output
    yield _shared_server
    for stream in _shared_server.http.get("/streams").json():
        _shared_server.http.delete(f"/streams/{stream['id']}")
    news = _shared_server.output.removeprefix(logged)
    assert not re.search("ERROR|WARNING|Traceback", news), news


@pytest.fixture
def person():
    """A name that no other test has used."""
    return f"Zoë {uuid.uuid4().hex[:8]}"


@pytest.fixture
def muse():
    """Gives the next seconds of a simulated Muse."""
    simulator = Simulator(seed=1, blinks_per_minute=0)

    def read(seconds):
        return simulator.read(round(seconds * simulator.rate_hz))

    read.simulator = simulator
    return read
