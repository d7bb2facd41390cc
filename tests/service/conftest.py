import re
import uuid

import pytest

from baseline_rt.sources.simulator import Simulator
from tests.clusters import BACK_ENDS, Replica, TwoReplicas
from tests.servers import Server

ALLOWED_ORIGIN = "https://app.example"


@pytest.fixture(scope="session", params=BACK_ENDS)
def back_end(request):
    return request.param


@pytest.fixture(scope="session")
def one_process(back_end):
    """The class of a server that a test starts, kills and restarts."""
    return Server if back_end == "sqlite" else Replica


@pytest.fixture(scope="session")
def any_processes(back_end):
    """The class of a server that just runs."""
    return Server if back_end == "sqlite" else TwoReplicas


@pytest.fixture(scope="session")
def _shared_server(tmp_path_factory, any_processes):
    folder = tmp_path_factory.mktemp("service")
    with any_processes(folder, "--allow-origin", ALLOWED_ORIGIN, "--allow-lsl-output") as running:
        yield running


@pytest.fixture
def service(_shared_server):
    """A running service with no stream, which must get through the test with nothing to log."""
    processes = [_shared_server, _shared_server.senders_end]
    logged = [each.output for each in processes]
    yield _shared_server
    for stream in _shared_server.http.get("/streams").json():
        _shared_server.http.delete(f"/streams/{stream['id']}")
    news = "".join(map(str.removeprefix, [each.output for each in processes], logged))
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
