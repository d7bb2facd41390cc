"""Damaged baselines, exports and samples: each is refused or harmless."""

import base64
import json
import random
import re
import socket
import time
from collections import Counter
from contextlib import suppress

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode

from baseline_rt.api import INDEXED_HEADER
from tests.resilience.rig import assert_unharmed, calibrate, handshake, raw_socket, signal_of
from tests.servers import Server, read_until
from tests.store.samples import members, zipped

_ODD_VALUES = [
    *(None, True, 0, -1, 2, 1e-300, 1e300, 2**64, "", "x" * 5000, "\ud800", "\0", "../x"),
    *([], [[]], [None], ["a", "A"], {}, {"": {}}, float("nan")),
]
_ODD_SAMPLES = [np.nan, np.inf, -np.inf, 3.4e38, -3.4e38, 1e-45, 0, 1e9]
_ALIGNMENTS = ["none", "zscore", "whiten", "ema", "riemann"]


def input_fuzz(folder, n_cases=2000):
    rng = random.Random(0)
    with Server(folder) as server:
        stream = server.open(person="ana", record=True)
        (baseline_id,) = calibrate(server, stream)["baseline_ids"]
        server.http.delete(f"/streams/{stream}")
        baseline = server.http.get(f"/people/ana/baselines/{baseline_id}").content
        export = server.http.get("/people/ana/export").content
        trials = {
            "baselines": lambda: _try_baseline(server, rng, _damage_json(rng, baseline)),
            "exports": lambda: _try_export(server, _damage_zip(rng, export)),
            "sample connections": lambda: _try_samples(server, rng),
        }
        outcomes = {
            name: dict(Counter(trial() for _ in range(n_cases))) for name, trial in trials.items()
        }
        assert_unharmed(server)
        # NumPy remarks on a signalling NaN, which counts as lost like any other.
        assert not re.search("Warning: (?!invalid value .* cast)", server.output), server.output
    return "; ".join(f"{n_cases} {name}: {counts}" for name, counts in outcomes.items())


def _try_baseline(server, rng, data):
    reply = server.http.post("/people/ben/baselines/import?device=push", content=data)
    if reply.status_code == 422:
        return "refused"
    assert reply.status_code == 201, reply.text
    _use_and_erase(server, rng.choice(_ALIGNMENTS))
    return "usable"


def _try_export(server, data):
    reply = server.http.post("/people/ben/import", content=data)
    if reply.is_client_error:
        assert server.http.get("/people/ben/baselines").status_code == 404
        return "refused"
    assert reply.status_code == 200, reply.text
    _use_and_erase(server, "ema")
    return "usable"


def _use_and_erase(server, alignment):
    stream = server.open(person="ben", settings={"alignment": alignment})
    _assert_sound_frames(server, stream, seconds=3)
    assert not server.http.get(f"/streams/{stream}/baseline").is_server_error
    server.http.delete(f"/streams/{stream}")
    for part in "history", "export":
        assert server.http.get(f"/people/ben/{part}").status_code == 200
    assert server.http.delete("/people/ben").status_code == 204


def _try_samples(server, rng):
    stream = server.open(person="ana", settings={"alignment": rng.choice(_ALIGNMENTS)})
    path = f"/streams/{stream}/samples"
    messages = [_odd_message(rng) for _ in range(rng.randint(1, 5))]
    if rng.random() < 0.4:
        path += "?indexed=true"
        messages = [_with_odd_header(rng, each) for each in messages]
    if rng.random() < 0.3:
        outcome = "broken framing"
        frames = b"".join(Frame(rng.choice([*Opcode]), b"1234").serialize(mask=True) for _ in "abc")
        with raw_socket(server, handshake(path)) as sender, suppress(ConnectionError):
            sender.recv(4096)
            sender.sendall(_damage_bytes(rng, frames))
            sender.shutdown(socket.SHUT_WR)
            while sender.recv(4096):
                pass
    else:
        with server.connect(path) as sender, suppress(ConnectionClosed):
            for message in messages:
                sender.send(message)
        outcome = {1000: "taken", 1007: "refused"}[sender.close_code]
    last = _assert_sound_frames(server, stream, seconds=30)
    assert last["reliability"] > 0.2, (messages, last)
    server.http.delete(f"/streams/{stream}")
    return outcome


def _assert_sound_frames(server, stream, seconds):
    """Clean signal gives frames of numbers, where NaN would show as null. Returns the best."""
    with server.connect(f"/streams/{stream}/ws?types=frame,marker") as client:
        server.push(stream, signal_of(seconds))
        server.http.post(f"/streams/{stream}/markers", json={"label": "end"})
        frames = [each for each in read_until(client, type="marker") if each["type"] == "frame"]
    for frame in frames:
        for key in "features", "aligned", "zscores", "relative", "quality":
            assert None not in (frame[key] or ()), (key, frame)
    return max(frames[-20:], key=lambda frame: frame["reliability"])


def _odd_message(rng):
    rows = np.random.default_rng(rng.randrange(2**32)).normal(0, 20, (rng.randrange(1500), 4))
    rows[:: rng.choice([1, 7, 500]), : rng.randint(1, 4)] = rng.choice(_ODD_SAMPLES)
    data = rows.astype("<f4").tobytes()
    whole = [data, rng.randbytes(len(data)), [data[:5], b"", data[5:]], b""]
    return rng.choice([*whole * 4, data + b"x", "text"])


def _with_odd_header(rng, message):
    index = rng.choice([0, 0, 700, 1500, 10**6, 2**53 - 1, 2**53, 2**64 - 1, rng.randrange(2**40)])
    now = time.time()
    stamp = rng.choice([now, now, now + index / 256, now + 3e7, 3.9e9, now * 1e3, *_ODD_SAMPLES])
    header = INDEXED_HEADER.pack(index, stamp)[: rng.choice([16] * 9 + [3])]
    return header + message if isinstance(message, bytes) else message


def _damage_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        # Headers and lists of contents lie at the ends.
        at = rng.choice([rng.randrange(len(data)), *(rng.randrange(-400, 400) % len(data),) * 2])
        data[at : at + rng.choice([1, 1, 1, 4, 1000])] = rng.randbytes(rng.choice([1, 1, 1, 4]))
    return bytes(data)


def _damage_json(rng, data):
    if rng.random() < 0.2:
        return _damage_bytes(rng, data)
    document = json.loads(data)
    if "arrays" in document and rng.random() < 0.5:
        _damage_array(rng, document["arrays"])
    else:
        _damage_value(rng, document)
    return json.dumps(document).encode()


def _damage_value(rng, parent):
    key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    if isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.8:
        _damage_value(rng, parent[key])
    elif rng.random() < 0.1:
        del parent[key]
    else:
        parent[key] = rng.choice(_ODD_VALUES)


def _damage_array(rng, arrays):
    name = rng.choice(list(arrays))
    dtype = "<f4" if name in ("features", "weights", "covariances") else "<f8"
    values = np.frombuffer(base64.b64decode(arrays[name]), dtype).copy()
    values[:: rng.choice([1, 2, 21, 10**6])] = rng.choice([*_ODD_SAMPLES, 1, -1, 400, -400, 1e29])
    arrays[name] = base64.b64encode(values.tobytes()).decode()


def _damage_zip(rng, data):
    if rng.random() < 0.5:
        return _damage_bytes(rng, rng.choice([data, zipped(members(data))]))
    files = members(data)
    name = rng.choice(["manifest.json", "baselines.jsonl", "streams.jsonl"])
    return zipped(files | {name: _damage_json(rng, files[name].splitlines()[0])})
