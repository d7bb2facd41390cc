"""The measured error rates hold on a small, fixed subset of the real recordings."""

import json

import numpy as np
import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from baseline_rt.cli.app import app
from baseline_rt.engine.model import shipped_model
from baseline_rt.errors import InvalidInputError
from baseline_rt.studies.monitoring import fit_detector
from baseline_rt.studies.monitoring.fitting import ScoreFitter
from baseline_rt.studies.monitoring.injections import with_gain
from baseline_rt.studies.monitoring.runs import run_engine
from baseline_rt.studies.monitoring.sittings import load_sittings

SUBSET = ["p02b", "p04a", "p05b", "p08a", "p14b", "p16b", "p19b", "p22a"]


def evaluate(*arguments):
    result = CliRunner().invoke(app, ["evaluate", *map(str, arguments), "--json"])
    assert result.exit_code == 0, result.exception
    return json.loads(result.stdout)


def value(figure, column="baseline-rt"):
    return figure[column]["value"]


@pytest.fixture(scope="module")
def subset(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("steady")
    for name in SUBSET:
        (folder / f"{name}.edf").symlink_to(real_data / "muse-sittings" / "steady" / f"{name}.edf")
    return folder


def test_drift(subset):
    result = evaluate("drift", subset)
    assert "injected" in result["method"]
    assert value(result["caught"]["alerts_an_hour"]) == 0
    assert value(result["caught"]["all"]) >= 0.9
    assert value(result["diagnosis"]["all"], "right channel, of all") >= 0.9
    assert value(result["diagnosis"]["noise"], "right cause, of those caught") == 1
    assert value(result["conduct"]["cleared"]) >= 0.9
    assert value(result["conduct"]["calibrated"]) == 1


def test_reliability(subset, tmp_path):
    result = evaluate("reliability", subset, "--report", tmp_path / "report.html")
    assert value(result["separation"]["auc"]) >= 0.98
    assert value(result["separation"]["auc"], "with no baseline") >= 0.98
    assert value(result["errors"]["all"], "damaged, under") >= 0.95
    assert value(result["errors"]["all"], "intact, over") >= 0.9
    assert value(result["excursions"]["calm"]) <= 0.05
    assert value(result["excursions"]["damaged"]) >= 0.65
    assert value(result["untouched"]["usable_flips"]) < 1
    assert "Calibration curve" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_tracking(subset):
    result = evaluate("tracking", subset)
    assert value(result["tracking"]["gain_removed"], "ema") >= 0.75
    assert value(result["tracking"]["alpha_kept"], "ema") >= 0.8
    assert value(result["side_effects"]["alpha_called_drift"]) <= 0.1
    assert value(result["side_effects"]["noise_reliability"]) <= 0.2


def test_later_days_get_one_statement_each(real_data):
    result = evaluate("days", real_data / "muse-days")
    first, *later = [said for name, said in result["alerts"].items() if "joined" in name]
    assert first == "none"
    assert [said.count(" at ") for said in later] == [1, 1]
    assert value(result["later_days"]["offset_ema"]) < 0.5
    assert value(result["later_days"]["caught"]) >= 0.9
    assert result["oddball"]["random"]["reliability's lead"]["low"] > 0


def test_longer_calibrations_decode_better(real_data, subset):
    result = evaluate("calibration", subset, "--trials", real_data / "motor-imagery" / "s4")
    assert value(result["monitoring"]["caught"], "30 s") >= 0.9
    assert value(result["decoding"]["zscore"], "60 s") > value(result["decoding"]["zscore"], "10 s")


def test_the_shipped_model_is_what_the_fit_gives(real_data):
    sittings, _ = load_sittings(real_data / "muse-sittings")
    fitted, shipped = ScoreFitter(sittings).fit(sittings), shipped_model()
    assert fitted.excursion_limit == pytest.approx(shipped.excursion_limit, rel=0.05)
    # Detectors can trade weight among themselves, so it is their verdicts that must agree.
    for sitting in sittings[::8]:
        found, expected = (run_engine(sitting, model) for model in (fitted, shipped))
        for field in ("quality", "feature_reliability"):
            assert np.abs(found.column(field) - expected.column(field)).mean() < 0.02


def test_the_simulated_trials():
    for trials in evaluate("simulated", "--hours", "0.1").values():
        assert trials["Off for 5 min: alerts"] == "headset_off"
        assert trials["Highest reliability while off"] <= 0.2
        assert trials["Seconds to clear when back on"] <= 30
        assert trials["Alerts"] == 0


def test_a_folder_with_nothing_to_evaluate_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("not EEG")
    result = CliRunner().invoke(app, ["evaluate", "drift", str(tmp_path)])
    assert "at least 130 s" in str(result.exception)


def test_alerts_in_other_headsets(real_data, tmp_path):
    chosen = ["epoc-eyes/p80", "arithmetic/p16", "arithmetic/p18", "muse-sequence/p45a"]
    for name in chosen:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.edf").symlink_to(real_data / "long-sittings" / f"{name}.edf")
    result = evaluate("alerts", tmp_path)
    assert list(result["alerts_an_hour"]) == ["arithmetic", "epoc-eyes", "all"]
    assert value(result["alerts_an_hour"]["all"]) == 0
    assert value(result["caught"]["all"]) >= 0.9
    assert value(result["caught"]["all"], "Potato") < value(result["caught"]["all"])
    assert value(result["states"]["all"], "kept") >= 0.8
    assert value(result["loose"]["all"], "one alert, within 60 s") == 1
    assert result["contact_losses"] == {"flagged": 1, "seen": 1}


def test_the_detector_is_refitted_without_the_people_left_out(subset, monkeypatch):
    monkeypatch.setattr(fit_detector, "_EPISODES", (40, 40))
    monkeypatch.setattr(fit_detector, "_UNTOUCHED_PASSES", 4)
    sittings, _ = load_sittings(subset)
    fitter, left_out = fit_detector.DetectorFitter(sittings), sittings[1]
    model = replace(shipped_model(), drift=fitter.fit([left_out.person]))
    assert model.drift.channel[0].weights != fitter.fit().channel[0].weights
    assert run_engine(with_gain(left_out, 0, 3), model).catches(left_out.onset_s)
    with pytest.raises(InvalidInputError, match="at least 5 people"):
        fitter.fit([sitting.person for sitting in sittings[:4]])
