"""Moves that the dashboard's tests share."""

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>/é"
OUTAGE = ("net::ERR_", "WebSocket connection to")
VIEWS = ("Connect", "Fit", "Calibrate", "Live", "Drift", "History")


def show(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(view)


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def forgive(errors, *phrases):
    """Drop the lines that the browser itself logs when a request fails."""
    errors[:] = [error for error in errors if not any(phrase in error for phrase in phrases)]
