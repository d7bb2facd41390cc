"""A stream's frames, feedback and alerts as LSL outlets."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec

from baseline_rt.engine.feedback import step_samples
from baseline_rt.messages import Config, Drift, Feedback, Frame, Message
from baseline_rt.service import metrics
from baseline_rt.service.outputs.output import FEEDBACK_FIELDS, vectors
from baseline_rt.sources.lsl.outlets import load_pylsl

logger = logging.getLogger(__name__)

_BUFFER_S = 60
MAX_BACKLOG = 4096
"""With this many messages waiting, frames are dropped. With twice as many, the output stops."""


class LslOutput:
    """Outlets named `baseline-rt {stream} {name}`, on a thread since opening one takes a while."""

    def __init__(self, stream_id: str) -> None:
        self.failure: str | None = None
        self._lsl = load_pylsl()
        self._stream_id = stream_id
        self._outlets: dict[str, Any] = {}
        self._labels: dict[str, list[str]] = {}
        self._thread = ThreadPoolExecutor(1, "lsl-output")
        # Each has one writer, so neither needs a lock.
        self._n_queued = self._n_taken = 0

    def send(self, message: Message) -> None:
        if self.failure or not isinstance(message, Config | Frame | Feedback | Drift):
            return
        backlog = self._n_queued - self._n_taken
        if backlog >= 2 * MAX_BACKLOG:
            self.failure = "The LSL output has stopped: its outlets take no more messages."
        elif backlog >= MAX_BACKLOG and not isinstance(message, Config | Drift):
            metrics.DROPPED.inc()
        else:
            self._n_queued += 1
            self._thread.submit(self._carry, message)

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._outlets.clear))
        self._thread.shutdown()

    def _carry(self, message: Config | Frame | Feedback | Drift) -> None:
        self._n_taken += 1
        try:
            if isinstance(message, Config):
                self._declare(message)
                return
            stamp = (message.timestamp or time.time()) - time.time() + self._lsl.local_clock()
            if isinstance(message, Drift):
                self._outlets["drift"].push_sample([msgspec.json.encode(message).decode()], stamp)
                return
            for name, values in vectors(message):
                self._outlets[name].push_sample(values, stamp)
        except Exception as error:
            logger.exception("An LSL output failed")
            self.failure = f"The LSL output has stopped: {error}"

    def _declare(self, config: Config) -> None:
        """Open each outlet whose channels are new. Inlets of the others notice nothing."""
        hop = round(config.rate_hz * config.settings["hop_s"])
        outlets = {
            "features": config.feature_names,
            "zscores": config.feature_names,
            "relative": config.feature_names,
            "aligned": config.aligned_names,
            "reliability": ["reliability", "usable"],
            "quality": config.channels,
            "drift": ["drift"],
        }
        if config.settings["feedback"]:
            outlets["feedback"] = FEEDBACK_FIELDS
        for name, labels in outlets.items():
            if self._labels.get(name) == labels:
                continue
            n_between = step_samples(config.rate_hz) if name == "feedback" else hop
            kind, rate_hz, value = (
                ("Markers", self._lsl.IRREGULAR_RATE, "string")
                if name == "drift"
                else ("Features", config.rate_hz / n_between, "float32")
            )
            title = f"baseline-rt {self._stream_id} {name}"
            info = self._lsl.StreamInfo(title, kind, len(labels), rate_hz, value, title)
            info.set_channel_labels(labels)
            self._outlets[name] = self._lsl.StreamOutlet(info, max_buffered=_BUFFER_S)
            self._labels[name] = labels
