"""A check that needs no injected fault: do the reliable trials give a sharper evoked response?"""

import numpy as np
from scipy import signal, stats

from baseline_rt.arrays import Bools, Floats
from baseline_rt.studies.monitoring.sittings import Sitting
from baseline_rt.studies.monitoring.study import Figure, Results, Study
from baseline_rt.studies.statistics import Estimate, estimate

_EPOCH_S, _RESPONSE_FROM_S = 0.6, 0.25
_N_RANDOM_DRAWS = 20
_RULES = {
    "all": "All trials",
    "reliability": "Reliability over 0.5",
    "random": "As many, at random",
    "amplitude": "As many, by least amplitude",
}


def add_oddball(results: Results, study: Study) -> None:
    """Compare ways to drop trials, run by run, if the runs have two kinds of marker."""
    sharpness: dict[str, list[float]] = {rule: [] for rule in _RULES}
    kept_shares = []
    for sitting, rng in study.each("Oddball"):
        if (trials := _trials(study, sitting)) is None:
            continue
        epochs, is_rare, reliability = trials
        reliable = reliability > 0.5
        n_kept = int(reliable.sum())
        by_amplitude = np.ptp(epochs, axis=1).max(axis=1).argsort().argsort() < n_kept
        at_random = [rng.permutation(reliable) for _ in range(_N_RANDOM_DRAWS)]
        choices = [np.ones_like(reliable)], [reliable], at_random, [by_amplitude]
        for rule, masks in zip(_RULES, choices, strict=True):
            sharpness[rule].append(
                float(np.mean([_sharpness(epochs[k], is_rare[k]) for k in masks]))
            )
        kept_shares.append(reliable.mean())
    if not kept_shares:
        return

    def with_difference(rule: str) -> list[Estimate]:
        lead = np.subtract(sharpness["reliability"], sharpness[rule])
        return [estimate(sharpness[rule]), *([] if rule == "reliability" else [estimate(lead)])]

    results.add(
        "oddball",
        "The oddball response",
        [Figure(rule, label, with_difference(rule), ".2f") for rule, label in _RULES.items()],
        ("sharpness", "reliability's lead"),
        "Sharpness is the mean squared t between rare and common trials, over channels and "
        f"{_RESPONSE_FROM_S:g}-{_EPOCH_S:g} s; chance gives 1. {np.mean(kept_shares):.0%} of "
        "trials are reliable, judged by the frame that is centred on each.",
    )


def _trials(study: Study, sitting: Sitting) -> tuple[Floats, Bools, Floats] | None:
    """Epochs `(n, n_samples, n_channels)` at 1-20 Hz, which of them are rare, and their scores."""
    rate_hz, length = sitting.recording.rate_hz, sitting.row_at(_EPOCH_S)
    lead_s = _EPOCH_S / 2 + study.settings.window_s / 2
    last = len(sitting.samples) - sitting.row_at(lead_s) - sitting.framing.hop
    markers = [m for m in sitting.recording.markers if sitting.row_at(3) < m.sample < last]
    _, kinds, counts = np.unique(
        [m.label for m in markers], return_inverse=True, return_counts=True
    )
    if len(counts) != 2:
        return None
    sections = signal.butter(4, (1, 20), "bandpass", fs=rate_hz, output="sos")
    filtered = signal.sosfiltfilt(sections, np.nan_to_num(sitting.samples), axis=0)
    onsets = np.array([marker.sample for marker in markers])
    # Epochs are never repaired, so they are judged by frames that are not either.
    run = study.run(sitting, calibrates=False, repair=False)
    reliability = np.interp(onsets / rate_hz + lead_s, run.column("t"), run.column("reliability"))
    return filtered[onsets[:, None] + np.arange(length)], kinds == counts.argmin(), reliability


def _sharpness(epochs: Floats, is_rare: Bools) -> float:
    late = epochs[:, round(epochs.shape[1] * _RESPONSE_FROM_S / _EPOCH_S) :]
    if min(is_rare.sum(), (~is_rare).sum()) < 2:
        return np.nan
    return float((stats.ttest_ind(late[is_rare], late[~is_rare]).statistic ** 2).mean())
