"""`evaluate reliability`: how well the score tells damaged windows from intact ones."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from baseline_rt.arrays import Bools, Floats
from baseline_rt.studies.monitoring.damage import (
    DAMAGE,
    DAMAGED_DB,
    INTACT_DB,
    UNSEEN_DAMAGE,
    with_bursts,
)
from baseline_rt.studies.monitoring.peers import PEERS, fit_peers
from baseline_rt.studies.monitoring.runs import Run
from baseline_rt.studies.monitoring.sittings import Sitting
from baseline_rt.studies.monitoring.study import PRODUCT, Figure, Results, Study
from baseline_rt.studies.monitoring.tallies import Tally, complement
from baseline_rt.studies.report import Plot, Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_UNCALIBRATED = "with no baseline"
_RIGHT_REASONS = {
    "muscle": "muscle",
    "motion": "motion",
    "frozen": "flat",
    "pops": "pop",
    "broadband": "muscle",
}
_N_CURVE_BINS = 10


def evaluate_reliability(study: Study) -> Report:
    """Damage each sitting in each way, and score the windows that were calm before."""
    tally = Tally()
    for sitting, rng in study.each("Reliability"):
        untouched = study.run(sitting)
        _describe_untouched(tally, sitting, untouched, list(study.settings.bands))
        if not sitting.judged.any():
            continue
        clean_db = untouched.column("features")
        score_peers = fit_peers(sitting, clean_db)
        for kind, damage in {**DAMAGE, **UNSEEN_DAMAGE}.items():
            damaged = with_bursts(sitting, damage, rng)
            run = study.run(damaged)
            moved_db = _moved_db(run, clean_db, sitting.recording.channels)
            add = partial(_add_by_truth, tally, sitting, moved_db)
            is_sound = run.column("reliability") > 0.5
            add(("sound", kind), is_sound)
            if kind in DAMAGE:
                add(("sound", "all"), is_sound)
                _score_main_kind(add, run, kind)
                for peer, scores in zip(
                    PEERS, score_peers(damaged, run.column("features")).T, strict=True
                ):
                    add(peer, -scores)
                add(_UNCALIBRATED, _without_baseline(study, damaged))
    method = (
        "The damage is injected into real recordings, 3 s in every 8. Of the windows that were "
        f"calm before, one is damaged if a feature moved by over {DAMAGED_DB:g} dB, and intact if "
        f"none moved by {INTACT_DB:g} dB. A channel that is set aside does not count."
    )
    return study.report("Reliability", method, _results(tally, list(study.settings.bands)))


def _moved_db(run: Run, clean_db: Floats, channels: list[str]) -> Floats:
    """The most that a feature moved, of the channels that the score speaks of."""
    is_kept = [[name not in frame.bad_channels for name in channels] for frame in run.frames]
    moved_db = np.abs(run.column("features") - clean_db).reshape(len(clean_db), len(channels), -1)
    is_mostly_kept = 2 * np.sum(is_kept, axis=1, keepdims=True) >= len(channels)
    return np.asarray((moved_db.max(axis=2) * (is_kept | ~is_mostly_kept)).max(axis=1))


def _without_baseline(study: Study, sitting: Sitting) -> Floats:
    """The score of engines that each see at most 45 s, and so never have a baseline."""
    hop, n_frames = sitting.framing.hop, len(sitting.frame_times_s)
    n_lead, n_scored = (round(seconds / sitting.framing.hop_s) for seconds in (15, 30))
    scores = np.full(n_frames, np.nan)
    for first in range(max(int(sitting.judged.argmax()), n_lead), n_frames, n_scored):
        rows = slice(
            (first - n_lead) * hop, (first + n_scored + sitting.framing.window_hops - 1) * hop
        )
        run = study.run(sitting.with_samples(sitting.samples[rows]), calibrates=False)
        scores[first : first + n_scored] = run.column("reliability")[n_lead:]
    return scores


def _add_by_truth(
    tally: Tally, sitting: Sitting, moved_db: Floats, key: object, values: Floats | Bools
) -> None:
    tally.add((key, "damaged"), sitting.person, values[sitting.judged & (moved_db > DAMAGED_DB)])
    tally.add((key, "intact"), sitting.person, values[sitting.judged & (moved_db < INTACT_DB)])


def _score_main_kind(add: Callable[[object, Floats], None], run: Run, kind: str) -> None:
    reliability = run.column("reliability")
    add(PRODUCT, reliability)
    add("excursion", run.column("excursion"))
    is_named = [any(r.code == _RIGHT_REASONS[kind] for r in frame.reasons) for frame in run.frames]
    add(("named", kind), np.where(reliability < 0.5, is_named, np.nan))
    bins = np.minimum(reliability * _N_CURVE_BINS, _N_CURVE_BINS - 1).astype(int)
    for index in range(_N_CURVE_BINS):
        add(("bin", index), np.where(bins == index, reliability, np.nan))


def _describe_untouched(tally: Tally, sitting: Sitting, run: Run, bands: list[str]) -> None:
    person, after = sitting.person, sitting.frame_times_s > sitting.calibration_s
    tally.add("calm excursions", person, run.column("excursion")[sitting.judged])
    zscores = run.column("zscores")[sitting.judged]
    if len(zscores) > 20:
        tally.add("spread", person, np.median(zscores.std(axis=0)))
    is_sound = run.column("feature_reliability")[after] > 0.5
    by_band = is_sound.reshape(len(is_sound), -1, len(bands)).mean(axis=1)
    for band, shares in zip(bands, by_band.T, strict=True):
        tally.add(("band", band), person, shares)
    flags = {"usable": run.column("usable")[after], "sound": run.column("reliability")[after] > 0.5}
    for name, flag in flags.items():
        tally.add(name, person, flag)
        tally.add((name, "flips"), person, (flag[1:] != flag[:-1]) * 60 / sitting.framing.hop_s)


def _results(tally: Tally, bands: list[str]) -> Results:
    results, scorers = Results(), (PRODUCT, _UNCALIBRATED, *PEERS)
    aucs = [tally.auc((scorer, "intact"), (scorer, "damaged")) for scorer in scorers]
    results.add(
        "separation", "Intact against damaged", [Figure("auc", "AUC", aucs, ".3f")], scorers
    )
    labels = {"all": "All five kinds", **{kind: kind for kind in DAMAGE}}
    labels |= {kind: f"{kind} (never fitted on)" for kind in UNSEEN_DAMAGE}
    results.add(
        "errors",
        "At a reliability of 0.5",
        [
            Figure(
                kind,
                label,
                [
                    complement(tally.mean((("sound", kind), "damaged"))),
                    tally.mean((("sound", kind), "intact")),
                    tally.mean((("named", kind), "damaged")),
                ],
            )
            for kind, label in labels.items()
        ],
        ("damaged, under", "intact, over", "right reason"),
    )
    results.add(
        "excursions",
        "Against the frozen calibration",
        [
            Figure("calm", "Calm windows that are excursions", [tally.mean("calm excursions")]),
            Figure("damaged", "Damaged windows that are", [tally.mean(("excursion", "damaged"))]),
            Figure(
                "spread", "Spread of their z-scores, when calm", [tally.median("spread")], ".2f"
            ),
        ],
    )
    results.add(
        "untouched",
        "The recordings as they are",
        [
            *(
                Figure(b, f"Share of {b} features over 0.5", [tally.mean(("band", b))])
                for b in bands
            ),
            Figure("sound", "Share of frames over 0.5", [tally.mean("sound")]),
            Figure("usable", "Share of frames that are usable", [tally.mean("usable")]),
            Figure(
                "usable_flips",
                "Changes of usable a minute",
                [tally.mean(("usable", "flips"))],
                ".1f",
            ),
            Figure(
                "sound_flips",
                "Crossings of 0.5 a minute",
                [tally.mean(("sound", "flips"))],
                ".1f",
            ),
        ],
    )
    _add_curve(results, tally)
    return results


def _add_curve(results: Results, tally: Tally) -> None:
    """The share of windows that are intact, against the probability that they were given."""
    figures, points = [], []
    for index in range(_N_CURVE_BINS):
        intact, damaged = (("bin", index), "intact"), (("bin", index), "damaged")
        scores = np.concatenate([tally.pooled(intact), tally.pooled(damaged)])
        if len(scores):
            label = f"{index / _N_CURVE_BINS:.1f} to {(index + 1) / _N_CURVE_BINS:.1f}"
            share = tally.part(intact, damaged)
            figures.append(Figure(label, f"{label} ({len(scores):,} windows)", [share]))
            points.append((scores.mean(), share.value))
    caption = "About half of these windows are damaged. Where damage is rarer, more are intact."
    results.add("curve", "Calibration curve", figures, ("intact",), caption)

    def draw(canvas: "Canvas") -> None:
        axes = canvas.subplots()
        axes.plot([0, 1], [0, 1], color="#9aa4af", linestyle="--")
        axes.plot(*np.reshape(points, (-1, 2)).T, marker="o")
        axes.set(xlabel="Reliability", ylabel="Share that is intact", aspect="equal")

    results.parts.append(Plot("Calibration curve", draw, height_in=3.6))
