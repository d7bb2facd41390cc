"""Moves that the dashboard's tests share."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>/é"
TOKEN = 's3&cret/+=%41#"'
OUTAGE = ("net::ERR_", "WebSocket connection to")
VIEWS = ("Overview", "Connect", "Fit", "Calibrate", "Live", "Train", "Drift", "History")


def show(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(view)


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def watch(page, stream):
    page.get_by_label("Stream", exact=True).select_option(stream)


def standing_alerts(page):
    return page.get_by_role("alert", name="Standing alerts")


def wait_for_view(page):
    """Wait until the page follows its stream, so that it gets what is sent next."""
    expect(page.locator(".stage .card:not(.empty):visible").first).to_be_visible()


def record_texts(page, selector):
    """Gives a function that lists every text which that element has had, however briefly."""
    texts = page.evaluate_handle(
        """selector => {
            const texts = new Set();
            const note = () => texts.add(document.querySelector(selector)?.textContent ?? "");
            new MutationObserver(note).observe(document.body, { childList: true, subtree: true });
            return texts;
        }""",
        selector,
    )
    return lambda: texts.evaluate("texts => [...texts].filter(Boolean)")


def forgive(errors, *phrases):
    """Drop the lines that the browser itself logs when a request fails."""
    errors[:] = [error for error in errors if not any(phrase in error for phrase in phrases)]


def open_client(page, url):
    page.route("**/favicon.ico", lambda route: route.fulfill(status=204))
    page.goto(f"{url}/health")
    page.evaluate(
        "async url => { client = new (await import('/client.js')).Client({ url }); }", url
    )


def serving(folder):
    """A site of another origin than the service's. Gives its URL."""
    return _site(partial(SimpleHTTPRequestHandler, directory=folder))


def cutting_exports(server):
    """A way to the service on which the connection breaks halfway through each export."""

    class Relay(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = server.http.get(server.url + self.path)
            body = reply.content
            self.send_response(reply.status_code)
            self.send_header("Content-Type", reply.headers["content-type"])
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if self.path.endswith("/export") else body)

    return _site(Relay)


@contextmanager
def _site(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{site.server_port}"
        finally:
            site.shutdown()
