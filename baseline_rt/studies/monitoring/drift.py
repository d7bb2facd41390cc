"""`evaluate drift`: false alerts in steady recordings, and injected faults that are caught."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from baseline_rt.arrays import Floats
from baseline_rt.messages import DriftCause, DriftState
from baseline_rt.studies.monitoring import injections
from baseline_rt.studies.monitoring.peers import PEERS, PeerAlarms, fit_peers, running_means
from baseline_rt.studies.monitoring.runs import Run
from baseline_rt.studies.monitoring.sittings import CATCH_WITHIN_S, Sitting
from baseline_rt.studies.monitoring.study import PRODUCT, Figure, Results, Study
from baseline_rt.studies.monitoring.tallies import Tally, hourly_rate
from baseline_rt.studies.report import Report
from baseline_rt.studies.statistics import Estimate

MAIN_FAULTS = {
    "gain_up": "Gain × 2 on one channel",
    "gain_down": "Gain × 0.5 on one channel",
    "noise": "Noise on one channel",
    "other_wearer": "Another person",
}
_FURTHER_FAULTS = {
    "bridge": "Two electrodes bridged",
    "mains": "Mains hum of 100 µV",
    "ramp": "Gain rising to × 2.5 over 30 s (caught by the end of the recording)",
}
_PEER_ALERTING_SHARE = 3 / 48
_BRIEF_FAULT_S = 25.0


class Injection(NamedTuple):
    """A sitting with a fault, and the alert that would be right."""

    kind: str
    sitting: Sitting
    cause: DriftCause
    channel: int | None = None


def inject_faults(
    sitting: Sitting, others: list[Sitting], rng: np.random.Generator
) -> Iterator[Injection]:
    """One fault of each kind, each on a channel drawn at random."""
    names = sitting.recording.channels
    up, down, noisy, bridged, humming, ramped = rng.integers(len(names), size=6).tolist()
    level = DriftCause.ELECTRODE_LEVEL
    yield Injection("gain_up", injections.with_gain(sitting, up, 2), level, up)
    yield Injection("gain_down", injections.with_gain(sitting, down, 0.5), level, down)
    noise = injections.with_noise(sitting, noisy, rng)
    yield Injection("noise", noise, DriftCause.ELECTRODE_NOISE, noisy)
    alike = [other for other in others if other.could_replace(sitting)]
    if alike:
        swapped = injections.with_other_wearer(sitting, alike[rng.integers(len(alike))])
        yield Injection("other_wearer", swapped, DriftCause.REFIT)
    if len(names) > 1:
        yield Injection("bridge", injections.with_bridge(sitting, bridged, rng), DriftCause.BRIDGED)
    if sitting.recording.rate_hz > 100:
        yield Injection("mains", injections.with_mains(sitting, humming), DriftCause.MAINS, humming)
    yield Injection("ramp", injections.with_gain(sitting, ramped, 2.5, ramp_s=30), level, ramped)


@dataclass
class _Record:
    """What the runs leave for the report. The peers' limits are known only at the end."""

    tally: Tally = field(default_factory=Tally)
    n_false_alerts: int = 0
    watched_s: float = 0.0
    peer_untouched: list[Floats] = field(default_factory=list)
    peer_faulty: list[tuple[str, str, Floats, Floats]] = field(default_factory=list)


def evaluate_drift(study: Study) -> Report:
    """Run the protocol on every steady sitting, and count alerts in the others."""
    record = _Record()
    steady = [sitting for sitting in study.sittings if sitting.is_steady]
    for sitting, rng in study.each("Drift"):
        untouched, calibration_s = study.run(sitting), sitting.calibration_s
        record.tally.add("calibrated", sitting.person, untouched.done_by(1.25 * calibration_s))
        if not sitting.is_steady:
            record.tally.add("changing", sitting.person, bool(untouched.raised_since_calibration))
            continue
        record.n_false_alerts += len(untouched.raised_since_calibration)
        record.watched_s += sitting.seconds - calibration_s
        score_peers = fit_peers(sitting, untouched.column("features"))
        scores = score_peers(sitting, untouched.column("features"))
        record.peer_untouched.append(_peer_course(sitting, scores)[1])
        for fault in inject_faults(sitting, steady, rng):
            run = study.run(fault.sitting)
            _judge(record.tally, fault, run)
            if fault.kind in MAIN_FAULTS:
                scores = score_peers(fault.sitting, run.column("features"))
                delays_s, course = _peer_course(fault.sitting, scores)
                record.peer_faulty.append((fault.kind, sitting.person, delays_s, course))
                _judge_clearing(record.tally, study, sitting, fault)
    method = (
        "The faults are injected into real recordings; none is a fault of a real headset. Alerts "
        "count from the calibration's end: `evaluate alerts` has those that come before it."
    )
    return study.report("Drift alerts", method, _results(record))


