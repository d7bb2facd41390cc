"""How well `assess` finds one second of damage, and which trials of an oddball it keeps."""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score

from baseline_rt.arrays import Bools, Floats
from baseline_rt.engine.epochs import epoch_rows
from baseline_rt.engine.recording import Recording
from baseline_rt.engine.scan import FilteredSignal
from baseline_rt.errors import InvalidInputError
from baseline_rt.recordings.assessment import assess
from baseline_rt.studies.monitoring.damage import DAMAGE, UNSEEN_DAMAGE, Damage
from baseline_rt.studies.monitoring.sittings import CALM_PEAK_TO_PEAK_UV, Sitting
from baseline_rt.studies.progress import progress
from baseline_rt.studies.report import Cell, Part, Report, Table

KINDS = DAMAGE | UNSEEN_DAMAGE
_FIRST_S, _PERIOD_S, _MARGIN_S = 20.0, 8.0, 2.0
_EPOCH_S, _N_BINS = 0.8, 50


class _Trials(NamedTuple):
    epochs: Floats  # (n, n_channels, n_samples)
    is_rare: Bools
    kept: dict[str, Bools]


def evaluate_spans(sittings: list[Sitting], seed: int, with_autoreject: bool) -> Report:
    """Times count for each channel. Recordings with gaps are left out."""
    rng = np.random.default_rng(seed)
    bursts: dict[str, list[tuple[float, float, float]]] = {kind: [] for kind in KINDS}
    marked_shares, runs = [], []
    for sitting in progress([each for each in sittings if not each.recording.gaps], "Spans"):
        marked = marked_samples(sitting.recording)
        marked_shares.append(marked.mean())
        for kind, damage in KINDS.items():
            bursts[kind] += _score_bursts(sitting, marked, damage, rng)
        if trials := _trials(sitting.recording, marked, with_autoreject):
            runs.append(trials)
    bursts["first five"] = [burst for kind in DAMAGE for burst in bursts[kind]]
    if not bursts["first five"]:
        raise InvalidInputError("Expected recordings of over 25 s with calm signal and no gap.")
    names = ("covered", "energy_covered", "marked")
    means = {kind: np.mean(found, axis=0).tolist() for kind, found in bursts.items() if found}
    rows: list[list[Cell]] = [
        [kind, len(bursts[kind]), f"{covered:.1%}", f"{energy:.1%}", f"{size:.2f}"]
        for kind, (covered, energy, size) in means.items()
    ]
    parts: list[Part] = [
        Table(
            "One second of damage, in calm signal",
            ["Kind", "Bursts", "Covered", "Energy covered", "Marked"],
            rows,
            "Marked is the time that the burst adds to the spans, as a multiple of its own.",
        )
    ]
    oddball = _compare_rules(runs) if len(runs) > 1 else {}
    if oddball:
        cells: list[list[Cell]] = [
            [rule, f"{its['kept']:.1%}", f"{its['auc']:.3f}", f"{its['noise_uv']:.3f}"]
            for rule, its in oddball.items()
        ]
        caption = (
            "A decoder learns from the kept trials of the other runs, and is tested on all of one. "
            "Noise is the standard error of a run's mean of its kept common trials."
        )
        parts.append(Table("Oddball trials", ["Rule", "Kept", "AUC", "Noise (µV)"], cells, caption))
    data = {
        "damage": {kind: dict(zip(names, its, strict=True)) for kind, its in means.items()},
        "marked_untouched": np.mean(marked_shares),
        "oddball": oddball,
    }
    summary = (
        f"Untouched, {np.mean(marked_shares):.1%} of {len(marked_shares)} recordings is marked."
    )
    return Report("Bad spans", summary, parts, data)


def marked_samples(recording: Recording) -> Bools:
    """Whether each value lies in a bad span or a bad channel, in a recording with no gaps."""
    assessment, marked = assess(recording), np.zeros(recording.samples.shape, bool)
    marked[:, np.isin(recording.channels, assessment.bad_channels)] = True
    for start_s, stop_s, channels, _ in assessment.bad_spans:
        rows = slice(round(start_s * recording.rate_hz), round(stop_s * recording.rate_hz))
        marked[rows, np.isin(recording.channels, channels)] = True
    return marked


