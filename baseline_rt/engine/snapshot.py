"""An engine's state at one moment, from which another can continue. It holds no waveform."""

import zlib
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, Self, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.errors import InvalidInputError

FORMAT = 2

StateDict: TypeAlias = dict[str, Any]
"""One part's state, as values that MessagePack can hold."""
_Count: TypeAlias = Annotated[int, msgspec.Meta(ge=0)]


class EngineState(msgspec.Struct, frozen=True, kw_only=True):
    """All of a snapshot but its baseline, which is far larger and seldom changes."""

    channels: list[str]
    rate_hz: float
    settings: dict[str, Any]
    rails_uv: tuple[float, float] | None
    condition: str
    baseline_id: str | None
    provisional: bool
    n_samples: _Count
    n_frames: _Count
    revision: _Count
    parts: dict[str, StateDict]

    def to_bytes(self) -> bytes:
        """Encode the state, with its format and a checksum."""
        return _sealed(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Decode what `to_bytes` gave; raises `InvalidInputError`."""
        state: Self = _unsealed(data, cls)
        return state


class Snapshot(NamedTuple):
    """What `Engine.snapshot` gives and `Engine.restore` takes."""

    baseline: Baseline | None
    state: EngineState

    def to_bytes(self) -> bytes:
        """Encode the snapshot, to store or send it."""
        return _sealed((self.baseline and self.baseline.to_bytes(), self.state))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Decode what `to_bytes` gave; raises `InvalidInputError`."""
        baseline, state = _unsealed(data, tuple[bytes | None, EngineState])
        return cls(baseline and Baseline.from_bytes(baseline), state)


def dump_arrays(arrays: Mapping[str, NDArray[Any]]) -> StateDict:
    """Copy named arrays into a state."""
    return {name: array.tobytes() for name, array in arrays.items()}


def load_arrays(arrays: Mapping[str, NDArray[Any]], state: StateDict) -> None:
    """Fill the same arrays from a state, in place, since compiled code holds them."""
    for name, array in arrays.items():
        array[...] = np.frombuffer(state[name], array.dtype).reshape(array.shape)


def _sealed(content: object) -> bytes:
    data = msgspec.msgpack.encode(content)
    return msgspec.msgpack.encode((FORMAT, zlib.crc32(data), data))


def _unsealed(sealed: bytes, kind: Any) -> Any:
    try:
        version, crc32, data = msgspec.msgpack.decode(sealed, type=tuple[int, int, bytes])
        if version == FORMAT and zlib.crc32(data) == crc32:
            return msgspec.msgpack.decode(data, type=kind)
    except (msgspec.DecodeError, TypeError) as error:
        raise InvalidInputError(f"Expected the bytes of a snapshot: {error}.") from None
    raise InvalidInputError(
        f"This snapshot has format {version}, and this version reads {FORMAT}. Upgrade baseline-rt."
        if version > FORMAT
        else "This snapshot is damaged: its checksum fails. Use an earlier one."
    )
