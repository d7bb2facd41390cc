"""`evaluate days`: one person's later days against their first day's baseline."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.errors import InvalidInputError
from baseline_rt.studies.monitoring.drift import MAIN_FAULTS, inject_faults
from baseline_rt.studies.monitoring.oddball import add_oddball
from baseline_rt.studies.monitoring.runs import Run
from baseline_rt.studies.monitoring.sittings import CATCH_WITHIN_S, Sitting
from baseline_rt.studies.monitoring.study import Figure, Results, Study
from baseline_rt.studies.monitoring.tallies import Tally
from baseline_rt.studies.report import Report, Table

_RECENTRED_BY_S = 60.0


def evaluate_days(study: Study) -> Report:
    """Files are named like `day2_run1.edf`. The first run of the first day is calibrated."""
    days: defaultdict[str, list[Sitting]] = defaultdict(list)
    for sitting in sorted(study.sittings, key=lambda s: list(map(int, re.findall(r"\d+", s.name)))):
        days[sitting.person].append(sitting)
    first_day, *later_days = days.values()
    baseline = study.run(replace(first_day[0], calibration_s=60.0)).baseline
    if baseline is None or not later_days:
        raise InvalidInputError(
            "Expected runs of two days or more, named like day1_run1.edf and day2_run1.edf, of "
            f"which the first can be calibrated; but found {', '.join(days)}."
        )
    tally, rows = Tally(), []
    for sitting, rng in study.each("Days"):
        if sitting not in first_day:
            run = study.run(sitting, calibrates=False, baseline=baseline)
            rows.append([sitting.name, _statements(run)])
            _judge_run(tally, study, sitting, run, baseline)
            _judge_faults(tally, study, sitting, baseline, rng)
    for runs in days.values():
        joined = runs[0].with_samples(np.vstack([run.samples for run in runs]))
        run = study.run(joined, calibrates=False, baseline=baseline)
        rows.append(
            [f"{runs[0].person}, runs joined ({joined.seconds / 60:.0f} min)", _statements(run)]
        )

    results = Results(
        [Table("Alerts raised", ["Recording", "Alerts"], rows)], {"alerts": dict(rows)}
    )
    results.add(
        "later_days",
        "Each later run as a stream of its own",
        [
            Figure("one_alert", "Runs with exactly one alert", [tally.share("one")]),
            Figure(
                "offset_whiten", "Offset after a minute, whiten", [tally.median("whiten")], ".2f"
            ),
            Figure("offset_ema", "Offset after a minute, ema", [tally.median("ema")], ".2f"),
            Figure(
                "caught",
                f"Faults injected at {first_day[0].onset_s:g} s that are caught",
                [tally.share("caught")],
            ),
        ],
        caption="The offset is the RMS of the mean of `aligned` over reliable frames.",
    )
    add_oddball(results, study)
    method = (
        "Each day counts as a person, and the intervals resample runs. The faults are injected."
    )
    return study.report("Across days", method, results)


def _statements(run: Run) -> str:
    said = [f"{a.cause} ({', '.join(a.channels)}) at {a.t:.0f} s" for a in run.raised]
    return "; ".join(said) or "none"


def _judge_run(tally: Tally, study: Study, sitting: Sitting, run: Run, baseline: Baseline) -> None:
    tally.add("one", sitting.name, len(run.raised) == 1)
    fixed = study.run(sitting, calibrates=False, baseline=baseline, alignment="whiten")
    kept = (run.column("t") > _RECENTRED_BY_S) & (run.column("reliability") > 0.5)
    for name, its in (("ema", run), ("whiten", fixed)):
        if kept.any():
            offset = its.column("aligned")[kept].mean(axis=0)
            tally.add(name, sitting.name, np.sqrt(np.mean(offset**2)))


def _judge_faults(
    tally: Tally,
    study: Study,
    sitting: Sitting,
    baseline: Baseline,
    rng: np.random.Generator,
) -> None:
    for _ in sitting.recording.channels:
        for fault in inject_faults(sitting, [], rng):
            if fault.kind in MAIN_FAULTS and fault.channel is not None:
                name = sitting.recording.channels[fault.channel]
                raised = study.run(fault.sitting, calibrates=False, baseline=baseline).raised
                is_caught = any(
                    0 < alert.t - sitting.onset_s <= CATCH_WITHIN_S and name in alert.channels
                    for alert in raised
                )
                tally.add("caught", sitting.name, is_caught)
