import json
import time
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed

from baseline_rt import Engine, read_recording
from baseline_rt.api import INDEXED_HEADER
from baseline_rt.client import Client, RefusedError
from baseline_rt.errors import RecordingError
from baseline_rt.sources.simulator import Simulator
from tests.cables import Cable
from tests.resilience.rig import state
from tests.servers import MUSE, read_until, wait_for

ORIGIN = 2**40
SIGNAL = Simulator(seed=4).read(256 * 40).astype("<f4")


def message(start, stop, began_at, origin=ORIGIN):
    return (
        INDEXED_HEADER.pack(origin + start, began_at + start / 256) + SIGNAL[start:stop].tobytes()
    )


def sending(server, stream, query=""):
    return server.connect(f"/streams/{stream}/samples?indexed=true{query}")


def acked(sender, **fields):
    sender.ping()
    return read_until(sender, type="ack", **fields)[-1]


STEPS = st.tuples(
    st.sampled_from(["send", "send", "resend", "lose", "reconnect"]), st.integers(1, 400)
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(STEPS, max_size=20), clock_error_s=st.sampled_from([-7200, 0, 300]))
def test_frames_gaps_and_markers_are_those_of_the_same_samples_offline(
    service, steps, clock_error_s
):
    stream, began_at, engine = service.open(), time.time() + clock_error_s, Engine(MUSE, 256)
    expected, position = [], 0
    with service.connect(f"/streams/{stream}/ws") as client:
        sender = sending(service, stream).__enter__()
        for step, size in [("send", 7), *steps, ("send", 600)]:
            if step == "reconnect":
                sender.close()
                sender = sending(service, stream).__enter__()
                continue
            if step == "lose":
                expected += engine.gap(size)
                position += size
            start = max(position - size, 0) if step == "resend" else position
            sender.send(message(start, position + size, began_at))
            expected += engine.push(SIGNAL[position : position + size])
            position += size
        end = ORIGIN + position
        wait_for(lambda: acked(sender, next=end)["safe"] == end)
        sender.close()
        for onset in {"sample": ORIGIN + 5}, {"timestamp": began_at + 5.3 / 256}:
            marker = service.http.post(f"/streams/{stream}/markers", json={"label": "m", **onset})
            assert marker.json()["t"] == 5 / 256
        received = read_until(client, type="marker")
    for kind, field in ("frame", "features"), ("gap", "n_lost"):
        found = [(each["t"], each[field]) for each in received if each["type"] == kind]
        assert found == [(each.t, getattr(each, field)) for each in expected if each.type == kind]
    last = [each for each in received if each["type"] == "frame"][-1]
    assert last["timestamp"] == pytest.approx(began_at + last["t"] - 1 / 256, abs=1e-4)


def test_a_sender_that_has_lost_its_count_gives_the_gap_by_its_timestamps(service):
    stream, began_at = service.open(), time.time()
    with sending(service, stream) as sender:
        sender.send(message(0, 256, began_at, origin=0))
    with sending(service, stream, "&types=gap") as sender:
        assert json.loads(sender.recv())["next"] == 256
        sender.send(message(256, 512, began_at + 10, origin=0))
        gap = read_until(sender, type="gap")[-1]
        assert (gap["t"], gap["n_lost"], acked(sender, next=512)["next"]) == (1, 2560, 512)
    for sample, t in (128, 0.5), (384, 11.5):
        marker = service.http.post(
            f"/streams/{stream}/markers", json={"label": "m", "sample": sample}
        )
        assert marker.json()["t"] == t


@pytest.mark.parametrize(
    ("index", "offset_s", "rest", "cause"),
    [
        (None, 0, b"", "header of 16 bytes"),
        (None, 0, b"short", "header of 16 bytes"),
        (2560, 10, b"odd", "whole rows"),
        (2**63, 10, b"", "under 2^53"),
        (10**7, 10, b"", "index jumps"),
        (0, 10, b"", "index jumps"),
        (2560 + 256 * 10**9, 10**9, b"", "under a year"),
        *((2560, bad, b"", "Unix time") for bad in (np.nan, np.inf, -2e9, 1e12)),
    ],
)
def test_a_bad_message_closes_its_sender_with_the_cause(service, index, offset_s, rest, cause):
    stream, began_at = service.open(), time.time()
    with sending(service, stream) as sender:
        sender.send(message(0, 2560, began_at, origin=0))
        sender.send(
            (b"" if index is None else INDEXED_HEADER.pack(index, began_at + offset_s)) + rest
        )
        with pytest.raises(ConnectionClosed):
            read_until(sender, type="none")
        assert (sender.close_code, cause in sender.close_reason) == (1007, True), (
            sender.close_reason
        )
    with sending(service, stream) as sender:
        sender.send(message(2560, 2816, began_at, origin=0))
        acked(sender, next=2816)
    assert state(service, stream)["t"] == 11


