"""A stream's failure and its end, seen from inside the process."""

import asyncio
import gc
import weakref

import pytest

from baseline_rt.api import StreamRequest
from baseline_rt.errors import ConflictError
from baseline_rt.service.auth.principal import OWNER
from baseline_rt.service.options import ServiceOptions
from baseline_rt.service.repository import Repository
from baseline_rt.service.streams.manager import StreamManager
from baseline_rt.store.store import Store

SIMULATOR = StreamRequest(device="simulator", speed=20)


def run(folder, scenario):
    async def main():
        service = StreamManager(Repository(store), ServiceOptions())
        try:
            async with asyncio.timeout(120):
                await scenario(service)
        finally:
            await service.close()

    with Store(folder) as store:
        asyncio.run(main())


async def advanced(stream):
    began_t = stream.status().t
    for _ in range(10_000):
        if stream.status().t > began_t + 3:
            return True
        await asyncio.sleep(0.01)
    return False


def test_one_streams_failure_touches_no_other(tmp_path, caplog):
    async def scenario(service):
        (broken, _), (sound, _) = [await service.open(name, SIMULATOR) for name in "ab"]
        broken.session.engine.push = lambda *_: 1 / 0
        assert await advanced(sound)
        assert broken.status().state == "failed"
        with pytest.raises(ConflictError, match="internal error"):
            broken.running()
        again, is_new = await service.open("a", SIMULATOR)
        assert is_new
        assert await advanced(again)

    run(tmp_path, scenario)
    assert caplog.text.count("ZeroDivisionError") == 1


def test_a_stopped_stream_leaves_no_engine_and_no_task(tmp_path):
    async def scenario(service):
        stream, _ = await service.open("a", SIMULATOR)
        engine = weakref.ref(stream.session.engine)
        assert await advanced(stream)
        await service.stop("a", OWNER)
        await service.repository.writer.settle()
        assert engine() is None
        assert asyncio.all_tasks() == {asyncio.current_task()}

    gc.disable()
    try:
        run(tmp_path, scenario)
    finally:
        gc.enable()
