import json

import pytest
from typer.testing import CliRunner

from baseline_rt.cli.app import app
from baseline_rt.errors import InvalidInputError
from baseline_rt.settings import ALIGNMENTS
from tests.studies import synthetic


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def figures_and_page(tmp_path, *arguments):
    page = tmp_path / "page.html"
    result = run(*arguments, "--json", "--report", page)
    assert result.exit_code == 0
    return json.loads(result.stdout), page.read_text(encoding="utf-8")


def test_decoding_gives_figures_and_plots(tmp_path):
    folder = synthetic.save_imagery(tmp_path / "data", (1.6, 1, 0.6), n_people=2)
    (folder / "s1").rename(folder / "Zoë & $co$")
    figures, page = figures_and_page(
        tmp_path, "evaluate", "decoding", folder, "--train-sessions", 2
    )
    assert tuple(figures["methods"]) == ALIGNMENTS
    ema = figures["methods"]["ema"]
    assert ema["accuracy"] > 0.9 > 0.6 > figures["methods"]["none"]["accuracy"]
    assert ema["shift_cut"] > 0.8
    assert ema["accuracy_against_none"]["n_higher"] == 2
    assert figures["people"]["Zoë & $co$"]["n_test"] == 60
    assert "Zoë &amp; $co$" in page
    assert page.count("<img") == 3


def test_decoding_takes_recordings_with_markers(tmp_path):
    for day in (1, 2):
        epochs, labels = synthetic.imagery(day)
        labels[0] = "start"
        synthetic.save_recording(tmp_path / f"day{day}.bdf", synthetic.as_recording(epochs, labels))
    with pytest.raises(InvalidInputError, match=r"start \(1\). Choose the classes with --labels"):
        run("evaluate", "decoding", tmp_path)
    options = ["evaluate", "decoding", tmp_path, "--labels", "left, right", "--classifier", "lda"]
    assert json.loads(run(*options, "--json").stdout)["methods"]["ema"]["accuracy"] > 0.85
    assert "LABELS SHUFFLED. 1 person; 59 training" in run(*options, "--shuffle-labels").stdout


def test_deviation_gives_figures_and_plots(tmp_path):
    folder = synthetic.save_rest_and_task(tmp_path / "data", [0.6, 0.6, 1.6])
    arguments = ["evaluate", "deviation", folder, "--channels", "t7,t8", "--labels", "sums"]
    figures, page = figures_and_page(tmp_path, *arguments)
    pair = figures["montages"]["T7/T8"]
    assert pair["alpha"] == {"n_fell": 2, "n_rose": 1}
    assert pair["methods"]["personal_held_out"]["auc"] > 0.95
    assert sum(pair["importance"]["personal"].values()) == pytest.approx(1)
    assert page.count("<img") == 3


def test_screening_gives_figures_and_plots(tmp_path):
    folder = synthetic.save_imagery(tmp_path / "data", (1, 1, 1), 2, [(1.5, 1, 0.7), (1, 1, 1)])
    arguments = ["evaluate", "screening", folder, "--splits", 2, "--simulations", 5]
    figures, page = figures_and_page(tmp_path, *arguments)
    assert figures["methods"]["screening"]["kept_share"] == 0.5
    assert figures["methods"]["all"]["non_inferior"]
    assert figures["coverage"]["same_side"]["separate"]["value"] == 1
    assert "Target resampled separately" in page


def test_pooling_uses_only_a_persons_earlier_sittings(tmp_path):
    days = {"ann_day1a": 1, "ann_day1b": 1, "ann_day2": 1, "ann_day3": 0.4, "bob_day1": 1}
    for seed, (name, gain) in enumerate(days.items()):
        recording = synthetic.muse_recording(seed, 105, gain)
        synthetic.save_recording(tmp_path / "data" / f"{name}.bdf", recording)
    synthetic.save_recording(tmp_path / "data/bob_day2.bdf", synthetic.muse_recording(9, 70))
    arguments = ["evaluate", "pooling", tmp_path / "data", "--sitting", r"day\d", "--person"]
    figures, page = figures_and_page(tmp_path, *arguments, "^[a-z]+")
    alike, refitted = figures["recordings"].values()
    assert (alike["n_earlier"], refitted["n_earlier"], figures["n_skipped"]) == (2, 3, 1)
    assert alike["n_kept"] > refitted["n_kept"] == 0
    misfit = refitted["misfit"]
    assert misfit["screened"] == misfit["short"]
    assert misfit["unscreened"]["error_db"] > misfit["short"]["error_db"]
    assert "<img" in page
    with pytest.raises(InvalidInputError, match="regular expression"):
        run(*arguments, "(")


def test_a_report_never_overwrites_a_recording(tmp_path):
    session = synthetic.save_imagery(tmp_path, (1, 1, 1), 1) / "s0" / "day1.npz"
    before = session.read_bytes()
    assert run("evaluate", "decoding", tmp_path, "--report", session).exit_code == 2
    assert session.read_bytes() == before
