"""The annotations by which an export says what is bad. Read back, they are no markers."""

from baseline_rt.messages import ReasonCode

FILLED_IN = "BAD_ACQ_SKIP"  # MNE's name for rows that only keep the time
BAD_CHANNEL = "BAD_channel"


def span_text(reason: str) -> str:
    """MNE leaves out whatever lies under an annotation that starts so."""
    return f"BAD_{reason}"


_TEXTS = {FILLED_IN, BAD_CHANNEL, *map(span_text, ReasonCode)}


def is_verdict(text: str) -> bool:
    """Whether an annotation is one of these. In EDF and BDF, its channel follows `@@`."""
    return text.partition("@@")[0] in _TEXTS
