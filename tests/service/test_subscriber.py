import json
import tracemalloc
from unittest.mock import Mock

from hypothesis import given
from hypothesis import strategies as st
from websockets.frames import CloseCode

from baseline_rt.messages import Marker, Samples, SourceState, Status
from baseline_rt.service import bus
from baseline_rt.service.auth.principal import OWNER
from baseline_rt.service.bus import TYPES, Topic
from baseline_rt.service.limits import MAX_QUEUE_BYTES, MAX_WAIT_S
from baseline_rt.service.websocket import subscriber


class Socket:
    def __init__(self):
        self.written, self.closed_with = [], None

    def write(self, data):
        self.written.append(data)

    def close(self, code, reason):
        self.closed_with = code

    @property
    def messages(self):
        return [json.loads(data[data.index(b'{"type') :]) for data in self.written]


def listening(topic):
    socket = Socket()
    topic.add(client := subscriber.SocketSubscriber(socket, TYPES, OWNER))
    return socket, client


def test_a_message_is_encoded_once_for_all_clients(monkeypatch):
    topic, encode = Topic("s", None), Mock(wraps=bus.to_json)
    monkeypatch.setattr(bus, "to_json", encode)
    sockets = [listening(topic)[0] for _ in range(3)]
    topic.publish(Marker(t=0, label="go"))
    assert [socket.messages[0]["label"] for socket in sockets] == ["go"] * 3
    assert encode.call_count == 1


@given(st.lists(st.sampled_from(["pause", "resume", "event", "large", "large"]), max_size=30))
def test_every_message_arrives_in_order_or_is_counted(steps):
    topic, large = Topic("s", None), ["x" * (MAX_QUEUE_BYTES // 3)]
    socket, client = listening(topic)
    for t, step in enumerate([*steps, "resume"]):
        if step == "event":
            topic.publish(Marker(t=t, label="go"))
        elif step == "large":
            topic.publish(Samples(t=t, n_channels=1, values=large))
        else:
            getattr(client, step)()
    messages = socket.messages
    times = [message["t"] for message in messages if message["type"] != "dropped"]
    assert times == sorted(times)
    assert sum(message["type"] == "marker" for message in messages) == steps.count("event")
    n_large = sum(m.get("count", m["type"] == "samples") for m in messages)
    assert n_large == steps.count("large")


def test_what_has_waited_too_long_makes_way(monkeypatch):
    topic = Topic("s", None)
    socket, client = listening(topic)
    client.pause()
    for t in range(30):
        monkeypatch.setattr(subscriber.time, "monotonic", lambda t=t: t)
        topic.publish(Samples(t=t, n_channels=1, values=[]))
    client.resume()
    dropped, oldest, *_ = socket.messages
    assert dropped["count"] == oldest["t"] == 29 - MAX_WAIT_S


def test_the_latest_status_is_never_dropped():
    topic = Topic("s", None)
    socket, client = listening(topic)
    client.pause()
    for t, state in enumerate([SourceState.STALLED, SourceState.STREAMING]):
        topic.publish(Status(t=t, state=state))
    topic.publish(Marker(t=2, label="go"))
    topic.publish(Samples(t=3, n_channels=1, values=["x" * MAX_QUEUE_BYTES]))
    client.resume()
    assert [m.get("state", m["type"]) for m in socket.messages] == [
        "dropped",
        "streaming",
        "marker",
    ]


def test_a_client_that_cannot_even_take_the_events_is_disconnected():
    topic = Topic("s", None)
    socket, client = listening(topic)
    client.pause()
    for _ in range(3):
        topic.publish(Marker(t=0, label="x" * (MAX_QUEUE_BYTES // 3)))
    assert socket.closed_with is CloseCode.TRY_AGAIN_LATER


def test_stalled_clients_share_what_waits_for_them():
    topic = Topic("s", None)
    for _ in range(100):
        listening(topic)[1].pause()
    tracemalloc.start()
    topic.publish(Samples(t=0, n_channels=1, values=[0.5] * 25_000))
    n_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert n_bytes < 10 * 100_000
