"""Fit the engine's constants, and write them beside `baseline_rt/engine/model.py`.

python scripts/fit_model.py scores MUSE_SITTINGS
python scripts/fit_model.py detector MUSE_SITTINGS LONG_SITTINGS
"""

import json
from pathlib import Path

import msgspec
import typer

from baseline_rt.studies.monitoring.fit_detector import DetectorFitter
from baseline_rt.studies.monitoring.fitting import ScoreFitter
from baseline_rt.studies.monitoring.sittings import load_sittings

ENGINE_FOLDER = Path(__file__).parents[1] / "baseline_rt" / "engine"

app = typer.Typer()


@app.command()
def scores(folder: Path) -> None:
    """Reliability and the excursion limit."""
    sittings, _ = load_sittings(folder)
    model = msgspec.json.encode(ScoreFitter(sittings).fit(sittings))
    rounded = json.loads(model, parse_float=lambda digits: round(float(digits), 4))
    del rounded["drift"]
    _write("model.json", json.dumps(rounded, indent=1))


@app.command()
def detector(folders: list[Path]) -> None:
    """The drift detector's networks."""
    sittings = [sitting for folder in folders for sitting in load_sittings(folder)[0]]
    model = msgspec.json.encode(DetectorFitter(sittings).fit()).decode()
    _write("detector.json", model.replace("],[", "],\n["))


def _write(name: str, text: str) -> None:
    (ENGINE_FOLDER / name).write_text(text + "\n")
    print(f"Wrote {ENGINE_FOLDER / name}")


if __name__ == "__main__":
    app()
