"""A lasting change in the wearer is reported, kept in `aligned`, and blamed on no electrode."""

import numpy as np
import pytest

from baseline_rt import Engine, read_recording
from tests.engine.signals import MUSE, Wearer, calibrated, column, names, noise, of_type


def tilted(samples, gains_db):
    """With a gain at each of 2, 6, 10, 20, 35 and 60 Hz."""
    hz = np.fft.rfftfreq(len(samples), 1 / 256)
    gains = 10 ** (np.interp(hz, [2, 6, 10, 20, 35, 60], gains_db) / 20)
    return np.fft.irfft(np.fft.rfft(samples, axis=0) * gains[:, None], axis=0)


def kept(tracked, fixed):
    found, whole = (column(its, "aligned")[-400:].mean(axis=0) for its in (tracked, fixed))
    return found @ whole / (whole @ whole)


def test_a_rise_in_alpha_is_one_shift_that_outlasts_a_restore():
    wearer = Wearer()
    wearer.simulator.start("alpha", size=3)
    [shift] = of_type(wearer.play(40), "shift")
    assert (shift.state, shift.bands, shift.channels) == ("raised", ["alpha"], MUSE)
    assert shift.size_db == pytest.approx([9.5], abs=2.5)
    wearer.engine = Engine.restore(wearer.engine.snapshot().to_bytes())
    assert of_type(wearer.play(120), "shift") == []
    assert wearer.engine.standing_shifts == [shift]
    wearer.simulator.stop()
    assert [(its.id, its.state) for its in of_type(wearer.play(60), "shift")] == [(1, "cleared")]


@pytest.mark.parametrize("n_channels", [1, 4, 14])
@pytest.mark.parametrize(
    ("gains_db", "band"),
    [([12, 8, 2, -1, -4, -4], "delta"), ([0, 0, -1, -5, -10, -11], "gamma")],
    ids=["asleep", "relaxed"],
)
def test_a_lasting_state_stays_in_aligned_and_costs_no_reliability(gains_db, band, n_channels):
    samples = tilted(noise(600, n_channels, seed=1), gains_db)
    tracked, fixed = (
        calibrated(noise(60, n_channels), names(n_channels), alignment=its).push(samples)
        for its in ("ema", "whiten")
    )
    assert of_type(tracked, "drift") == []
    assert any(band in shift.bands for shift in of_type(tracked, "shift"))
    assert kept(tracked, fixed) > 0.85
    assert np.median(column(tracked, "reliability")[160:]) > 0.9


def test_a_change_that_creeps_in_is_given_back_to_aligned():
    plain = noise(900, seed=1)
    reached = np.minimum(np.arange(len(plain)) / 256 / 600, 1)[:, None]
    samples = plain + reached * (tilted(plain, [12, 8, 2, 0, -2, -2]) - plain)
    runs = [calibrated(noise(60), alignment=its).push(samples) for its in ("ema", "whiten")]
    assert kept(*runs) > 0.8


def test_a_fault_is_caught_while_a_shift_stands():
    wearer = Wearer()
    wearer.simulator.start("alpha", size=3)
    wearer.play(120)
    wearer.simulator.start("gain", channels=["AF8"], size=0.5)
    assert wearer.alerts(30) == [("raised", "electrode_level", ["AF8"])]


def test_falling_asleep_is_a_shift_and_stays_usable(real_data):
    recording = read_recording(real_data / "long-sittings" / "sleep" / "p01.edf")
    engine = Engine(recording.channels, recording.rate_hz)
    engine.calibrate(60)
    messages = list(engine.run(recording))
    assert [alert for alert in of_type(messages, "drift") if alert.t > 200] == []
    assert any("delta" in shift.bands for shift in engine.standing_shifts)
    assert column(messages, "usable").mean() > 0.9
