"""`evaluate alerts`: false alerts, faults caught and changes of state, on every kind of headset."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from baseline_rt.messages import DriftCause, DriftState
from baseline_rt.studies.monitoring import injections
from baseline_rt.studies.monitoring.drift import Injection
from baseline_rt.studies.monitoring.peers import PEERS, PeerAlarms, fit_peers
from baseline_rt.studies.monitoring.runs import Run
from baseline_rt.studies.monitoring.sittings import CATCH_WITHIN_S, Sitting
from baseline_rt.studies.monitoring.study import PRODUCT, Figure, Results, Study
from baseline_rt.studies.monitoring.tallies import Tally, hourly_rate
from baseline_rt.studies.report import Report

_FAULTS = {
    "gain_up": "Gain × 2",
    "gain_down": "Gain × 0.5",
    "noise": "1-40 Hz noise at 1.5 times the quiet RMS",
    "ramp": "Gain rising to × 3 over 30 s",
}
_ALL = "all"
_RAMP_S, _RAMP_WITHIN_S = 30.0, 45.0
# A long recording gets one fault of each kind for every this many seconds.
_DRAW_EVERY_S = 200.0
_PEER_ALERTS_AN_HOUR = 2.5
_CONTACT_LOSS_S = 15.0
# A change of state is judged from the minute before it, and this long after it.
_STATE_S, _AFTER_S = 55.0, (30.0, 90.0)
_LOOSE_S = 150.0


@dataclass
class _Record:
    """Everything is kept under its set's name, and sound recordings under `_ALL` too."""

    tally: Tally = field(default_factory=Tally)
    totals: defaultdict[tuple[str, str], float] = field(default_factory=lambda: defaultdict(float))
    peers: PeerAlarms = field(default_factory=PeerAlarms)

    def add(self, name: str, sitting: Sitting, value: object) -> None:
        for group in _groups(sitting):
            self.tally.add((name, group), _person(sitting), np.asarray(value))

    def count(self, name: str, sitting: Sitting, amount: float) -> None:
        for group in _groups(sitting):
            self.totals[name, group] += amount


def _groups(sitting: Sitting) -> list[str]:
    return [sitting.group, _ALL] if sitting.is_sound else [f"{sitting.group}, not sound"]


def _person(sitting: Sitting) -> str:
    return f"{sitting.group}/{sitting.person}"


def evaluate_alerts(study: Study) -> Report:
    """Calibrate on each recording's first minute, with the maker's flags withheld."""
    record = _Record()
    for sitting, rng in study.each("Alerts"):
        run = study.run(sitting)
        _judge_untouched(record, sitting, run)
        _judge_flags(record, sitting, run)
        if sitting.is_sound:
            _judge_states(record, study, sitting, run)
            _judge_faults(record, study, sitting, run, rng)
            _judge_loose(record, study, sitting, rng)
    method = (
        "A recording is sound if its set is not known to be badly seated and it has no contact "
        "flag after 10 s. That is a belief: some hold real faults. The faults are injected."
    )
    return study.report("Alerts in real sittings", method, _results(record, study.sittings))


def _judge_untouched(record: _Record, sitting: Sitting, run: Run) -> None:
    late = [alert for alert in run.raised if alert.t > sitting.calibration_s]
    record.count("alerts", sitting, len(run.raised))
    record.count("seconds", sitting, sitting.seconds)
    record.count("late alerts", sitting, len(late))
    record.count("late seconds", sitting, sitting.seconds - sitting.calibration_s)
    record.count("shifts", sitting, sum(its.state is DriftState.RAISED for its in run.shifts))
    named = Counter[str]()
    for alert in run.raised:
        if alert.cause not in (DriftCause.REFIT, DriftCause.HEADSET_OFF):
            record.count("repeats", sitting, any(named[name] for name in alert.channels))
            named.update(alert.channels)
    t = run.column("t")
    is_alerted = np.zeros(len(t), bool)
    for alert, cleared_s in run.spells:
        is_alerted |= (t >= alert.t) & (t < cleared_s)
    record.add("alerted", sitting, is_alerted[t > sitting.calibration_s])
    record.add("usable", sitting, run.column("usable")[t > sitting.calibration_s])
    record.add("calibrated", sitting, run.done_by(1.25 * sitting.calibration_s))
    missed = run.calibration.channels if run.calibration else []
    record.add("named", sitting, np.isin(sitting.recording.channels, missed))


