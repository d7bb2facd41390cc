"""A supervisor on its own event loop, for tests that are written without async."""

import asyncio
import threading
import time

import numpy as np
import psutil

from baseline_rt.api import SourceRequest
from baseline_rt.sources.supervisor import Supervisor


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def drivers(pid=None):
    """The BrainFlow processes that a process has started."""
    found = []
    for child in psutil.Process(pid).children():
        try:
            if any("brainflow.child" in word for word in child.cmdline()):
                found.append(child)
        except psutil.NoSuchProcess:
            continue
    return found


class Tap:
    """A sink that keeps everything."""

    def __init__(self, link=None):
        self.link, self.layout = link, None
        self.chunks, self.stamps, self.gaps = [], [], []
        self.contacts, self.markers, self.statuses = [], [], []
        self.n_rows = 0
        self.rate_problems = []

    @property
    def rows(self):
        return np.concatenate(self.chunks)

    def on_layout(self, layout):
        assert self.layout is None
        self.layout = layout

    def on_samples(self, samples, timestamp):
        self.chunks.append(samples)
        self.stamps.append(timestamp)
        self.n_rows += len(samples)

    def on_gap(self, n_lost):
        self.gaps.append((self.n_rows, n_lost))

    def on_contact(self, quality):
        self.contacts.append(quality)

    def on_rate_problem(self, problem):
        self.rate_problems.append((self.n_rows, problem))

    def report_pace(self, pace):
        if pace.problem != (self.rate_problems[-1][1] if self.rate_problems else None):
            self.on_rate_problem(pace.problem)

    def on_rate_doubt(self, in_doubt):
        pass

    def on_marker(self, label, timestamp):
        self.markers.append((label, timestamp))

    def on_status(self, status):
        self.statuses.append(status)

    samples, gap = on_samples, on_gap  # So it can stand behind a `Continuity` too.

    def wait_for_rows(self, n_more):
        n_rows = self.n_rows + n_more
        self._wait(lambda: self.n_rows >= n_rows)

    def wait_for(self, state=None, advice=""):
        """The first such status since the last wait."""

        def next_match():
            while self.statuses:
                status = self.statuses.pop(0)
                if state in (None, status.state) and advice in (status.advice or ""):
                    return status
            return None

        return self._wait(next_match)

    def _wait(self, condition):
        try:
            return wait_until(condition)
        except AssertionError:
            raise AssertionError(f"still {self.link.status()}") from None


class Bench:
    def __init__(self):
        self.supervisor = Supervisor()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    def call(self, function, *arguments, **keywords):
        async def called():
            return function(*arguments, **keywords)

        return self.run(called())

    def start(self, link):
        tap = Tap(link)
        self.call(link.start, tap)
        return tap

    def open(self, device, **fields):
        return self.start(self.call(self.supervisor.open, SourceRequest(device=device, **fields)))

    def close(self):
        self.run(self.supervisor.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
