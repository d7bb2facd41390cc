import asyncio
import time
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosedError
from websockets.frames import BINARY, CONT, Frame
from websockets.protocol import SERVER, Protocol

from baseline_rt.service.websocket import connection
from baseline_rt.service.websocket.framing import lone_binary_message
from tests.servers import read_until


def on_wire(data, opcode=BINARY, fin=True, mask=True):
    return Frame(opcode, data, fin).serialize(mask=mask)


@pytest.mark.parametrize("n_bytes", [0, 1, 123, 124, 125, 126, 127, 1024, 65_535])
def test_a_lone_binary_message_is_unmasked_and_no_more_or_less_of_one(n_bytes):
    payload = np.random.default_rng(0).bytes(n_bytes)
    data = on_wire(payload)
    assert lone_binary_message(data) == payload
    assert lone_binary_message(data[:-1]) is None
    assert lone_binary_message(data + data[:1]) is None


@settings(max_examples=500, derandomize=True)
@given(st.binary(min_size=115, max_size=135), st.integers(0, 31))
def test_with_a_bit_of_its_header_wrong_a_frame_is_read_only_as_websockets_reads_it(payload, bit):
    data = bytearray(on_wire(payload))
    data[bit // 8] ^= 1 << bit % 8
    if (message := lone_binary_message(bytes(data))) is not None:
        protocol = Protocol(SERVER)
        protocol.receive_data(data)
        assert protocol.events_received() == [Frame(BINARY, message)]


def send_apart(sender, *pieces):
    for piece in pieces:
        sender.socket.sendall(piece)
        time.sleep(0.03)


def test_samples_that_look_like_a_frame_are_samples(service):
    lookalike = b"\x82\x9a" + bytes(30)
    assert lone_binary_message(lookalike)
    unmasked_head = b"\x82\xa0" + bytes(4)
    stream = service.open()
    with service.connect(f"/streams/{stream}/samples?types=samples") as sender:
        # The header comes behind a whole message, so that read ends inside a frame.
        send_apart(sender, on_wire(bytes(16)) + unmasked_head, lookalike, on_wire(bytes(48)))
        sizes = [len(read_until(sender, type="samples")[-1]["values"]) for _ in range(3)]
    assert sizes == [4, 8, 12]


@pytest.mark.parametrize(
    ("pieces", "code"),
    [
        ([on_wire(bytes(16), fin=False), on_wire(bytes(16))], 1002),
        ([on_wire(bytes(16)), on_wire(bytes(16), CONT)], 1002),
        ([on_wire(bytes(16)), on_wire(bytes(16), mask=False)], 1002),
        ([on_wire(bytes(16)), on_wire(bytes(15))], 1007),
    ],
)
def test_a_frame_that_breaks_the_rules_closes_its_sender(service, pieces, code):
    with service.connect(f"/streams/{service.open()}/samples") as sender:
        send_apart(sender, *pieces)
        with pytest.raises(ConnectionClosedError) as closed:
            sender.recv(10)
    assert closed.value.rcvd.code == code


def test_a_lost_connection_can_be_closed_while_its_last_read_waits(monkeypatch, caplog):
    async def scenario():
        socket = connection.Connection(None, None, server_state=Mock())
        socket.connection_made(Mock())
        socket.data_received(b"GET / HTTP/1.1\r\n" + b"Name: %b\r\n" % (b"x" * 200) * 100)
        socket.connection_lost(None)
        socket.close(1012, "The stream has moved.")
        await asyncio.sleep(0.05)

    monkeypatch.setattr(connection, "_SLICE_S", -1)
    asyncio.run(scenario())
    assert caplog.text == ""
