"""Random operations on a real service, against a model of what must be stored for whom."""

import os
import shutil
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from baseline_rt import Baseline
from tests.engine.signals import calibrated, noise
from tests.servers import MUSE, Server
from tests.store.samples import bytes_in

# Each person's signal has a level of its own, so a baseline shows who wore the headset.
LEVELS_DB = {"Ada-ü": -6, "Bob-ü": -3, "Cyd-ü": 0, None: 3}
IDS = st.sampled_from("ab")
NAMES = st.sampled_from([name for name in LEVELS_DB if name])
WEARERS = st.sampled_from(list(LEVELS_DB))
PICKS = st.integers(0, 99)


@dataclass
class StreamModel:
    first_request: dict
    person: str | None
    persistent: bool
    baseline_id: str | None


class Service(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.server = Server(self.folder).start()
        self.streams, self.exports = {}, []
        self.stored = defaultdict(set)  # by person: the baselines that were `done` or imported
        self.checked, self.seed = set(), 0
        self.reference_db = calibrated(noise(20)).baseline.mean.mean()

    def teardown(self):
        assert "Traceback" not in self.server.output, self.server.output
        self.server.__exit__()
        shutil.rmtree(self.folder)

    @property
    def http(self):
        return self.server.http

    def pick(self, number):
        return sorted(self.streams)[number % len(self.streams)]

    def signal(self, person, seconds):
        self.seed += 1
        return noise(seconds, seed=self.seed) * 10 ** (LEVELS_DB[person] / 20)

    def adopt(self, stream, info):
        """A stream that takes a baseline must take one of its own person's, if there is any."""
        stream.baseline_id = info["baseline_id"]
        own = self.stored[stream.person] if stream.person else set()
        assert stream.baseline_id in (own or {None})

    @rule(stream_id=IDS, person=WEARERS, persistent=st.booleans(), record=st.booleans())
    def open(self, stream_id, person, persistent, record):
        request = {"device": "push", "channels": MUSE, "rate_hz": 256, "person": person}
        self.put(stream_id, request | {"persistent": persistent, "record": record})

    @precondition(lambda self: self.streams)
    @rule(number=PICKS)
    def repeat(self, number):
        self.put(self.pick(number), self.streams[self.pick(number)].first_request)

    def put(self, stream_id, request):
        reply = self.http.put(f"/streams/{stream_id}", json=request)
        if stream_id not in self.streams:
            assert reply.status_code == 201
            stream = StreamModel(request, request["person"], request["persistent"], None)
            self.streams[stream_id] = stream
            self.adopt(stream, reply.json())
        elif reply.status_code == 200:
            assert reply.json()["person"] == request["person"]
            assert reply.json()["recording"] or not request["record"]
            assert reply.json()["persistent"] or not request["persistent"]
        else:
            assert reply.status_code == 409

    @precondition(lambda self: self.streams)
    @rule(number=PICKS, person=WEARERS, persistent=st.booleans(), mid_calibration=st.booleans())
    def patch(self, number, person, persistent, mid_calibration):
        stream_id = self.pick(number)
        stream, path = self.streams[stream_id], f"/streams/{stream_id}"
        if mid_calibration and person != stream.person:
            self.http.post(f"{path}/calibration", json={"seconds": 20}).raise_for_status()
            self.server.push(stream_id, self.signal(stream.person, 15))
        change = {"person": person, "persistent": persistent, "record": False}
        info = self.http.patch(path, json=change).raise_for_status().json()
        previous, stream.person, stream.persistent = stream.person, person, persistent
        if person != previous:
            self.adopt(stream, info)

    @precondition(lambda self: self.streams)
    @rule(number=PICKS, then_kill=st.booleans())
    def calibrate(self, number, then_kill):
        stream = self.streams[stream_id := self.pick(number)]
        with self.server.pushing(stream_id) as push:
            push(self.signal(stream.person, 3))
            self.http.post(f"/streams/{stream_id}/calibration", json={"seconds": 20})
            push(self.signal(stream.person, 20))
        (stream.baseline_id,) = self.server.calibration_outcome(stream_id)["baseline_ids"]
        self.stored[stream.person].add(stream.baseline_id)
        if then_kill:
            self.kill()

    @precondition(lambda self: self.streams)
    @rule(number=PICKS)
    def stop(self, number):
        self.http.delete(f"/streams/{self.pick(number)}").raise_for_status()
        del self.streams[self.pick(number)]

    @rule(person=NAMES, amid_calibrations=st.booleans())
    def erase(self, person, amid_calibrations):
        theirs = [name for name, stream in self.streams.items() if stream.person == person]
        for stream_id in theirs * amid_calibrations:
            self.http.post(f"/streams/{stream_id}/calibration", json={"seconds": 20})
        with ThreadPoolExecutor() as threads:
            for stream_id in theirs * amid_calibrations:
                threads.submit(self.server.push, stream_id, self.signal(person, 20))
            assert self.http.delete(f"/people/{person}").status_code in (204, 404)
        for stream_id in theirs:
            self.streams[stream_id].person = self.streams[stream_id].baseline_id = None
        left = bytes_in(self.folder)
        for trace in person, *self.stored.pop(person, ()):
            assert trace.encode() not in left
        assert self.http.get(f"/people/{person}/export").status_code == 404

    @precondition(lambda self: any(ids and name for name, ids in self.stored.items()))
    @rule(number=PICKS)
    def export(self, number):
        people = sorted(name for name, ids in self.stored.items() if ids and name)
        person = people[number % len(people)]
        data = self.http.get(f"/people/{person}/export").raise_for_status().content
        self.exports.append((person, set(self.stored[person]), data))

    @precondition(lambda self: self.exports)
    @rule(number=PICKS)
    def import_(self, number):
        person, ids, data = self.exports[number % len(self.exports)]
        self.http.post(f"/people/{person}/import", content=data).raise_for_status()
        self.stored[person] |= ids

    @precondition(lambda self: self.streams)
    @rule()
    def kill(self):
        assert "Traceback" not in self.server.output, self.server.output
        self.server.kill()
        self.server.start()
        self.streams = {name: each for name, each in self.streams.items() if each.persistent}
        for stream_id, stream in self.streams.items():
            if stream.baseline_id is None:  # an import may have brought one since
                self.adopt(stream, self.http.get(f"/streams/{stream_id}").json())

    @invariant()
    def streams_have_their_wearer_and_baseline(self):
        found = {each["id"]: each for each in self.http.get("/streams").json()}
        assert {name: (each["person"], each["baseline_id"]) for name, each in found.items()} == {
            name: (each.person, each.baseline_id) for name, each in self.streams.items()
        }

    @invariant()
    def each_person_has_all_their_baselines_and_nobody_elses(self):
        for person, level_db in LEVELS_DB.items():
            path = f"/people/{person or 'anonymous'}/baselines"
            listed = []
            with suppress(httpx.HTTPStatusError):
                listed = self.http.get(path).raise_for_status().json()
            assert {each["id"] for each in listed if each["kind"] == "explicit"} == self.stored[
                person
            ]
            for baseline_id in {each["id"] for each in listed} - self.checked:
                baseline = Baseline.from_bytes(self.http.get(f"{path}/{baseline_id}").content)
                assert abs(baseline.mean.mean() - level_db - self.reference_db) < 1
                self.checked.add(baseline_id)


TestService = Service.TestCase
TestService.settings = settings(
    max_examples=int(os.environ.get("STATE_MACHINE_RUNS", 4)),
    stateful_step_count=30,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
