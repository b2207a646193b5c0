"""What an engineer does in the UI, in a real Chromium. `make test-browser` runs it."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.project import INGEST, YEARLY_CRON, wait_for
from tests.support.supplier import Answer, make_records
from tests.support.ui import run_ui

pytestmark = pytest.mark.browser

YEARLY = {"cron": YEARLY_CRON}
PATIENCE_MS = 300_000


@pytest.fixture
def page(project, supplier):
    keys = {"moscow": {"token": "key-moscow"}, "ural": {"token": "key-ural"}}
    project.declare(catalog=YEARLY, auth={"type": "query", "name": "key"}, credentials=keys)
    supplier.answer = lambda request: (
        Answer(status=503)
        if request.params["key"] == "key-ural"
        else {"items": make_records("AB" * (request.page == 1))}
    )
    chromium = shutil.which("chromium")
    assert chromium, "Install Chromium: these tests look for `chromium` on PATH."
    with run_ui(INGEST, "up") as ui, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(base_url=f"http://127.0.0.1:{ui.port}", viewport={"width": 1500, "height": 1000})
        page.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), lambda route: route.abort())
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(PATIENCE_MS)
        yield page
        page.screenshot(path=project.folder / "last.png")


def test_a_shift_on_call(project, page):
    """One test, as the UI takes long to start."""
    browse_assets(page)
    materialize_a_partition(project, page)
    see_which_partition_is_stale(project, page)
    pause_the_source(project, page)


def browse_assets(page):
    page.goto("/assets")
    for name in ("offers", "price_changes"):
        expect(page.get_by_text(name, exact=True).first).to_be_visible()
    page.locator('a[href^="/assets/acme/commerce"]').first.click()
    expect(page).to_have_url(re.compile("/assets/acme/commerce"))
    expect(page.get_by_text("prices.price_type", exact=True).first).to_be_visible()


def materialize_a_partition(project, page):
    page.get_by_role("button", name="Materialize").first.click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_text("Select a partition").click()
    page.get_by_text("moscow", exact=True).filter(visible=True).last.click()
    page.get_by_role("button", name="Launch 1 run").click()
    swept = "SELECT credential, state FROM sweeps WHERE kind = 'commerce'"
    wait_for(lambda: project.sql(swept) == [("moscow", "complete")])


def see_which_partition_is_stale(project, page):
    wait_for(lambda: project.sql("SELECT 1 FROM sweeps WHERE kind = 'catalog' AND state = 'complete'"))
    project.sql("UPDATE partition SET watched_since = watched_since - interval '400 days'")
    page.goto("/assets/acme/catalog?view=checks&checkDetail=freshness")
    expect(page.get_by_text(re.compile(r"acme/catalog/ural is stale. It is \d+ \w+ late")).first).to_be_visible()
    expect(page.get_by_text("Failed", exact=True).first).to_be_visible()


def pause_the_source(project, page):
    page.goto("/locations/supplier_ingestion/jobs/pause_source/playground")
    page.locator(".CodeMirror").first.click()
    page.keyboard.press("Control+A")
    page.keyboard.insert_text("ops: {pause_source: {config: {source: acme}}}")
    page.get_by_role("button", name="Launch run").click()
    expect(page.get_by_text("Paused acme.").first).to_be_visible()
    assert project.sql("SELECT subject, is_paused FROM pause") == [("acme", True)]
