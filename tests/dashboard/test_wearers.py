"""The page shows one wearer of one stream, and never moves on to another by itself."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import (
    forgive,
    press,
    show,
    standing_alerts,
    wait_for_view,
    watch,
)
from tests.servers import MUSE
from tests.wearers import Wearer


def by_patch(server, _, new):
    server.http.patch("/streams/default", json={"person": new})
    return new


def by_restart(server, _, new):
    server.http.delete("/streams/default")
    body = {"device": "push", "channels": MUSE, "rate_hz": 256, "person": new}
    server.http.put("/streams/default", json=body)
    return new


def by_erase(server, old, _):
    server.http.delete(f"/people/{old}")
    return "Anonymous"


@pytest.mark.parametrize("hand_over", [by_patch, by_restart, by_erase])
def test_another_wearer_gets_a_clean_slate(page, server, names, hand_over):
    Wearer(server, person=names[0]).start("flat", "TP9")
    page.goto(f"{server.url}/#calibrate")
    expect(page.get_by_label("Outcome")).to_contain_text("Calibration done")
    expect(standing_alerts(page)).to_contain_text("TP9")

    name = hand_over(server, *names)
    expect(page.get_by_text("This stream has another wearer")).to_be_visible()
    expect(standing_alerts(page)).to_be_empty()
    with page.expect_response("**/events?*"):
        press(page, f"Show {name}")
    expect(page.get_by_text("Choose a calibration")).to_be_visible()
    expect(page.get_by_label("Outcome")).to_be_empty()
    show(page, "Live")
    expect(page.get_by_role("list", name="Alerts")).to_contain_text("None so far")


def test_erasing_a_wearer_with_no_name_leaves_a_clean_slate_too(page, server):
    Wearer(server)
    page.goto(f"{server.url}/#calibrate")
    expect(page.get_by_label("Outcome")).to_contain_text("No person is named")
    server.http.delete("/people/anonymous")
    expect(page.get_by_label("Outcome")).to_be_empty()


def test_a_new_sender_is_no_new_wearer(page, server):
    wearer = Wearer(server)
    page.goto(server.url)
    page.get_by_label("Electrode", exact=True).select_option("AF8")
    wearer.wear(1)
    for _ in range(2):
        page.wait_for_event("response", lambda response: response.url.endswith("/status"))
    expect(page.get_by_label("Electrode", exact=True)).to_have_value("2")


def test_when_its_stream_ends_it_says_so_and_shows_no_one_else(page, server, names, errors):
    first, second = (server.open("simulator", person=name) for name in names)
    page.goto(server.url)
    wait_for_view(page)
    server.http.delete(f"/streams/{first}")
    expect(
        page.get_by_text(f"{names[0]}\N{RIGHT SINGLE QUOTATION MARK}s stream has ended")
    ).to_be_visible()
    page.reload()
    expect(page.get_by_text("stream has ended")).to_be_visible()
    assert server.http.get(f"/streams/{second}").json()["clients"] == 0
    watch(page, second)
    wait_for_view(page)
    forgive(errors, "status of 404")  # it may end before its events have been fetched


def test_a_double_click_on_stop_stops_one_stream(page, server, names):
    _, *others = (server.open(person=name) for name in [*names, "Ada"])
    page.goto(f"{server.url}/#connect")
    stops = page.get_by_role("button", name="Stop")
    stops.first.dblclick()
    expect(stops).to_have_count(2)
    stops.first.click(force=True)  # a slow second click, on the row that has moved up
    expect(stops.first).to_be_enabled()
    assert [each["id"] for each in server.http.get("/streams").json()] == others


def test_one_persons_two_streams_are_told_apart(page, server):
    streams = [server.open(person="Ada") for _ in range(2)]
    page.goto(server.url)
    options = page.get_by_label("Stream", exact=True).get_by_role("option")
    expect(options).to_have_text([f"Ada · {stream}" for stream in streams])
