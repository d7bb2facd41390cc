"""Alerts and shifts, as Live and the notices tell them."""

from playwright.sync_api import expect

from tests.dashboard.pages import standing_alerts
from tests.wearers import Wearer


def test_a_shift_in_the_wearer_is_told_from_a_fault_of_the_headset(page, server):
    wearer = Wearer(server)
    wearer.simulator.start("alpha", size=4)
    wearer.wear(40)
    page.goto(server.url)
    alerts, shifts = (page.get_by_role("list", name=name) for name in ("Alerts", "Shifts"))
    expect(page.get_by_label("Standing shifts")).to_contain_text("a change in the wearer")
    expect(shifts).to_contain_text("More alpha")
    expect(alerts).to_contain_text("None so far")
    expect(standing_alerts(page)).to_be_empty()

    wearer.start("loose", "TP9")
    expect(alerts).to_contain_text("at TP9")
    expect(page.get_by_label("Set aside", exact=True)).to_contain_text("TP9")
    wearer.stop("alpha")
    expect(shifts).to_contain_text("Cleared after")
    expect(page.get_by_label("Standing shifts")).to_be_empty()


def test_a_compensated_alert_stays_amber_when_frozen(page, server):
    Wearer(server).start("gain", "AF8", size=3)
    page.goto(f"{server.url}/#drift")
    alert = standing_alerts(page).locator(".notice")
    expect(alert).to_have_attribute("data-tone", "fair")
    with page.expect_response("**/streams/default"):
        page.get_by_label("Freeze").check()
    page.reload()
    expect(page.get_by_label("Freeze")).to_be_checked()
    expect(alert).to_have_attribute("data-tone", "fair")
    page.get_by_label("Alignment", exact=True).select_option("zscore")
    expect(alert).to_have_attribute("data-tone", "poor")
