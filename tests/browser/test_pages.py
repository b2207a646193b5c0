"""A purchaser uses every page in a real Chromium, by clicking alone. Screenshots are left in the test's folder."""

import json
from urllib.parse import parse_qs, urlsplit

import openpyxl
import pytest
import yaml
from playwright.sync_api import expect

from ingestion_assets.demo.registry import Row, write_upd
from ingestion_assets.marking.deliveries.scan import read_scan
from ingestion_assets.operations.problems.review import review_problems
from tests.marking.test_deliveries import verify
from tests.support.browser import open_browser, open_page
from tests.support.codes import RETIRED, make_box, make_codes, pack
from tests.support.pages import open_site
from tests.support.shops import open_shop, refresh

pytestmark = pytest.mark.browser

MARKUP = "<script>alert(1)</script><img src=x>"
SKU = "ВА/47#1?50%"
BREAKER = {"brand": "Nexa", "article": "BA47-29", "title": "Выключатель автоматический 16 А", "stock": 40}
USERS = {"anna": {"password": "hers"}, "oleg": {"password": "his", "role": "operator"}}
ROUTES = (
    *("/", "/metrics", "/products", "/products?q=BA4729", "/products/beta/beta0", "/sources", "/sources/alpha"),
    *("/sources/alpha/changes.xlsx", "/quote", "/deliveries", "/deliveries/1", "/deliveries/1/report.xlsx", "/codes"),
)


def fill_database(project, codes):
    good, retired, *packed = make_codes(4)
    codes.states |= {retired: RETIRED, make_box(1): pack(packed)}
    upd = write_upd([Row(MARKUP, 2, [good, retired]), Row("Лампа", 2, boxes=[make_box(1)])])
    (project.folder / "scan.txt").write_text(f"{good}\n{make_box(1)}\n")
    verify(codes, upd)
    verify(codes, upd, scan=read_scan(project.folder / "scan.txt", codes.marking.settings, None, None))
    codes.load("codes.txt", f"{good}\n{MARKUP}\n")
    marking = yaml.safe_load(project.config_path.read_text())["marking"]
    project.configure(marking=marking, web={"users": USERS}, ui_url="https://ui.example")
    open_shop(
        project,
        "beta",
        BREAKER | {"price": 520, "title": MARKUP},
        {"art": MARKUP, "price": MARKUP},
        *[{"stock": 5}] * 9,
    )
    for price in (480, 500, 5):
        open_shop(project, "alpha", BREAKER | {"art": SKU, "price": price}, *[{"price": price, "title": MARKUP}] * 4)
    refresh(project)
    review_problems(project.engine, project.config)


class Purchaser:
    def __init__(self, page, folder, width):
        self.page, self.folder, self.width = page, folder, width
        page.set_viewport_size({"width": width, "height": 800})

    def click(self, name):
        self.page.get_by_role("link", name=name).first.click()

    def search(self, text):
        self.page.get_by_role("searchbox").fill(text)
        self.page.get_by_role("button", name="Search").click()

    def see(self, picture, *texts):
        for text in texts:
            expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible(timeout=20_000)
        self.page.screenshot(path=self.folder / f"{picture} at {self.width}.png", full_page=True)
        assert self.page.locator("script, img").count() == 0
        assert self.page.evaluate("document.documentElement.scrollWidth") == self.width, picture

    def download(self, name):
        with self.page.expect_download() as started:
            self.click(name)
        started.value.save_as(path := self.folder / started.value.suggested_filename)
        return openpyxl.load_workbook(path)


def test_every_page_at_both_widths_and_in_each_role(project, codes):
    """One test, as it needs one database, one server and one browser."""
    fill_database(project, codes)
    with open_site() as site:
        url = str(site.base_url)
        with open_browser(base_url=url, http_credentials={"username": "oleg", "password": "his"}) as page:
            page.set_default_timeout(30_000)
            requested = set()
            page.on("request", lambda request: requested.add(urlsplit(request.url).netloc))
            for width in (1280, 360):
                page.goto("/")
                for use in (look_at_a_hold, look_at_a_product, quote_a_list, look_at_a_delivery):
                    use(Purchaser(page, project.folder, width))
            assert requested - {""} == {urlsplit(url).netloc}
            try_each_role(page.context.browser, url, project.folder)


