import msgspec
from msgspec.structs import replace

from baseline_rt.engine.engine import Engine
from baseline_rt.messages import Feedback, Frame
from baseline_rt.service.streams.summary import SessionSummary, SummaryState
from tests.servers import MUSE


def moved(summary, engine):
    state = msgspec.msgpack.decode(msgspec.msgpack.encode(summary.state), type=SummaryState)
    return SessionSummary("s", "push", engine, state)


def test_a_summary_that_goes_on_from_its_state_is_the_one_that_never_moved(muse):
    engine = Engine(MUSE, 256, feedback={"channels": MUSE[:2]})
    whole, moving = SessionSummary("s", "push", engine), SessionSummary("s", "push", engine)
    first_id = moving.state.id
    for index, message in enumerate(engine.push(muse(10))):
        for summary in whole, moving:
            if isinstance(message, Frame):
                summary.add_frame(message)
            elif isinstance(message, Feedback):
                summary.add_feedback(message)
        if index % 7 == 0:
            moving = moved(moving, engine)
    expected, found = whole.news(), moving.news()
    assert len(expected.feedback) == 1
    assert expected.band_means_db
    assert found == replace(
        expected, id=first_id, started_at=found.started_at, ended_at=found.ended_at
    )


def test_the_state_of_another_condition_or_other_channels_is_not_taken():
    summary = SessionSummary("s", "push", Engine(MUSE, 256))
    for engine in Engine(MUSE, 256, condition="eyes_closed"), Engine(MUSE[:2], 256):
        assert moved(summary, engine).state.id != summary.state.id
