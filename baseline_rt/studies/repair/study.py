"""Runs each part of the study on every recording that suits it."""

from baseline_rt.studies.monitoring.blinks import find_blinks
from baseline_rt.studies.monitoring.study import Results, Study
from baseline_rt.studies.monitoring.tallies import Tally
from baseline_rt.studies.repair import added_blinks, loss, real_blinks, untouched
from baseline_rt.studies.repair.peers import load_correctors
from baseline_rt.studies.repair.runs import Comparison
from baseline_rt.studies.report import Report


def evaluate_repair(study: Study, with_peers: bool = False) -> Report:
    """Compare the engine with and without repair. `with_peers` needs MNE-RT."""
    tally, correctors = Tally(), load_correctors() if with_peers else {}
    for sitting, rng in study.each("Repair"):
        whole, blinks = Comparison(sitting), find_blinks(sitting)
        untouched.add(tally, whole)
        loss.add(tally, whole, rng)
        if real_blinks.is_suited(whole, blinks):
            real_blinks.add(tally, whole, blinks)
            added_blinks.add(tally, whole, blinks, correctors)
    results = Results()
    real_blinks.report(results, tally)
    added_blinks.report(results, tally, correctors)
    untouched.report(results, tally)
    loss.report(results, tally)
    method = (
        "Blinks are found offline, as peaks of over 50 µV at 1-10 Hz. "
        f"{len(tally.pooled('suited'))} recordings have enough blinks and calm windows to compare."
    )
    return study.report("Repair", method, results)
