import asyncio
import inspect
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from baseline_rt import Engine, Settings
from baseline_rt.client import AsyncClient, Client, RefusedError, UnreachableError
from baseline_rt.errors import InvalidInputError, ServiceError
from baseline_rt.messages import Frame
from baseline_rt.sources.simulator import Simulator
from tests.servers import MUSE, wait_for


def test_importing_it_loads_neither_numba_nor_numpy():
    code = "import sys, baseline_rt.client; print(sys.modules.keys() & {'numba', 'numpy'})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_both_clients_have_the_same_methods():
    def methods(kind):
        public = (name for name in vars(kind) if not name.startswith("_"))
        return {name: inspect.signature(getattr(kind, name)) for name in public}

    assert methods(Client) == methods(AsyncClient)


def test_pushed_samples_give_the_frames_of_a_local_engine(client):
    samples = Simulator(seed=2).read(40 * 256).astype(np.float32)
    client.open_stream("push", stream="default", channels=np.array(MUSE), rate_hz=np.float64(256))
    messages = client.messages()
    assert next(messages).type == "config"

    client.push(samples[:7].tolist())
    client.push(np.asfortranarray(samples[7:]))
    client.close_stream()

    received = [message.features for message in messages if isinstance(message, Frame)]
    local = [each.features for each in Engine(MUSE, 256).push(samples) if isinstance(each, Frame)]
    np.testing.assert_allclose(received, local, atol=1e-3)


@pytest.mark.parametrize("samples", [np.zeros((4, 256)), np.zeros(4), [[1, 2, 3, "x"]], [[1], []]])
def test_misshapen_samples_are_refused_and_the_next_ones_arrive(client, samples):
    client.open_stream("push", stream="default", channels=MUSE, rate_hz=256)
    with pytest.raises(InvalidInputError, match="4 channels"):
        client.push(samples)
    client.push(np.zeros((256, 4)))
    wait_for(lambda: client.stream_info().t == 1)


def test_a_script_that_never_closes_its_client_loses_no_sample(server):
    stream = server.open()
    code = f"""
from baseline_rt.client import Client
client = Client()
messages = client.messages({stream!r})
next(messages)
client.push([[0.0] * 4] * 25_600, stream={stream!r})
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    assert server.http.get(f"/streams/{stream}").json()["t"] == 100


def test_the_async_client_calibrates_and_is_alerted(server):
    async def use():
        async with AsyncClient() as client:
            settings = Settings(alignment="whiten")
            await client.open_stream("simulator", stream="default", speed=60, settings=settings)
            outcome = await client.calibrate(protocol="quick")
            changed = await client.change_stream(alignment="ema")
            assert (outcome.state, outcome.baseline_ids) == ("done", [changed.baseline_id])
            assert len((await anext(client.frames())).aligned) == 20
            assert (await client.mark("go")).label == "go"
            await client.set_fault("loose", channels=["AF8"])
            return await anext(client.alerts())

    alert = asyncio.run(use())
    assert (alert.state, alert.channels) == ("raised", ["AF8"])


def test_the_blocking_client_works_inside_a_running_loop(client):
    async def as_in_a_notebook():
        return client.status().status

    assert asyncio.run(as_in_a_notebook()) == "ok"


def test_leaving_a_loop_closes_its_socket(client):
    client.open_stream("simulator", stream="default", speed=20)
    for _ in client.frames():
        assert client.stream_info().clients == 1
        break
    wait_for(lambda: client.stream_info().clients == 0)


def test_closing_frees_a_thread_that_waits_for_an_alert(client):
    client.open_stream("simulator", stream="default")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(next, client.alerts())
        wait_for(lambda: client.stream_info().clients == 1)
        client.close()
        with pytest.raises(ServiceError, match="closed"):
            waiting.result(30)


def test_one_socket_follows_every_stream(client):
    ids = {client.open_stream("simulator", speed=20).id for _ in range(2)}
    frames = client.frames(None)
    while ids:
        ids.discard(next(frames).stream)
    assert len(client.request("GET", "/streams")) == 2


@pytest.mark.parametrize(
    ("call", "code", "words"),
    [
        (lambda client: client.stream_info("nobody"), "not_found", "nobody"),
        (lambda client: next(client.frames("nobody")), "not_found", "nobody"),
        (lambda client: next(client.messages(None, types=["frames"])), "invalid_input", "frames"),
        (lambda client: client.open_stream("simulator", colour=1), "invalid_input", "colour"),
    ],
)
def test_a_refusal_carries_the_services_code_and_words(client, call, code, words):
    with pytest.raises(RefusedError, match=words) as refusal:
        call(client)
    assert refusal.value.code == code


def test_a_wrong_token_is_refused_without_being_shown(server):
    with Client(token="hunter2") as client:
        for call in (client.status, lambda: next(client.frames())):
            with pytest.raises(RefusedError, match="BASELINE_RT_TOKEN") as refusal:
                call()
            assert "hunter2" not in str(refusal.value)


def test_an_absent_service_is_reported_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with Client(f"127.0.0.1:{unused.getsockname()[1]}") as client:
            for call in (client.status, lambda: next(client.alerts())):
                with pytest.raises(UnreachableError, match="baseline-rt demo"):
                    call()


@pytest.mark.parametrize("ending", ["/", "/v1", "/#live"])
def test_an_address_may_be_pasted_from_a_browser(server, ending):
    with Client(server.url + ending) as client:
        assert client.status().streams == []


@pytest.mark.parametrize("url", ["ftp://127.0.0.1", "http://", "127.0.0.1:port", "127.0.0.1:99999"])
def test_a_malformed_address_is_refused(url):
    with pytest.raises(InvalidInputError, match="address"):
        Client(url)


@pytest.mark.parametrize("buffer_s", [10, 600])
def test_a_sender_that_races_its_own_thread_delivers_each_sample_once(server, client, buffer_s):
    samples, received = np.arange(4 * 7680, dtype=np.float32).reshape(-1, 4), []
    stream = client.open_stream("push", "race", channels=list("abcd"), rate_hz=256).id
    options = {"types": "samples", "on_message": received.append, "buffer_s": buffer_s}
    with client.open_sender(stream, **options) as sender:
        for start in range(0, len(samples), 3):
            sender.push(samples[start : start + 3], 1.8e9 + (start + 2) / 256)
            assert sender.index == start + 3
    waveform = [value for each in received if each.type == "samples" for value in each.values]
    assert (waveform, sender.n_dropped) == (samples.ravel().tolist(), 0)
    with pytest.raises(ServiceError, match="closed"):
        sender.push(samples[:3])
