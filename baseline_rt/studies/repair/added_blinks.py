"""A person's own mean blink, added to their calm signal, so that the right features are known."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from scipy import signal

from baseline_rt.arrays import Bools, Floats
from baseline_rt.engine.features.spectra import epoch_spectra
from baseline_rt.settings import Settings
from baseline_rt.studies.monitoring.blinks import Blinks, without_losses
from baseline_rt.studies.monitoring.study import Figure, Results
from baseline_rt.studies.monitoring.tallies import Tally
from baseline_rt.studies.repair.peers import Corrector
from baseline_rt.studies.repair.real_blinks import split_windows
from baseline_rt.studies.repair.runs import BANDS, MODES, Comparison

_BEFORE_S, _AFTER_S, _EVERY_S = 0.4, 1.0, 6.1
_CLOSE_DB = 3.0
_SCORE_EDGES = (0.0, 0.5, 0.8, 1.001)
_SLOW_BANDS = slice(0, 3)


def add(
    tally: Tally,
    whole: Comparison,
    blinks: Blinks,
    correctors: Mapping[str, Mapping[str, Corrector]],
) -> None:
    """Tally one recording."""
    sitting, person = whole.sitting, whole.sitting.person
    before, after = sitting.row_at(_BEFORE_S), sitting.row_at(_AFTER_S)
    shape = _mean_blink(whole, blinks, before, after)
    samples = sitting.samples.copy()
    added = Blinks(np.arange(before, len(samples) - after, sitting.row_at(_EVERY_S)), [])
    for row in added.rows:
        samples[row - before : row + after] += shape
    blinking, (_, calm) = whole.with_samples(samples), split_windows(whole, blinks)
    places = {
        "blink": calm & added.within(*whole.window_rows),
        "calm": calm & blinking.sitting.calm & ~added.within(*whole.window_rows),
    }
    truth_db = whole.features_db("off")

    def add_errors(method: object, features_db: Floats) -> None:
        errors_db = np.abs(features_db - truth_db)[:, blinks.channels, _SLOW_BANDS]
        for place, is_there in places.items():
            tally.add((method, place, "error"), person, errors_db[is_there].mean(axis=(1, 2)))

    for mode in MODES:
        add_errors(mode, blinking.features_db(mode))
    _add_honesty(tally, blinking, truth_db, places["blink"])
    filtered = blinking.sitting.filtered()
    for peer, variants in correctors.items():
        for variant, correct in variants.items():
            with np.errstate(all="ignore"):  # some settings diverge, and then count as worst
                corrected = correct(filtered, sitting.framing, shape[before], blinks.channels)
            add_errors((peer, variant), _features_of(corrected, whole))


def _mean_blink(whole: Comparison, blinks: Blinks, before: int, after: int) -> Floats:
    """Low-passed, so that a few blinks' EEG and line noise do not come with it."""
    rate_hz = whole.sitting.recording.rate_hz
    sections = signal.butter(4, 15, fs=rate_hz, output="sos")
    slow = signal.sosfiltfilt(sections, without_losses(whole.sitting.samples), axis=0)
    rows = np.clip(blinks.rows[:, None] + np.arange(-before, after), 0, len(slow) - 1)
    mean = slow[rows].mean(axis=0)
    mean -= np.linspace(mean[0], mean[-1], len(mean))
    return np.asarray(mean * signal.windows.tukey(len(mean), 0.2)[:, None])


def _features_of(filtered: Floats, whole: Comparison) -> Floats:
    starts, stops = whole.window_rows
    bounded = np.clip(np.nan_to_num(filtered, nan=1e6), -1e6, 1e6)
    windows = bounded[starts[:, None] + np.arange(stops[0])].swapaxes(1, 2)
    features_db, _ = epoch_spectra(windows, whole.sitting.recording.rate_hz, Settings())
    return features_db.reshape(len(starts), -1, len(BANDS))


def _add_honesty(tally: Tally, blinking: Comparison, truth_db: Floats, is_there: Bools) -> None:
    run, person = blinking.run("on"), blinking.sitting.person
    is_close = np.abs(blinking.features_db("on") - truth_db).reshape(len(truth_db), -1) < _CLOSE_DB
    scores = run.column("feature_reliability")
    for low, high in pairwise(_SCORE_EDGES):
        tally.add(
            ("close", low), person, is_close[is_there[:, None] & (scores >= low) & (scores < high)]
        )


def report(
    results: Results, tally: Tally, correctors: Mapping[str, Mapping[str, Corrector]]
) -> None:
    """Add the tables. Each peer gets the setting that did best in blinks on these recordings."""
    methods: dict[str, tuple[object, str]] = {mode: (mode, label) for mode, label in MODES.items()}
    for peer, variants in correctors.items():
        errors_db = {name: tally.mean(((peer, name), "blink", "error")).value for name in variants}
        best = min(errors_db, key=errors_db.__getitem__)
        methods[peer] = ((peer, best), f"{peer}, {best}")
    results.add(
        "added_blinks",
        "Mean error in delta, theta and alpha with added blinks, dB",
        [
            Figure(key, label, [tally.mean((it, at, "error")) for at in ("blink", "calm")], ".1f")
            for key, (it, label) in methods.items()
        ],
        ("in blinks", "between them"),
    )
    results.add(
        "honesty",
        f"Features of those blink windows that are within {_CLOSE_DB:g} dB of the truth",
        [
            Figure(f"{low:g}", f"Scored {low:g} to {high:.1g}", [tally.mean(("close", low))])
            for low, high in pairwise(_SCORE_EDGES)
        ],
    )
