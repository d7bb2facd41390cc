"""`baseline-rt analyze` and `baseline-rt export`."""

import csv
import io
import json
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from typer.testing import CliRunner

from baseline_rt import Baseline, BaselineError, Engine, read_recording
from baseline_rt.cli.app import app
from baseline_rt.sources.simulator import Simulator
from tests.recordings.samples import MUSE, muse_lsl, record_a_sitting

FORMULA = '=HYPERLINK("x")'


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def muse_file(tmp_path_factory):
    """Two and a half minutes, in whose last third TP9 gains 12 dB."""
    headset = Simulator(seed=4, blinks_per_minute=0)
    calm = headset.read(256 * 100)
    headset.start("gain", ["TP9"], 12)
    samples = np.r_[calm, headset.read(256 * 50)].round(3)
    path = tmp_path_factory.mktemp("files") / "muse.csv"
    label = FORMULA.replace('"', '""')
    path.write_text(muse_lsl(samples, markers=[(2570, f'"{label}"'), (len(samples) - 1, 9)]))
    return path


def test_json_lines_are_the_engines_messages(muse_file):
    recording = read_recording(muse_file)
    engine = Engine(MUSE, 256, alignment="zscore", hop_s=0.5)
    expected = [msgspec.json.encode(message).decode() for message in engine.run(recording)]
    printed = run("analyze", muse_file, "--json", "--alignment", "zscore", "--set", "hop_s=0.5")
    assert printed.splitlines() == expected


def test_csv_has_each_frame_exactly_and_users_text_stays_text(muse_file):
    messages = Engine(MUSE, 256).run(read_recording(muse_file))
    frames = [message for message in messages if message.type == "frame"]
    rows = table(run("analyze", muse_file, "--rename", "AF7=@x"))
    assert [float(row["TP9.alpha"]) for row in rows] == [frame.features[2] for frame in frames]
    assert float(rows[-1]["aligned.TP10.gamma"]) == frames[-1].aligned[-1]
    assert (rows[0]["zscores.TP9.alpha"], rows[0]["usable"]) == ("", "false")
    assert [(row["t"], row["markers"]) for row in rows if row["markers"]] == [
        ("10.25", f"'{FORMULA}"),
        ("150.0", "9"),
    ]
    assert "'@x.alpha" in rows[0]
    assert "TP9" in rows[-1]["alerts"]


def test_a_baseline_is_learned_saved_and_used_with_its_own_settings(muse_file, tmp_path):
    saved, out = tmp_path / "me.json", tmp_path / "out.jsonl"
    bands = 'bands={"alpha": [8, 13]}'
    run(
        "analyze", muse_file, "--calibrate", 30, "--set", bands, "--save-baseline", saved, "-o", out
    )
    baseline = Baseline.load(saved)
    assert baseline.kind == "explicit"
    assert json.loads(out.read_text().splitlines()[0])["type"] == "config"
    first = table(run("analyze", muse_file, "--baseline", saved, "--channels", "tp10,af8,af7,tp9"))[
        0
    ]
    assert first["baseline_id"] == baseline.id
    assert [name for name in first if name.startswith("zscores")] == [
        f"zscores.{name}.alpha" for name in MUSE[::-1]
    ]


def test_the_table_says_what_was_set_aside_and_repaired(muse_file, tmp_path):
    run("analyze", muse_file, "-o", tmp_path / "out.csv", "--set", 'exclude=["AF8"]')
    rows = table((tmp_path / "out.csv").read_text())
    assert [rows[40][f"bad_channels.{name}"] for name in MUSE] == [
        "false",
        "false",
        "true",
        "false",
    ]
    assert 0 < np.mean([float(row["repaired"]) > 0 for row in rows]) < 0.6


