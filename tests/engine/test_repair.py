import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from baseline_rt import Engine
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.model import shipped_model
from baseline_rt.recordings.reading import read_recording
from baseline_rt.settings import Settings
from baseline_rt.studies.monitoring.study import open_study
from baseline_rt.studies.repair.study import evaluate_repair
from tests.engine.signals import MUSE, calibrated, codes, column, names, noise, of_type

BLINKS_S = np.arange(12.1, 100, 5.3)


def eeg(seconds, n_channels=4, rate_hz=256, seed=0):
    """Of about the size of a Muse's, at any rate."""
    samples = noise(seconds, n_channels, rate_hz, seed)
    return 7 * samples / samples.std()


def with_blinks(samples, rate_hz=256, shares=1.0, times_s=BLINKS_S):
    t = np.arange(len(samples))[:, None] / rate_hz - times_s
    blinks = 200 * np.exp(-((t / 0.05) ** 2) / 2) - 50 * np.exp(-(((t - 0.25) / 0.12) ** 2) / 2)
    return samples + blinks.sum(axis=1)[:, None] * shares


def with_losses(samples, share, n_masks, seed=0):
    lost = np.random.default_rng(seed).random((len(samples) // 12 + 1, n_masks)) < share
    return np.where(lost.repeat(12, axis=0)[: len(samples)], np.nan, samples)


def frames(samples, rate_hz=256, **changes):
    return of_type(Engine(names(samples.shape[1]), rate_hz, **changes).push(samples), "frame")


def in_blinks(found, window_s=2.0):
    ages_s = column(found, "t")[:, None] - BLINKS_S
    return ((ages_s > 0.25 * window_s) & (ages_s < 0.8 * window_s)).any(axis=1)


@pytest.mark.parametrize(
    ("n_channels", "rate_hz", "changes"),
    [
        (1, 100, {}),
        (4, 256, {}),
        (9, 1000, {}),
        (4, 256, {"reference": "average"}),
        (4, 256, {"reference": ["E0"], "bands": {"slow": (2, 6), "wide": (6, 35)}}),
        (2, 255, {"hop_s": 0.2, "window_s": 3}),  # a segment of odd length
        (2, 256, {"hop_s": 1, "segment_s": 2, "window_s": 4}),
    ],
)
def test_a_blink_leaves_no_bias(n_channels, rate_hz, changes):
    clean = eeg(100, n_channels, rate_hz)
    blinking = with_blinks(clean, rate_hz, np.linspace(1, 0.3, n_channels))
    truth, repaired = (frames(each, rate_hz, **changes) for each in (clean, blinking))
    raw = frames(blinking, rate_hz, repair=False, **changes)
    struck = in_blinks(truth, changes.get("window_s", 2))
    raw_db, error_db = (
        (column(each, "features") - column(truth, "features"))[struck] for each in (raw, repaired)
    )
    assert np.median(raw_db, axis=0).max() > 10
    assert np.abs(np.median(error_db, axis=0)).max() < 1.5
    assert column(repaired, "repaired")[struck].min() > 0.1
    assert not column(raw, "repaired").any()


def test_a_repaired_blink_is_named_and_trusted_less_than_calm_signal():
    found = frames(with_blinks(eeg(100)))
    struck, reliability = in_blinks(found), column(found, "reliability")
    assert all("blink" in codes(frame) for frame in np.array(found)[struck])
    assert (reliability[struck] > 0.5).mean() > 0.8
    assert reliability[struck].max() < np.median(reliability[column(found, "repaired") == 0])
    assert all(frame.usable for frame in found[20:])


def test_a_window_with_next_to_nothing_left_scores_low():
    found = frames(with_blinks(eeg(30), times_s=20 + np.cumsum([0, 0.4, 0.6, 0.35, 0.7, 0.4, 0.6])))
    emptied = column(found, "repaired") > 0.85
    assert emptied.any()
    assert column(found, "reliability")[emptied].max() < 0.2


def test_a_pop_is_repaired_and_other_windows_keep_their_features_exactly():
    samples = eeg(60)
    samples[30 * 256 :, 0] += 300 * np.exp(-np.arange(30 * 256) / 25)
    on, off = (frames(samples, repair=repair) for repair in (True, False))
    moved_db = (column(off, "features") - column(on, "features")).reshape(len(on), 4, 5)
    t = column(on, "t")
    assert not moved_db[(t <= 30) | (t > 33)].any()
    assert moved_db[t == 31, 0, 0] > 15
    assert moved_db.any(axis=(0, 2)).sum() <= 2  # another channel may join by chance


@pytest.mark.parametrize(("hz", "band", "after_s"), [(10, 2, 0), (6, 1, 0), (2.5, 0, 3)])
def test_a_rhythm_is_not_repaired_away(hz, band, after_s):
    samples = eeg(40)
    samples[20 * 256 :] += 100 * np.sin(2 * np.pi * hz * np.arange(20 * 256) / 256)[:, None]
    on, off = (frames(samples, repair=repair) for repair in (True, False))
    moved_db = (column(on, "features") - column(off, "features"))[:, band::5]
    assert np.abs(moved_db[column(on, "t") > 20.5 + after_s]).max() < 1


def test_the_covariances_are_repaired_and_agree_with_the_features():
    clean, correlations = eeg(100), []
    for samples in (clean, with_blinks(clean, shares=np.array([1, -1, 0.5, 0]))):
        path, seen = FeaturePipeline(MUSE, 256, Settings(), shipped_model()), []
        for hop in samples.reshape(-1, 64, 4):
            path.pipeline.raw_uv[:] = hop
            path.process()
            if samples is clean or path.repaired_share:
                covariances = path.update_covariances()
                powers = covariances.diagonal(axis1=1, axis2=2)
                np.testing.assert_allclose(10 * np.log10(powers.T.ravel()), path.features_db, 1e-6)
                assert np.linalg.eigvalsh(covariances).min() > -1e-9
                seen.append(covariances[:, 0, 1] / np.sqrt(powers[:, 0] * powers[:, 1]))
        correlations.append(np.mean(seen, axis=0))
    np.testing.assert_allclose(*correlations, atol=0.15)


@settings(max_examples=20)
@given(
    rate_hz=st.sampled_from([100, 250, 257, 1000]),
    n_channels=st.sampled_from([1, 4, 9, 64]),
    lengths_s=st.sampled_from([(0.25, 1, 2), (0.05, 0.25, 0.5), (2, 2, 2), (0.3, 1.5, 4)]),
    cuts=st.lists(st.floats(0, 1), max_size=12),
)
def test_frames_depend_on_neither_chunking_nor_later_samples(rate_hz, n_channels, lengths_s, cuts):
    samples = with_blinks(eeg(8, n_channels, rate_hz), rate_hz, times_s=np.array([4.5, 7]))
    samples = with_losses(samples, 0.02, n_channels)
    changes = dict(zip(("hop_s", "segment_s", "window_s"), lengths_s, strict=True))
    changes["bands"] = {"slow": (1, 8), "fast": (8, 40)}
    expected, found = frames(samples, rate_hz, **changes), []
    engine = Engine(names(n_channels), rate_hz, **changes)
    for chunk in np.split(samples, sorted(int(share * len(samples)) for share in cuts)):
        found += of_type(engine.push(chunk), "frame")
        assert found == [frame for frame in expected if frame.t <= engine.t]
    assert np.isfinite(column(found, "features")).all()
    assert 0 <= column(found, "repaired").min() <= column(found, "repaired").max() <= 1


@pytest.mark.parametrize("n_masks", [1, 4])
def test_lost_packets_are_filled_in_even_under_hum_and_drift(n_masks):
    t = np.arange(150 * 256)[:, None] / 256
    samples = eeg(150) + 100 * np.sin(2 * np.pi * 50 * t) + 30 * t
    engine = Engine(MUSE, 256)
    engine.calibrate(30)
    messages = engine.push(with_losses(samples, 0.02, n_masks))
    moved_db = np.abs(column(messages, "features") - column(frames(samples), "features"))
    assert (moved_db.max(axis=1) < 2).mean() > 0.9
    assert column(messages, "usable").mean() > 0.95
    assert column(messages, "repaired").max() > 0
    assert engine.calibration.state == "done"
    assert not of_type(messages, "drift")


def test_a_gap_and_rows_of_nan_are_filled_in_alike_and_reported():
    samples = eeg(10)
    skipping, lossy = Engine(MUSE, 256), samples.copy()
    lossy[1290:1302] = np.nan
    expected = Engine(MUSE, 256).push(lossy)
    found = skipping.push(samples[:1290]) + skipping.gap(12) + skipping.push(samples[1302:])
    assert found == expected
    assert [gap.n_lost for gap in of_type(found, "gap")] == [12]
    assert column(found, "repaired").max() == 12 / 512


@pytest.mark.parametrize("n_masks", [1, 4])
@pytest.mark.parametrize("share", [0.25, 0.5])
def test_heavy_loss_is_blamed_on_the_radio(share, n_masks):
    engine = calibrated(eeg(30))
    engine.calibrate(20)
    messages = engine.push(with_losses(eeg(120, seed=1), share, n_masks))
    assert column(messages, "usable").mean() < 0.15
    assert np.mean(["missing" in codes(frame) for frame in of_type(messages, "frame")]) > 0.85
    assert not of_type(messages, "drift")
    if share == 0.5:
        assert engine.calibration.state == "failed"
        assert "radio" in engine.calibration.reason


def test_repair_can_be_switched_and_a_baseline_serves_both_ways():
    engine = calibrated(eeg(30), repair=False)
    assert Engine(MUSE, 256, baseline=engine.baseline).baseline.id == engine.baseline.id
    assert not column(engine.push(with_blinks(eeg(15))), "repaired").any()
    engine.reconfigure(repair=True)
    assert column(engine.push(with_blinks(eeg(15))), "repaired").any()


def test_the_masked_spectrum_is_scipys_welch_of_what_is_left():
    samples = eeg(60, 1)
    path, found = FeaturePipeline(["Cz"], 256, Settings(), shipped_model()), []
    for hop in with_blinks(samples, times_s=np.arange(10, 60, 5.0)).reshape(-1, 64, 1):
        path.pipeline.raw_uv[:] = hop
        path.process()
        repair = path.pipeline.repair
        if repair.members[0]:
            oldest = path.n_hops % 8 * 64
            left = np.roll(repair.transients.whitened[:, 0], -oldest) * repair.mask[:, 0]
            density = signal.welch(left, 256, nperseg=256, detrend=False)[1]
            gains = repair.welch.bins[2, :, :2].ravel()[13:30] ** 2 * 256 / 2
            expected_db = 10 * np.log10(density[13:30] @ gains / repair.welch.kept[0, 0])
            found.append(path.features_db[3] - expected_db)
    assert len(found) > 50
    np.testing.assert_allclose(found, 0, atol=1e-6)


def test_real_blinks_and_losses(real_data, tmp_path):
    for path in sorted((real_data / "muse-sittings/steady").iterdir())[::2]:
        (tmp_path / path.name).symlink_to(path)
    figures = evaluate_repair(open_study(tmp_path, 20)).data
    blinks = {key: each["With repair"].value for key, each in figures["blinks"].items()}
    assert max(abs(blinks[band]) for band in ("delta", "theta", "alpha", "beta", "gamma")) < 1
    assert min(blinks["auc_theta"], blinks["auc_alpha"]) > 0.96
    assert blinks["sound"] > 0.8
    assert figures["untouched"]["calm_changed"]["baseline-rt"].value == 0
    assert figures["loss"]["on"]["All channels at once"].value > 0.9
    assert figures["loss"]["close"]["All channels at once"].value > 0.9


def test_deep_sleep_keeps_its_delta(real_data):
    recording = read_recording(real_data / "long-sittings/sleep/p07.edf")
    on, off = (
        column(frames(recording.samples, recording.rate_hz, repair=repair), "features")[:, 0]
        for repair in (True, False)
    )
    assert abs((on - off).mean()) < 1
