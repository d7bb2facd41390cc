"""CPU time of feedback beside ezmsg-sigproc's, and of epochs and snapshots."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from ezmsg.sigproc import downsample, ewma, scaler
from ezmsg.sigproc import filter as filters
from ezmsg.util.messages.axisarray import AxisArray, replace
from scipy import signal, special
from threadpoolctl import threadpool_limits

from baseline_rt import Engine, Settings
from baseline_rt.arrays import Floats
from baseline_rt.engine.features.filter_design import design_envelope_filter, design_filter
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.feedback import DELAY_S, FeedbackStage, step_samples
from baseline_rt.engine.model import shipped_model
from baseline_rt.settings import FeedbackSettings
from baseline_rt.studies.report import Report, Table
from benchmarks.engine import Race

_SETTINGS = Settings()
_ALPHA_HZ = _SETTINGS.bands["alpha"]


class EzmsgFeedback:
    """An envelope, its smoothed and standardised level, and a reward, 32 times a second.

    The transformers are called directly. Unlike the engine, it looks for no artifact or loss.
    """

    def __init__(self, n_channels: int, rate_hz: int) -> None:
        self._axes = {"time": AxisArray.TimeAxis(fs=rate_hz)}
        self._build(rate_hz)
        self._thin = downsample.DownsampleTransformer(factor=step_samples(rate_hz))
        self._smooth = ewma.EWMATransformer(time_constant=0.2)
        self._standardise = scaler.AdaptiveStandardScalerTransformer(time_constant=120.0)
        self._threshold = 0.4

    def _build(self, rate_hz: int) -> None:
        sections = design_filter(float(rate_hz), _SETTINGS.passband_hz, _SETTINGS.notches_hz)
        taps = design_envelope_filter(rate_hz, _ALPHA_HZ, DELAY_S, 2 * rate_hz)
        self._clean = filters.FilterTransformer(coef_type="sos", coefs=sections)
        self._parts = [
            filters.FilterTransformer(coefs=filters.FilterCoefficients(part, np.ones(1)))
            for part in (taps.real.copy(), taps.imag.copy())
        ]

    def _power(self, message: AxisArray) -> Floats:
        message = self._clean(message)
        real, imaginary = (part(message).data for part in self._parts)
        return real**2 + imaginary**2

    def __call__(self, rows: Floats) -> list[tuple[float, bool]]:
        message = AxisArray(rows, dims=["time", "ch"], axes=self._axes, stream_dim="time")
        power = self._power(message).mean(axis=1, keepdims=True)
        message = self._thin(replace(message, data=power))
        if message is None or not len(message.data):
            return []
        message = self._smooth(replace(message, data=np.sqrt(np.abs(message.data))))
        message = self._standardise(replace(message, data=20 * np.log10(message.data + 1e-6)))
        results = []
        for value in special.expit(1.7 * message.data[:, 0]).tolist():
            reward = value > self._threshold
            self._threshold += (reward - 0.6) / 320
            results.append((value, reward))
        return results


class EzmsgButterworth(EzmsgFeedback):
    """The cheapest envelope instead, which follows the true one less closely."""

    def _build(self, rate_hz: int) -> None:
        sections = signal.butter(2, _ALPHA_HZ, "bandpass", fs=rate_hz, output="sos")
        smoother = signal.butter(2, 6, fs=rate_hz, output="sos")
        self._band = filters.FilterTransformer(coef_type="sos", coefs=sections)
        self._low_pass = filters.FilterTransformer(coef_type="sos", coefs=smoother)

    def _power(self, message: AxisArray) -> Floats:
        message = self._band(message)
        return self._low_pass(replace(message, data=message.data**2)).data


def _feedback() -> Table:
    rows = []
    for n_channels, chunk in [(4, 1), (4, 12), (4, 64), (4, 1024), (16, 12), (16, 64), (64, 64)]:
        race = Race(n_channels)
        path = FeaturePipeline(race.channels, race.rate_hz, _SETTINGS, shipped_model())
        steps = (
            FeedbackStage(path, FeedbackSettings(), 0).push,
            EzmsgFeedback(n_channels, race.rate_hz),
            EzmsgButterworth(n_channels, race.rate_hz),
        )
        seconds = min(chunk, 40)  # enough calls, since the peers take long over small chunks
        costs_us = race.run({str(n): (step, chunk) for n, step in enumerate(steps)}, seconds)
        own, same, cheapest = costs_us.values()
        rows.append([n_channels, chunk, own, same, same / own, cheapest, cheapest / own])
    heads = ["channels", "chunk", "µs", "ezmsg, µs", "ratio", "with a Butterworth, µs", "ratio"]
    return Table("The feedback stage, for a quarter second of signal", heads, rows)


def _median_us(call: Callable[[], object]) -> float:
    costs_us = []
    for _ in range(21):
        started_s = time.process_time()
        call()
        costs_us.append((time.process_time() - started_s) * 1e6)
    return float(np.median(costs_us))


def _marking(engine: Engine) -> Callable[[Floats], object]:
    return lambda rows: (engine.mark("stimulus"), engine.push(rows))


def _other_stages() -> Table:
    columns = []
    for n_channels in (4, 16, 64):
        race = Race(n_channels)
        contenders = {
            "A hop": race.engine(),
            "A hop, with feedback": race.engine(feedback={}),
            "A hop, with epochs": race.engine(epochs={}),
            "The same, and an epoch of 0.8 s": (_marking(race.calibrated(epochs={})), race.hop),
        }
        costs_us, engine = race.run(contenders), race.calibrated()
        snapshot = engine.snapshot()
        calls = {
            "A marker": partial(engine.mark, "stimulus"),
            "`snapshot`": engine.snapshot,
            "Its `to_bytes`, baseline included": snapshot.to_bytes,
            "`restore`": partial(Engine.restore, snapshot),
            "`restore` from bytes": partial(Engine.restore, snapshot.to_bytes()),
        }
        costs_us |= {name: _median_us(call) for name, call in calls.items()}
        columns.append(costs_us.values())
    heads = ["µs", "4 channels", "16", "64"]
    return Table("The whole engine", heads, list(zip(costs_us, *columns, strict=True)))


def main() -> None:
    with threadpool_limits(1):
        tables = [_feedback(), _other_stages()]
    Report("Feedback, epochs and snapshots", "CPU time at 256 Hz.", tables, {}).print()


if __name__ == "__main__":
    main()
