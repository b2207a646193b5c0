"""A product's page, and `ingest show`, which says the same."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from typer.testing import CliRunner

from ingestion_assets.cli.main import app
from ingestion_assets.offers import comparison
from ingestion_assets.offers.comparison import read_comparison
from ingestion_assets.operations.links import to_product
from ingestion_assets.web.charts import draw_steps
from resources.errors import ConfigError
from tests.support.pages import open_site, read_text
from tests.support.shops import open_shop, refresh, stock_shop

CABLE = {"brand": "Nexa", "article": "NYM-3X1", "title": "Кабель силовой медный", "unit": "м"}


def show(*arguments):
    return CliRunner().invoke(app, ["show", *arguments], catch_exceptions=False).stdout


def test_the_page_and_the_command_work_out_each_unit_price(project):
    project.configure(offers={"currency": "RUB", "vat_rate": 20, "exchange_rates": {"EUR": 90}})
    open_shop(project, "a", CABLE | {"price": 100, "stock": 7})
    terms = {"currency": "EUR", "vat_included": False, "settings": {"discounts": [{"percent": 25}]}}
    open_shop(project, "b", CABLE | {"price": 1000, "unit": "км"}, **terms)
    stock_shop(project, "c", CABLE | {"brand": "Other"})
    with open_site() as site:
        page, found = read_text(site.get("/products/a/a0").text), read_text(site.get("/products?q=nym 3x1").text)
        assert "Alike, but kept apart" in site.get("/products/c/c0").text
        assert "These are the most like it" in site.get("/products?q=кабель медный").text
    assert "Several products have that code" in found
    printed = " ".join(show("a/a0").replace(":", "").split())
    for text in (page, printed):
        assert text.index("81.00 RUB per metre, with VAT") < text.index("100.00 RUB per metre, with VAT")
        assert "per км, without VAT 1,000.00 EUR Our discount -25% VAT +20% EUR rate of" in text
        assert "× 90 Units (metre) in that price ÷ 1,000" in text
        assert "Stock 7 м" in text
        assert "They are one product by" in text
        assert "c/c0" in text
    assert "b cheapest sound" in page
    assert show("NYM3X1").count("Кабель силовой медный\n") == 5
    assert "a/a0: Nexa Кабель" in show("кабель медный")
    with pytest.raises(ConfigError, match="No product is like"):
        show("zzzz")


def test_any_sku_has_an_address(project):
    skus = ["A/B", "/lead", "trail/", "a//b", "A#1?x=2", "50%", "%2F", "Щит 1+1", "..", "a/../b", "a\\b"]
    stock_shop(project, "a", *({"art": sku, "title": f"Number {n}."} for n, sku in enumerate(skus)))
    with open_site() as site:
        for number, sku in enumerate(skus):
            assert f"<h1>Number {number}.</h1>" in site.get(to_product("a", sku)).text, sku


def test_history_adds_up_warehouses_parts_currencies_and_says_where_it_is_cut(project, monkeypatch):
    fields = {"sku": "art", "price": "price", "warehouse": "w", "quantity": "q"}
    for price, north, currency in ((10, 1, "RUB"), (12, 1, "RUB"), (12, 5, "RUB"), (3, 5, "EUR")):
        lots = [{"w": "north", "q": north}, {"w": "south", "q": 2}]
        stock_shop(project, "a", {"price": price, "lots": lots}, fields=fields, stock_records="lots", currency=currency)

    def list_values():
        found = read_comparison(project.engine, "a", "a0")
        traced = found.trace_prices() | found.trace_stock()
        return found.is_cut, {title: [value for _, value in series["a"][:-1]] for title, series in traced.items()}

    roubles, euros = (f"Listed price, {currency} per piece, with VAT" for currency in ("RUB", "EUR"))
    assert list_values() == (False, {roubles: [10, 12, None], euros: [3], "Stock, piece": [3, 7]})
    monkeypatch.setattr(comparison, "MOST_STATES", 3)
    assert list_values() == (True, {roubles: [12, None], euros: [3], "Stock, piece": [7]})


def test_a_retired_product_keeps_its_history_and_each_credential_has_its_offer(project):
    project.declare(credentials={"north": {}, "south": {}})
    for credential, skus in (("north", "ABCDEFGHIJ"), ("south", "ABCDEFGHIJ"), *[("south", "BCDEFGHIJ")] * 2):
        project.supplier.serve([{"art": sku, "price": len(credential) + ord(credential[0])} for sku in skus])
        for kind in ("catalog", "commerce"):
            project.sweep(kind, credential=credential)
    refresh(project)
    with open_site() as site:
        text = read_text(site.get("/products/acme/A").text)
    assert "acme (north) sound 115.00" in text
    assert "acme (south) retired No price The supplier has not listed it since" in text
    assert "acme (south), base: 120 from" in text


@pytest.mark.parametrize(
    ("values", "labels", "heights"),
    [
        (["10", "30"], ["10", "15", "20", "25", "30"], [100, 0]),
        (["100"], ["90", "95", "100", "105", "110"], [50]),
        (["0"], ["0", "0.5", "1"], [100]),
        (["-2", "0.0000001"], ["-2", "-1", "0", "1"], [100, 33.33]),
    ],
)
def test_a_chart_has_round_ticks_around_its_values(values, labels, heights):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    steps = [(start + timedelta(days=n), value) for n, value in enumerate([*map(Decimal, values), None])]
    chart = draw_steps("Price", {"a": steps}, {"a": "series-0"}, UTC)
    assert [label for _, label in chart.grid] == labels
    assert [line.y1 for line in chart.lines if line.title] == heights
    assert (chart.lines[0].x1, chart.lines[-1].x2) == (0, 100)
