"""Windows that hold a real blink: their bias, their score, and whether a rhythm shows in them."""

import numpy as np
from scipy import stats

from baseline_rt.arrays import Bools, Floats
from baseline_rt.studies.monitoring.blinks import Blinks
from baseline_rt.studies.monitoring.runs import run_engine
from baseline_rt.studies.monitoring.study import Figure, Results
from baseline_rt.studies.monitoring.tallies import Tally
from baseline_rt.studies.repair.runs import BANDS, MODES, Comparison

_RHYTHMS_HZ = {"theta": 6.0, "alpha": 10.0}
_BLOCK_S = 4.0
_MIN_WINDOWS, _MIN_CALM_SHARE = 10, 0.1


def split_windows(whole: Comparison, blinks: Blinks) -> tuple[Bools, Bools]:
    """The windows that hold a blink, and the calm ones that hold none."""
    in_blink = blinks.within(*whole.window_rows)
    return in_blink & whole.settled, whole.sitting.calm & ~in_blink & whole.settled


def is_suited(whole: Comparison, blinks: Blinks) -> bool:
    """Where hardly a window is calm, the peaks are movements rather than blinks."""
    in_blink, calm = split_windows(whole, blinks)
    return bool(in_blink.sum() >= _MIN_WINDOWS and calm.mean() >= _MIN_CALM_SHARE)


def add(tally: Tally, whole: Comparison, blinks: Blinks) -> None:
    """Tally one recording."""
    person, (in_blink, calm) = whole.sitting.person, split_windows(whole, blinks)
    tally.add("suited", person, True)
    tally.add("small", person, whole.sitting.calm[in_blink])
    calm_db = np.median(whole.features_db("off")[calm], axis=0)
    for mode in MODES:
        excess_db = (whole.features_db(mode) - calm_db)[in_blink][:, blinks.channels]
        for band, bias_db in zip(BANDS, np.median(excess_db, axis=(0, 1)), strict=True):
            tally.add((mode, "bias", band), person, bias_db)
        tally.add((mode, "sound"), person, whole.run(mode).column("reliability")[in_blink] > 0.5)
        tally.add((mode, "repaired"), person, whole.run(mode).column("repaired")[in_blink])
        _add_covariances(tally, whole, mode, in_blink, calm)
    for band in _RHYTHMS_HZ:
        _add_rhythm(tally, whole, blinks, band, calm_db[:, BANDS.index(band)])


def _add_covariances(
    tally: Tally, whole: Comparison, mode: str, in_blink: Bools, calm: Bools
) -> None:
    run = run_engine(whole.sitting, alignment="riemann", frozen=True, repair=mode == "on")
    if run.frames[-1].aligned is None:
        return
    distance = np.linalg.norm(run.column("aligned"), axis=1)
    blinking, resting = (distance[np.isfinite(distance) & its] for its in (in_blink, calm))
    if min(len(blinking), len(resting)) >= _MIN_WINDOWS:
        ratio = np.median(blinking) / np.median(resting)
        tally.add((mode, "riemann"), whole.sitting.person, ratio)


def _add_rhythm(
    tally: Tally, whole: Comparison, blinks: Blinks, band: str, calm_db: Floats
) -> None:
    """A tone that quadruples the band's calm power, in alternate blocks."""
    sitting = whole.sitting
    seconds = np.arange(len(sitting.samples)) / sitting.recording.rate_hz
    is_on = seconds // _BLOCK_S % 2 == 1
    tone = is_on * np.sin(2 * np.pi * _RHYTHMS_HZ[band] * seconds)
    rhythmic = whole.with_samples(
        sitting.samples + np.outer(tone, np.sqrt(2 * 3 * 10 ** (calm_db / 10)))
    )
    (starts, stops), (in_blink, _) = whole.window_rows, split_windows(whole, blinks)
    is_within_block = in_blink & (is_on[starts] == is_on[stops - 1])
    for mode in MODES:
        excess_db = rhythmic.features_db(mode)[..., BANDS.index(band)] - calm_db
        score_db = excess_db[:, blinks.channels].mean(axis=1)
        on, off = (score_db[is_within_block & (is_on[starts] == its)] for its in (True, False))
        tally.add((mode, band, "on"), sitting.person, on)
        tally.add((mode, band, "off"), sitting.person, off)
        if min(len(on), len(off)) >= _MIN_WINDOWS / 2:
            auc = stats.mannwhitneyu(on, off).statistic / len(on) / len(off)
            tally.add((mode, band, "auc"), sitting.person, auc)


def report(results: Results, tally: Tally) -> None:
    """Add the table."""
    figures = [
        Figure(band, f"Bias in {band}, dB", [tally.median((m, "bias", band)) for m in MODES], ".1f")
        for band in BANDS
    ]
    for band, hz in _RHYTHMS_HZ.items():
        medians = [tally.median((mode, band, "auc")) for mode in MODES]
        pooled = [tally.auc((mode, band, "on"), (mode, band, "off")) for mode in MODES]
        figures += [
            Figure(f"auc_{band}", f"AUC of a {hz:g} Hz rhythm, median recording", medians, ".3f"),
            Figure(f"pooled_auc_{band}", "The same, all windows pooled", pooled, ".3f"),
        ]
    figures += [
        Figure("sound", "Scored over 0.5", [tally.mean((mode, "sound")) for mode in MODES]),
        Figure("small", "Under 100 µV, so calm and left alone", [tally.mean("small")] * 2),
        Figure("repaired", "Mean of `repaired`", [tally.mean((m, "repaired")) for m in MODES]),
        Figure(
            "riemann",
            "Norm of `riemann` vectors, over calm windows'",
            [tally.median((mode, "riemann")) for mode in MODES],
            ".2f",
        ),
    ]
    caption = (
        "Bias is a recording's median in blink windows less that in calm ones, on the channels "
        "that show blinks most. The rhythm quadruples its band in alternate 4 s blocks."
    )
    results.add("blinks", "Windows with a real blink", figures, list(MODES.values()), caption)
