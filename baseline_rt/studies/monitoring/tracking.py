"""`evaluate tracking`: what adaptive alignment removes, and what it keeps."""

import numpy as np

from baseline_rt.settings import Alignment
from baseline_rt.studies.monitoring.injections import with_alpha_rise, with_gain, with_noise
from baseline_rt.studies.monitoring.peers import TEXTBOOK_EMAS, textbook_ema
from baseline_rt.studies.monitoring.runs import Run
from baseline_rt.studies.monitoring.sittings import CATCH_WITHIN_S, Sitting
from baseline_rt.studies.monitoring.study import Figure, Results, Study
from baseline_rt.studies.monitoring.tallies import Tally, complement
from baseline_rt.studies.report import Report

_ADAPTIVE: tuple[Alignment, ...] = ("ema", "riemann")
# Seconds from the onset over which each change is judged.
_SPANS_S = {"gain": (30.0, 56.0), "noise": (30.0, 56.0), "alpha": (20.0, 30.0)}


def evaluate_tracking(study: Study) -> Report:
    """Compare each alignment's response to a change with that of its frozen self."""
    tally = Tally()
    for sitting, rng in study.each("Tracking"):
        channel = int(rng.integers(len(sitting.recording.channels)))
        versions = {
            "none": sitting,
            "gain": with_gain(sitting, channel, 2),
            "noise": with_noise(sitting, channel, rng),
            "alpha": with_alpha_rise(sitting, rng),
        }
        for alignment in _ADAPTIVE:
            tracked, frozen = (
                {
                    k: study.run(its, alignment=alignment, frozen=is_frozen)
                    for k, its in versions.items()
                }
                for is_frozen in (False, True)
            )
            if not all(run.done_by(sitting.onset_s) for run in tracked.values()):
                break
            _compare(tally, alignment, sitting, tracked, frozen)
            if alignment == "ema":
                _judge_the_rest(tally, sitting, tracked)
                for name, seconds in TEXTBOOK_EMAS.items():
                    textbook = {k: textbook_ema(run, seconds) for k, run in frozen.items()}
                    _compare(tally, name, sitting, textbook, frozen)
    method = (
        "The changes are injected into real recordings. What is kept of one is the norm of its "
        "effect on the mean of `aligned`, over the same with adaptation frozen, which for `ema` "
        "is `whiten`. Figures are medians over recordings."
    )
    return study.report("Tracking", method, _results(tally))


def _compare(
    tally: Tally,
    name: str,
    sitting: Sitting,
    tracked: dict[str, Run],
    frozen: dict[str, Run],
) -> None:
    for kind, (start_s, stop_s) in _SPANS_S.items():
        span_s = sitting.onset_s + start_s, sitting.onset_s + stop_s
        if sitting.seconds > span_s[0] + 1:
            with_tracking, without = (
                np.linalg.norm(
                    runs[kind].mean_between("aligned", *span_s)
                    - runs["none"].mean_between("aligned", *span_s)
                )
                for runs in (tracked, frozen)
            )
            tally.add((name, kind), sitting.person, with_tracking / without)


def _judge_the_rest(tally: Tally, sitting: Sitting, runs: dict[str, Run]) -> None:
    person, onset_s = sitting.person, sitting.onset_s
    tally.add("called drift", person, len(runs["alpha"].raised) > len(runs["none"].raised))
    during = onset_s, onset_s + CATCH_WITHIN_S
    with_alpha, without = (
        runs[kind].mean_between("reliability", *during) for kind in ("alpha", "none")
    )
    tally.add("alpha reliability", person, with_alpha - without)
    if sitting.seconds > during[1] + 1:
        late = runs["noise"].mean_between("quality", during[1], sitting.seconds).min()
        tally.add("noise reliability", person, late)


def _results(tally: Tally) -> Results:
    results, names = Results(), (*_ADAPTIVE, *TEXTBOOK_EMAS)
    removed = [complement(tally.median((name, "gain"))) for name in names]
    results.add(
        "tracking",
        "Removed and kept",
        [
            Figure("gain_removed", "Gain × 2, removed after 30 s", removed),
            Figure(
                "alpha_kept",
                "30 s rise in alpha, kept",
                [tally.median((n, "alpha")) for n in names],
            ),
            Figure(
                "noise_kept", "Lasting noise, kept", [tally.median((n, "noise")) for n in names]
            ),
        ],
        names,
        "Mahalanobis distance and the Potato align nothing, so the peers here are plain "
        "exponential means of the whitened features.",
    )
    results.add(
        "side_effects",
        "Alerts and reliability",
        [
            Figure(
                "alpha_called_drift",
                "Rises in alpha that add an alert",
                [tally.share("called drift")],
            ),
            Figure(
                "alpha_reliability",
                "Change in reliability during one",
                [tally.mean("alpha reliability")],
                "+.3f",
            ),
            Figure(
                "noise_reliability",
                "The channel's quality after 30 s of noise",
                [tally.mean("noise reliability")],
                ".2f",
            ),
        ],
    )
    return results
