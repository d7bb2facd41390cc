"""The dashboard in Chromium, on a real service. Any line in the console fails a test."""

import json
import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import MARKUP, OUTAGE, VIEWS, forgive, press, show
from tests.servers import MUSE, Server
from tests.wearers import Wearer

TOKEN = "s3cret/+=%"


def hurry_the_simulator(route):
    route.continue_(post_data=json.dumps({**route.request.post_data_json, "speed": 20}))


def test_a_newcomer_connects_calibrates_is_alerted_and_outlasts_a_restart(page, errors, tmp_path):
    alerts = page.get_by_role("alert", name="Standing alerts")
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
    expect(page.get_by_role("alert", name="Standing alerts")).to_contain_text("AF8")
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


def test_history_shows_the_screening_then_exports_and_erases(page, server):
    verdicts = server.http.get("/people/Ada/history").json()["series"][0]["latest_screening"]
    n_kept = sum(verdict["kept"] for verdict in verdicts["verdicts"])
    baselines = page.get_by_role("region", name="Baselines")
    page.goto(f"{server.url}/#history")
    page.get_by_label("Person").select_option(MARKUP)
    expect(baselines.get_by_text("Kept", exact=True)).to_have_count(n_kept)
    expect(baselines.get_by_text("Left out", exact=True)).to_have_count(7 - n_kept)

    baselines.get_by_role("button").last.click()
    press(page, "Delete for good")
    expect(page.get_by_text("7 baselines · 8 sessions")).to_be_visible()

    with page.expect_download() as download:
        press(page, "Export")
    assert zipfile.ZipFile(download.value.path()).testzip() is None

    press(page, "Erase")
    expect(page.get_by_role("dialog")).to_contain_text(f"Erase {MARKUP}?")
    page.keyboard.press("Enter")  # the safe answer has the focus
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert MARKUP in server.http.get("/people").text
    press(page, "Erase")
    press(page, "Erase for good")
    expect(page.get_by_label("Person")).not_to_contain_text(MARKUP)
    assert MARKUP not in server.http.get("/people").text


@pytest.mark.parametrize(
    "source",
    [
        {"device": "cyton-daisy", "via": "simulator"},
        {"device": "simulator", "channels": [MARKUP], "settings": {"bands": {"<b>": [8, 13]}}},
    ],
    ids=["16 channels", "markup"],
)
def test_every_view_fits_a_small_phone_and_keeps_names_as_text(page, server, source):
    stream = server.open(**source, person=f"{MARKUP} {'w' * 40}", speed=30)
    server.http.post(f"/streams/{stream}/calibration", json={"seconds": 20})
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(server.url)
    expect(page.get_by_text("Bands against the baseline")).to_be_visible()
    for view in VIEWS:
        show(page, view)
        expect(page.locator(".card:not(.empty):visible").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 320, view
        assert page.locator("main img, main b").count() == 0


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


def test_a_token_is_asked_for_or_taken_from_the_address(page, errors, tmp_path):
    usable = page.get_by_text("Usable", exact=True)
    with Server(tmp_path, "--device", "simulator", "--speed", 5, token=TOKEN) as server:
        page.goto(server.url)
        for attempt, question in (("wrong", "needs a token"), (TOKEN, "was refused")):
            page.get_by_role("dialog", name=question).get_by_label("Token").fill(attempt)
            page.keyboard.press("Enter")
        expect(usable).to_be_visible()
        forgive(errors, "status of 401")
        page.reload()
        expect(usable).to_be_visible()

        page.evaluate("sessionStorage.clear()")
        page.goto("about:blank")
        page.goto(f"{server.url}/#token=s3cret%2F%2B%3D%25")
        expect(usable).to_be_visible()
        assert page.url == f"{server.url}/#live"
        page.close()
