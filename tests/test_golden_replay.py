"""A recording of format 1, and the messages that it must give.

After a deliberate change of behaviour, `python -m tests.test_golden_replay` rewrites the messages.
"""

import json
from pathlib import Path

import msgspec
import pytest

from baseline_rt.recordings.replay import replay

RECORDING = Path(__file__).with_name("fixtures") / "format1" / "golden.brt"
EXPECTED = Path(__file__).with_name("fixtures") / "golden.jsonl"
# A baseline's id is a hash of its features, and so depends on the processor's rounding.
UNPINNED = {"version", "baseline_id", "baseline_ids"}


def pinned_messages():
    """All events, and a frame every 3 s."""
    for message in replay(RECORDING):
        if message.t % 3 == 0 or getattr(message, "state", message.type) not in (
            "running",
            "frame",
        ):
            fields = json.loads(msgspec.json.encode(message), parse_float=rounded)
            yield {name: value for name, value in fields.items() if name not in UNPINNED}


def rounded(text):
    return round(float(text), 4)


def matches(found, expected):
    """Equal to rounding. Fields may have been added."""
    if isinstance(expected, dict):
        return all(name in found and matches(found[name], expected[name]) for name in expected)
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(matches, found, expected))
    return found == (pytest.approx(expected, abs=2e-3) if type(expected) is float else expected)


def test_the_golden_recording_gives_the_golden_messages():
    expected = [json.loads(line) for line in EXPECTED.read_text(encoding="utf-8").splitlines()]
    for found, wanted in zip(pinned_messages(), expected, strict=True):
        differing = [name for name in wanted if not matches(found.get(name), wanted[name])]
        assert not differing, f"{wanted['type']} at {wanted['t']} s"


if __name__ == "__main__":
    lines = [json.dumps(message) + "\n" for message in pinned_messages()]
    EXPECTED.write_text("".join(lines), encoding="utf-8")
