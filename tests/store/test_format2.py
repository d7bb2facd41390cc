"""Files of format 2, made from simulated signal. Every later version must open these very files.

The wearer calibrated with TP10 dead, and AF7 then became 6 dB stronger.
"""

import shutil
from pathlib import Path

import pytest

from baseline_rt import Baseline, Engine
from baseline_rt.recordings.reading import read_recording
from baseline_rt.recordings.replay import replay
from baseline_rt.store.archive import Archive
from baseline_rt.store.history import history
from tests.receivers import Receiver
from tests.servers import Server, wait_for

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format2"
ALERTS = [("no_contact", ["TP10"]), ("electrode_level", ["AF7"])]


@pytest.fixture(scope="module")
def baseline():
    return Baseline.load(FIXTURES / "baseline.json")


def test_the_baseline_loads(baseline):
    assert list(baseline.unlearned) == ["TP10"]
    assert baseline.mean[:3] == pytest.approx([10.50085764, 10.10195601, 10.47279067])


def test_the_snapshot_restores(baseline):
    engine = Engine.restore((FIXTURES / "snapshot.bin").read_bytes())
    assert (engine.t, engine.baseline.id) == (40, baseline.id)
    assert [(alert.cause, alert.channels) for alert in engine.standing_alerts] == ALERTS


def test_a_service_carries_on_from_the_store(tmp_path, baseline):
    shutil.copy(FIXTURES / "store.sqlite3", tmp_path)
    with (
        Receiver() as receiver,
        Server(tmp_path, "--webhook", receiver.url, token="a-service-token-16") as server,
    ):
        stream = server.http.get("/streams/kept").json()
        assert len(server.http.get("/people/Zoë/tokens").json()) == 1
        wait_for(lambda: "calibration.done" in [each["type"] for each in receiver.events()])
    assert (stream["person"], stream["baseline_id"]) == ("Zoë", baseline.id)
    assert stream["t"] >= 130  # the time since it was saved is a gap
    assert [(alert["cause"], alert["channels"]) for alert in stream["alerts"]] == ALERTS


def test_the_export_imports(store, baseline):
    with (FIXTURES / "export.zip").open("rb") as file:
        archive = Archive(file)
        person = store.person(archive.name)
        archive.import_into(store, person)
    assert history(store, person).series[0].latest_id == baseline.id
    assert read_recording(*store.recordings(person)).samples.shape == (768, 4)


def test_the_recording_replays():
    messages = list(replay(FIXTURES / "recording.brt"))
    assert [(each.label, each.t) for each in messages if each.type == "marker"] == [("cue", 2)]
    assert [each.settings["exclude"] for each in messages if each.type == "config"] == [[], ["TP9"]]
    assert [each.t for each in messages if each.type == "frame"] == [2, 2.25, 2.5, 2.75, 3]
