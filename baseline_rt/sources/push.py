"""The `push` source, whose samples a client sends over a WebSocket."""

import numpy as np

from baseline_rt.api import SourceRequest
from baseline_rt.errors import InvalidInputError
from baseline_rt.sources.layout import Layout, choose_channels
from baseline_rt.sources.source import Chunk, Source

_SAMPLE = np.dtype("<f4")


class PushSource(Source):
    """Little-endian float32, samples × channels, in µV."""

    layout: Layout
    hint = "Send samples to this stream's samples socket."
    live = False

    def __init__(self, request: SourceRequest) -> None:
        if request.channels is None or request.rate_hz is None:
            raise InvalidInputError("The device `push` needs `channels` and `rate_hz`.")
        _, names = choose_channels(request, request.channels)
        self.layout = Layout("push", names, request.rate_hz, request.rails_uv)
        self._n_channels = len(names)

    def decode(self, data: bytes) -> Chunk:
        """A view of one message as rows."""
        n_rows, rest = divmod(len(data), self._n_channels * 4)
        if rest:
            raise InvalidInputError(
                f"Expected whole rows of {self._n_channels} float32 values "
                f"({self._n_channels * 4} bytes each), but {len(data)} bytes came."
            )
        return np.ndarray((n_rows, self._n_channels), _SAMPLE, data)
