"""A baseline for the demo, so that alerts and aligned frames need not wait for a first minute."""

import time

from baseline_rt.api import StreamRequest
from baseline_rt.engine.engine import Engine
from baseline_rt.service.selection import select_baseline
from baseline_rt.sources.simulator.source import SimulatedSource
from baseline_rt.store.store import Store
from baseline_rt.store.writes import SaveBaseline

_SIGNAL_S = 90


def calibrate_ahead(store: Store, request: StreamRequest) -> None:
    """Calibrate the simulated wearer on other signal than the stream's, unless that is done."""
    source = SimulatedSource(request.model_copy(update={"seed": request.seed + 1}), None)
    person, layout = store.person(request.person), source.layout
    if select_baseline(store, request, layout).baseline:
        return
    engine = Engine(layout.channels, layout.rate_hz, rails_uv=layout.rails_uv)
    engine.calibrate()
    engine.push(source.simulator.read(round(_SIGNAL_S * layout.rate_hz)), time.time())
    store.write(SaveBaseline(person, layout.profile, each) for each in engine.take_learned())
