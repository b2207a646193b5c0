"""Discounts, exchange rates and links."""

from datetime import UTC, date, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from xlsxwriter import Workbook

from ingestion_assets.offers.history import recall_offers
from ingestion_assets.offers.refresh import list_warnings
from ingestion_assets.offers.tables import read_discounts
from resources.errors import ConfigError
from tests.support.shops import list_cheapest, list_matches, open_shop, refresh, stock_shop

GOOD = {"brand": "IEK", "article": "MVA20"}


def test_most_specific_discount_applies_and_an_idle_one_is_reported(project):
    rules = [
        {"percent": 5},
        {"percent": 25, "brand": "iek"},
        {"percent": 30, "attribute": {"ценовая группа": "а1"}},
        {"percent": 40, "article_prefix": "ckk-"},
        {"percent": 90, "brand": "IEK", "to": "31.12.2019"},
        {"percent": 50, "brand": "Legrnad"},
    ]
    goods = [GOOD, {"brand": "IEK (ИЭК)"}, {"Ценовая группа": "A1"}, {"article": "CKK-1"}, {"article": "CKK1"}]
    open_shop(project, "a", *(good | {"price": 100} for good in goods), settings={"discounts": rules})
    stock_shop(project, "b", GOOD | {"price": 90})
    found = project.sql("SELECT amount, list_amount, discount_percent FROM offers WHERE source = 'a' ORDER BY sku")
    assert found == [(100 - percent, 100, percent) for percent in (25, 25, 30, 40, 5)]
    assert (list_cheapest(project), project.column("SELECT max(amount) FROM prices")) == (["a0"], [100])
    assert list_warnings(project.engine, project.config) == [
        "a: these discounts fit no product's list price: discounts.5."
    ]


def test_offers_follow_the_purchasers_table_and_are_in_doubt_without_it(project):
    table = project.folder / "discounts.csv"
    table.write_text("Скидки 2027\n\nБренд;Скидка, %;Примечание\nIEK;12,5%;по договору\n;;\n", encoding="cp1251")
    stock_shop(project, "a", GOOD | {"price": 100}, settings={"discounts": table.name})
    assert project.sql("SELECT unit_price, standing FROM offers") == [(Decimal("87.5"), "sound")]
    table.unlink()
    refresh(project)
    assert project.column("SELECT doubt FROM offers") == ["its discounts cannot be read"]
    assert "discounts.csv cannot be read" in list_warnings(project.engine, project.config)[0]


def test_workbook_with_formatted_percentages_and_dates(tmp_path):
    with Workbook(path := tmp_path / "discounts.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(1, 0, ["Поставщик", "Ценовая группа", "Скидка", "Действует с", "По"])
        sheet.write_row(2, 0, ["Acme", "A1", None, None, "31.12.2027"])
        sheet.write(2, 2, 0.25, book.add_format({"num_format": "0%"}))
        sheet.write_datetime(2, 3, date(2027, 1, 1), book.add_format({"num_format": "dd.mm.yyyy"}))
        sheet.write_row(3, 0, ["Other", "A1", 10])
    (rule,) = read_discounts(path, "acme").values()
    assert (rule.percent, rule.attribute) == (25, {"Ценовая группа": "A1"})
    assert (rule.first_day, rule.last_day) == (date(2027, 1, 1), date(2027, 12, 31))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("brand,percent\nIEK,0.25\n", "row 2: the discount 0.25 may be a share"),
        ("brand,percent\nIEK,125\n", "row 2: percent"),
        ("brand,percent,to\nIEK,5,03/04/27\n", "is not a date"),
        ("brand,price\nIEK,5\n", "no column `percent`"),
        ("Бренд,Скидка 2026,Скидка 2027\nIEK,5,9\n", "two columns give its `percent`"),
    ],
)
def test_mistakes_in_a_table_are_named(tmp_path, content, message):
    (path := tmp_path / "discounts.csv").write_text(content)
    with pytest.raises(ConfigError, match=message):
        read_discounts(path, "acme")


