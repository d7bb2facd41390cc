"""Fits the engine's model to sittings: on everyone, or leaving each person out."""

from collections.abc import Sequence

from msgspec.structs import replace

from baseline_rt.engine.model import Model, shipped_model
from baseline_rt.errors import InvalidInputError
from baseline_rt.studies.monitoring.fit_detector import DetectorFitter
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


class ScoreFitter:
    """Fits reliability and the excursion limit. It measures each sitting once, for all subsets."""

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

    def fit(self, sittings: Sequence[Sitting]) -> Model:
        """The shipped drift detector, and every other constant from these sittings alone."""
        whole, by_band, repaired = fit_detectors([self._examples[s] for s in sittings])
        model = replace(
            shipped_model(),
            detectors=whole.tolist(),
            band_detectors=by_band.tolist(),
            repair_detectors=repaired.tolist(),
        )
        return replace(model, excursion_limit=fit_excursion_limit(sittings, model))


def scores_by_person(sittings: Sequence[Sitting]) -> dict[str, Model]:
    """For each person, a model whose scores were fitted without them."""
    fitter = ScoreFitter(sittings)
    models: dict[str, Model] = {}
    for left_out in progress(_folds(sittings), "Fitting"):
        model = fitter.fit([sitting for sitting in sittings if sitting.person not in left_out])
        models |= dict.fromkeys(left_out, model)
    return models


def detectors_by_person(sittings: Sequence[Sitting], fitter: DetectorFitter) -> dict[str, Model]:
    """For each person, a model whose drift detector was fitted without them.

    People of different sets who have the same name share a fold, in case they are the same.
    """
    models: dict[str, Model] = {}
    for left_out in progress(_folds(sittings), "Fitting"):
        models |= dict.fromkeys(left_out, replace(shipped_model(), drift=fitter.fit(left_out)))
    return models


def _folds(sittings: Sequence[Sitting]) -> list[list[str]]:
    people = sorted({sitting.person for sitting in sittings})
    return [people[fold::N_FOLDS] for fold in range(min(N_FOLDS, len(people)))]
