"""What a user does on the page."""

from urllib.parse import urlencode

from playwright.sync_api import expect

DECLARED = '"""Quadratic form"""\nA: matrix(n, n)\nx: vector(n)\n'
LOSS = "L = x.T @ A @ x\nminimize L over x\n"

expect.set_options(timeout=60_000)


def settled(page):
    expect(page.locator("#answer")).to_have_attribute("aria-busy", "false")
    return page


def result(page):
    return settled(page).locator("#result .boxed .copy").first.get_attribute("data-latex")


def clipboard(page):
    expect(page.locator("#toast")).to_have_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def switch_to(page, kind):
    page.locator(f"[name=kind][value={kind}]").check()


def follow(page, **fields):
    """Opens a link in this tab."""
    page.evaluate("(fields) => { location.hash = fields; }", urlencode(fields))
    expect(page.locator("#text")).to_have_value(fields["text"])


def earlier(page):
    return settled(page).locator("#drafts option").all_text_contents()


def open_earlier(page, words):
    option = settled(page).locator("#drafts option", has_text=words)
    page.locator("#examples").select_option(option.get_attribute("value"))