def _judge_flags(record: _Record, sitting: Sitting, run: Run) -> None:
    for start_s, stop_s, label in sitting.flags:
        kind, _, name = label.partition(":")
        if kind == "contact_bad" and stop_s - start_s >= _CONTACT_LOSS_S:
            is_seen = any(
                name in alert.channels and alert.t <= stop_s + CATCH_WITHIN_S and end_s > start_s
                for alert, end_s in run.spells
            )
            record.count("losses", sitting, 1)
            record.count("losses seen", sitting, is_seen)


def _judge_states(record: _Record, study: Study, sitting: Sitting, run: Run) -> None:
    states = [span for span in sitting.spans if span.label.startswith("state:")]
    onsets_s = [
        second.start_s
        for first, second in pairwise(states)
        if min(its.stop_s - its.start_s for its in (first, second)) >= _STATE_S
        and second.start_s >= sitting.calibration_s + _STATE_S
    ]
    if not onsets_s or run.baseline is None:
        return
    fixed = study.run(sitting, alignment="whiten")
    for onset_s in onsets_s:
        after_s = onset_s + _AFTER_S[0], onset_s + _AFTER_S[1]
        tracked, whitened, zscores = (
            its.mean_between(name, *after_s) - its.mean_between(name, onset_s - _STATE_S, onset_s)
            for its, name in ((run, "aligned"), (fixed, "aligned"), (run, "zscores"))
        )
        record.add("kept", sitting, tracked @ whitened / (whitened @ whitened))
        record.add("kept of zscores", sitting, np.linalg.norm(tracked) / np.linalg.norm(zscores))
        for name, messages in (("shifted", run.shifts), ("blamed", run.raised)):
            record.add(name, sitting, any(onset_s < its.t <= after_s[1] for its in messages))


def _inject(sitting: Sitting, rng: Generator) -> Iterator[Injection]:
    """One fault of each kind, at a random time and on a random channel."""
    latest_s = max(sitting.seconds - _RAMP_WITHIN_S - 1, sitting.onset_s)
    for kind in _FAULTS:
        onset_s = rng.uniform(sitting.onset_s, latest_s)
        channel = int(rng.integers(len(sitting.recording.channels)))
        moved = replace(sitting, fault_lead_s=onset_s - sitting.calibration_s)
        if kind == "noise":
            faulty = injections.with_noise(moved, channel, rng)
        else:
            gain = {"gain_up": 2, "gain_down": 0.5, "ramp": 3}[kind]
            faulty = injections.with_gain(moved, channel, gain, _RAMP_S * (kind == "ramp"))
        cause = DriftCause.ELECTRODE_NOISE if kind == "noise" else DriftCause.ELECTRODE_LEVEL
        yield Injection(kind, faulty.until(onset_s + _RAMP_WITHIN_S + 1), cause, channel)


def _judge_faults(
    record: _Record, study: Study, sitting: Sitting, untouched: Run, rng: Generator
) -> None:
    score_peers = fit_peers(sitting, untouched.column("features"))
    record.peers.add_untouched(sitting, score_peers(sitting, untouched.column("features")))
    for _ in range(math.ceil(sitting.seconds / _DRAW_EVERY_S)):
        for kind, faulty, cause, channel in _inject(sitting, rng):
            run, name = study.run(faulty), sitting.recording.channels[channel or 0]
            within_s = _RAMP_WITHIN_S if kind == "ramp" else CATCH_WITHIN_S
            naming = [
                alert
                for alert in run.raised
                if name in alert.channels and 0 < alert.t - faulty.onset_s <= within_s
            ]
            record.add(PRODUCT, sitting, bool(naming))
            record.tally.add((PRODUCT, kind), _person(sitting), bool(naming))
            at_onset = run.frames[np.searchsorted(faulty.frame_times_s, faulty.onset_s)]
            if name not in at_onset.bad_channels:
                record.add("caught, in use", sitting, bool(naming))
            if naming:
                record.add("cause", sitting, naming[0].cause is cause)
                record.tally.add(("cause", kind), _person(sitting), naming[0].cause is cause)
            scores = score_peers(faulty, run.column("features"), faulty.onset_s - PeerAlarms.MEAN_S)
            record.peers.add_fault(kind, faulty, scores, within_s)


