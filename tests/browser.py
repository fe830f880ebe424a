"""Chromium for tests and pictures. It is found on PATH, or named by HARNESS_CHROMIUM."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")  # the first is the quickest
OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    found = map(shutil.which, [os.environ.get("HARNESS_CHROMIUM", ""), *PROGRAMS])
    if not (executable := next(filter(None, found), None)):
        pytest.skip("Chromium is not on PATH. Install it, or set HARNESS_CHROMIUM.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=OFFLINE_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def opened(path, **options):
    """A page from a file, which must raise no error and ask the network for nothing.

    Playwright holds this thread's event loop, so make the runs first.
    """
    with chromium() as browser:
        page, problems = browser.new_page(**options), []
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or problems.append(request.url))
        page.goto(path.absolute().as_uri())
        yield page
        assert not problems
