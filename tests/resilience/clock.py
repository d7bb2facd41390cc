"""A clock that jumps. Only the service's own `time.time` is moved."""

import numpy as np

from tests.resilience.rig import ProbedServer, assert_unharmed, calibrate, state, stored_ids
from tests.servers import read_until, wait_for

YEAR_S = 365 * 86_400


def clock_jumps(folder, offsets_s=(YEAR_S, -YEAR_S, 3600, -3600, 0)):
    with ProbedServer(folder) as server:
        pushed, live = server.open(person="ana"), server.open("simulator", speed=10)
        learned = calibrate(server, pushed)["baseline_ids"]
        with server.connect(f"/streams/{live}/ws") as client:
            messages, last_offset_s = read_until(client, type="frame"), 0
            for seed, offset_s in enumerate(offsets_s, start=1):
                server.set_clock(offset_s)
                _await_notice(server, offset_s - last_offset_s)
                learned += calibrate(server, pushed, seed)["baseline_ids"]
                assert state(server, server.open(person="ana"))["baseline_id"] == learned[-1]
                last_offset_s = offset_s
            server.http.post(f"/streams/{live}/markers", json={"label": "end"})
            messages += read_until(client, type="marker")
        assert stored_ids(server, "ana") >= set(learned)
        assert_unharmed(server)
    times = [message["t"] for message in messages if message["type"] == "frame"]
    assert set(np.diff(times)) == {0.25}
    return (
        f"{len(offsets_s)} jumps of up to two years were each reported; {len(times)} frames came "
        "without a gap, and new streams took the baseline that was learned last"
    )


def _await_notice(server, jump_s):
    wait_for(lambda: f"jumped by {jump_s:+} s" in server.http.get("/status").text)
