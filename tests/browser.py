"""Headless Chromium, for the pages that plantwatch writes."""

import shutil
from contextlib import contextmanager

from servers import unavailable

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        unavailable("chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)
        yield browser
        browser.close()


@contextmanager
def opened(browser, path):
    """A page from a file. It must make no request and raise no error, dialog or policy warning."""
    context = browser.new_context(offline=True, viewport={"width": 1240, "height": 900})
    page, faults = context.new_page(), []
    page.on("request", lambda r: r.url.startswith(path.as_uri()) or faults.append(r.url))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda message: faults.append(message.text))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    try:
        page.goto(path.as_uri())
        yield page
    finally:
        context.close()
    assert faults == []
