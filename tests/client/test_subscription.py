import json
import threading
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.sync.server import serve

from baseline_rt.client import Client, RefusedError, subscription
from baseline_rt.client.ledger import AlertLedger
from baseline_rt.errors import ServiceError, SourceError
from baseline_rt.messages import Drift, SourceState, Status
from tests.cables import Cable
from tests.servers import Server, read_until
from tests.wearers import Wearer


def take_until(messages, **fields):
    taken = []
    while not taken or any(getattr(taken[-1], key, None) != fields[key] for key in fields):
        taken.append(next(messages))
    return taken


def test_alerts_that_began_or_ended_during_a_break_come_once(server):
    wearer = Wearer(server)
    wearer.start("flat", "TP9")
    wearer.start("noise", "AF8")
    with Cable(server) as cable, Client(cable.url) as client:
        messages = client.messages(types=["drift"])
        first = take_until(messages, type="status")

        cable.unplug()
        take_until(messages, state="reconnecting")
        wearer.stop("flat")
        wearer.start("gain", "TP10", size=3)
        cable.plugged_in = True
        take_until(messages, type="config")
        later = take_until(messages, type="status")

    def alerts(taken):
        return sorted((each.state, *each.channels) for each in taken if each.type == "drift")

    assert alerts(first) == [("raised", "AF8"), ("raised", "TP9")]
    assert alerts(later) == [("cleared", "TP9"), ("raised", "TP10")]


def test_a_restart_is_outlasted_unless_the_stream_is_gone(tmp_path):
    with Server(tmp_path, "--device", "simulator") as server, Client(server.url) as client:
        lasting, passing = client.messages(), client.messages(server.open())
        take_until(lasting, type="status")
        take_until(passing, type="status")

        server.stop()
        server.start()

        take_until(lasting, state="reconnecting")
        assert take_until(lasting, type="frame")[-1].stream == "default"
        with pytest.raises(RefusedError) as refusal:
            list(passing)
        assert refusal.value.code == "not_found"


@contextmanager
def imitated_service(handler):
    with serve(handler, "127.0.0.1", 0) as service:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        with Client(f"127.0.0.1:{service.socket.getsockname()[1]}") as client:
            yield client


def sending(*messages):
    return lambda socket: [socket.send(json.dumps(message)) for message in messages]


def test_what_a_later_service_adds_is_let_through_or_ignored():
    hologram = {"type": "hologram", "t": 0}
    status = {"type": "status", "t": 1, "state": "charging", "battery": 0.5}
    with imitated_service(sending(hologram, status)) as client:
        assert [(each.type, each.state) for each in client.messages()] == [("status", "charging")]


def test_a_malformed_message_of_a_known_type_is_not_hidden():
    malformed = sending({"type": "drift", "t": 0})
    with imitated_service(malformed) as client, pytest.raises(ServiceError, match="malformed"):
        list(client.messages())


def test_a_loop_over_frames_is_told_why_its_source_failed():
    failure = sending({"type": "status", "t": 0, "state": "failed", "advice": "No licence."})
    with imitated_service(failure) as client, pytest.raises(SourceError, match="No licence"):
        list(client.frames())


def test_a_link_that_falls_silent_is_given_up(monkeypatch):
    monkeypatch.setattr(subscription, "SILENCE_S", 0.1)
    over = threading.Event()

    def greet_and_freeze(socket):
        socket.send('{"type": "status", "t": 0, "state": "streaming"}')
        with socket.protocol_mutex:  # so that it answers no ping
            over.wait(60)

    with imitated_service(greet_and_freeze) as client:
        messages = client.messages()
        states = [next(messages).state, next(messages).state]
        over.set()
    assert states == ["streaming", "reconnecting"]


@given(st.lists(st.dictionaries(st.integers(0, 3), st.sampled_from(["TP9", "AF7"]))))
def test_a_listener_always_knows_the_standing_alerts(greetings):
    ledger, known = AlertLedger(), {}
    for standing in greetings:
        ledger.lose_connection()
        greeting = [
            Drift(
                t=0,
                id=number,
                state="raised",
                cause="mains",
                channels=[channel],
                size_db=1,
                compensated=False,
                advice="",
            )
            for number, channel in standing.items()
        ]
        for message in [*greeting, Status(t=0, state=SourceState.STREAMING)]:
            for alert in (each for each in ledger.reconcile(message) if each.type == "drift"):
                assert (alert.id in known) == (alert.state == "cleared")
                if known.pop(alert.id, None) is None:
                    known[alert.id] = alert.channels[0]
        assert known == standing


def test_epochs_that_were_completed_during_a_break_come_once(server):
    wearer = Wearer(server, settings={"epochs": {}})

    def trial(label):
        server.http.post("/streams/default/markers", json={"label": label}).raise_for_status()
        wearer.wear(2)

    with Cable(server) as cable, Client(cable.url) as client:
        messages = client.messages(types=["epoch"])
        take_until(messages, type="status")
        trial("before")
        taken = take_until(messages, label="before")
        cable.unplug()
        taken += take_until(messages, state="reconnecting")
        trial("during")
        cable.plugged_in = True
        taken += take_until(messages, type="config")
        trial("after")
        taken += take_until(messages, label="after")
    assert [each.label for each in taken if each.type == "epoch"] == ["before", "during", "after"]
    server.http.patch("/streams/default", json={"person": "next"}).raise_for_status()
    with server.connect("/streams/default/ws?types=epoch&after=0") as socket:
        assert "epoch" not in [each["type"] for each in read_until(socket, type="status")]
