"""The count and clock of a wearer's indexed sender, and how they map to the engine's samples."""

import secrets
from bisect import bisect_right

import msgspec

from baseline_rt.errors import InvalidInputError
from baseline_rt.recordings.timestamps import is_unix_time

MAX_INDEX = 2**53  # past this, a JavaScript number skips integers
MAX_JUMP_S = 366 * 86_400
# A sender's stamps may be this far, plus this share of the jump, from what its count says.
_JITTER_S, _RATE_TOLERANCE = 2.0, 0.1
# A sender that has lost its count has been away for at least this long.
_LEAST_OUTAGE_S = 0.5
_MAX_OFFSETS = 16


class PushSequence(msgspec.Struct):
    """One `session` of indexed push. It lasts as long as its wearer does."""

    session: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    next: int = 0
    """The first index that has not been received."""
    next_time: float | None = None
    """That sample's time on the sender's clock; None until the first message."""
    offsets: list[tuple[int, int]] = []
    """From each of these indices on, what is added to an index to give the engine's sample."""

    def place(
        self,
        index: int,
        timestamp: float,
        rate_hz: float,
        n_samples: int,
        may_have_lost_count: bool,
    ) -> int:
        """Where a message begins, given that the engine has had `n_samples`.

        Returns the samples that were lost before it or, if negative, that it repeats.
        """
        if index >= MAX_INDEX:
            raise InvalidInputError(f"Expected an index under 2^53, but got {index}.")
        if not is_unix_time(timestamp):
            raise InvalidInputError(f"Expected a Unix time in seconds, but got {timestamp:g}.")
        if self.next_time is None:
            self.next, self.next_time, self.offsets = index, timestamp, [(index, n_samples - index)]
        jump, passed_s = index - self.next, timestamp - self.next_time
        if jump == 0:
            if not may_have_lost_count or passed_s < _LEAST_OUTAGE_S:
                return 0
            jump = round(passed_s * rate_hz)
        else:
            counted_s = (self.sample_of(index) - self.sample_of(self.next)) / rate_hz
            if abs(passed_s - counted_s) > _JITTER_S + _RATE_TOLERANCE * abs(counted_s):
                raise InvalidInputError(
                    f"The index jumps by {counted_s:.4g} s, but the time by {passed_s:.4g} s. "
                    f"Continue from index {self.next}."
                )
        if jump > MAX_JUMP_S * rate_hz:
            raise InvalidInputError(f"Expected a jump of under a year, but got {passed_s:.4g} s.")
        if index == self.next:
            self.offsets = [*self.offsets[1 - _MAX_OFFSETS :], (index, n_samples + jump - index)]
        return jump

    def sample_of(self, index: int) -> int:
        """The engine's number for the sample that the sender calls `index`."""
        place = bisect_right(self.offsets, index, key=lambda offset: offset[0])
        return index + self.offsets[max(place - 1, 0)][1]

    def rewound(self, index: int, rate_hz: float) -> "PushSequence":
        """A copy that expects the samples again from `index` on."""
        if self.next_time is None:
            return PushSequence(self.session)
        index = max(index, self.offsets[-1][0])
        next_time = self.next_time - (self.next - index) / rate_hz
        return PushSequence(self.session, index, next_time, list(self.offsets))
