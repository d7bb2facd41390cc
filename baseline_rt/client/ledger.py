"""Keeps a client's view of alerts and other events whole across reconnections."""

from collections import defaultdict

from msgspec.structs import replace

from baseline_rt.messages import Drift, DriftState, Epoch, Event, Message, Shift, Status


class AlertLedger:
    """Makes one stream's alerts and shifts come once as raised and once as cleared.

    A new connection replays what was missed, repeats what stands, and then sends a status. What
    it has neither cleared nor repeated by then ended unseen.
    """

    def __init__(self) -> None:
        self._standing: dict[tuple[str, int], Drift | Shift] = {}
        self._in_doubt: dict[tuple[str, int], Drift | Shift] = {}
        self._is_greeted = False

    def lose_connection(self) -> None:
        self._in_doubt |= self._standing
        self._standing, self._is_greeted = {}, False

    def reconcile(self, message: Message) -> list[Message]:
        """What to deliver in place of `message`."""
        if isinstance(message, Status):
            ended, self._in_doubt, self._is_greeted = list(self._in_doubt.values()), {}, True
            return [*(_cleared(alert, message) for alert in ended), message]
        if not isinstance(message, Drift | Shift):
            return [message]
        key = message.type, message.id
        known = self._in_doubt.pop(key, None) or self._standing.pop(key, None)
        if message.state is DriftState.CLEARED:
            return [message] if known or self._is_greeted else []
        self._standing[key] = message
        if known is None or self._is_greeted:
            return [message]
        # A stream that was opened anew numbers its alerts anew, so the id alone proves nothing.
        return (
            [] if _substance(known) == _substance(message) else [_cleared(known, message), message]
        )


class EventLedger:
    """The ledgers of all the streams on one socket, and the cursor to resume it from."""

    def __init__(self) -> None:
        self._cursor: int | None = None
        self._ledgers: dict[str | None, AlertLedger] = defaultdict(AlertLedger)

    @property
    def query(self) -> dict[str, int]:
        """What asks the service for the events that were missed."""
        return {} if self._cursor is None else {"after": self._cursor}

    def lose_connection(self) -> None:
        for ledger in self._ledgers.values():
            ledger.lose_connection()

    def reconcile(self, message: Message) -> list[Message]:
        """What to deliver in place of `message`."""
        if not isinstance(message, Event | Epoch | Status):
            return [message]
        if message.cursor is not None:
            self._cursor = max(self._cursor or 0, message.cursor)
        return self._ledgers[message.stream].reconcile(message)


def _substance(alert: Drift | Shift) -> object:
    if isinstance(alert, Shift):
        return alert.person, alert.bands, alert.channels
    return alert.person, alert.cause, alert.channels, alert.compensated


def _cleared(alert: Drift | Shift, now: Message) -> Drift | Shift:
    return replace(alert, state=DriftState.CLEARED, t=now.t, timestamp=now.timestamp)