def test_a_marker_with_no_count_or_far_from_it_is_refused(service):
    stream = service.open()
    path = f"/streams/{stream}/markers"
    assert service.http.post(path, json={"label": "m", "sample": 0}).status_code == 409
    with sending(service, stream) as sender:
        sender.send(message(0, 256, time.time() - 86_400))
    for onset in {"sample": 0}, {"timestamp": time.time()}, {"sample": ORIGIN, "timestamp": 1}:
        assert service.http.post(path, json={"label": "m", **onset}).status_code == 422


def test_the_python_sender_outlasts_breaks_and_a_kill_with_every_sample_recorded(
    tmp_path, one_process
):
    with one_process(tmp_path) as server, Cable(server) as cable, Client(cable.url) as client:
        stream, times, began_at = server.open(person="ada", persistent=True, record=True), [], 1.8e9
        note = lambda each: each.type == "frame" and times.append(each.t)  # noqa: E731
        with client.open_sender(stream, types=["frame"], on_message=note) as sender:
            for start in range(0, len(SIGNAL), 160):
                sender.push(SIGNAL[start : start + 160], began_at + (start + 159) / 256)
                if start in (1600, 6400):
                    cable.unplug()
                    cable.plugged_in = True
                elif start == 4800:
                    wait_for(lambda: state(server, stream)["t"] > 18)
                    server.kill()
                    server.start()
        assert (sender.n_dropped, state(server, stream)["t"], times[-1]) == (0, 40, 40)
        server.http.delete(f"/streams/{stream}")
    is_recorded = np.zeros(len(SIGNAL), bool)
    for path in tmp_path.glob("recordings/*/*.brt"):
        with suppress(
            RecordingError
        ):  # the kill may have come before its first samples were synced
            recording = read_recording(path)
            start = round((recording.start_time - began_at) * 256)
            rows = slice(start, start + len(recording.samples))
            np.testing.assert_array_equal(recording.samples, SIGNAL[rows])
            is_recorded[rows] = True
    assert is_recorded.all()


def test_one_wearers_backlog_never_becomes_the_next_ones(service, person):
    stream = service.open(person=person)
    with Cable(service) as cable, Client(cable.url) as client:
        sender = client.open_sender(stream)
        sender.push(SIGNAL[:256])
        wait_for(lambda: state(service, stream)["t"] == 1)
        cable.unplug()
        sender.push(SIGNAL[256:1024])
        service.http.patch(f"/streams/{stream}", json={"person": f"not {person}"})
        cable.plugged_in = True
        wait_for(lambda: sender.n_dropped >= 768)
        sender.push(SIGNAL[:512])
        sender.close()
    assert state(service, stream)["t"] == 3


def test_a_connected_sender_is_told_of_a_new_wearer_and_closed(service, person):
    stream = service.open(person=person)
    with sending(service, stream) as sender:
        first = json.loads(sender.recv())
        service.http.patch(f"/streams/{stream}", json={"person": None})
        acks = []
        with pytest.raises(ConnectionClosed):
            acks += map(json.loads, iter(sender.recv, None))
    assert (acks[-1]["session"] != first["session"], sender.close_code) == (True, 1013)


def test_past_its_buffer_a_sender_drops_the_oldest_as_an_exact_gap_and_a_refusal_ends_it(service):
    stream = service.open()
    with Cable(service) as cable, Client(cable.url) as client:
        gaps = []
        sender = client.open_sender(stream, types="gap", on_message=gaps.append, buffer_s=0.5)
        for start in range(0, 640, 64):
            if start == 64:
                wait_for(lambda: state(service, stream)["t"])
                cable.unplug()
            sender.push(SIGNAL[start : start + 64], 1.8e9 + start / 256)
        cable.plugged_in = True
        wait_for(lambda: [each for each in gaps if each.type == "gap"])
        assert [each.n_lost for each in gaps if each.type == "gap"] == [448]
        assert sender.n_dropped >= 448
        cable.unplug()
        service.http.delete(f"/streams/{stream}")
        cable.plugged_in = True
        with pytest.raises(RefusedError, match="No stream"):
            wait_for(lambda: sender.push(SIGNAL[:0]))


@pytest.mark.parametrize(("backlog_s", "has_gap"), [(0, True), (3, False)])
def test_a_plain_senders_backlog_is_no_gap_but_an_outage_is(service, backlog_s, has_gap):
    stream = service.open()
    with service.connect(f"/streams/{stream}/ws?types=gap,marker") as client:
        service.push(stream, SIGNAL[:256])
        read_until(client, state="stalled")
        with service.connect(f"/streams/{stream}/samples") as sender:
            for start in range(0, 12 + 256 * backlog_s, 12):
                sender.send(SIGNAL[start : start + 12].tobytes())
            wait_for(lambda: state(service, stream)["t"] > 1 + backlog_s)
        service.http.post(f"/streams/{stream}/markers", json={"label": "end"})
        gaps = [each["t"] for each in read_until(client, type="marker") if each["type"] == "gap"]
    assert gaps == [1.0] * has_gap
