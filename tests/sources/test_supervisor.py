import asyncio
import threading
import time

import numpy as np
import pytest

from baseline_rt.api import SourceRequest
from baseline_rt.engine.recording import RecordedContact, RecordedGap, RecordedMarker, Recording
from baseline_rt.errors import ConflictError, InvalidInputError, LimitError, NotFoundError
from baseline_rt.sources import link as link_module
from baseline_rt.sources import rate
from baseline_rt.sources import supervisor as supervisor_module
from baseline_rt.sources.layout import Layout
from baseline_rt.sources.link import Link
from baseline_rt.sources.simulator import Simulator
from baseline_rt.sources.source import Source
from tests.sources.bench import Tap, wait_until

PUSH = {"channels": ["C3", "C4"], "rate_hz": 250}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(link_module, "STALL_S", 0.1)
    monkeypatch.setattr(link_module, "REPORT_EVERY_S", 0.1)
    monkeypatch.setattr(supervisor_module, "TICK_S", 0.02)


def test_the_simulator_runs_fast_and_reports_its_dropout(bench, impatient):
    tap = bench.open("Simulator", speed=40, seed=5)
    tap.wait_for_rows(1024)
    np.testing.assert_array_equal(tap.rows[:1024], Simulator(seed=5).read(1024))
    bench.call(tap.link.simulator.start, "dropout")
    tap.wait_for("stalled", "dropout")
    tap.wait_for("stalled")
    bench.call(tap.link.simulator.stop)
    assert wait_until(tap.gaps.copy)[0][1] >= 512


def test_a_simulated_headset_never_shares_the_real_ones_baselines(bench):
    layout = bench.open("epoc-x", via="simulator", channels=["o1", "O2"]).layout
    assert layout == Layout("simulator", ("O1", "O2"), 128, (0, 8400))


def test_a_replay_gives_the_recordings_events_and_ends(bench):
    samples = np.arange(2000.0).reshape(-1, 2)
    events = [RecordedMarker(300, "cue")], [RecordedGap(500, 77)], [RecordedContact(0, (1, 0.5))]
    recording = Recording(samples, ["C3", "C4"], 250, *events)
    tap = bench.start(bench.supervisor.replay(recording, speed=100))
    assert tap.wait_for("ended").t == 1077 / 250
    np.testing.assert_array_equal(tap.rows, samples)
    assert (tap.gaps, tap.contacts) == ([(500, 77)], [[1, 0.5]])
    assert tap.markers == [("cue", pytest.approx(tap.stamps[1] - 199 / 250))]


def test_push_streams_need_no_thread_or_task_and_take_one_sender(bench):
    n_threads = threading.active_count()
    taps = [bench.open("push", **PUSH) for _ in range(100)]
    assert (threading.active_count(), len(bench.call(asyncio.all_tasks))) == (n_threads, 1)
    with taps[0].link.sender() as feed:
        with pytest.raises(InvalidInputError, match="8 bytes each"):
            feed.send(bytes(12))
        bench.call(feed.send, np.array([1, 2, 3, 4], "<f4").tobytes())
        with pytest.raises(ConflictError), taps[0].link.sender():
            pass
    assert taps[0].rows.tolist() == [[1, 2], [3, 4]]


def test_a_senders_pause_is_no_gap_but_the_time_between_senders_is(bench, impatient):
    tap = bench.open("push", **PUSH)
    with tap.link.sender() as feed:
        for _ in range(2):
            bench.call(feed.send, bytes(8))
            tap.wait_for("stalled")
            bench.call(tap.statuses.clear)
    assert tap.gaps == []
    with tap.link.sender() as feed:
        bench.call(feed.send, bytes(8))
    assert tap.gaps[0][1] >= 24


class Headset(Source):
    """Gives half its rate, and on each connection the next of its montages."""

    silence_timeout_s = 0.2

    def __init__(self, *montages, n_chunks=1):
        self.montages, self.n_chunks = list(montages), n_chunks

    async def run(self, feed):
        feed.connected(Layout("test", self.montages.pop(0), 200, None))
        for _ in range(self.n_chunks):
            feed.samples(np.zeros((2, 1)), time.time())
            await asyncio.sleep(0.02)
        await asyncio.Event().wait()


def test_a_headset_that_returns_with_another_montage_is_not_let_in(bench, impatient):
    tap = bench.start(Link(bench.supervisor, Headset(("Cz",), ("Oz",), ("Cz",)), None))
    tap.wait_for("reconnecting", "came back as Oz")
    assert tap.wait_for("streaming").reconnects == 1


def test_a_rate_far_from_the_nominal_is_reported(bench, monkeypatch):
    monkeypatch.setattr(rate, "SPAN_S", 1.1)
    tap = bench.start(Link(bench.supervisor, Headset(("Cz",), n_chunks=1000), None))
    status = tap.wait_for("streaming", "not 200")
    assert status.measured_rate_hz <= 101


def test_one_streams_failure_touches_no_other(bench, caplog):
    sick = Tap(bench.supervisor.open(SourceRequest(device="simulator")))
    sick.on_samples = lambda *_: 1 / 0
    bench.call(sick.link.start, sick)
    sick.wait_for("failed", "internal error")
    bench.open("simulator").wait_for_rows(24)
    assert "ZeroDivisionError" in caplog.text


def test_a_unit_is_free_again_once_its_link_stops_and_headsets_are_limited(bench):
    def reserve(number):
        return bench.supervisor.open(SourceRequest(device="synthetic", address=f"unit {number}"))

    first = reserve(0)
    with pytest.raises(ConflictError, match="unit 0"):
        reserve(0)
    bench.run(first.stop())
    for number in range(supervisor_module.MAX_HEADSETS):
        reserve(number)
    with pytest.raises(LimitError):
        reserve(-1)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"device": "muse-9"}, "Choose one of .*muse-2.*simulator"),
        ({"device": "push"}, "needs `channels` and `rate_hz`"),
        ({"device": "push", **PUSH, "channels": ["Cz", "cz"]}, "must differ"),
        ({"device": "push", **PUSH, "via": "lsl"}, "`via` goes with"),
        ({"device": "synthetic", "channels": ["T9"]}, "no channel 'T9'"),
        ({"device": "synthetic", "rename": {"Fz": "C3"}}, "must differ"),
        ({"device": "synthetic", "speed": 2}, "Only the simulator"),
        ({"device": "synthetic", "rate_hz": 500}, "its own rate"),
        ({"device": "ganglion", "channels": ["O1", "O2"]}, "4 unnamed columns"),
        ({"device": "ganglion", "address": ",somewhere"}, "PORT,MAC"),
    ],
)
def test_a_bad_request_is_explained(bench, fields, cause):
    with pytest.raises((InvalidInputError, NotFoundError), match=cause):
        bench.supervisor.open(SourceRequest(**fields))
