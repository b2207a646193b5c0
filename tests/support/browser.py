"""A real Chromium that reaches this machine alone."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright


@contextmanager
def open_browser(**options):
    chromium = shutil.which("chromium")
    assert chromium, "Install Chromium: these tests look for `chromium` on PATH."
    with sync_playwright() as playwright:
        expect.set_options(90_000)
        yield open_page(playwright.chromium.launch(executable_path=chromium), **options)


def open_page(browser, **options):
    page = browser.new_page(viewport={"width": 1280, "height": 800}, **options)
    page.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), lambda route: route.abort())
    page.set_default_timeout(90_000)
    return page
