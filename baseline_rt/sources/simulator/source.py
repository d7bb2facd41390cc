"""The simulator as a live source."""

import numpy as np

from baseline_rt.api import SourceRequest
from baseline_rt.profiles import Profile, packaged_profiles
from baseline_rt.sources.layout import Layout, choose_channels
from baseline_rt.sources.pacing import Pacer
from baseline_rt.sources.simulator.generator import DEFAULT_HEADSET, Simulator
from baseline_rt.sources.source import Feed, Source


class SimulatedSource(Source):
    """Falls silent during a dropout, as a headset does, and reports the gap when it is over."""

    layout: Layout
    hint = "Switch off the simulator's dropout."
    live = False

    def __init__(self, request: SourceRequest, profile: Profile | None) -> None:
        labels = profile.channels if profile else request.channels
        profile = profile or packaged_profiles()[DEFAULT_HEADSET]
        _, names = choose_channels(request, labels or profile.channels)
        rate_hz = request.rate_hz or profile.rate_hz
        self.simulator = Simulator(
            names, rate_hz, seed=request.seed, rails_uv=request.rails_uv or profile.rails_uv
        )
        # Its own profile, so that a simulated baseline is never taken for a real headset's.
        self.layout = Layout("simulator", names, rate_hz, self.simulator.rails_uv)
        self._speed = request.speed

    async def run(self, feed: Feed) -> None:
        pace = Pacer(self.layout.rate_hz, self._speed)
        n_lost = 0
        while True:
            timestamp = await pace.wait(pace.chunk_rows)
            chunk = self.simulator.read(pace.chunk_rows)
            if np.isnan(chunk[-1]).all() and np.isnan(chunk).all():
                n_lost += len(chunk)
                continue
            if n_lost:
                feed.gap(n_lost)
                n_lost = 0
            feed.samples(chunk, timestamp)