def test_rates_are_kept_by_date_and_an_old_one_is_a_doubt(project):
    project.configure(offers={"currency": "RUB", "exchange_rates": {"EUR": 98.5}})
    stock_shop(project, "a", GOOD | {"price": 1}, currency="EUR")
    before = datetime.now(UTC)
    refresh(project, currency="RUB", exchange_rates={"EUR": 110})
    assert project.sql("SELECT unit_price, standing FROM offers") == [(110, "sound")]
    with project.engine.begin() as connection:
        recall_offers(connection, before)
        assert connection.exec_driver_sql("SELECT unit_price FROM pg_temp.offers").scalar() == Decimal("98.5")
    refresh(project, currency="RUB", exchange_rates={"EUR": {"2020-01-01": 70, "2130-01-01": 1}})
    assert project.sql("SELECT unit_price, doubt FROM offers") == [
        (70, "the exchange rate for EUR is old, from 2020-01-01")
    ]
    refresh(project, currency="RUB")
    assert project.column("SELECT unit_price FROM offers") == [None]


def test_rates_are_fetched_once_a_day_and_a_failure_is_told(project):
    today, asked = datetime.now(UTC), []
    document = (
        f'<?xml version="1.0" encoding="windows-1251"?><ValCurs Date="{today:%d.%m.%Y}" name="Foreign Currency Market">'
        '<Valute ID="R01335"><NumCode>398</NumCode><CharCode>KZT</CharCode><Nominal>100</Nominal><Name>Тенге</Name>'
        "<Value>16,5000</Value></Valute></ValCurs>"
    )

    class Bank(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(document.encode("cp1251") if self.path.startswith("/daily") else b"<html/>")

    with HTTPServer(("127.0.0.1", 0), Bank) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        project.configure(offers={"currency": "RUB", "exchange_rates": "cbr", "rates_url": f"{url}/daily"})
        stock_shop(project, "a", GOOD | {"price": 1000}, currency="KZT"), refresh(project)
        assert asked == [f"/daily?date_req={today:%d%%2F%m%%2F%Y}"]
        refresh(project, currency="RUB", exchange_rates="cbr", rates_url=f"{url}/broken")
        server.shutdown()
    assert project.sql("SELECT unit_price, standing FROM offers") == [(165, "sound")]
    assert "not the Bank of Russia's daily XML" in list_warnings(project.engine, project.config)[0]


def test_links_may_be_kept_in_a_table(project):
    open_shop(project, "a", {}, GOOD, kinds=["catalog"]), open_shop(project, "b", {}, GOOD, kinds=["catalog"])
    table = project.folder / "links.csv"
    for content in (
        "link;one;other;note\nSame;a/a0;b/b0;1/2\n\ndifferent;a/a1;b/b1\n",
        "same,a/a0,b/b0\ndifferent,a/a1,b/b1",
    ):
        table.write_text(content)
        refresh(project, links=table.name)
        assert (list_matches(project), list_warnings(project.engine, project.config)) == ([["a0", "b0"]], [])
    table.write_text("maybe;a/a0;b/b0\n")
    refresh(project)
    assert list_matches(project) == [["a0", "b0"]]
    assert "row 1 is no link" in list_warnings(project.engine, project.config)[0]


def test_brand_that_is_merged_over_its_groups_holds_for_each(tmp_path):
    with Workbook(path := tmp_path / "discounts.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["Бренд", "Группа", "Скидка"], ["", "A1", 20], ["", "B2", 30]]):
            sheet.write_row(number, 0, row)
        sheet.merge_range("A2:A3", "IEK")
    assert [(rule.brand, rule.percent) for rule in read_discounts(path, "acme").values()] == [("IEK", 20), ("IEK", 30)]


@pytest.mark.parametrize(
    ("number", "shown_as", "percent"),
    [(0.5, "0%", 50), (0.005, "0.0%", "0.5"), (1.5, "0.0", "1.5"), (0.5, "General", None), (0.5, '0.0"%"', "0.5")],
)
def test_fraction_in_a_workbook_is_a_share_only_if_it_is_shown_as_a_percentage(tmp_path, number, shown_as, percent):
    with Workbook(path := tmp_path / "discounts.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["Бренд", "IEK"])
        sheet.write_column(0, 1, ["Скидка, %", number], book.add_format({"num_format": shown_as}))
    if percent:
        assert [rule.percent for rule in read_discounts(path, "acme").values()] == [Decimal(percent)]
    else:
        with pytest.raises(ConfigError, match="may be a share or a percentage"):
            read_discounts(path, "acme")
