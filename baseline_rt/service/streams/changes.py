"""Changes to a running stream: those that a client asks for, and those that a deletion forces."""

from baseline_rt.api import StreamChange
from baseline_rt.errors import ConflictError, NotFoundError
from baseline_rt.service.streams.selection import Selection, choose
from baseline_rt.service.streams.store_writer import StoreThread
from baseline_rt.service.streams.stream import Stream
from baseline_rt.service.streams.stream_setup import revised
from baseline_rt.sources.replay import ReplaySource


async def apply_change(stream: Stream, change: StreamChange, disk: StoreThread) -> None:
    """Make the whole change, or raise before any of it."""
    async with stream.lock:
        setup, session = stream.setup, stream.running()
        before, after = setup.request, revised(setup.request, change)
        person = disk.store.person(after.person)
        if person is not setup.person and after.record:
            raise ConflictError(
                'A recording holds one person. End it in the same request with "record": false, '
                "or open a new stream."
            )
        if after.persistent and isinstance(stream.link.source, ReplaySource):
            raise ConflictError("A replay cannot be persistent. Start it again with --replay.")
        yardstick = None
        if (
            "baseline" in change.model_fields_set
            or person is not setup.person
            or after.condition != before.condition
        ):
            yardstick = await disk.call(choose, disk.store, person, after, session.layout)
        stream.running()
        configs = session.engine.reconfigure(**change.setting_changes())
        session.relay.pass_on(configs)
        if not after.record:
            await session.end_recording()
        setup.request = after
        if yardstick:
            session.adopt(yardstick, person)
        if configs or yardstick:  # whether an alert is compensated depends on the alignment
            for alert in session.engine.standing_alerts:
                stream.topic.publish(alert)
        if before.persistent or after.persistent:
            await disk.write(setup.as_write())


async def forget_person(stream: Stream, disk: StoreThread) -> None:
    """Go on with no person, no baseline, no recording and no history."""
    async with stream.lock:
        setup, nobody = stream.setup, disk.store.person(None)
        if stream.session:
            await stream.session.end_recording()
            stream.session.adopt(Selection(None, stream.session.engine.condition), nobody)
        setup.person, setup.stores_unasked = nobody, False
        setup.update(person=None, baseline=None, persistent=False, record=False)


async def replace_if_deleted(stream: Stream, disk: StoreThread) -> None:
    """Take the next baseline in line if the one in force is no longer stored."""
    async with stream.lock:
        setup, session = stream.setup, stream.session
        baseline = session.engine.baseline if session else None
        baseline_id = baseline.id if baseline else setup.request.baseline
        if baseline_id is None:
            return
        await disk.settle()
        owner = None if setup.request.baseline else setup.person
        try:
            await disk.call(disk.store.baseline, baseline_id, owner)
        except NotFoundError:
            setup.update(baseline=None)
            if session:
                request, layout = setup.request, session.layout
                yardstick = await disk.call(choose, disk.store, setup.person, request, layout)
                session.adopt(yardstick, setup.person)
            if setup.request.persistent:
                disk.write_later(setup.as_write())
