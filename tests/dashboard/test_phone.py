"""Every view on a small phone."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import MARKUP, VIEWS, show, wait_for_view

SMALL_PHONE = {"width": 320, "height": 640}
CONTROLS_OFF_SCREEN = """() => [...document.querySelectorAll("a, button, input, select")]
    .filter(each => each.checkVisibility() && each.getBoundingClientRect().right > innerWidth)
    .map(each => each.outerHTML)"""
ROOM_FOR_ITS_TEXT = """select => {
    const [pen, style] = [new OffscreenCanvas(1, 1).getContext("2d"), getComputedStyle(select)];
    pen.font = style.font;
    const padding = parseFloat(style.paddingLeft) + parseFloat(style.paddingRight);
    return select.clientWidth - padding - pen.measureText(select.selectedOptions[0].text).width;
}"""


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
    page.set_viewport_size(SMALL_PHONE)
    page.goto(server.url)
    expect(page.get_by_text("Bands against the baseline")).to_be_visible()
    for view in VIEWS:
        show(page, view)
        wait_for_view(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 320, view
        assert page.evaluate(CONTROLS_OFF_SCREEN) == [], view
        assert page.locator("main img, main b").count() == 0


def test_the_name_the_simulate_buttons_and_delete_are_in_sight(page, server):
    server.open("simulator", person="Participant 018")
    page.set_viewport_size(SMALL_PHONE)
    page.goto(server.url)
    wait_for_view(page)
    assert page.get_by_label("Stream", exact=True).evaluate(ROOM_FOR_ITS_TEXT) >= 0
    buttons = page.get_by_role("group", name="Simulate a fault").get_by_role("button")
    expect(buttons).to_have_count(5)
    for button in buttons.all():
        expect(button).to_be_in_viewport(ratio=1)

    show(page, "History")
    page.get_by_label("Person").select_option("Ada")
    expect(page.get_by_role("button", name="Delete").first).to_be_visible()
    assert page.evaluate(CONTROLS_OFF_SCREEN) == []
