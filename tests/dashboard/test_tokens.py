"""The service's token, and the tokens that its owner issues to people."""

from urllib.parse import quote

from playwright.sync_api import expect

from tests.dashboard.pages import TOKEN, forgive, press, show, wait_for_view
from tests.wearers import Wearer


def test_a_token_is_asked_for_and_kept(page, guarded, errors):
    guarded.open()
    page.goto(guarded.url)
    for attempt, question in (("wrong", "needs a token"), (TOKEN, "was refused")):
        page.get_by_role("dialog", name=question).get_by_label("Token").fill(attempt)
        page.keyboard.press("Enter")
    wait_for_view(page)
    page.reload()
    wait_for_view(page)
    forgive(errors, "status of 401")


def test_a_link_opens_it_with_the_dialog_open_encoded_or_not(page, guarded, errors):
    guarded.open()
    for text in (TOKEN, quote(TOKEN, safe="")):
        page.goto(guarded.url)
        expect(page.get_by_role("dialog")).to_be_visible()
        page.goto(f"{guarded.url}/#token={text}")
        expect(page.get_by_text("Band power")).to_be_visible()
        expect(page.get_by_role("dialog")).to_have_count(0)
        assert page.url == f"{guarded.url}/#live"
        page.evaluate("sessionStorage.clear()")
    forgive(errors, "status of 401")


def test_an_issued_token_opens_one_persons_views_until_it_is_revoked(page, guarded, names):
    mine, theirs = names
    Wearer(guarded, person=theirs).start("flat", "TP9")
    Wearer(guarded, "mine", person=mine)
    page.goto(f"{guarded.url}/#token={quote(TOKEN, safe='')}")
    show(page, "Overview")
    page.get_by_role("row", name=mine).get_by_role("button", name="Tokens").click()
    page.get_by_label("Lasts").select_option(label="For 7 days")
    press(page, "Issue a token")
    link = page.get_by_label("Link to their dashboard").input_value()
    [token] = guarded.http.get(f"/people/{mine}/tokens").json()
    assert round(token["expires_at"] - token["created_at"]) == 7 * 86_400

    home, refusals = page.context.new_page(), []
    home.on("response", lambda response: response.ok or refusals.append(response.url))
    home.goto(link)
    wait_for_view(home)
    views = ["Fit", "Calibrate", "Live", "Train", "Drift", "History"]
    expect(home.get_by_role("navigation").get_by_role("link")).to_have_text(views)
    for view in views:
        show(home, view)
        wait_for_view(home)
        assert mine in home.content()
        assert theirs not in home.content()
    home.goto(f"{guarded.url}/#overview")
    expect(home.get_by_role("heading", level=1)).to_have_text("Live")
    assert refusals == []

    press(page, "Revoke")
    expect(page.get_by_role("list", name="Tokens")).to_have_text("None so far.")
    expect(page.get_by_label("Link to their dashboard")).to_have_count(0)
    expect(home.get_by_role("dialog", name="was refused")).to_be_visible()
    expect(home.locator("main")).not_to_contain_text(mine)
