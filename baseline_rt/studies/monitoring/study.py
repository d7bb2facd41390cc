"""What the monitoring studies share: their sittings, their models and the form of their result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from baseline_rt.engine.model import Model, shipped_model
from baseline_rt.settings import Settings
from baseline_rt.studies.monitoring.fit_detector import DetectorFitter
from baseline_rt.studies.monitoring.fitting import N_FOLDS, detectors_by_person, scores_by_person
from baseline_rt.studies.monitoring.runs import Run, run_engine
from baseline_rt.studies.monitoring.sittings import Sitting, load_sittings
from baseline_rt.studies.progress import progress
from baseline_rt.studies.report import Note, Part, Report, Table
from baseline_rt.studies.statistics import Estimate

PRODUCT = "baseline-rt"


class Refit(Enum):
    """Which constants are fitted anew, and without whom."""

    NOTHING = "The constants are the shipped ones, which flatters people whom they were fitted on."
    SCORES = (
        f"Each person's reliability and excursions come from constants fitted on others ({N_FOLDS} "
        "folds). The drift detector is the shipped one."
    )
    DETECTOR = f"Each person is judged by a drift detector fitted on others ({N_FOLDS} folds)."
    DETECTOR_BY_SET = "Each set is judged by a drift detector fitted on the other sets."


@dataclass(frozen=True)
class Study:
    """Sittings, and the model that each one is judged with."""

    sittings: list[Sitting]
    skipped: list[str]
    models: dict[tuple[str, str], Model]  # by set and person
    refit: Refit
    settings: Settings
    seed: int

    def each(self, label: str) -> Iterator[tuple[Sitting, np.random.Generator]]:
        """Every sitting, with random numbers that do not depend on which others are there."""
        for sitting in progress(self.sittings, label):
            yield sitting, np.random.default_rng([self.seed, *sitting.name.encode()])

    def run(self, sitting: Sitting, **keywords: Any) -> Run:
        """Play any version of a sitting through the engine."""
        model = self.models[sitting.group, sitting.person]
        return run_engine(sitting, model, settings=self.settings, **keywords)

    def report(self, title: str, method: str, results: "Results") -> Report:
        """The results, with where they come from."""
        n_people = len({(its.collection, its.person) for its in self.sittings})
        summary = (
            f"{len(self.sittings)} recordings of {n_people} people. {method} {self.refit.value} "
            "Brackets hold 95% intervals."
        )
        data = {
            "n_recordings": len(self.sittings),
            "n_people": n_people,
            "cross_validated": self.refit is not Refit.NOTHING,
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
    """Read a folder, and refit the scores without each person if asked."""
    sittings, skipped = load_sittings(folder, calibration_s, channels)
    by_person = scores_by_person(sittings) if cross_validate else {}
    models = {(s.group, s.person): by_person.get(s.person, shipped_model()) for s in sittings}
    refit = Refit.SCORES if cross_validate else Refit.NOTHING
    return Study(sittings, skipped, models, refit, settings or Settings(), seed)


def open_drift_study(
    folders: Sequence[Path],
    refit: Refit = Refit.NOTHING,
    fit_on: Sequence[Path] = (),
    calibration_s: float = 60.0,
    channels: Sequence[str] | None = None,
    seed: int = 0,
    settings: Settings | None = None,
) -> Study:
    """Read folders, and refit the drift detector on them and on `fit_on` if asked."""
    loaded = [load_sittings(folder, calibration_s, channels) for folder in folders]
    sittings = [sitting for its, _ in loaded for sitting in its]
    models = {(its.group, its.person): shipped_model() for its in sittings}
    if refit is not Refit.NOTHING:
        whole = [its for folder in (*folders, *fit_on) for its in load_sittings(folder)[0]]
        fitter = DetectorFitter(whole)
        if refit is Refit.DETECTOR:
            by_person = detectors_by_person(whole, fitter)
            models = {key: by_person.get(key[1], model) for key, model in models.items()}
        else:
            collections = {its.group: its.collection for its in sittings}
            by_set = {
                name: replace(shipped_model(), drift=fitter.fit(without_collection=name))
                for name in progress(sorted(set(collections.values())), "Fitting")
            }
            models = {key: by_set[collections[key[0]]] for key in models}
    skipped = [line for _, lines in loaded for line in lines]
    return Study(sittings, skipped, models, refit, settings or Settings(), seed)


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