def _judge_loose(record: _Record, study: Study, sitting: Sitting, rng: Generator) -> None:
    """One electrode is loose from the first sample."""
    channel = int(rng.integers(len(sitting.recording.channels)))
    name = sitting.recording.channels[channel]
    at_once = replace(sitting, fault_lead_s=-sitting.calibration_s).until(_LOOSE_S)
    run = study.run(injections.with_loose(at_once, channel, rng))
    naming = [alert for alert in run.raised if name in alert.channels]
    record.add("loose alert", sitting, len(naming) == 1 and naming[0].t < 60)
    record.add("loose named", sitting, bool(run.calibration and name in run.calibration.channels))
    record.add("loose bad", sitting, run.column("quality")[:, channel] <= 0.2)


def _results(record: _Record, sittings: Sequence[Sitting]) -> Results:
    tally, totals, results = record.tally, record.totals, Results()
    sound = [*sorted({its.group for its in sittings if its.is_sound}), _ALL]
    unsound = sorted({_groups(its)[0] for its in sittings if not its.is_sound})
    for sitting, counts in record.peers.judge(_PEER_ALERTS_AN_HOUR):
        for peer, count in zip(PEERS, counts, strict=True):
            record.count(peer, sitting, count)
    for kind, sitting, by_peer in record.peers.caught():
        for peer, is_caught in zip(PEERS, by_peer, strict=True):
            record.add(peer, sitting, is_caught)
            tally.add((peer, kind), _person(sitting), is_caught)

    def rates(key: str, title: str, groups: list[str], columns: dict[str, str], note: str) -> None:
        def seconds(name: str, group: str) -> float:
            return totals["seconds" if name in ("alerts", "repeats") else "late seconds", group]

        figures = [
            Figure(
                group,
                f"{group} ({totals['seconds', group] / 3600:.1f} h)",
                [hourly_rate(round(totals[name, group]), seconds(name, group)) for name in columns],
                ".1f",
            )
            for group in groups
        ]
        results.add(key, title, figures, list(columns.values()), note)

    def shares(key: str, title: str, groups: list[str], columns: dict[str, str]) -> None:
        figures = [
            Figure(group, _FAULTS.get(group, group), [tally.mean((c, group)) for c in columns])
            for group in groups
        ]
        results.add(key, title, figures, list(columns.values()))

    peers = {peer: peer for peer in PEERS}
    rates(
        "alerts_an_hour",
        "Alerts an hour in sound recordings",
        sound,
        {"alerts": PRODUCT, "late alerts": "after the first minute", **peers, "shifts": "shifts"},
        "The first column counts every alert from the first sample on; the others begin after the "
        f"first minute. A peer alerts on its {PeerAlarms.MEAN_S:g} s mean, with the limit that "
        f"gives at most {_PEER_ALERTS_AN_HOUR:g} an hour in these very recordings.",
    )
    caught = {PRODUCT: PRODUCT, **peers, "cause": "right cause, of those caught"}
    in_use = {"caught, in use": "on a channel that was not set aside"}
    shares("caught", "Injected faults caught, by set", sound, caught | in_use)
    shares("kinds", "Injected faults caught, by kind", list(_FAULTS), caught)
    conduct = {"usable": "usable", "alerted": "under an alert", "calibrated": "calibrated in 75 s"}
    shares("untouched", "Untouched", sound + unsound, conduct | {"named": "electrodes named"})
    loose = {"loose alert": "one alert, within 60 s", "loose named": "named by the calibration"}
    shares(
        "loose", "An electrode loose from the start", sound, loose | {"loose bad": "quality ≤ 0.2"}
    )
    changes = [
        Figure(
            group,
            f"{group} ({len(tally.pooled(('kept', group)))})",
            [
                *(tally.share((name, group)) for name in ("shifted", "blamed")),
                *(tally.median((name, group)) for name in ("kept", "kept of zscores")),
            ],
            ".0%",
        )
        for group in sound
        if len(tally.pooled(("kept", group)))
    ]
    results.add(
        "states",
        "Changes of state",
        changes,
        ("shift", "alert", "kept", "size beside zscores"),
        "Kept is the median share of the change under alignment=whiten that aligned has 30-90 s "
        "later. The last column also holds what whitening takes off features that move together.",
    )
    n_losses, n_seen = (
        sum(totals[name, its] for its in unsound) for name in ("losses", "losses seen")
    )
    rates(
        "unsound",
        "Alerts an hour in the other recordings",
        unsound,
        {"alerts": PRODUCT, "repeats": "repeating a channel"},
        f"An alert names {n_seen:.0f} of {n_losses:.0f} flagged contact losses of 15 s or more.",
    )
    results.data["contact_losses"] = {"flagged": n_losses, "seen": n_seen}
    return results