def look_at_a_hold(user):
    user.see("status", "alpha has 5 held changes")
    user.click("See the data")
    expect(user.page.get_by_role("heading", name="Held changes", exact=True)).to_be_in_viewport()
    user.see("held", "÷100", MARKUP, "Prices and stock, in each sweep", "+4.17%")
    for verb in ("approve", "reject"):
        link = urlsplit(user.page.get_by_role("link", name=f"{verb}…").get_attribute("href"))
        config = json.loads(parse_qs(link.query)["config"][0])
        assert config == {"ops": {f"{verb}_changes": {"config": {"source": "alpha", "hold": 1}}}}
    assert user.download("Download the workbook")["Raised"].max_row == 6
    user.page.get_by_label("From").fill("2020-01-01")
    user.page.get_by_label("To", exact=True).fill("2020-01-31")
    user.page.get_by_role("button", name="Show").click()
    expect(user.page.get_by_text("No prices raised from 2020-01-01 to 2020-01-31.")).to_be_visible()


def look_at_a_product(user):
    user.click(SKU)
    user.see("product", "A newer value is held.", "520.00 RUB", "cheapest", "Listed price, RUB per piece", MARKUP)
    user.click("beta")
    user.page.get_by_text("As it was sent").click()
    user.see("quarantine", MARKUP, "Nothing is held.")
    user.click(MARKUP)
    user.see("odd product", "No price")
    user.search("выключатель")
    user.see("search", "These are the most like it")
    user.search("ba 4729")
    user.see("found", "Why these match")
    user.click("Sources")
    user.see("sources", "quarantine", "held")


def quote_a_list(user):
    user.click("Quote")
    user.page.get_by_role("button", name="Quote").click()
    user.see("no list", "Choose a file")
    order = f"article;name;quantity\nBA47-29;;3\nBA47-92;Выключатель автоматический;1\nnone;{MARKUP};1\n"
    user.page.get_by_label("A workbook").set_input_files(
        {"name": "заказ.csv", "mimeType": "", "buffer": order.encode()}
    )
    user.page.get_by_role("button", name="Quote").click()
    user.see("quote", "Total: 1560.00 RUB with VAT, for 1 of 3 lines.", "Perhaps", MARKUP)
    assert 1560 in [cell.value for cell in user.download("Download the workbook")["Quote"][2]]
    user.page.get_by_label("Or type").fill("beta/beta2 2")
    user.page.get_by_role("button", name="Quote").click()
    user.click("beta/beta2")
    user.see("lone product", "No other supplier's product matches it.")


def look_at_a_delivery(user):
    user.click("Deliveries")
    user.see("deliveries", "did not pass")
    user.click("UPD")
    user.see("delivery", "Against the scan", "RETIRED", MARKUP, "Every verification")
    assert "Differences" in user.download("Download the report")
    user.page.get_by_role("link", name="UTC").last.click()
    user.see("earlier delivery", "This is an earlier verification.")
    user.click(make_box(1))
    user.see("box", "It holds 2 codes", "Brought by")
    user.click("Codes")
    user.see("codes", MARKUP)
    user.search(make_codes(2)[1])
    user.see("code", "RETIRED", "Last verdict")
    user.search(MARKUP)
    user.see("no code", "That is")


def try_each_role(browser, url, folder):
    for name, password, status in (
        (None, None, 401),
        ("anna", "his", 401),
        ("oleg", "his", 200),
        ("anna", "hers", 200),
    ):
        page = open_page(browser, base_url=url, http_credentials=name and {"username": name, "password": password})
        assert {path: page.request.get(path).status for path in ROUTES} == dict.fromkeys(ROUTES, status)
        assert page.request.post("/quote", form={"lines": "beta0"}).status == status
        assert [page.request.get(path).status for path in ("/healthz", "/readyz")].count(401) == 0
    for path in ROUTES:
        assert path.endswith((".xlsx", "metrics")) or page.goto(path).status == 200
    for path in ("/", "/sources/alpha", "/deliveries/1"):
        page.goto(path)
        Purchaser(page, folder, 1280).see(f"viewer {path.replace('/', ' ')}", "in Dagster, for operators only")
        assert page.locator("a[href*='ui.example']").count() == 0
