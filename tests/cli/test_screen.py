import numpy as np
import pytest

from baseline_rt.errors import InvalidInputError
from tests.cli.test_evaluate import figures_and_page, run
from tests.studies import synthetic


def test_the_last_session_of_a_folder_is_the_target(tmp_path):
    folder = synthetic.save_imagery(tmp_path, (1, 1, 1), 1, [(2, 1, 1), (1, 1, 1)]) / "s0"
    figures, page = figures_and_page(tmp_path, "screen", folder)
    assert (figures["kept"], figures["excluded"]) == (["day2.npz"], ["day1.npz"])
    assert figures["bounds"]["day1.npz"]["lower"] > figures["smallest_upper"]
    assert "farther than day2.npz" in page
    assert "Kept 2 of 2" in run("screen", folder, "--channels", "Cz,C4").stdout


def test_sources_of_the_same_name_stay_apart_and_the_target_is_no_source(tmp_path):
    synthetic.save_imagery(tmp_path, (1, 1, 1), 2, [(2, 1, 1)])
    target = tmp_path / "s0" / "day1.npz"
    arguments = ["screen", tmp_path / "s0", tmp_path / "s1", "--target", target]
    figures, _ = figures_and_page(tmp_path, *arguments)
    assert figures["kept"] == [str(tmp_path / "s1" / "day1.npz")]
    assert len(figures["bounds"]) == 3
    with pytest.raises(InvalidInputError, match="at least one other"):
        run("screen", target)


def test_a_recordings_artefacts_do_not_count_against_it(tmp_path):
    today, refitted = synthetic.muse_recording(0, 60), synthetic.muse_recording(1, 60, 0.6)
    jolted = synthetic.muse_recording(2, 60)
    jolted.samples[5000:6000] += np.random.default_rng(0).normal(0, 150, (1000, 4))
    for name, recording in {"1-refitted": refitted, "2-jolted": jolted, "3-today": today}.items():
        synthetic.save_recording(tmp_path / f"{name}.bdf", recording)
    figures, _ = figures_and_page(tmp_path, "screen", tmp_path)
    assert figures["kept"] == ["2-jolted.bdf"]

    synthetic.save_recording(tmp_path / "0-brief.bdf", synthetic.muse_recording(3, 5))
    with pytest.raises(InvalidInputError, match=r"0-brief\.bdf has"):
        run("screen", tmp_path)
