import time
from threading import Thread

import pytest
from playwright.sync_api import sync_playwright

from derive.serve.server import Server

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
FIREFOX_SETTINGS = {
    "dom.events.testing.asyncClipboard": True,  # lets a test read the clipboard
    "layout.css.prefers-color-scheme.content-override": 0,  # dark, which Playwright cannot ask of it
    "browser.download.alwaysOpenPanel": False,  # or that takes the keyboard
}


@pytest.fixture(scope="session")
def server():
    """The real server, on a free port of loopback. The tests send requests to it alone."""
    with Server(0) as server:
        Thread(target=server.run, daemon=True).start()
        yield server
        server.stop()


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser(need, pytestconfig, downloads):
    with sync_playwright() as playwright:
        if pytestconfig.getoption("page_browser") == "firefox":
            # This channel drives an ordinary Firefox, through WebDriver BiDi.
            launched = playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=need("firefox"),
                firefox_user_prefs=FIREFOX_SETTINGS,
                downloads_path=downloads,
            )
        else:
            launched = playwright.chromium.launch(executable_path=need("chromium"), args=QUIET)
        with launched:
            yield launched


@pytest.fixture
def visit(browser, server):
    """Opens a tab, in which the page must cause no error, break none of its policy, and ask no other server."""
    complaints = []
    permissions = ["clipboard-read", "clipboard-write"] if browser.browser_type.name == "chromium" else None
    with browser.new_context(permissions=permissions, color_scheme="dark") as context:

        def visit(path="", first=None):
            page = context.new_page()
            page.on("pageerror", lambda error: complaints.append(error))
            page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
            page.on("request", lambda request: server.url in request.url or complaints.append(request.url))
            if first:
                page.add_init_script(first)
            page.goto(server.url + path)
            return page

        yield visit
    assert not complaints


@pytest.fixture
def page(visit):
    return visit()


@pytest.fixture
def download(browser, page, downloads):
    """Presses a button of the Export menu, and gives the file that the browser saved."""

    def download(label):
        page.get_by_text("Export").press("Enter")
        if browser.browser_type.name == "chromium":
            with page.expect_download() as started:
                page.get_by_label(label).press("Enter")
            path = downloads / started.value.suggested_filename
            started.value.save_as(path)
            return path
        # Playwright hears nothing of Firefox's downloads.
        before = set(downloads.iterdir())
        page.get_by_label(label).press("Enter")
        for _ in range(200):
            saved = [path for path in set(downloads.glob("*.py")) - before if path.stat().st_size]
            if saved:
                return saved[0]
            time.sleep(0.1)
        pytest.fail("nothing was downloaded")

    return download