def _score_bursts(
    sitting: Sitting, was_marked: Bools, damage: Damage, rng: Generator
) -> list[tuple[float, float, float]]:
    """For each burst: the shares of its time and its energy that are covered, and what it marks."""
    samples, filtered = sitting.samples.copy(), sitting.filtered()
    second, margin = sitting.row_at(1), sitting.row_at(_MARGIN_S)
    starts_s = np.arange(_FIRST_S, sitting.seconds - 2 * _MARGIN_S, _PERIOD_S)
    starts = [sitting.row_at(start_s + rng.uniform()) for start_s in starts_s]
    starts = [
        row
        for row in starts
        if np.ptp(filtered[row - second : row + 2 * second], axis=0).max() < CALM_PEAK_TO_PEAK_UV
    ]
    for row in starts:
        damage(samples[row : row + second], rng, sitting.recording.rate_hz)
    marked, scores = marked_samples(sitting.with_samples(samples).recording), []
    for row in starts:
        burst, around = slice(row, row + second), slice(row - margin, row + second + margin)
        energy = np.nan_to_num(samples[burst] - sitting.samples[burst]) ** 2
        if (is_hit := energy.any(axis=0)).any():
            n_values, n_covered = second * is_hit.sum(), marked[burst, is_hit].sum()
            n_added = (marked[around] & ~was_marked[around]).sum()
            n_added += (marked[burst] & was_marked[burst])[:, is_hit].sum()
            covered_energy = energy[marked[burst]].sum() / energy.sum()
            scores.append((n_covered / n_values, covered_energy, n_added / n_values))
    return scores


def _trials(recording: Recording, marked: Bools, with_autoreject: bool) -> _Trials | None:
    """A run's epochs and each rule's choice, if it has two kinds of marker."""
    if len({marker.label for marker in recording.markers}) != 2:
        return None
    signal = FilteredSignal(recording, range(len(recording.channels)))
    spans = [epoch_rows(row, 0, _EPOCH_S, recording.rate_hz) for row, _ in recording.markers]
    whole = [index for index, rows in enumerate(spans) if np.isfinite(signal.cut(rows)).all()]
    labels, counts = np.unique([recording.markers[i].label for i in whole], return_counts=True)
    if len(counts) != 2 or counts.min() < 10:
        return None
    epochs = np.array([signal.cut(spans[index]) for index in whole])
    rules: dict[str, Callable[[], Bools]] = {
        "all": lambda: np.ones(len(epochs), bool),
        "assess": lambda: np.array([not marked[spans[index]].any() for index in whole]),
        "100 µV": lambda: np.ptp(epochs, axis=2).max(axis=1) < CALM_PEAK_TO_PEAK_UV,
    }
    if with_autoreject:
        rules["autoreject"] = lambda: _kept_by_autoreject(epochs, recording)
    is_rare = np.array([recording.markers[i].label == labels[counts.argmin()] for i in whole])
    return _Trials(epochs, is_rare, {name: rule() for name, rule in rules.items()})


def _kept_by_autoreject(epochs: Floats, recording: Recording) -> Bools:
    """By its global threshold, since a headset has too few channels to interpolate from."""
    try:
        mne, autoreject = import_module("mne"), import_module("autoreject")
    except ImportError:
        raise InvalidInputError("--peers needs autoreject. Run: pip install autoreject") from None
    info = mne.create_info(recording.channels, recording.rate_hz, "eeg")
    volts = mne.EpochsArray(epochs * 1e-6, info, verbose="error")
    limit = autoreject.get_rejection_threshold(volts, random_state=0, verbose=False)["eeg"]
    return np.asarray(np.ptp(epochs * 1e-6, axis=2).max(axis=1) <= limit)


def _compare_rules(runs: list[_Trials]) -> dict[str, dict[str, float]]:
    runs = [run for run in runs if run.epochs.shape[1:] == runs[0].epochs.shape[1:]]
    epochs, is_rare = (np.concatenate([run[field] for run in runs]) for field in (0, 1))
    of_run = np.repeat(np.arange(len(runs)), [len(run.epochs) for run in runs])
    rows = np.hstack([part.mean(axis=2) for part in np.array_split(epochs, _N_BINS, axis=2)])
    figures = {}
    for rule in runs[0].kept:
        kept, aucs, noises = np.concatenate([run.kept[rule] for run in runs]), [], []
        for run in range(len(runs)):
            taught, tested = kept & (of_run != run), of_run == run
            if min(is_rare[taught].sum(), (~is_rare[taught]).sum()) > 1:
                decoder = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
                scores = decoder.fit(rows[taught], is_rare[taught]).decision_function(rows[tested])
                aucs.append(roc_auc_score(is_rare[tested], scores))
            if len(common := epochs[kept & tested & ~is_rare]) > 1:
                noises.append(np.sqrt(common.var(axis=0, ddof=1).mean() / len(common)))
        figures[rule] = {
            "kept": float(kept.mean()),
            "auc": float(np.mean(aucs or np.nan)),
            "noise_uv": float(np.mean(noises or np.nan)),
        }
    return figures
