"""What the service keeps, shows and sends by default, and what an erase leaves."""

import base64
import json
import re
from urllib.parse import quote

import numpy as np
import psutil

from tests.resilience.rig import assert_unharmed, calibrate, signal_of, state
from tests.servers import Server
from tests.store.samples import bytes_in

NAME, TOKEN = "Åsa <i>Erasable</i>", "a-secret-token"
_PERSON = f"/people/{quote(NAME, safe='')}"


def privacy(folder, n_rounds=20):
    with Server(
        folder / "data", token=TOKEN, prefix=["sh", "-c", 'umask 0; exec "$@"', "sh"]
    ) as server:
        other = server.open(person="ben")
        _check_defaults(server)
        n_traces = sum(_erase_while_streaming(server, other, seed) for seed in range(n_rounds))
        server.http.post("/streams", json={"device": "push", "person": NAME, "rate_hz": NAME})
        server.http.get(_PERSON, headers={"Authorization": f"Bearer {TOKEN}-not"})
        assert "Erasable" not in server.http.get(f"{server.url}/metrics").text
        for connection in psutil.Process(server.process.pid).net_connections():
            assert connection.laddr == ("127.0.0.1", server.port)
        assert_unharmed(server)
        server.stop()
        assert not re.search(f"Erasable|{TOKEN}", server.output + str(bytes_in(server.data_dir)))
        assert len(server.start().http.get("/people/ben/baselines").json()) >= n_rounds
    return (
        "by default no sample was stored, and the only sockets were the service's own port; the "
        f"log, the metrics and the folder held no token; {n_rounds} erasures during a recorded, "
        f"persistent stream left none of {n_traces} traces, and all of another person's baselines"
    )


def _check_defaults(server):
    stream = server.open(person=NAME)
    calibrate(server, stream)
    server.http.delete(f"/streams/{stream}")
    stored, samples = bytes_in(server.data_dir), signal_of(40).astype(np.float32)
    for piece in samples[999], samples[999:1003, 0], samples[999].astype(float):
        assert piece.tobytes() not in stored
    assert all(path.stem == "store" for path in server.data_dir.iterdir())


def _erase_while_streaming(server, other, seed):
    stream = server.open(person=NAME, record=True, persistent=True)
    (baseline_id,) = calibrate(server, stream, seed)["baseline_ids"]
    calibrate(server, other, seed + 1000)
    server.http.get(f"{_PERSON}/history").raise_for_status()
    arrays = json.loads(server.http.get(f"{_PERSON}/baselines/{baseline_id}").content)["arrays"]
    features = arrays["features"].encode()
    traces = [NAME.encode(), baseline_id.encode()]
    traces += [features[at : at + 32] for at in range(0, len(features) - 32, 500)]
    traces += [base64.b64decode(features)[:32], signal_of(40, seed)[999].astype("<f4").tobytes()]
    before = bytes_in(server.data_dir)
    assert sum(trace in before for trace in traces) > len(traces) / 2
    for path in [server.data_dir, *server.data_dir.rglob("*")]:
        assert not path.stat().st_mode & 0o077, path

    assert server.http.delete(_PERSON).status_code == 204
    assert state(server, stream)["person"] is None
    server.push(stream, signal_of(90, seed))  # they may still be wearing it
    server.http.delete(f"/streams/{stream}")
    assert [person["name"] for person in server.http.get("/people").json()] == ["ben"]
    after = bytes_in(server.data_dir)
    assert [trace for trace in traces if trace in after] == []
    assert list(server.data_dir.glob("recordings/*")) == []
    return len(traces)
