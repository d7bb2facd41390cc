"""How long each channel's findings have lasted."""

from collections.abc import Collection, Sequence

from baseline_rt.kernels import drift

# These are timed as one, since the diagnosis may waver while a change comes into view.
SHIFTED = drift.LEVEL | drift.NOISE | drift.REFIT
# How long a finding must last to raise an alert.
HOLD_S = {drift.ADRIFT: 7.0, drift.DEAD: 8.0, drift.BRIDGED: 8.0, SHIFTED: 10.0, drift.MAINS: 12.0}


class Debounce:
    """A finding's time grows while it is there, and drains twice as fast while it is not."""

    def __init__(self, tick_s: float) -> None:
        self._tick_s = tick_s
        self._seconds: dict[tuple[int, int], float] = {}

    def __bool__(self) -> bool:
        return bool(self._seconds)

    def tick(self, findings: Sequence[int]) -> None:
        """Take each channel's findings that are under no alert yet."""
        present = {
            (group, channel)
            for channel, bits in enumerate(findings)
            if bits
            for group in HOLD_S
            if bits & group
        }
        for key in present | self._seconds.keys():
            seconds = self._seconds.pop(key, 0.0) + self._tick_s * (1 if key in present else -2)
            if seconds > 0:
                self._seconds[key] = min(seconds, HOLD_S[key[0]])

    def lasted(self, finding: int, share: float = 1.0) -> set[int]:
        """The channels on which a finding has lasted that share of its hold."""
        group = SHIFTED if finding & SHIFTED else finding
        needed_s = share * HOLD_S[group] - self._tick_s / 2
        return {c for (its, c), s in self._seconds.items() if its == group and s >= needed_s}

    def forget(self, channels: Collection[int], groups: Collection[int] = HOLD_S) -> None:
        """Start those channels' timers again."""
        for group, channel in list(self._seconds):
            if channel in channels and group in groups:
                del self._seconds[group, channel]
