"""Logs the source's state for the stream that the command line opened."""

from collections.abc import Callable

from baseline_rt.messages import Message, SourceState, Status


class StatusLogger:
    """An output that logs each new state and advice once, however often a source retries."""

    failure: str | None = None

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._said: set[str] = set()
        self._was_streaming = False

    def send(self, message: Message) -> None:
        if not isinstance(message, Status) or message.state is SourceState.STOPPED:
            return
        is_streaming = message.state is SourceState.STREAMING
        if is_streaming != self._was_streaming:
            self._was_streaming = is_streaming
            self._said.clear()
        elif is_streaming:
            return
        line = f"Source: {message.state}. {message.advice or ''}".strip()
        if line not in self._said:
            self._said.add(line)
            self._say(line)

    async def close(self) -> None:
        """Nothing needs closing."""
