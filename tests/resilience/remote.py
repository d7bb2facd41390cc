"""A remote study: participants push over bad links, each with a token and a wrong clock."""

import asyncio
import os
import random
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from baseline_rt import Engine, read_recording
from baseline_rt.client import AsyncClient
from baseline_rt.client.transport import UnreachableError
from tests.receivers import Receiver
from tests.resilience.rig import RATE_HZ, assert_unharmed, signal_of
from tests.servers import MUSE, Server, wait_for

_CHUNK = 48
_CALIBRATION_S, _FAULT_S = 30, (45, 75)


class BadLink:
    """A proxy that delays each direction by 50-170 ms, and cuts each connection after a while."""

    def __init__(self, port, mean_life_s):
        self._port, self._mean_life_s, self._rng = port, mean_life_s, random.Random(0)
        self.n_cuts = 0

    async def connect(self, near_reader, near_writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
        ways = (near_reader, far_writer), (far_reader, near_writer)
        tasks = [asyncio.create_task(self._carry(*way)) for way in ways]
        life_s = 1 + self._rng.expovariate(1 / self._mean_life_s)
        try:
            done, _ = await asyncio.wait(tasks, timeout=life_s, return_when="FIRST_COMPLETED")
            self.n_cuts += not done
        except asyncio.CancelledError:
            pass
        for task in tasks:
            task.cancel()
        near_writer.transport.abort()
        far_writer.transport.abort()

    async def _carry(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**20):
                await asyncio.sleep(self._rng.uniform(0.05, 0.17))
                writer.write(data)


def _signals(n_people, seconds):
    """Real Muse recordings if they are at hand. Each gets a dead electrode for a while."""
    files = sorted(Path(os.environ.get("BASELINE_RT_TEST_DATA", "")).glob("muse-sittings/steady/*"))
    for number in range(n_people):
        real = files and read_recording(files[number % len(files)], channels=MUSE).samples
        signal = (real if files else signal_of(seconds, number))[: seconds * RATE_HZ].astype("f4")
        signal += number  # so that no two people's samples are alike
        signal[_FAULT_S[0] * RATE_HZ : _FAULT_S[1] * RATE_HZ, number % 4] = number
        yield signal


async def _persist(call):
    for _ in range(50):
        with suppress(UnreachableError):
            return await call()
    raise TimeoutError


async def _participate(url, token, stream, signal, speed):
    """Returns the messages that came on the sender's own socket."""
    received, began_at = [], time.time() + random.Random(stream).uniform(-600, 600)
    async with AsyncClient(url, token) as client:
        types = ["frame", "drift", "gap"]
        sender = await _persist(
            lambda: client.open_sender(stream, types=types, on_message=received.append)
        )
        start = time.monotonic()
        for first in range(0, len(signal), _CHUNK):
            last = min(first + _CHUNK, len(signal))
            await asyncio.sleep(start + last / RATE_HZ / speed - time.monotonic())
            await sender.push(signal[first:last], began_at + (last - 1) / RATE_HZ)
        onset = began_at + 1000 / RATE_HZ
        marker = await _persist(lambda: client.mark("cue", stream=stream, timestamp=onset))
        assert marker.t == 1000 / RATE_HZ
        await sender.close()
        assert sender.n_dropped == 0
    return received


async def _run_study(server, tokens, signals, speed):
    link, owners = BadLink(server.port, mean_life_s=15 / speed), []
    async with await asyncio.start_server(link.connect, "127.0.0.1", 0, backlog=1024) as proxy:
        url = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        async with AsyncClient(url, server.token) as owner:

            async def watch():
                async for message in owner.messages(None, types=["drift", "marker"]):
                    owners.append(message)

            watcher = asyncio.create_task(watch())
            while not owners:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            people = zip(tokens.items(), signals, strict=True)
            received = await asyncio.gather(
                *(_participate(url, token, name, signal, speed) for (name, token), signal in people)
            )
            server.http.post(f"/streams/{next(iter(tokens))}/markers", json={"label": "end"})
            async with asyncio.timeout(60):
                while not any(getattr(each, "label", "") == "end" for each in owners[::-1]):  # noqa: ASYNC110
                    await asyncio.sleep(0.1)
            watcher.cancel()
    return received, owners, link.n_cuts


def remote_study(folder, n_people=200, seconds=120, speed=1):
    signals = list(_signals(n_people, seconds))
    with Receiver() as hook, Server(folder, "--webhook", hook.url, token="secret") as server:
        tokens = {}
        for name in (f"p{number}" for number in range(n_people)):
            tokens[name] = server.http.post(f"/people/{name}/tokens").json()["token"]
            theirs = {"Authorization": f"Bearer {tokens[name]}"}
            request = {"device": "push", "channels": MUSE, "rate_hz": RATE_HZ, "record": True}
            request["persistent"] = True
            server.http.put(f"/streams/{name}", json=request, headers=theirs).raise_for_status()
            calibration = {"seconds": _CALIBRATION_S}
            server.http.post(f"/streams/{name}/calibration", json=calibration, headers=theirs)
        received, owners, n_cuts = asyncio.run(_run_study(server, tokens, signals, speed))

        counts = Counter()
        for name, signal, messages in zip(tokens, signals, received, strict=True):
            alerts = _check_person(server, name, signal, messages, counts)
            seen = [each for each in owners if each.type == "drift" and each.person == name]
            assert [(each.id, each.state) for each in seen] == alerts
            assert {each.stream for each in seen} == {name}
        n_posted = lambda: sum(each["type"].startswith("drift") for each in hook.events())  # noqa: E731
        wait_for(lambda: n_posted() == counts["alerts"])
        assert_unharmed(server)
    return (
        f"{n_people} senders for {seconds} s through {n_cuts} cuts: every sample was recorded "
        f"once; {counts['frames']} frames equalled the offline ones; all {counts['alerts']} alert "
        "messages reached the owner's socket and the webhook; nobody got another's message"
    )


def _check_person(server, name, signal, messages, counts):
    """Returns the stream's alerts."""
    info = server.http.get(f"/streams/{name}").json()
    events = server.http.get(f"/streams/{name}/events").json()
    server.http.delete(f"/streams/{name}")
    recording = read_recording(server.data_dir / info["recording"]["file"])
    np.testing.assert_array_equal(recording.samples, signal)
    assert recording.gaps == []
    assert {each.stream for each in messages} == {name}
    engine = Engine(MUSE, RATE_HZ)
    engine.calibrate(_CALIBRATION_S)
    offline = {f.t: f.features for f in engine.push(signal) if f.type == "frame"}
    frames = [each for each in messages if each.type == "frame"]
    assert all(frame.features == offline[frame.t] for frame in frames)
    alerts = [(each["id"], each["state"]) for each in events if each["type"] == "drift"]
    heard = [(each.id, each.state) for each in messages if each.type == "drift"]
    assert alerts
    assert heard == alerts[: len(heard)]  # the last may have come after the sender had closed
    counts.update(frames=len(frames), alerts=len(alerts))
    return alerts
