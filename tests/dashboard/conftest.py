import shutil
from uuid import uuid4

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dashboard.histories import store_weeks
from tests.dashboard.pages import MARKUP, TOKEN
from tests.servers import Server

# Without these, Chromium calls its maker's hosts.
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
PATIENCE_MS = 60_000
# The page asks for the list of streams every 1.5 s, which most tests would only wait for.
POLL_SOONER = """const wait = setTimeout;
    window.setTimeout = (wake, ms) => wait(wake, ms >= 1500 && ms < 1600 ? 300 : ms);"""


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright's event loop would be running in other modules' tests."""
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if path is None:
        pytest.skip("the dashboard's tests need Chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def errors():
    """What the page logged or threw. A test removes those that it expects."""
    logged = []
    yield logged
    assert logged == []


@pytest.fixture
def page(browser, errors):
    with browser.new_context(viewport={"width": 1280, "height": 800}, locale="en-GB") as context:
        context.set_default_timeout(PATIENCE_MS)
        context.add_init_script(POLL_SOONER)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda entry: errors.append(entry.text))
        yield page


@pytest.fixture(scope="session")
def _guarded_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("guarded"), token=TOKEN) as running:
        yield running


@pytest.fixture(scope="session")
def _stocked_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    store_weeks(folder, ["Ada", MARKUP])
    with Server(folder) as running:
        yield running


@pytest.fixture
def server(page, _stocked_server):
    """A service with no stream, and weeks of history for Ada and for someone named MARKUP."""
    yield from _lent(_stocked_server, page)


@pytest.fixture
def guarded(page, _guarded_server):
    """A service with no stream, that asks for TOKEN."""
    yield from _lent(_guarded_server, page)


@pytest.fixture
def names():
    """Two people whom no other test knows."""
    return [f"{name} {uuid4().hex[:6]}" for name in ("Grace", "Hugo")]


def _lent(server, page):
    yield server
    page.close()
    for stream in server.http.get("/streams").json():
        server.http.delete(f"/streams/{stream['id']}")
