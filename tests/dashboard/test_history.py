"""History shows the chosen person's records, as they are now."""

import zipfile

from playwright.sync_api import expect

from tests.dashboard.pages import MARKUP, OUTAGE, cutting_exports, forgive, press, show, watch
from tests.wearers import Wearer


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


def test_picking_another_stream_shows_and_erases_that_person(page, server, names):
    Wearer(server, person="Ada")
    Wearer(server, "other", person=names[0])
    page.goto(f"{server.url}/#history")
    expect(page.get_by_role("region", name="Baselines: Muse 2")).to_be_visible()

    watch(page, "other")
    expect(page.get_by_text("1 baseline · 1 session")).to_be_visible()
    expect(page.get_by_role("region", name="Baselines: Muse 2")).to_have_count(0)
    with page.expect_download() as download:
        press(page, "Export")
    assert download.value.suggested_filename.startswith(names[0].replace(" ", "-"))
    press(page, "Erase")
    press(page, "Erase for good")
    expect(page.get_by_text("Whose records?")).to_be_visible()
    people = [each["name"] for each in server.http.get("/people").json()]
    assert "Ada" in people
    assert names[0] not in people


def test_it_opens_on_a_person_who_has_just_connected(page, server, names):
    page.goto(server.url)
    page.get_by_label("Person").fill(names[0])
    press(page, "Connect")
    expect(page.get_by_role("heading", level=1)).to_have_text("Fit")
    show(page, "History")
    expect(page.get_by_label("Person")).to_have_value(names[0])
    expect(page.get_by_text("0 baselines · 1 session")).to_be_visible()


def test_it_follows_a_calibration_and_an_erase_from_elsewhere(page, server, names, errors):
    wearer = Wearer(server, person=names[0])
    page.goto(f"{server.url}/#history")
    rows = page.get_by_role("region", name="Baselines").locator("tbody tr")
    expect(rows).to_have_count(1)
    server.calibrate("default", wearer.read(25))
    expect(rows).to_have_count(2)
    server.http.delete(f"/people/{names[0]}")
    expect(page.get_by_text(f"Nothing is stored of {names[0]}")).to_be_visible()
    expect(rows).to_have_count(0)
    expect(page.get_by_role("button", name="Erase")).to_have_count(0)
    forgive(errors, "status of 404")  # the erase may fall between two requests


def test_an_export_that_is_cut_off_is_reported(page, server, errors):
    with cutting_exports(server) as url:
        page.goto(f"{url}/#history")
        page.get_by_label("Person").select_option("Ada")
        press(page, "Export")
        expect(page.get_by_text("The connection broke before")).to_be_visible()
        page.wait_for_event("response", lambda response: response.url.endswith("/people"))
        expect(page.get_by_text("The export failed, and nothing was saved")).to_be_visible()
        page.close()
    forgive(errors, *OUTAGE)


def test_going_back_closes_the_erase_dialog(page, server):
    page.goto(server.url)
    show(page, "History")
    page.get_by_label("Person").select_option("Ada")
    press(page, "Erase")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert server.http.get("/people/Ada/history").is_success
