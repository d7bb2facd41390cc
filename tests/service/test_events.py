"""No alert is missed: the events route, the clients' replay, the webhook and the list of people."""

import time

import pytest
from standardwebhooks import Webhook

from baseline_rt.client import Client
from baseline_rt.errors import SettingsError
from baseline_rt.service.options import ServiceOptions
from baseline_rt.store import writes
from baseline_rt.store.records import Delivery
from baseline_rt.store.store import Store
from tests.cables import Cable
from tests.client.test_subscription import take_until
from tests.receivers import Receiver
from tests.servers import Server, wait_for
from tests.store.samples import bytes_in
from tests.wearers import Wearer


def kinds(events):
    return [each.get("state") or each["label"] for each in events if each["type"] != "shift"]


def test_events_are_this_wearers_in_order_and_outlive_a_restart(tmp_path, one_process):
    with one_process(tmp_path) as server:
        wearer, path = Wearer(server, person="ada", persistent=True), "/streams/default/events"
        wearer.start("flat", "TP9")
        server.http.post("/streams/default/markers", json={"label": "cue"})
        wearer.stop("flat")
        events = server.http.get(path).json()
        assert kinds(events) == ["done", "raised", "cue", "cleared"]
        assert {each["person"] for each in events} == {"ada"}
        assert server.http.get(path, params={"after": events[0]["cursor"], "limit": 1}).json() == [
            events[1]
        ]
        server.stop()
        assert server.start().http.get(path).json() == [e for e in events if e["type"] != "marker"]
        server.http.patch("/streams/default", json={"person": "bob"})
        assert server.http.get(path).json() == []
        server.kill()
        assert server.start().http.get(path).json() == []


@pytest.mark.parametrize("stream", ["default", None])
def test_a_client_gets_what_began_and_ended_during_a_break_once(service, person, stream):
    wearer = Wearer(service, person=person)
    with Cable(service) as cable, Client(cable.url) as client:
        messages = client.messages(stream, types=["drift", "marker", "calibration"])
        take_until(messages, type="status")
        cable.unplug()
        take_until(messages, state="reconnecting")
        wearer.start("flat", "TP9")
        wearer.stop("flat")
        service.http.post("/streams/default/markers", json={"label": "cue"})
        wearer.start("flat", "AF7")
        cable.plugged_in = True
        take_until(messages, type="config")
        *missed, _ = take_until(messages, type="status")
    assert [(each.type, getattr(each, "state", None), each.person) for each in missed] == [
        ("drift", "raised", person),
        ("drift", "cleared", person),
        ("marker", None, person),
        ("drift", "raised", person),
    ]


def test_the_webhook_is_signed_outlasts_refusals_and_a_kill_and_forgets_the_erased(tmp_path):
    with Receiver() as receiver, Server(tmp_path, "--webhook", receiver.url) as server:
        receiver.status = lambda _: 503
        Wearer(server, "erased", person="Erasable").start("flat", "TP9")
        Wearer(server, person="ada").start("flat", "AF7")
        assert "HTTP 503" in wait_for(lambda: server.http.get("/status").json()["problems"])[0]
        server.http.delete("/people/Erasable")
        assert b"Erasable" not in bytes_in(tmp_path)
        assert "hidden" not in server.output + server.http.get("/status").text
        server.kill()
        receiver.status = lambda _: 204
        server.start()
        wait_for(lambda: len(receiver.events()) == 2)
        assert server.http.get("/status").json()["problems"] == []
    found = sorted((each["type"], each["data"]["person"]) for each in receiver.events())
    assert found == [("calibration.done", "ada"), ("drift.raised", "ada")]
    verifier = Webhook((tmp_path / "store.webhook-secret").read_text())
    assert all(verifier.verify(body, headers) for headers, body in receiver.requests)


def test_a_delivery_that_is_always_refused_holds_up_no_other(tmp_path, one_process):
    secret = {"BASELINE_RT_WEBHOOK_SECRET": "whsec_" + "c2VjcmV0" * 4}
    with (
        Receiver() as receiver,
        one_process(tmp_path, "--webhook", receiver.url, env=secret) as server,
    ):
        receiver.status = lambda body: 400 if b"calibration" in body else 200
        Wearer(server).start("flat", "TP9")
        [(headers, body)] = wait_for(lambda: receiver.requests)
    assert Webhook(*secret.values()).verify(body, headers)["type"] == "drift.raised"


def test_the_outbox_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(writes, "MAX_OUTBOX", 3)
    with Store(tmp_path) as store:
        store.write(
            writes.QueueDelivery(store.person("a"), Delivery(str(n), b"")) for n in range(9)
        )
        assert store.oldest_delivery().id == "6"


@pytest.mark.parametrize("given", [{"webhook": "app.example/key"}, {"webhook_secret": "key"}])
def test_a_bad_webhook_is_refused_without_being_shown(given):
    with pytest.raises(SettingsError, match="webhook") as refusal:
        ServiceOptions.load(**given)
    assert "key" not in str(refusal.value)


def test_people_are_listed_with_their_use_and_alerts_a_page_at_a_time(tmp_path, one_process):
    with one_process(tmp_path) as server:
        Wearer(server, "a", person="ada").start("flat", "TP9")
        Wearer(server, "b", person="bob", settings={"feedback": {"metric": "theta/beta"}})
        first = server.http.get("/people?limit=1")
        second = server.http.get("/people" + first.links["next"]["url"])
        [ada], [bob] = first.json(), second.json()
        [summary] = server.http.get("/people/bob/history").json()["streams"]
        assert [each["id"] for each in server.http.get("/streams?offset=1").json()] == ["b"]
    assert (ada["name"], bob["name"], second.links) == ("ada", "bob", {})
    assert ([alert["channels"] for alert in ada["alerts"]], bob["alerts"]) == ([["TP9"]], [])
    assert bob["usable_minutes"] == pytest.approx(32 / 60, abs=0.03)
    assert ada["last_seen"] <= bob["last_seen"] <= time.time()
    [feedback] = summary["feedback"]
    assert (feedback["metric"], feedback["seconds"]) == ("theta/beta", 35)
    assert feedback["reward_share"] == pytest.approx(0.6, abs=0.15)
