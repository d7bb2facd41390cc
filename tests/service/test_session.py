"""What clients are told while the disk is slow or refuses, which a real one does not do on cue."""

import asyncio
import threading
import time
from contextlib import asynccontextmanager

import numpy as np
import pytest

from baseline_rt.api import CalibrationRequest, StreamChange, StreamRequest
from baseline_rt.errors import StoreError
from baseline_rt.service.auth.principal import OWNER
from baseline_rt.service.bus import TYPES
from baseline_rt.service.options import ServiceOptions
from baseline_rt.service.outputs import lsl
from baseline_rt.service.repository import Repository
from baseline_rt.service.streams import stream as stream_module
from baseline_rt.service.streams.manager import StreamManager
from baseline_rt.sources.layout import Layout
from baseline_rt.store.errors import DiskFullError
from baseline_rt.store.store import Store
from tests.servers import MUSE

ADA = {"device": "push", "channels": MUSE, "rate_hz": 256, "person": "ada"}


class Rig:
    """A stream manager in this process, and a subscriber to all its streams."""

    principal, types = OWNER, TYPES - {"samples"}

    def __init__(self, store):
        self.store, self.published = store, []
        self.manager = StreamManager(Repository(store), ServiceOptions())

    def offer(self, message, _):
        self.published.append(message)

    async def open(self, **request):
        self.stream, _ = await self.manager.open("s", StreamRequest(**ADA | request))
        self.session = self.stream.session

    def push(self, samples):
        self.stream.on_samples(samples, time.time())

    async def calibrate(self, muse):
        await self.session.calibrate(CalibrationRequest(seconds=20), OWNER)
        while not self.session.is_saving:
            self.push(muse(0.25))
        self.published.clear()

    async def saved(self):
        for _ in range(6000):
            if not self.session.is_saving:
                return
            await asyncio.sleep(0.01)
        raise TimeoutError

    @asynccontextmanager
    async def slow_disk(self):
        free = threading.Event()
        blocked = asyncio.ensure_future(self.manager.repository.writer.call(free.wait))
        await asyncio.sleep(0)
        try:
            yield
        finally:
            free.set()
            await blocked

    def fill_disk(self):
        def refuse(_):
            raise DiskFullError(self.store.folder.path)

        self.store.write = refuse

    def kinds(self):
        return [getattr(message, "state", message.type) for message in self.published]


@pytest.fixture
def run(tmp_path):
    def run_scenario(scenario):
        async def main():
            rig = Rig(store)
            try:
                with rig.manager.bus.subscribed(rig, None):
                    await scenario(rig)
            finally:
                await rig.manager.close()

        asyncio.run(main())

    with Store(tmp_path) as store:
        yield run_scenario


def test_a_baseline_is_saved_then_adopted_then_announced_and_frames_never_wait(run, muse):
    async def scenario(rig):
        await rig.open()
        async with rig.slow_disk():
            await rig.calibrate(muse)
            await asyncio.sleep(0.05)
            rig.push(muse(0.25))
            assert rig.session.engine.baseline is None
        await rig.saved()
        frame, done, config = rig.published
        assert (frame.zscores, done.state) == (None, "done")
        assert rig.store.baseline(*done.baseline_ids).id == config.baseline_id

    run(scenario)


def test_a_baseline_that_cannot_be_saved_fails_and_is_never_in_force(run, muse):
    async def scenario(rig):
        await rig.open()
        await rig.calibrate(muse)
        await rig.saved()
        old = rig.session.engine.config()
        rig.fill_disk()
        await rig.calibrate(muse)
        await rig.saved()
        [outcome] = [message for message in rig.published if message.type != "screening"]
        assert (outcome.state, outcome.baseline_ids) == ("failed", [])
        assert "is full" in outcome.reason
        new = rig.session.engine.config()
        assert (new.baseline_id, new.revision) == (old.baseline_id, old.revision)

    run(scenario)


def test_a_change_of_person_waits_for_the_last_wearers_calibration_to_be_stored(run, muse):
    async def scenario(rig):
        await rig.open()
        async with rig.slow_disk():
            await rig.calibrate(muse)
            await asyncio.sleep(0.01)
            change = asyncio.create_task(rig.manager.change(rig.stream, StreamChange(person="bob")))
            await asyncio.sleep(0.01)
        await change
        assert rig.kinds() == ["done", "config", "config"]
        assert rig.session.engine.baseline is None
        assert [(each.name, each.n_baselines) for each in rig.store.people()] == [("ada", 1)]

    run(scenario)


@pytest.mark.parametrize(
    "change",
    [{"person": "bob", "record": False, "frozen": True}, {"persistent": False}, {"condition": "x"}],
)
def test_a_change_that_cannot_be_saved_changes_nothing(run, muse, change):
    async def scenario(rig):
        await rig.open(persistent=True, record=True)
        before = rig.session.request, rig.session.engine.config(), rig.session.recorder
        rig.published.clear()
        rig.fill_disk()
        with pytest.raises(StoreError, match="is full"):
            await rig.manager.change(rig.stream, StreamChange(**change))
        assert (rig.session.request, rig.session.engine.config(), rig.session.recorder) == before
        assert rig.published == []

    run(scenario)


def test_a_persistent_streams_alert_is_announced_once_it_is_on_disk(run, muse):
    async def scenario(rig):
        await rig.open(persistent=True)
        await rig.calibrate(muse)
        await rig.saved()
        muse.simulator.start("flat", channels=["AF7"])
        async with rig.slow_disk():
            rig.push(muse(30))
            await asyncio.sleep(0.05)
            assert rig.session.engine.standing_alerts
            assert "raised" not in rig.kinds()
        await rig.saved()
        assert "raised" in rig.kinds()

    run(scenario)


def test_samples_that_wait_for_the_baseline_are_bounded_and_the_rest_is_a_gap(run, monkeypatch):
    async def scenario(rig):
        await rig.open(device="lsl", address="no such outlet", channels=None, rate_hz=None)
        async with rig.slow_disk():
            rig.stream.on_layout(Layout("lsl", tuple(MUSE), 256.0, None))
            for _ in range(10):
                rig.push(np.ones((256, 4)))
        await rig.stream.settle()
        assert [each.n_lost for each in rig.published if each.type == "gap"] == [7 * 256]
        assert rig.session.engine.t == 10

    monkeypatch.setattr(stream_module, "MAX_EARLY_VALUES", 3 * 256 * 4)
    run(scenario)


def test_a_stuck_lsl_output_drops_frames_and_then_stops(run, muse, monkeypatch):
    async def scenario(rig):
        await rig.open()
        rig.push(muse(3))
        output, free = lsl.LslOutput("stuck"), threading.Event()
        output._thread.submit(free.wait)
        try:
            for message in [rig.session.engine.config(), *rig.published[-1:] * 100]:
                output.send(message)
            assert output._thread._work_queue.qsize() <= 11
            assert output.failure is None
            for _ in range(11):
                output.send(rig.session.engine.config())
            assert "has stopped" in output.failure
        finally:
            free.set()
            await output.close()

    monkeypatch.setattr(lsl, "MAX_BACKLOG", 10)
    run(scenario)
