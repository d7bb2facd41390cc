"""What Calibrate says of a calibration that does not simply run to its end."""

from playwright.sync_api import expect

from tests.dashboard.pages import OUTAGE, forgive, press, show, standing_alerts, watch
from tests.servers import Server
from tests.wearers import Wearer


def test_a_restart_interrupts_a_calibration(page, errors, tmp_path):
    """Of a persistent stream, of one that is opened anew, and of one that is gone."""
    with Server(tmp_path, "--device", "simulator", "--person", "Ada") as server:
        Wearer(server, "kept", person="Grace", persistent=True)
        pages = [page, page.context.new_page(), page.context.new_page()]
        for each, stream in zip(pages, ["kept", "default", server.open()], strict=True):
            each.goto(f"{server.url}/#calibrate")
            watch(each, stream)
            server.http.post(f"/streams/{stream}/calibration")
            expect(each.get_by_role("progressbar")).to_be_visible()
        server.kill()
        for each in pages:
            expect(each.get_by_text("Interrupted: no signal is coming")).to_be_visible()
        server.start()
        for each in pages:
            expect(each.get_by_text("was interrupted")).to_be_visible()
        page.reload()
        expect(page.get_by_label("Outcome")).to_contain_text("was interrupted")
        page.context.close()
    forgive(errors, *OUTAGE, "status of 404")


def test_a_reload_keeps_the_alerts_and_the_outcome(page, server):
    wearer = Wearer(server)
    wearer.start("flat", "TP9")
    wearer.stop("flat")
    wearer.simulator.start("flat", channels=["AF7", "AF8", "TP10"])
    assert server.calibrate("default", wearer.read(60))["state"] == "failed"
    page.goto(f"{server.url}/#calibrate")
    page.reload()
    expect(page.get_by_label("Outcome")).to_contain_text("Calibration failed")
    expect(standing_alerts(page)).not_to_be_empty()
    show(page, "Live")
    entries = page.get_by_role("list", name="Alerts").get_by_role("listitem")
    events = server.http.get("/streams/default/events").json()
    expect(entries).to_have_count(sum("cause" in e and e["state"] == "raised" for e in events))
    expect(entries.first).to_contain_text("Standing")
    expect(entries.last).to_contain_text("No contact at TP9")
    expect(entries.last).to_contain_text("Cleared after")
    expect(entries.last).not_to_contain_text("dB")


def test_changing_the_condition_asks_first_and_closed_eyes_are_asked_for(page, server):
    def calibration():
        return server.http.get("/streams/default/calibration").json()["state"]

    Wearer(server)
    page.goto(f"{server.url}/#calibrate")
    press(page, "Start calibration")
    expect(page.get_by_role("progressbar")).to_be_visible()
    condition = page.get_by_label("Condition")
    condition.select_option("eyes_closed")
    page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
    expect(condition).to_have_value("eyes_open")
    assert calibration() == "running"

    condition.select_option("eyes_closed")
    press(page, "Change the condition")
    expect(page.get_by_label("Outcome")).to_contain_text("Calibration cancelled")
    expect(page.get_by_label("Outcome")).not_to_contain_text("has not changed")
    expect(page.get_by_text("None yet")).to_be_visible()
    press(page, "Start calibration")
    expect(page.get_by_text("Keep your eyes closed")).to_be_visible()
