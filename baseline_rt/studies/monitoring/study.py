"""What the monitoring studies share: their sittings, their models and the form of their result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from baseline_rt.engine.model import Model
from baseline_rt.settings import Settings
from baseline_rt.studies.monitoring.fitting import N_FOLDS, models_by_person
from baseline_rt.studies.monitoring.runs import Run, run_engine
from baseline_rt.studies.monitoring.sittings import Sitting, load_sittings
from baseline_rt.studies.progress import progress
from baseline_rt.studies.report import Note, Part, Report, Table
from baseline_rt.studies.statistics import Estimate

PRODUCT = "baseline-rt"


@dataclass(frozen=True)
class Study:
    """Sittings, and the model that each one's person is judged with."""

    sittings: list[Sitting]
    skipped: list[str]
    models: dict[str, Model]
    is_cross_validated: bool
    settings: Settings
    seed: int

    def each(self, label: str) -> Iterator[tuple[Sitting, np.random.Generator]]:
        """Every sitting, with random numbers that do not depend on which others are there."""
        for sitting in progress(self.sittings, label):
            yield sitting, np.random.default_rng([self.seed, *sitting.name.encode()])

    def run(self, sitting: Sitting, **keywords: Any) -> Run:
        """Play any version of a sitting through the engine."""
        return run_engine(sitting, self.models[sitting.person], settings=self.settings, **keywords)

    def report(self, title: str, method: str, results: "Results") -> Report:
        """The results, with where they come from."""
        constants = (
            f"Each person is judged with constants fitted on others ({N_FOLDS} folds)."
            if self.is_cross_validated
            else "The constants are the shipped ones. If they were fitted on these people, "
            "add --cross-validate."
        )
        summary = (
            f"{len(self.sittings)} recordings of {len(self.models)} people. {method} {constants} "
            "Brackets hold 95% intervals."
        )
        data = {
            "n_recordings": len(self.sittings),
            "n_people": len(self.models),
            "cross_validated": self.is_cross_validated,
            "method": method,
            "skipped": self.skipped,
            **results.data,
        }
        notes = [Note(f"Left out: {line}") for line in self.skipped]
        return Report(title, summary, [*results.parts, *notes], data)


def open_study(
    folder: Path,
    calibration_s: float = 60.0,
    channels: Sequence[str] | None = None,
    cross_validate: bool = False,
    seed: int = 0,
    settings: Settings | None = None,
) -> Study:
    """Read a folder, and fit the folds if asked."""
    sittings, skipped = load_sittings(folder, calibration_s, channels)
    models = models_by_person(sittings, cross_validate)
    return Study(sittings, skipped, models, cross_validate, settings or Settings(), seed)


@dataclass(frozen=True)
class Figure:
    """A row of a table: its key in JSON, its label, an estimate for each column, and a format."""

    key: str
    label: str
    estimates: Sequence[Estimate]
    spec: str = ".1%"


@dataclass
class Results:
    """Tables for people, and the same figures for programs."""

    parts: list[Part] = field(default_factory=list)
    data: dict[str, object] = field(default_factory=dict)

    def add(
        self,
        key: str,
        title: str,
        figures: Sequence[Figure],
        columns: Sequence[str] = (PRODUCT,),
        caption: str = "",
    ) -> None:
        """One table. A figure with fewer estimates than there are columns leaves the rest empty."""
        rows = [
            [its.label, *(estimate.text(its.spec) for estimate in its.estimates)] for its in figures
        ]
        padded = [[*row, *[""] * (len(columns) + 1 - len(row))] for row in rows]
        self.parts.append(Table(title, ["", *columns], padded, caption))
        by_key: Mapping[str, object] = {
            its.key: dict(zip(columns, its.estimates, strict=False)) for its in figures
        }
        self.data[key] = by_key
