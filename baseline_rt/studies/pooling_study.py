"""Is a 20 s calibration plus screened history as good a baseline as a fresh minute?

Both calibrations end at the same moment of a recording. Each is then judged by how well it
describes the clean signal of the minute that follows.
"""

import re
from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.engine.engine import Engine
from baseline_rt.engine.recording import Recording
from baseline_rt.errors import InvalidInputError
from baseline_rt.screening.pooling import comparable, judge_history, pool, pool_kept
from baseline_rt.studies.datasets import all_session_files
from baseline_rt.studies.plots import draw_people
from baseline_rt.studies.progress import progress
from baseline_rt.studies.report import Note, Part, Plot, Report, Table
from baseline_rt.studies.sessions import read_one_of_many, rows_at_losses
from baseline_rt.studies.statistics import compare, estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHORT_S, FULL_S, LEAST_FOLLOWING_S = 20.0, 60.0, 40.0

_TITLES = {
    "fresh": "A fresh 60 s",
    "short": "20 s alone",
    "screened": "20 s and screened history",
    "unscreened": "20 s and all history",
}


class Misfit(NamedTuple):
    """How badly a baseline describes the signal that follows it."""

    error_db: float
    """The RMS over features of the error of its mean."""
    log_loss: float
    """The Gaussian loss of its z-scores, in nats a feature. A wrong spread counts too."""


@dataclass(frozen=True)
class Case:
    """One recording that has earlier ones."""

    misfit: dict[str, Misfit]
    n_earlier: int
    n_kept: int


def study_pooling(
    folder: Path, person: str | None = None, sitting: str | None = None
) -> tuple[dict[str, Case], int]:
    """The cases by path, and how many recordings were too short or too poor to calibrate on.

    `person` and `sitting` are regular expressions whose match in a path names them. By default
    a person is a folder, and each recording is a sitting. Only other sittings are history.
    """
    histories: dict[str, list[tuple[str, Baseline]]] = defaultdict(list)
    cases, n_skipped = {}, 0
    for path in progress(all_session_files(folder), "Calibrating"):
        name = path.relative_to(folder).as_posix()
        history = histories[_match(person, name) if person else str(path.parent)]
        this_sitting = _match(sitting, name) if sitting else name
        earlier = [baseline for at, baseline in reversed(history) if at != this_sitting]
        recording = read_one_of_many(path)
        fresh = _calibrate(recording, 0, FULL_S)
        if earlier:
            if fresh and (case := _study_case(recording, fresh, earlier)):
                cases[name] = case
            else:
                n_skipped += 1
        if fresh:
            history.append((this_sitting, fresh))
    if not cases:
        raise InvalidInputError(
            f"Expected two recordings of one person, of {FULL_S + LEAST_FOLLOWING_S:g} s or more "
            f"and clean enough to calibrate on, but {folder} has none. Check --person."
        )
    return cases, n_skipped


def _match(pattern: str, name: str) -> str:
    try:
        found = re.search(pattern, name)
    except re.error as error:
        raise InvalidInputError(f"{pattern!r} is not a regular expression: {error}.") from None
    if found is None:
        raise InvalidInputError(f"Expected {pattern!r} to match every path, but not {name!r}.")
    return found.group()


def _calibrate(recording: Recording, start_s: float, stop_s: float) -> Baseline | None:
    """What the engine learns from exactly that span, after hearing what came before it."""
    start, stop = (int(np.ceil(seconds * recording.rate_hz)) for seconds in (start_s, stop_s))
    engine = Engine(recording.channels, recording.rate_hz, rails_uv=recording.rails_uv)
    samples = recording.samples[: stop + round(engine.settings.hop_s * recording.rate_hz)].copy()
    samples[rows_at_losses(recording)[: len(samples)]] = np.nan
    engine.push(samples[:start])
    engine.calibrate(stop_s - start_s)
    engine.push(samples[start:])
    return next((each for each in engine.take_learned() if each.kind == "explicit"), None)


