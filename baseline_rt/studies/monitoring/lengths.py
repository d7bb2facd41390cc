"""`evaluate calibration`: how short can a calibration be?"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.engine.alignment.aligner import Aligner
from baseline_rt.errors import InvalidInputError
from baseline_rt.settings import Alignment
from baseline_rt.studies.datasets import Subject
from baseline_rt.studies.decoder import RECIPES, Trials, measure_trials, train_decoder
from baseline_rt.studies.monitoring.drift import MAIN_FAULTS, inject_faults
from baseline_rt.studies.monitoring.sittings import CATCH_WITHIN_S, Sitting
from baseline_rt.studies.monitoring.study import Figure, Results, Study
from baseline_rt.studies.monitoring.tallies import Tally, hourly_rate
from baseline_rt.studies.progress import progress
from baseline_rt.studies.report import Plot, Report
from baseline_rt.studies.sessions import TrialSelection

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_LENGTHS_S = (20, 30, 45, 60, 90)
_TRIAL_LENGTHS_S = (10, *_LENGTHS_S, 120)
_ONSET_AFTER_S = 30.0
_ALIGNMENTS: tuple[Alignment, ...] = ("zscore", "ema")


def evaluate_lengths(
    study: Study | None, people: Sequence[Subject], selection: TrialSelection
) -> Report:
    """Errors and alerts from continuous sittings, accuracy from labelled trials, or both."""
    results, title = Results(), "Length of a calibration"
    if study:
        _add_monitoring(results, study)
    if people:
        _add_decoding(results, people, selection)
    if study:
        return study.report(title, "The faults are injected.", results)
    return Report(title, "Brackets hold 95% intervals.", results.parts, results.data)


def _add_monitoring(results: Results, study: Study) -> None:
    """Every length ends at the same moment, so that all are judged on the same signal."""
    tally, end_s = Tally(), max(_LENGTHS_S)
    steady = [sitting for sitting in study.sittings if sitting.is_steady]
    for sitting, rng in study.each("Lengths"):
        if sitting.is_steady and sitting.seconds >= end_s + _ONSET_AFTER_S + CATCH_WITHIN_S:
            whole = replace(sitting, calibration_s=end_s, fault_lead_s=_ONSET_AFTER_S)
            faults = [f.sitting for f in inject_faults(whole, steady, rng) if f.kind in MAIN_FAULTS]
            for length_s in _LENGTHS_S:
                _judge_length(tally, study, [_shortened(its, length_s) for its in (whole, *faults)])
    rates = [
        hourly_rate(int(tally.pooled((s, "alerts")).sum()), tally.pooled((s, "watched")).sum())
        for s in _LENGTHS_S
    ]
    figures = [
        Figure(
            "error_db",
            "Error of the mean, dB",
            [tally.mean((s, "error")) for s in _LENGTHS_S],
            ".2f",
        ),
        Figure("excursions", "Calm excursions", [tally.mean((s, "excursion")) for s in _LENGTHS_S]),
        Figure("alerts_an_hour", "False alerts an hour", rates, ".1f"),
        Figure("caught", "Faults caught", [tally.share((s, "caught")) for s in _LENGTHS_S]),
    ]
    caption = "The error is the RMS difference from the reliable features of the time that follows."
    _add(results, "monitoring", "Steady recordings", figures, _LENGTHS_S, caption)


def _shortened(sitting: Sitting, length_s: float) -> Sitting:
    samples = sitting.samples[sitting.row_at(sitting.calibration_s - length_s) :]
    return replace(sitting.with_samples(samples), calibration_s=length_s)


def _judge_length(tally: Tally, study: Study, versions: list[Sitting]) -> None:
    sitting, *faulty = versions
    length_s, person, run = sitting.calibration_s, sitting.person, study.run(sitting)
    tally.add((length_s, "alerts"), person, len(run.raised_since_calibration))
    tally.add((length_s, "watched"), person, sitting.seconds - length_s)
    tally.add((length_s, "excursion"), person, run.column("excursion")[sitting.judged])
    later = sitting.frame_times_s > length_s + 2
    reliable = run.column("feature_reliability")[later] > 0.5
    if run.baseline and reliable.any(axis=0).all():
        mean_db = np.average(run.column("features")[later], axis=0, weights=reliable)
        tally.add((length_s, "error"), person, np.sqrt(np.mean((mean_db - run.baseline.mean) ** 2)))
    for version in faulty:
        tally.add((length_s, "caught"), person, study.run(version).catches(version.onset_s))


def _add_decoding(results: Results, people: Sequence[Subject], selection: TrialSelection) -> None:
    """Each session is tested in turn, by a decoder that was trained on the person's others."""
    tally, recipe = Tally(), RECIPES["filter-bank"]
    for person in progress(people, "Decoding"):
        sessions = [measure_trials(session, recipe) for session in person.sessions(selection)]
        n_kept_apart = math.ceil(max(_TRIAL_LENGTHS_S) / sessions[0].seconds)
        if len(sessions) < 2 or min(len(its.labels) for its in sessions) <= n_kept_apart:
            raise InvalidInputError(
                f"Expected two sessions or more of each person, each with over {n_kept_apart} "
                f"trials, but {person.name} has {[len(its.labels) for its in sessions]} trials."
            )
        standard = {its: _aligned(its, len(its.labels), "zscore", first=0) for its in sessions}
        for test in sessions:
            others = [its for its in sessions if its is not test]
            labels = np.concatenate([its.labels for its in others])
            decoder = train_decoder(np.vstack([standard[its] for its in others]), labels, recipe)
            for length_s in _TRIAL_LENGTHS_S:
                n_trials = max(round(length_s / test.seconds), 2)
                for alignment in _ALIGNMENTS:
                    rows = _aligned(test, n_trials, alignment, first=n_trials)
                    guesses = decoder.predict(rows[n_kept_apart - n_trials :])
                    tally.add(
                        (length_s, alignment), person.name, guesses == test.labels[n_kept_apart:]
                    )
    figures = [
        Figure(name, f"Accuracy, {name}", [tally.mean((s, name)) for s in _TRIAL_LENGTHS_S])
        for name in _ALIGNMENTS
    ]
    caption = "A day's first trials, without their labels, calibrate it; its later ones are tested."
    _add(results, "decoding", "Labelled trials", figures, _TRIAL_LENGTHS_S, caption)


def _aligned(trials: Trials, n_calibrating: int, alignment: Alignment, first: int) -> Floats:
    aligner = Aligner(trials.features[:n_calibrating], alignment, shrinkage=1)
    return np.array([aligner.update(row, trials.seconds) for row in trials.features[first:]])


def _add(
    results: Results,
    key: str,
    title: str,
    figures: list[Figure],
    lengths_s: Sequence[int],
    caption: str,
) -> None:
    results.add(key, title, figures, [f"{length_s} s" for length_s in lengths_s], caption)

    def draw(canvas: "Canvas") -> None:
        for axes, figure in zip(canvas.subplots(1, len(figures)), figures, strict=True):
            scale = 100 if figure.spec.endswith("%") else 1
            value, low, high = (
                scale * np.array([[e.value, e.low, e.high] for e in figure.estimates]).T
            )
            axes.plot(lengths_s, value, marker="o")
            axes.fill_between(lengths_s, low, high, alpha=0.15)
            axes.set(title=figure.label + (", %" if scale > 1 else ""), xlabel="Calibration, s")

    results.parts.append(Plot(title, draw, height_in=2.6))
