"""Four failures, followed from their alerts to their recoveries in a real Chromium, with no terminal."""

import re

import pytest
import yaml
from playwright.sync_api import expect

from tests.support.browser import open_browser
from tests.support.codes import make_codes
from tests.support.project import INGEST, YEARLY_CRON, wait_for
from tests.support.supplier import Answer, make_records, make_skus
from tests.support.ui import find_free_port, run_ui

pytestmark = pytest.mark.browser

PATIENCE_SECONDS = 300
HOSTILE = "Сервис [pay](http://evil.example) <img src=x> **now**"


class Shift:
    """The person on call. Screenshots of what they see are left in the test's folder."""

    def __init__(self, page, webhook, folder):
        self.page, self.webhook, self.folder = page, webhook, folder

    def await_message(self, title):
        found = wait_for(lambda: [m for m in self.webhook.messages if title in m["title"]], PATIENCE_SECONDS)
        return re.findall(r"http://127\.0\.0\.1:\S+", found[0]["message"])

    def see(self, text, picture=None):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()
        if picture:
            self.page.screenshot(path=self.folder / f"{picture}.png", full_page=True)

    def follow_alert(self, title, text, picture):
        self.page.goto(next(link for link in self.await_message(title) if "checkDetail" in link))
        self.see(text, picture)

    def launch_from_check(self, job):
        link = self.page.get_by_role("link", name=f"Open {job} in the Launchpad").first
        expect(link).to_be_in_viewport(ratio=1)
        self.page.goto(link.get_attribute("href"))
        expect(self.page.get_by_role("button", name="Launch run")).to_be_enabled()
        self.see("Launch run", f"launchpad of {job}")
        self.page.get_by_role("button", name="Launch run").click()
        expect(self.page).to_have_url(re.compile("/runs/"))


def test_from_alert_to_recovery(project, supplier, codes, webhook):
    codes.configure(drop_folder="drop", drop_settle_seconds=0)
    project.configure(marking=yaml.safe_load(project.config_path.read_text())["marking"], ui_url=None)
    project.declare("cables", catalog={"path": "/cables"})
    project.declare("lamps", catalog={"cron": YEARLY_CRON, "path": "/lamps"})
    listed = {"/cables": make_skus(100), "/lamps": None}
    supplier.answer = lambda request: (
        Answer({"error": HOSTILE}, 503)
        if listed[request.path] is None
        else {"items": make_records(listed[request.path] * (request.page == 1))}
    )
    project.sweep(source="cables")
    listed["/cables"] = make_skus(3)
    project.sweep(source="cables")
    codes.add(make_codes(300))
    codes.registry.outage_status = 503
    (project.folder / "drop").mkdir()
    dropped = project.folder / "drop" / "поставка.txt"
    dropped.write_text("not a code\n")

    port = find_free_port()
    with run_ui(INGEST, "up", "--health-port", str(port)), open_browser() as page:
        shift = Shift(page, webhook, project.folder)
        wait_for(lambda: project.sql("SELECT 1 FROM problems WHERE kind = 'failing'"), PATIENCE_SECONDS)
        project.sql("UPDATE partition SET watched_since = watched_since - interval '400 days'")

        shift.follow_alert("lamps/catalog/default is stale", HOSTILE, "supplier outage")
        assert page.locator("a", has_text="evil.example").count() == 0
        shift.follow_alert("could not be imported", re.compile("поставка.txt.*line 1"), "bad file")
        status_url = shift.await_message("cannot be checked")[-1]
        look_at_the_status_page(shift, status_url, "4 open problems")

        listed["/lamps"] = ["A"]
        dropped.write_text(make_codes(1, 1000)[0])
        shift.follow_alert("has 97 held changes", "97 of 100 products are missing", "mass deletion")
        shift.launch_from_check("approve_changes")
        shift.follow_alert("cannot be checked", "Сервис недоступен", "registry outage")
        codes.registry.outage_status = None
        shift.launch_from_check("retry_failed_codes")

        shift.follow_alert("of cables were approved", "No missing row is held.", "mass deletion, recovered")
        shift.follow_alert("being checked again", "No run has failed", "registry outage, recovered")
        shift.follow_alert("has been seen to", "No dropped file is waiting", "bad file, recovered")
        shift.follow_alert("is fresh again", "Nothing is stale.", "supplier outage, recovered")
        look_at_the_status_page(shift, status_url, "Nothing is wrong")
        page.get_by_role("row", name="lamps/catalog/default").get_by_role("link", name="asset").click()
        shift.see("The sweep is complete", "partition")
    assert sorted(title.partition(":")[0] for title in webhook.titles) == ["Alert"] * 4 + ["Recovered"] * 4
    assert project.column("SELECT count(*) FROM products WHERE source = 'cables' AND is_active") == [3]


def look_at_the_status_page(shift, url, verdict):
    for width in (390, 1280):
        shift.page.set_viewport_size({"width": width, "height": 800})
        shift.page.goto(url)
        shift.see(verdict, f"{verdict} at {width}")
        assert shift.page.locator("html").bounding_box()["width"] == width
        assert shift.page.evaluate("document.documentElement.scrollWidth") == width
