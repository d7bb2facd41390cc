"""How many streams and sockets are open, and whether there is room for another."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from baseline_rt.api import StreamRequest
from baseline_rt.errors import LimitError
from baseline_rt.profiles import plain
from baseline_rt.service.limits import MAX_LSL_OUTPUTS, MAX_SIMULATORS, SPEED_PER_SIMULATOR
from baseline_rt.service.options import ServiceOptions


class Quota:
    """Counts how many of one resource are in use, up to a limit."""

    def __init__(self, limit: int, what: str, advice: str) -> None:
        self.n_taken = 0
        self._limit = limit
        self._refusal = f"The service takes {limit} {what}, and has no room for more. {advice}"

    @contextmanager
    def taken(self, count: int = 1) -> Iterator[None]:
        """Hold `count` of the resource; raises `LimitError`."""
        if self.n_taken + count > self._limit:
            raise LimitError(self._refusal)
        self.n_taken += count
        try:
            yield
        finally:
            self.n_taken -= count


class Capacity:
    """The service's quotas."""

    def __init__(self, options: ServiceOptions) -> None:
        self.sockets = Quota(
            options.max_sockets,
            "WebSockets",
            "Close one, or raise --max-sockets and the system's limit on open files.",
        )
        self._streams = Quota(options.max_streams, "streams", "Stop one, or raise --max-streams.")
        self._simulators = Quota(
            MAX_SIMULATORS,
            "simulators",
            f"A fast one counts `speed` / {SPEED_PER_SIMULATOR} times.",
        )
        self._lsl_outputs = Quota(MAX_LSL_OUTPUTS, "streams with LSL output", "Stop one.")

    def reserve(self, request: StreamRequest) -> ExitStack:
        """Hold a stream's share of each quota until the stack is closed; raises `LimitError`."""
        with ExitStack() as held:
            held.enter_context(self._streams.taken())
            if "simulator" in (plain(request.device), request.via):
                count = math.ceil(request.speed / SPEED_PER_SIMULATOR)
                held.enter_context(self._simulators.taken(count))
            if request.outputs.lsl:
                held.enter_context(self._lsl_outputs.taken())
            return held.pop_all()
