"""Kills at random moments: the store opens, and every baseline announced as `done` is there."""

import json
import random
import threading
from collections import defaultdict
from contextlib import suppress

import httpx
from websockets.exceptions import ConnectionClosed

from baseline_rt.store.store import Store
from tests.resilience.rig import assert_unharmed, stored_ids
from tests.servers import Server

PEOPLE = ["ana", "ben", "cy", "dee"]


def kills(folder, n_kills=100):
    rng = random.Random(0)
    announced = defaultdict(set)
    n_in_transaction = 0
    with Server(folder) as server:
        for _ in range(n_kills):
            _calibrate_until_killed(server, rng, announced)
            n_in_transaction += (folder / "store.sqlite3-journal").exists()
            server.start()
            assert_unharmed(server)
            for name, ids in announced.items():
                assert ids <= stored_ids(server, name)
    with Store(folder) as store:
        for name, ids in announced.items():
            assert all(store.baseline(each, store.person(name)).id == each for each in ids)
    n_done = sum(map(len, announced.values()))
    return (
        f"{n_kills} kills, {n_in_transaction} inside a transaction; the store opened each time, "
        f"and all {n_done} baselines announced as done load"
    )


def _calibrate_until_killed(server, rng, announced):
    def calibrate(stream):
        with suppress(httpx.TransportError):
            server.http.post(f"/streams/{stream}/calibration", json={"seconds": 20})

    def erase_someone():  # which rewrites the whole store
        with suppress(httpx.TransportError):
            server.http.delete("/people/passer-by")

    wearers = {
        server.open("simulator", person=name, speed=500, seed=rng.randrange(2**32)): name
        for name in [*PEOPLE, "passer-by"]
    }
    delay_s = rng.uniform(0, 0.5)
    timers = [threading.Timer(delay_s, server.process.kill)]
    if rng.random() < 0.25:
        timers.append(threading.Timer(delay_s * rng.random(), erase_someone))
    with server.connect("/ws?types=calibration") as client, suppress(ConnectionClosed):
        for stream in wearers:
            calibrate(stream)
        for message in map(json.loads, client):
            if message["type"] == "calibration" and message["state"] == "done":
                if (name := wearers[message["stream"]]) in PEOPLE:
                    announced[name].update(message["baseline_ids"])
                    for timer in timers:
                        if timer.ident is None:
                            timer.start()
                calibrate(message["stream"])
    for timer in timers:
        timer.join()
    assert "Traceback" not in server.output, server.output
    server.kill()
