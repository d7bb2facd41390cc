"""The dashboard in Chromium, on a real service. Any line in the console fails a test."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import OUTAGE, forgive, press, show, standing_alerts
from tests.servers import MUSE, Server
from tests.wearers import Wearer


def hurry_the_simulator(route):
    route.continue_(post_data=json.dumps({**route.request.post_data_json, "speed": 20}))


def test_a_newcomer_connects_calibrates_is_alerted_and_outlasts_a_restart(page, errors, tmp_path):
    alerts = standing_alerts(page)
    with Server(tmp_path) as server:
        requested = set()
        page.on("request", lambda request: requested.add(request.url))
        page.route("**/v1/streams", hurry_the_simulator)
        page.goto(server.url)
        page.get_by_label("Person").fill("Grace")
        page.get_by_label("Open it again").check()
        page.get_by_label("Person").press("Enter")
        expect(page.get_by_text("The headset sits well")).to_be_visible()
        page.wait_for_function(  # a blank canvas compresses to less
            "() => document.querySelector('canvas').toDataURL().length > 10_000"
        )

        page.get_by_role("link", name="Go on to calibrate").click()
        page.get_by_label("Quick").check()
        press(page, "Start calibration")
        expect(page.get_by_text("Calibration done")).to_be_visible()
        page.get_by_role("link", name="See it live").click()
        expect(page.get_by_text("Bands against the baseline")).to_be_visible()

        press(page, "Loose electrode")
        expect(alerts).to_contain_text("at TP9")
        expect(page.get_by_role("list", name="Reasons")).to_contain_text("TP9")
        press(page, "Loose electrode")
        expect(alerts).to_be_empty()
        expect(page.get_by_role("list", name="Alerts")).to_contain_text("Cleared after")

        press(page, "Loose electrode")
        expect(alerts).to_contain_text("at TP9")
        assert errors == []
        server.stop()
        expect(page.get_by_text("The service cannot be reached")).to_be_visible()
        expect(page.get_by_text("Stale", exact=True)).to_be_visible()
        server.start()
        expect(page.get_by_text("Usable", exact=True)).to_be_visible()
        expect(page.get_by_text("Bands against the baseline")).to_be_visible()
        expect(alerts).to_be_empty()
        page.close()
    forgive(errors, *OUTAGE)
    assert all(url.startswith(server.url) for url in requested)


def test_it_opens_on_the_running_stream_and_shows_a_dropout_as_stale(page, server):
    server.open("simulator", speed=3)
    page.goto(server.url)
    expect(page.get_by_role("heading", level=1)).to_have_text("Live")
    for channel in MUSE:
        expect(page.get_by_role("img", name=channel)).to_be_in_viewport()
    expect(page.get_by_text("Usable", exact=True)).to_be_visible()

    with page.expect_request("**/faults") as sent:
        press(page, "Blink")
    assert sent.value.response().json()["faults"][0]["fault"] == "blink"
    faults = sent.value.url
    server.http.post(faults, json={"fault": "dropout"})
    expect(page.get_by_text("These values are stale")).to_be_visible()
    expect(page.get_by_role("meter", name="Reliability")).to_have_text("–")
    page.get_by_role("button", name="Dropout", pressed=True).click()
    expect(page.get_by_text("These values are stale")).to_be_hidden()


def test_drift_shows_what_alignment_makes_up_for(page, server):
    def offset(when):
        figure = page.get_by_label(f"Offset {when} alignment").locator("strong")
        expect(figure).to_have_text(re.compile(r"\d"))
        return float(figure.inner_text())

    wearer = Wearer(server)
    wearer.start("gain", "AF8", size=3)
    page.goto(f"{server.url}/#drift")
    expect(standing_alerts(page)).to_contain_text("AF8")
    wearer.wear(15)
    expect(page.get_by_role("img", name="Before alignment")).to_contain_text("AF8 beta–gamma")
    assert offset("before") > 6 > 4 > offset("after")

    for alignment, least in (("zscore", 6), ("riemann", 0)):
        with page.expect_response("**/baseline"):
            page.get_by_label("Alignment", exact=True).select_option(alignment)
        expect(page.get_by_label("Offset after alignment")).to_contain_text("–")
        wearer.wear(1)
        assert offset("after") > least
    with page.expect_response("**/baseline"):
        page.get_by_label("Freeze").check()
    assert server.http.get("/streams/default").json()["settings"]["frozen"]


def test_a_calibration_is_cancelled_sounds_and_fails_by_keyboard_alone(page, server):
    def tab_to(target):
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reached {target}")

    page.add_init_script(
        "window.tones = []; const start = OscillatorNode.prototype.start;"
        "OscillatorNode.prototype.start = function (when) {"
        "  tones.push(this.frequency.value); start.call(this, when); };"
    )
    wearer = Wearer(server)
    outcome, cancel = page.get_by_label("Outcome"), page.get_by_role("button", name="Cancel")
    page.goto(server.url)
    expect(page.get_by_text("Bands against the baseline")).to_be_visible()
    tab_to(page.get_by_role("navigation").get_by_role("link", name="Calibrate"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_label("Standard"))
    page.keyboard.press("Enter")
    expect(cancel).to_be_focused()
    page.keyboard.press("Space")
    expect(outcome).to_contain_text("Calibration cancelled")

    expect(page.get_by_role("button", name="Start calibration")).to_be_focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("ArrowDown")
    page.evaluate("tones.length = 0")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Keep your eyes open")).to_be_visible()
    wearer.wear(75)
    expect(page.get_by_text("Keep your eyes closed")).to_be_visible()
    falling = page.evaluate("tones.splice(0)")
    assert falling[0] > falling[1]

    wearer.simulator.start("flat", channels=["AF7", "AF8", "TP10"])
    wearer.wear(200)
    expect(outcome).to_contain_text(re.compile("Calibration failed.*AF7"))
    assert page.evaluate("tones.length")

    tab_to(page.get_by_label("Condition"))
    page.keyboard.press("ArrowDown")
    expect(page.get_by_text("None yet")).to_be_visible()
    assert server.http.get("/streams/default").json()["condition"] == "eyes_closed"


def test_a_refusal_is_shown_and_a_stream_can_be_stopped(page, server, errors):
    page.goto(server.url)
    page.get_by_label("Headset").select_option("cyton")
    page.get_by_label("Address").fill("no-such-port")
    press(page, "Connect")
    expect(page.get_by_role("alert").first).to_contain_text("no-such-port")
    forgive(errors, "status of 422")

    server.open(person="Grace")
    press(page, "Stop")
    expect(page.get_by_text("None yet.")).to_be_visible()
    show(page, "Live")
    expect(page.get_by_text("No headset is connected")).to_be_visible()


def test_using_an_unknown_port_asks_which_headset_is_on_it(page, server):
    found = [{"device": None, "address": "COM7", "description": "USB serial port"}]
    page.route("**/devices?scan=true", lambda it: it.fulfill(json={"found": found, "notes": []}))
    page.goto(server.url)
    press(page, "Search for headsets")
    press(page, "Use")
    expect(page.get_by_label("Address")).to_have_value("COM7")
    expect(page.get_by_label("Headset")).to_be_focused()
    expect(page.get_by_text("Nothing tells which headset is on this port")).to_be_visible()
    press(page, "Connect")
    assert server.http.get("/streams").json() == []