def _study_case(recording: Recording, fresh: Baseline, earlier: list[Baseline]) -> Case | None:
    following_s = min(int(len(recording.samples) / recording.rate_hz) - FULL_S - 1, FULL_S)
    if following_s < LEAST_FOLLOWING_S:
        return None
    short = _calibrate(recording, FULL_S - SHORT_S, FULL_S)
    following = _calibrate(recording, FULL_S, FULL_S + following_s)
    if short is None or following is None:
        return None
    sources = comparable(short, earlier)
    verdicts = judge_history(short, sources)
    candidates = {
        "fresh": fresh,
        "short": short,
        "screened": pool_kept(short, sources, verdicts) or short,
        "unscreened": pool(short, sources),
    }
    misfit = {method: _misfit(baseline, following) for method, baseline in candidates.items()}
    return Case(misfit, len(sources), sum(verdict.kept for verdict in verdicts))


def _misfit(baseline: Baseline, following: Baseline) -> Misfit:
    zscores = (following.windows.features - baseline.mean) / baseline.spread
    losses = zscores**2 / 2 + np.log(np.sqrt(2 * np.pi) * baseline.spread)
    return Misfit(
        error_db=float(np.sqrt(np.mean((baseline.mean - following.mean) ** 2))),
        log_loss=float(np.average(losses, axis=0, weights=following.windows.weights).mean()),
    )


def pooling_report(cases: dict[str, Case], n_skipped: int) -> Report:
    """Each way to a baseline, against a fresh minute and against 20 s alone."""
    methods: dict[str, dict[str, object]] = {method: {} for method in _TITLES}
    parts: list[Part] = []
    by_measure = {
        measure: {m: np.array([case.misfit[m][i] for case in cases.values()]) for m in _TITLES}
        for i, measure in enumerate(Misfit._fields)
    }
    titles = ("Error of the mean (dB)", "Log loss of the z-scores (nats a feature)")
    for title, (measure, values) in zip(titles, by_measure.items(), strict=True):
        rows = []
        for method, label in _TITLES.items():
            mean = estimate(values[method])
            methods[method] |= {measure: mean.value, f"{measure}_interval": [mean.low, mean.high]}
            rows.append([label, mean.text(".2f")])
            for reference in ("fresh", "short"):
                excess = compare(values[method], values[reference])
                methods[method][f"{measure}_against_{reference}"] = asdict(excess)
                shown = [excess.difference.text("+.2f"), excess.p_text()]
                rows[-1] += ["", ""] if method == reference else shown
        columns = ["Baseline", "Mean (95% interval)", "Against 60 s", "p", "Against 20 s", "p"]
        parts.append(Table(title, columns, rows, "Lower is better."))

    errors_db = by_measure["error_db"]
    wins = compare(errors_db["screened"], errors_db["fresh"]).difference.high < 0
    parts += [
        Note(f"20 s and screened history {'beats' if wins else 'does not beat'} a fresh minute."),
        Plot("Each recording", partial(_draw_errors, errors_db)),
    ]
    n_pooled = sum(case.n_kept > 0 for case in cases.values())
    summary = (
        f"Recordings with a history: {len(cases)}, of which {n_pooled} kept some of it; "
        f"{n_skipped} more were too short or too poor to calibrate on. Intervals are over "
        "recordings, so they are too narrow if one person has many."
    )
    data = {
        "methods": methods,
        "pooling_wins": wins,
        "n_pooled": n_pooled,
        "n_skipped": n_skipped,
        "recordings": {
            name: asdict(case) | {"misfit": {m: fit._asdict() for m, fit in case.misfit.items()}}
            for name, case in cases.items()
        },
    }
    return Report("20 s and history against a fresh minute", summary, parts, data)


def _draw_errors(errors_db: dict[str, Floats], figure: "Figure") -> None:
    axes = figure.subplots()
    draw_people(axes, {_TITLES[method]: values for method, values in errors_db.items()})
    axes.set(ylabel="Error of the mean (dB)", ylim=(0, None))
