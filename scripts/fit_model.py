"""Fit every constant of the engine's model, and write `baseline_rt/engine/model.json`.

python scripts/fit_model.py FOLDER_OF_SITTINGS
"""

import json
from pathlib import Path

import msgspec
import typer

from baseline_rt.studies.monitoring.fitting import Fitter
from baseline_rt.studies.monitoring.sittings import load_sittings

MODEL_PATH = Path(__file__).parents[1] / "baseline_rt" / "engine" / "model.json"


def main(folder: Path) -> None:
    sittings, _ = load_sittings(folder)
    model = msgspec.json.encode(Fitter(sittings).fit(sittings))
    rounded = json.loads(model, parse_float=lambda digits: round(float(digits), 4))
    MODEL_PATH.write_text(json.dumps(rounded, indent=1) + "\n")
    print(f"Fitted on {len(sittings)} sittings, and wrote {MODEL_PATH}")


if __name__ == "__main__":
    typer.run(main)
