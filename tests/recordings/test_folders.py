"""`analyze` to Parquet, and on a folder."""

import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

from baseline_rt import BaselineError
from baseline_rt.cli.app import app
from baseline_rt.recordings import frame_table
from baseline_rt.sources.simulator import Simulator
from tests.recordings.samples import muse_lsl
from tests.recordings.test_commands import run


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "study [1]" / "day2").mkdir(parents=True)
    samples = Simulator(blinks_per_minute=0).read(256 * 30).round(3)
    (folder / "dead.csv").write_text(muse_lsl(samples * [1, 0, 1, 1]))
    (folder.parent / "=broken.csv").write_text("Felt sleepy.")
    (folder.parent / "good.csv").write_text(muse_lsl(samples, markers=[(999, 7), (3000, "=x")]))
    return folder.parent


def analyze(*arguments):
    return CliRunner().invoke(app, ["analyze", *map(str, arguments)], catch_exceptions=False)


def test_parquet_has_the_csvs_values_and_labels_stay_text(folder, monkeypatch):
    monkeypatch.setattr(frame_table, "_BATCH_CELLS", 2000)
    for name in "out.csv", "out.parquet":
        run("analyze", folder / "good.csv", "--calibrate", 20, "-o", folder / name)
    table = pl.read_parquet(folder / "out.parquet", glob=False)
    twin = pl.read_csv(folder / "out.csv", schema=table.schema, glob=False)
    assert_frame_equal(table.drop(pl.selectors.string()), twin.drop(pl.selectors.string()))
    assert table["markers"].filter(table["markers"] != "").to_list() == ["7", "=x"]
    assert table["zscores.TP9.alpha"].null_count() in range(70, 100)
    assert not list(folder.glob(".*"))


@pytest.mark.parametrize(("option", "name"), [("-o", "a.xlsx"), ("--annotations", "a.json")])
def test_an_unknown_extension_is_refused(folder, option, name):
    with pytest.raises(BaselineError, match=name):
        run("analyze", folder / "good.csv", option, folder / name)


def test_a_folder_gives_one_summary_and_a_bad_file_stops_nothing(folder):
    for _ in range(2):  # the first summary is no recording
        result = analyze(folder, "-o", folder / "summary.csv", "--json")
    assert result.exit_code == 1
    assert "1 of 3" in result.stderr
    broken, good, dead = json.loads(result.stdout)["files"]
    assert (broken["duration_s"], bool(broken["error"])) == (None, True)
    assert (good["n_markers"], good["bad_channels"], good["error"]) == (2, "", None)
    assert (dead["file"], dead["bad_channels"]) == ("day2/dead.csv", "AF7")
    saved = pl.read_csv(folder / "summary.csv", glob=False)
    assert saved["file"].to_list() == ["'=broken.csv", "good.csv", "day2/dead.csv"]
    assert saved["usable_share"][1] == good["usable_share"] > 0.8


def test_an_output_folder_gets_each_table_and_each_annotations_file(folder, tmp_path):
    (folder / "=broken.csv").unlink()
    out = tmp_path / "out"
    assert "2 of 2" in run(
        "analyze", folder, "-o", out, "--format", "parquet", "--annotations", out
    )
    assert sorted(path.relative_to(out).as_posix() for path in out.rglob("*.*")) == [
        "day2/dead-annot.txt",
        "day2/dead.frames.parquet",
        "good-annot.txt",
        "good.frames.parquet",
        "summary.parquet",
    ]
    assert len(pl.read_parquet(out / "good.frames.parquet")) == 113
    with pytest.raises(BaselineError, match="another folder"):
        run("analyze", folder, "-o", folder)
    with pytest.raises(BaselineError, match="Unknown setting"):
        run("analyze", folder, "--set", "hop=1")


def test_a_summary_never_replaces_a_recording(folder):
    before = (folder / "good.csv").read_bytes()
    with pytest.raises(BaselineError, match="overwritten"):
        run("analyze", folder, "-o", folder / "good.csv")
    assert (folder / "good.csv").read_bytes() == before
