"""The socket through which a client's own samples reach a `push` stream."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike, NDArray
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from baseline_rt.client.transport import UnreachableError
from baseline_rt.errors import InvalidInputError

ROWS_PER_MESSAGE = 4096


def as_rows(samples: ArrayLike, n_channels: int) -> NDArray[np.float32]:
    """Samples as they are sent. Their shape is checked here, since the service sees only bytes."""
    expected = f"Expected numbers shaped (samples, {n_channels} channels)"
    try:
        rows = np.asarray(samples, dtype="<f4")
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"{expected}: {error}.") from None
    if rows.ndim != 2 or rows.shape[1] != n_channels:
        raise InvalidInputError(f"{expected}, but got the shape {rows.shape}.")
    return rows


class PlainSender:
    """Sends samples with no count or clock, over one connection."""

    def __init__(self, socket: ClientConnection, n_channels: int) -> None:
        self._socket = socket
        self._n_channels = n_channels

    async def send(self, samples: ArrayLike) -> None:
        """Send rows of µV, waiting if the service is behind."""
        rows = as_rows(samples, self._n_channels)
        with _reporting_loss():
            for start in range(0, len(rows), ROWS_PER_MESSAGE):
                await self._socket.send(rows[start : start + ROWS_PER_MESSAGE].tobytes())

    async def finish(self) -> None:
        """Wait until every sample has been processed, then close."""
        with _reporting_loss():
            async with self._socket:
                await (await self._socket.ping())


@contextmanager
def _reporting_loss() -> Iterator[None]:
    try:
        yield
    except ConnectionClosed as error:
        raise UnreachableError(
            f"The samples' socket has closed ({error}), so the latest ones may not have arrived. "
            "The next push opens another."
        ) from None
