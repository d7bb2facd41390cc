"""Messages as a CSV table with one row for each frame."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence

import msgspec

from baseline_rt.channels import tangent_names
from baseline_rt.engine.engine import Engine
from baseline_rt.messages import Config, Drift, DriftState, Feedback, Frame, Marker, Message
from baseline_rt.settings import Settings

_SCALARS = ("t", "timestamp", "usable", "reliability", "distance", "excursion")
_TEXTS = ("reasons", "alerts", "markers", "baseline_id")
_FEEDBACK = ("power_db", "value", "threshold", "reward", "held")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_encode = msgspec.json.Encoder().encode


def csv_lines(
    messages: Iterable[Message], engine: Engine, all_settings: Collection[Settings]
) -> Iterator[bytes]:
    """The header, and then the rows. `all_settings` are all that the frames will have."""
    alignments = {settings.alignment for settings in all_settings}
    feedback_fields = _FEEDBACK * any(settings.feedback for settings in all_settings)
    features = engine.feature_names
    plain = features if alignments - {"riemann"} else []
    tangent = tangent_names(engine.channels, engine.settings.bands) * ("riemann" in alignments)
    groups = {
        "": features,
        "zscores.": features,
        "relative.": features,
        "aligned.": [*plain, *tangent],
        "feature_reliability.": features,
        "quality.": engine.channels,
        "feedback.": list(feedback_fields),
    }
    names = [_as_text(prefix + name) for prefix, group in groups.items() for name in group]
    yield _cells([*_SCALARS, *_TEXTS, *names]) + b"\n"

    no_features, no_plain, no_tangent = ([None] * len(each) for each in (features, plain, tangent))
    for frame, config, alerts, markers, feedback in _frames_in_context(messages):
        if config.settings["alignment"] == "riemann":
            aligned = [*no_plain, *(frame.aligned or no_tangent)]
        else:
            aligned = [*(frame.aligned or no_plain), *no_tangent]
        texts = [
            _joined(f"{reason.code}: {' '.join(reason.channels)}" for reason in frame.reasons),
            _joined(f"{alert.cause}: {' '.join(alert.channels)}" for alert in alerts),
            _joined(markers),
            config.baseline_id or "",
        ]
        numbers = [
            *frame.features,
            *(frame.zscores or no_features),
            *(frame.relative or no_features),
            *aligned,
            *frame.feature_reliability,
            *frame.quality,
            *(getattr(feedback, name, None) for name in feedback_fields),
        ]
        scalars = [getattr(frame, name) for name in _SCALARS]
        yield b"%b,%b,%b\n" % (_numbers(scalars), _cells(texts), _numbers(numbers))


def _frames_in_context(
    messages: Iterable[Message],
) -> Iterator[tuple[Frame, Config, list[Drift], list[str], Feedback | None]]:
    """Each frame with the latest feedback. A marker goes with the next frame, or else the last."""
    alerts: dict[int, Drift] = {}
    markers: list[str] = []
    config = held = feedback = None
    for message in messages:
        if isinstance(message, Frame) and config:
            if held:
                yield held
            held, markers = (message, config, [*alerts.values()], markers, feedback), []
        elif isinstance(message, Config):
            config, feedback = message, feedback if message.settings["feedback"] else None
        elif isinstance(message, Feedback):
            feedback = message
        elif isinstance(message, Marker):
            markers.append(message.label)
        elif isinstance(message, Drift) and message.state is DriftState.RAISED:
            alerts[message.id] = message
        elif isinstance(message, Drift):
            alerts.pop(message.id, None)
    if held:
        held[3].extend(markers)
        yield held


def _numbers(values: Sequence[float | None]) -> bytes:
    """JSON's numbers are CSV's too, exact, and several times as fast to write as Python's."""
    return _encode(values)[1:-1].replace(b"null", b"")


def _cells(texts: Sequence[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(texts)
    return line.getvalue().removesuffix("\r\n").encode(errors="replace")


def _joined(texts: Iterable[str]) -> str:
    return " | ".join(map(_as_text, texts))


def _as_text(text: str) -> str:
    """So that a spreadsheet never runs it as a formula."""
    is_formula = text.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{text}" if is_formula else text
