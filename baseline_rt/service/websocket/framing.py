"""The two WebSocket frames that carry nearly all traffic: a sender's samples, and a message out.

The `websockets` state machine reads every other frame, and finds every fault.
"""

import struct
from functools import lru_cache

from websockets.frames import TEXT, Frame, apply_mask  # type: ignore[attr-defined]

_FINAL_BINARY_MASKED = 0x8280
_SHORT_HEAD, _LONG_HEAD = struct.Struct("!H4s"), struct.Struct("!HH4s")
_LONG = 126
"""In place of a length, this says that the next two bytes hold it."""


def lone_binary_message(data: bytes) -> bytes | None:
    """The payload, if `data` is exactly one client's binary frame that is a whole message."""
    if (n_bytes := len(data) - 8) >= _LONG:
        head, length, mask = _LONG_HEAD.unpack_from(data)
        if head == _FINAL_BINARY_MASKED | _LONG and length == n_bytes:
            return apply_mask(data[8:], mask)
    elif 0 <= (n_bytes := len(data) - 6) < _LONG:
        head, mask = _SHORT_HEAD.unpack_from(data)
        if head == _FINAL_BINARY_MASKED | n_bytes:
            return apply_mask(data[6:], mask)
    return None


def text_frame(data: bytes) -> bytes:
    """A whole WebSocket text frame. A server's is not masked, so its header is its length's."""
    return _text_header(len(data)) + data


@lru_cache(maxsize=4096)
def _text_header(n_bytes: int) -> bytes:
    return Frame(TEXT, bytes(n_bytes)).serialize(mask=False)[:-n_bytes]