def test_the_report_adds_up_the_frames_and_needs_nothing_outside(muse_file, tmp_path):
    page, out = tmp_path / "report.html", tmp_path / "out.csv"
    options = ["--report", page, "-o", out, "--json", "--rename", "AF7=<script>$x$"]
    summary = json.loads(run("analyze", muse_file, *options))
    rows = table(out.read_text())
    assert summary["usable_s"] == 0.25 * sum(row["usable"] == "true" for row in rows) > 80
    assert (summary["duration_s"], summary["n_frames"], summary["n_markers"]) == (150, len(rows), 2)
    power, weights, quality = (
        np.array([float(row[name]) for row in rows])
        for name in ("TP9.alpha", "feature_reliability.TP9.alpha", "quality.TP9")
    )
    tp9 = summary["channels"][0]
    assert tp9["power_db"]["alpha"] == pytest.approx(np.average(power, weights=weights))
    assert tp9["mean_quality"] == pytest.approx(quality.mean())
    assert summary["alerts"][0]["channels"] == ["TP9"]
    assert 100 < summary["alerts"][0]["raised_s"] < 150
    html = page.read_text(encoding="utf-8")
    assert "&lt;script&gt;" in html
    assert "<script" not in html
    assert "http" not in html.replace("http-equiv", "").partition("base64")[0]
    assert html.count('src="data:image/svg+xml') == 2


def test_an_own_recording_gives_the_live_frames_unless_an_option_differs(tmp_path):
    path = tmp_path / "sitting.brt"
    live, pushed = record_a_sitting(path)
    assert run("analyze", path, "--json").encode().splitlines() == [*map(msgspec.json.encode, live)]
    frames = [message for message in live if message.type == "frame"]
    for row, frame in zip(table(run("analyze", path)), frames, strict=True):
        aligned = [float(cell) for name, cell in row.items() if name.startswith("aligned") and cell]
        assert aligned == (frame.aligned or [])
    afresh = table(run("analyze", path, "--alignment", "none"))
    assert afresh[0]["aligned.TP9.alpha"] == afresh[0]["TP9.alpha"]
    run("export", path, tmp_path / "out.bdf")
    exported = read_recording(tmp_path / "out.bdf")
    np.testing.assert_allclose(exported.samples[~exported.interpolated], pushed, atol=1e-4)


@pytest.mark.parametrize("option", ["-o", "--save-baseline"])
def test_the_input_is_never_overwritten_even_by_another_name(muse_file, tmp_path, option):
    (tmp_path / "link.csv").hardlink_to(muse_file)
    with pytest.raises(BaselineError, match="would be overwritten"):
        run("analyze", muse_file, option, tmp_path / "link.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "hop=1"], "Unknown setting 'hop'"),
        (["--set", "hop_s"], "NAME=VALUE"),
        (["--alignment", "best"], "alignment"),
        (["--calibrate", 200], "150.0 s of signal, and the calibration needs 200 s"),
        (["--calibrate", 30, "--channels", "Right AUX"], "calibration failed.*Right AUX"),
        (["--rename", "a,b=c"], "OLD=NEW"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_old_output(muse_file, tmp_path, options, message):
    out = tmp_path / "out.csv"
    out.write_text("earlier results")
    with pytest.raises(BaselineError, match=message):
        run("analyze", muse_file, "-o", out, *options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier results"]


def test_a_reader_that_stops_early_causes_no_complaint(muse_file):
    command = [sys.executable, "-m", "baseline_rt", "analyze", muse_file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert child.stdout.readline().startswith(b"t,timestamp,usable,")
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 0)


def test_an_output_in_a_format_that_is_not_written_is_refused(muse_file, tmp_path):
    with pytest.raises(BaselineError, match=r"\.csv.*but got frames\.xlsx"):
        run("analyze", muse_file, "-o", tmp_path / "frames.xlsx")
    assert not (tmp_path / "frames.xlsx").exists()


def test_output_is_utf8_whatever_the_code_page(muse_file, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp932")
    command = [sys.executable, "-m", "baseline_rt", "analyze", muse_file, "-o", tmp_path / "a.csv"]
    assert "µV²" in subprocess.run(command, capture_output=True, check=True).stdout.decode()
