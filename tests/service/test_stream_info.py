"""What a stream's state tells of its wearer's time on it."""

import pytest

from tests.servers import Server
from tests.wearers import Wearer

PATH = "/streams/default"


def test_the_wearer_session_and_the_usable_share_are_one_wearers(service, person):
    wearer = Wearer(service, person=person)
    before = service.http.get(PATH).json()
    assert before["usable_share"] == pytest.approx(32 / 35, abs=0.05)
    wearer.wear(1)  # another sender
    assert (
        service.http.patch(PATH, json={"frozen": True}).json()["wearer_session"]
        == before["wearer_session"]
    )

    after = service.http.patch(PATH, json={"person": None}).json()
    assert after["wearer_session"] != before["wearer_session"]
    assert after["usable_share"] is None
    wearer.simulator.start("headset_off")
    wearer.wear(40)
    assert service.http.get(PATH).json()["usable_share"] < 0.5


def test_each_run_of_feedback_has_its_own_summary(service, person):
    def turn(feedback):
        return service.http.patch(PATH, json={"settings": {"feedback": feedback}}).json()

    wearer = Wearer(service, person=person)
    for seconds in (10, 4):
        assert turn({"metric": "alpha"})["feedback"] is None
        wearer.wear(seconds / 2)
        service.http.patch(PATH, json={"frozen": seconds == 10})
        wearer.wear(seconds / 2)
        assert turn(None)["feedback"]["seconds"] == seconds
    [summary] = service.http.get(f"/people/{person}/history").json()["streams"]
    assert [run["seconds"] for run in summary["feedback"]] == [10, 4]


def test_a_restart_interrupts_a_calibration_once(tmp_path):
    def outcomes():
        events = server.http.get(f"{PATH}/events").json()
        return [(each["state"], "interrupted" in (each["reason"] or "")) for each in events]

    with Server(tmp_path) as server:
        Wearer(server, person="ada", persistent=True)
        for end in (server.kill, server.stop):
            server.http.post(f"{PATH}/calibration").raise_for_status()
            end()
            server.start()
        assert outcomes() == [("done", False), ("cancelled", True), ("cancelled", True)]