def _judge(tally: Tally, fault: Injection, run: Run) -> None:
    sitting, first = fault.sitting, next(iter(run.raised_since_calibration), None)
    limit_s = np.inf if fault.kind == "ramp" else CATCH_WITHIN_S
    is_caught = run.catches(sitting.onset_s, limit_s)
    keys = [fault.kind, "all"] if fault.kind in MAIN_FAULTS else [fault.kind]
    for key in keys:
        tally.add((PRODUCT, key), sitting.person, is_caught)
        if first and is_caught:
            tally.add(("delay", key), sitting.person, first.t - sitting.onset_s)
            tally.add(("cause", key), sitting.person, first.cause is fault.cause)
        if fault.channel is not None:
            name = sitting.recording.channels[fault.channel]
            is_named = is_caught and first is not None and first.channels == [name]
            tally.add(("channel", key), sitting.person, is_named)


def _judge_clearing(tally: Tally, study: Study, untouched: Sitting, fault: Injection) -> None:
    end_s = untouched.onset_s + _BRIEF_FAULT_S
    if untouched.seconds < end_s + CATCH_WITHIN_S:
        return
    end = untouched.row_at(end_s)
    brief = untouched.with_samples(
        np.vstack([fault.sitting.samples[:end], untouched.samples[end:]])
    )
    run = study.run(brief)
    ids = {alert.id for alert in run.raised_since_calibration}
    alerts = [its for its in run.alerts if its.id in ids and its.t <= end_s + CATCH_WITHIN_S]
    n_raised = sum(alert.state is DriftState.RAISED for alert in alerts)
    if n_raised:
        for key in ["all"] if fault.channel is None else ["all", "one channel"]:
            tally.add(("cleared", key), untouched.person, 2 * n_raised == len(alerts))
            tally.add(("once", key), untouched.person, n_raised == 1)


def _peer_course(sitting: Sitting, scores: Floats) -> tuple[Floats, Floats]:
    """Seconds from the onset, and the peers' running means, after the calibration."""
    after = sitting.frame_times_s > sitting.calibration_s
    return sitting.frame_times_s[after] - sitting.onset_s, running_means(sitting, scores)[after]


def _judge_peers(record: _Record) -> list[int]:
    """Give the peers the limits that suit these very recordings. Returns their false alerts."""
    if not record.peer_untouched:
        return [0] * len(PEERS)
    peaks = np.sort([course.max(axis=0) for course in record.peer_untouched], axis=0)
    n_alerting = round(_PEER_ALERTING_SHARE * len(peaks))
    limits = peaks[-1 - n_alerting]
    for kind, person, delays_s, course in record.peer_faulty:
        for peer, is_over in zip(PEERS, (course > limits).T, strict=True):
            is_caught = is_over.any() and 0 < delays_s[is_over.argmax()] <= CATCH_WITHIN_S
            record.tally.add((peer, kind), person, is_caught)
            record.tally.add((peer, "all"), person, is_caught)
    return [n_alerting] * len(PEERS)


def _results(record: _Record) -> Results:
    tally, results, monitors = record.tally, Results(), (PRODUCT, *PEERS)
    false_alerts = [record.n_false_alerts, *_judge_peers(record)]
    rates = [hourly_rate(count, record.watched_s) for count in false_alerts]
    main = {"all": "All four kinds", **MAIN_FAULTS}
    caught = [
        Figure(kind, label, [tally.share((monitor, kind)) for monitor in monitors])
        for kind, label in main.items()
    ]
    results.add(
        "caught",
        f"Faults caught within {CATCH_WITHIN_S:g} s",
        [*caught, Figure("alerts_an_hour", "Alerts an hour, untouched", rates, ".1f")],
        monitors,
        f"A peer alerts on its {PeerAlarms.MEAN_S:g} s mean, with a limit chosen on these "
        "recordings so that one in 16 alerts; it is counted once a recording.",
    )
    results.add(
        "diagnosis",
        "What the first alert says",
        [
            Figure(kind, label, [tally.share((key, kind)) for key in (PRODUCT, "cause", "channel")])
            for kind, label in {**main, **_FURTHER_FAULTS}.items()
        ],
        ("caught", "right cause, of those caught", "right channel, of all"),
    )

    def shares(name: str) -> list[Estimate]:
        return [tally.share((name, key)) for key in ("all", "one channel")]

    results.add(
        "conduct",
        "Timing, and recordings that really change",
        [
            Figure(
                "delay_s", "Median seconds to the alert", [tally.median(("delay", "all"))], ".0f"
            ),
            Figure("cleared", "Cleared within 30 s of a 25 s fault's end", shares("cleared")),
            Figure("once", "Raised only once for that fault", shares("once")),
            Figure("changing", "Recordings in changing/ that alert", [tally.share("changing")]),
            Figure(
                "calibrated",
                "Calibrations done in 1.25 times their length",
                [tally.share("calibrated")],
            ),
        ],
        (PRODUCT, "faults on one channel"),
    )
    return results
