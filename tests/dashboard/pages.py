"""Moves that the dashboard's tests share."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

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


def open_client(page, url):
    page.route("**/favicon.ico", lambda route: route.fulfill(status=204))
    page.goto(f"{url}/health")
    page.evaluate(
        "async url => { client = new (await import('/client.js')).Client({ url }); }", url
    )


@contextmanager
def serving(folder):
    """A site of another origin than the service's. Gives its URL."""
    files = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{site.server_port}"
        finally:
            site.shutdown()
