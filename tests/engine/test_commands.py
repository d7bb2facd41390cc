import pytest

from baseline_rt import Engine
from baseline_rt.engine.commands import AdoptLearned, BaselineRef, FailCalibration, Fit, ReportRate
from baseline_rt.errors import InvalidInputError
from tests.engine.signals import MUSE, calibrated, codes, noise, of_type


def push_and_learn(engine, samples):
    messages = []
    for start in range(0, len(samples), 64):
        messages += engine.push(samples[start : start + 64])
        if engine.needs_fit:
            messages += engine.apply(Fit())
            if learned := engine.take_learned():
                messages += engine.apply(AdoptLearned(list(map(BaselineRef, learned))))
    return messages


@pytest.mark.parametrize("protocol", ["quick", "eyes_open_closed"])
def test_a_caller_that_fits_and_adopts_at_once_gets_the_automatic_messages(protocol):
    automatic, controlled, signal = (
        Engine(MUSE, 256),
        Engine(MUSE, 256, auto_learn=False),
        noise(200),
    )
    expected = automatic.calibrate(protocol=protocol) + automatic.push(signal)
    assert controlled.calibrate(protocol=protocol) + push_and_learn(controlled, signal) == expected
    assert controlled.baseline.kind == "explicit"


def test_nothing_is_in_force_or_done_until_it_is_adopted():
    engine = Engine(MUSE, 256, auto_learn=False)
    engine.calibrate(20)
    engine.push(noise(70))
    assert engine.needs_fit
    engine.apply(Fit())
    engine.push(noise(3))
    assert (engine.needs_fit, engine.baseline, engine.calibration.state) == (False, None, "running")
    [outcome] = engine.apply(FailCalibration("No room."))
    assert (outcome.state, outcome.reason, engine.baseline) == ("failed", "No room.", None)


def test_signal_at_a_wrong_rate_is_never_usable_or_learned():
    engine = calibrated(noise(20))
    old = engine.take_learned()
    engine.push(noise(50, seed=1))
    engine.apply(ReportRate("It is 500 Hz."))
    engine.calibrate(20)
    messages = engine.push(noise(100, seed=2))
    assert all("wrong_rate" in codes(frame) for frame in of_type(messages, "frame"))
    assert {(f.usable, f.reliability) for f in of_type(messages, "frame")} == {(False, 0)}
    assert (engine.calibration.state, engine.calibration.reason) == ("failed", "It is 500 Hz.")
    engine.apply(ReportRate(None))
    assert of_type(engine.push(noise(30, seed=3)), "frame")[-1].usable
    assert (engine.take_learned(), [engine.baseline]) == ([], old)


def test_what_is_no_command_is_refused():
    with pytest.raises(InvalidInputError, match="Expected a command"):
        Engine(MUSE, 256).apply("calibrate")
