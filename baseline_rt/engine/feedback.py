"""The feedback stage: about 32 `feedback` messages a second, whatever the hop."""

import math
from functools import lru_cache

import numpy as np

from baseline_rt.arrays import Bools, Floats
from baseline_rt.engine.features.filter_design import design_envelope_filter
from baseline_rt.engine.features.pipeline import FeaturePipeline
from baseline_rt.engine.features.spectra import channel_mask
from baseline_rt.engine.snapshot import StateDict, dump_arrays, load_arrays
from baseline_rt.kernels.binding import bind
from baseline_rt.kernels.concealment import new_concealer
from baseline_rt.kernels.feedback import (
    LEARNED_S,
    N_LEARNED,
    N_LOOP,
    THRESHOLD,
    VALUE,
    WAITING_STEPS,
    FeedbackState,
    process_steps,
)
from baseline_rt.kernels.filters import new_filters
from baseline_rt.kernels.simd import aligned_zeros, padded
from baseline_rt.kernels.transients import new_transients
from baseline_rt.messages import Feedback
from baseline_rt.settings import FeedbackSettings

DELAY_S = 0.125
"""From the envelope to the latest message, on average: the filter's delay and the wait."""

_MESSAGES_A_SECOND = 32
_FILTER_S = 2.0
_STEPS_AT_ONCE = 16
# After this much of a gap the stage is at rest, so the remainder is only counted.
_GAP_RUN_OUT_S = 12.0


def step_samples(rate_hz: float) -> int:
    """The samples from one message to the next."""
    return round(rate_hz / _MESSAGES_A_SECOND)


class FeedbackStage:
    """Follows one metric from sample `n_samples` on, with the pipeline's rails and reference."""

    def __init__(self, path: FeaturePipeline, settings: FeedbackSettings, n_samples: int) -> None:
        self._named = channel_mask(path.channels, settings.channels or path.channels, "feedback")
        self._rate_hz = path.framing.rate_hz
        self._state = _new_state(path, settings, self._named)
        self._process = bind(process_steps, self._state)
        self._step_start = n_samples
        self.set_aside(path.set_aside)
        self._step, self._n_rows = step_samples(self._rate_hz), 0
        self._buffer = self._state.raw_uv.reshape(-1, len(path.channels))

    def push(self, rows: Floats) -> list[Feedback]:
        """Take samples `(n, n_channels)`, and return a message for each step that they complete."""
        buffer, step, messages = self._buffer, self._step, []
        start = 0
        while start < len(rows):
            first = self._n_rows % len(buffer)
            part = rows[start : start + len(buffer) - first]
            start += len(part)
            buffer[first : first + len(part)] = part
            first_step, self._n_rows = self._n_rows // step, self._n_rows + len(part)
            if n_steps := self._n_rows // step - first_step:
                self._process(first_step, n_steps)
                results = self._state.results[first // step : first // step + n_steps].tolist()
                for power_db, value, threshold, reward, held in results:
                    self._step_start += step
                    messages.append(
                        Feedback(
                            t=self._step_start / self._rate_hz,
                            power_db=power_db,
                            value=value,
                            threshold=threshold,
                            reward=reward != 0,
                            held=held != 0,
                        )
                    )
        return messages

    def skip(self, n_lost: int) -> None:
        """Count samples that never came. No message is made up for their time."""
        _, step, n_channels = self._state.raw_uv.shape
        n_counted = max(n_lost - round(_GAP_RUN_OUT_S * self._rate_hz), 0) // step * step
        self.push(np.full((n_lost - n_counted, n_channels), np.nan))
        self._step_start += n_counted

    def set_aside(self, channels: Bools) -> None:
        """Leave these channels out of the mean. With none left, or one of the reference, hold."""
        chosen = self._named & ~channels & ~self._state.reference[channels].any()
        if (chosen != self._state.chosen).any():
            self._state.chosen[:] = chosen
            self._state.loop[LEARNED_S] = 0.0  # other channels have another level

    def state_dict(self) -> StateDict:
        """The session's reference, the threshold and the latest value."""
        return dump_arrays({"learned": self._state.loop[:N_LEARNED]})

    def load_state_dict(self, state: StateDict) -> None:
        load_arrays({"learned": self._state.loop[:N_LEARNED]}, state)


def _new_state(path: FeaturePipeline, settings: FeedbackSettings, chosen: Bools) -> FeedbackState:
    rate_hz, n_channels, filters = path.framing.rate_hz, len(chosen), path.pipeline.filters
    step = step_samples(rate_hz)
    n_steps = round(_FILTER_S * rate_hz / step)
    bands_hz = tuple(settings.bands_hz(path.settings.bands))
    own_filters = new_filters(filters.sections, n_channels, step, filters.flat_samples)
    loop = np.zeros(N_LOOP)
    loop[VALUE], loop[THRESHOLD] = 0.5, 1 - settings.reward_rate
    return FeedbackState(
        raw_uv=np.zeros((_STEPS_AT_ONCE, step, n_channels)),
        results=np.zeros((_STEPS_AT_ONCE, 5)),
        step_s=step / rate_hz,
        direction=1.0 if settings.direction == "up" else -1.0,
        reward_rate=settings.reward_rate,
        concealer=new_concealer(rate_hz, n_channels, step),
        filters=own_filters._replace(rails_uv=filters.rails_uv),
        transients=new_transients(rate_hz, n_channels, step, n_steps),
        taps=_taps(rate_hz, bands_hz, n_steps, step),
        diff2_gains=np.array([(2 * math.sin(math.pi * hz / rate_hz)) ** 4 for _, hz in bands_hz]),
        chosen=chosen.astype(np.int64),
        reference=path.pipeline.features.reference,
        frame_reasons=path.reasons,
        spoiled=np.zeros(n_steps, np.int64),
        analytic=aligned_zeros(2, len(bands_hz), 2, padded(n_channels)),
        levels=np.zeros((4, n_channels)),
        waiting=np.zeros((WAITING_STEPS, 2)),
        loop=loop,
    )


@lru_cache(maxsize=32)
def _taps(
    rate_hz: float, bands_hz: tuple[tuple[float, float], ...], n_steps: int, step: int
) -> Floats:
    """Each band's filter, laid out as `FeedbackState.taps`."""
    delay_s = DELAY_S - (step - 1) / 2 / rate_hz  # a message stands for the whole next step
    taps = np.array(
        [design_envelope_filter(rate_hz, band_hz, delay_s, n_steps * step) for band_hz in bands_hz]
    )
    by_step = taps.reshape(len(bands_hz), n_steps, step)[:, :, ::-1]
    return np.ascontiguousarray(np.stack([by_step.real, by_step.imag], axis=-1))
