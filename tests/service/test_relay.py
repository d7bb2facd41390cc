"""What clients are told while the disk is slow or refuses, which a real one does not do on cue."""

import asyncio
import threading

import pytest

from baseline_rt.api import StreamRequest
from baseline_rt.engine.engine import Engine
from baseline_rt.service.streams.relay import Relay
from baseline_rt.service.streams.selection import Selection
from baseline_rt.service.streams.store_writer import StoreThread
from baseline_rt.service.streams.stream_setup import Setup
from baseline_rt.store.errors import DiskFullError
from baseline_rt.store.store import Store
from tests.servers import MUSE


@pytest.fixture
def run(tmp_path):
    def run_scenario(scenario):
        async def main():
            disk, engine, published = StoreThread(store), Engine(MUSE, 256), []
            setup = Setup("s", StreamRequest(device="push"), store.person("ada"))
            none = Selection(None, engine.condition)
            relay = Relay(engine, setup, "push", none, disk, published.append)
            await scenario(relay, disk, published)
            await disk.close()

        asyncio.run(main())

    with Store(tmp_path) as store:
        yield run_scenario


def calibrate(relay, muse):
    relay.pass_on(relay.engine.calibrate(20))
    while not relay.saving:
        relay.pass_on(relay.engine.push(muse(0.25)))


def test_frames_do_not_wait_for_a_slow_disk_but_done_does(run, muse):
    async def scenario(relay, disk, published):
        busy = threading.Event()
        blocked = asyncio.ensure_future(disk.call(busy.wait))
        await asyncio.sleep(0)
        calibrate(relay, muse)
        published.clear()
        await asyncio.sleep(0.05)
        relay.pass_on(relay.engine.push(muse(0.25)))
        assert relay.calibration.state == "running"
        busy.set()
        await asyncio.gather(blocked, relay.saved())
        assert [each.type for each in published] == ["config", "frame", "calibration", "config"]
        assert disk.store.baseline(*published[2].baseline_ids).id == published[3].baseline_id

    run(scenario)


def test_a_baseline_that_cannot_be_saved_fails_and_the_old_one_stays(run, muse, monkeypatch):
    async def scenario(relay, disk, published):
        calibrate(relay, muse)
        await relay.saved()
        old = relay.engine.baseline

        def refuse(_):
            raise DiskFullError(disk.store.folder.path)

        monkeypatch.setattr(disk.store, "write", refuse)
        calibrate(relay, muse)
        published.clear()
        await relay.saved()
        outcome, config = published
        assert (outcome.state, outcome.baseline_ids) == ("failed", [])
        assert disk.problem in outcome.reason
        assert config.baseline_id == relay.engine.baseline.id == old.id

    run(scenario)
