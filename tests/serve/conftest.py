from threading import Thread

import pytest
from playwright.sync_api import sync_playwright

from derive.serve.server import Server

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
# A test may not read the clipboard in every browser.
WATCH_CLIPBOARD = "if (navigator.clipboard) navigator.clipboard.writeText = async (text) => { window.copied = text; }"


@pytest.fixture(scope="session")
def server():
    """The real server, on a free port of loopback. The tests send requests to it alone."""
    with Server(0) as server:
        Thread(target=server.run, daemon=True).start()
        yield server
        server.stop()


@pytest.fixture(scope="module")
def browser(need, pytestconfig):
    with sync_playwright() as playwright:
        if pytestconfig.getoption("page_browser") == "firefox":
            # This channel drives an ordinary Firefox, through WebDriver BiDi.
            launched = playwright.firefox.launch(channel="moz-firefox", executable_path=need("firefox"))
        else:
            launched = playwright.chromium.launch(executable_path=need("chromium"), args=QUIET)
        with launched:
            yield launched


@pytest.fixture
def visit(browser, server):
    """Opens a tab, in which the page must cause no error, break none of its policy, and ask no other server."""
    complaints = []
    with browser.new_context() as context:
        context.add_init_script(WATCH_CLIPBOARD)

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
