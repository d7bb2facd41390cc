"""Fits the engine's model to sittings: on everyone, or leaving each person out."""

from collections.abc import Sequence

from msgspec.structs import replace

from baseline_rt.engine.model import Model, shipped_model
from baseline_rt.errors import InvalidInputError
from baseline_rt.studies.monitoring.fit_drift import fit_drift_model, follow_course
from baseline_rt.studies.monitoring.fit_reliability import (
    fit_detectors,
    fit_excursion_limit,
    gather_examples,
)
from baseline_rt.studies.monitoring.sittings import Sitting
from baseline_rt.studies.progress import progress

N_FOLDS = 5
_MIN_PEOPLE = 10
# The evaluations draw their faults from other seeds.
_TRAINING_SEED = 2**32


class Fitter:
    """Measures each sitting once, so that fitting on many subsets is cheap."""

    def __init__(self, sittings: Sequence[Sitting]) -> None:
        steady_people = {sitting.person for sitting in sittings if sitting.is_steady}
        widths = {len(sitting.recording.channels) for sitting in sittings}
        if len(steady_people) < _MIN_PEOPLE or len(widths) > 1 or widths == {1}:
            raise InvalidInputError(
                f"Fitting needs steady recordings of at least {_MIN_PEOPLE} people, all with the "
                f"same two or more channels, but there are {len(steady_people)} people and "
                f"{', '.join(map(str, sorted(widths)))} channels."
            )
        # The shipped model only drives the engine here: what is measured does not depend on it.
        model = shipped_model()
        self._examples = {
            sitting: gather_examples(sitting, model, _TRAINING_SEED)
            for sitting in progress(sittings, "Measuring")
        }
        self._courses = {s: follow_course(s, model) for s in sittings if s.is_steady}

    def fit(self, sittings: Sequence[Sitting]) -> Model:
        """Every constant, from these sittings alone."""
        detectors, band_detectors = fit_detectors([self._examples[s] for s in sittings])
        courses = [course for s in sittings if (course := self._courses.get(s))]
        model = Model(detectors.tolist(), band_detectors.tolist(), 1.0, fit_drift_model(courses))
        return replace(model, excursion_limit=fit_excursion_limit(sittings, model))


def models_by_person(sittings: Sequence[Sitting], cross_validate: bool) -> dict[str, Model]:
    """The shipped model for all, or for each person one that was fitted without them."""
    people = sorted({sitting.person for sitting in sittings})
    if not cross_validate:
        return dict.fromkeys(people, shipped_model())
    fitter = Fitter(sittings)
    models: dict[str, Model] = {}
    for fold in progress(range(N_FOLDS), "Fitting"):
        left_out = people[fold::N_FOLDS]
        model = fitter.fit([sitting for sitting in sittings if sitting.person not in left_out])
        models |= dict.fromkeys(left_out, model)
    return models
