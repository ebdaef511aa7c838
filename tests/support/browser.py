"""Real Chromium, for the dashboard's tests."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

# The last leaves the browser no name to look up, so that it can reach only the test's own server.
OFFLINE = [
    *["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
    *["--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
]
PHONE = {"width": 360, "height": 700}


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "These tests need Chromium on the PATH."
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@contextmanager
def strict_page(browser, **options):
    """Any script error, breach of the content policy or request for another site fails the test."""
    page, faults = browser.new_page(**options), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
    page.on(
        "request",
        lambda sent: re.match(r"http://127.0.0.1:\d+/(?!.*planted)", sent.url) or faults.append(sent),
    )
    yield page
    page.close()
    assert not faults


def sign_in(page, api):
    page.goto(f"{api.url}/?token={api.token}")
    expect(page.get_by_role("heading", name="Team")).to_be_visible()
    return page


def visit(page, job):
    page.goto(page.url.partition("#")[0] + "#" + job.removeprefix("/v1"))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_tab(page, name):
    page.get_by_label("This job").get_by_role("link", name=name).click()
    expect(page.locator(".tabs [aria-current=true]")).to_contain_text(name)
