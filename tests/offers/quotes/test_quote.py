import csv
from pathlib import Path

import openpyxl
import pytest

from ingestion_assets.cli.quote import quote_file
from resources.errors import ConfigError

CATALOG = {field: field for field in ("sku", "name", "brand", "article", "barcode", "unit", "pack_size")}
COMMERCE = {field: field for field in ("sku", "price", "price_type", "min_quantity", "order_multiple", "quantity")}
USUAL = {"brand": "Acme", "unit": "шт", "price": 10, "price_type": "base", "quantity": 10_000}


def open_shop(project, name, *records, **commerce):
    commerce = {"fields": COMMERCE, "currency": "RUB", "vat_included": True} | commerce
    project.declare(name, {"fields": CATALOG}, commerce)
    project.supplier.serve([USUAL | {"sku": f"{name}:{record.get('article')}"} | record for record in records])
    project.sweep("catalog", name), project.sweep("commerce", name)


def quote(text, columns):
    Path("list.txt").write_text(text, encoding="utf-8")
    quote_file(Path("list.txt"), Path("quote.csv"))
    with Path("quote.csv").open(encoding="utf-8", newline="") as file:
        return [tuple(row[column] for column in columns.split()) for row in csv.DictReader(file)]


@pytest.mark.slow
def test_cheapest_supplier_that_has_enough_wins(project):
    stocks = {"out": 0, "few": 5, "over": ">100", "plenty": "Много", "silent": None, "twice": 30}
    open_shop(project, "low", *({"article": key, "price": 900, "quantity": stock} for key, stock in stocks.items()))
    open_shop(project, "mid", *({"article": key, "price": 950, "quantity": 40} for key in stocks))
    open_shop(project, "top", {"article": "out", "price": 990})
    cases = {
        "out 20": ("mid", "19000.00", "top", "ok", ""),
        "few 5": ("low", "4500.00", "mid", "ok", ""),
        "few 41": ("", "", "", "short of stock", "mid has 40 of 41, at 950; low has none"),
        "over 101": ("low", "90900.00", "", "check", "it promises only 100"),
        "plenty 20": ("mid", "19000.00", "", "check", "low would cost 18000.00, but it does not say how much"),
        "silent 50": ("low", "45000.00", "", "check", "its stock is not known"),
        "twice 20": ("low", "18000.00", "mid", "ok", ""),
        "twice 11": ("mid", "10450.00", "", "ok", "Earlier lines take"),
    }
    check(cases, "source total runner_up status note")
    assert quote("over 100", "source status") == [("low", "ok")]


def check(cases, columns):
    """The last column need only hold what is expected."""
    for (line, (*expected, part)), (*given, note) in zip(cases.items(), quote("\n".join(cases), columns), strict=True):
        assert given == expected, (line, note)
        assert part in note if part else not note, line


def test_breaks_multiples_and_packs_decide_the_total(project):
    tiers = [{"article": "tier", "min_quantity": start, "price": price} for start, price in ((1, 18), (100, 15))]
    open_shop(
        project,
        "bulk",
        *tiers,
        *(tier | {"article": "both", "order_multiple": 50} for tier in tiers),
        {"article": "step", "price": 8, "order_multiple": 100},
        {"article": "least", "price": 8, "min_quantity": 50},
        {"article": "types", "price": 8, "min_quantity": 50, "price_type": "wholesale"},
        {"article": "types", "price": 9},
        {"article": "pack", "price": 100, "unit": "уп", "pack_size": 12, "quantity": 20},
        {"article": "cable", "price": 60_000, "unit": "км", "quantity": 3},
    )
    articles = ("step", "least", "types", "pack")
    open_shop(project, "shop", *({"article": a} for a in articles), {"article": "cable", "price": 80, "unit": "м"})
    more = "Earlier lines"
    cases = {
        "tier 99": ("bulk", "99", "1782.00", ""),
        "tier 100": ("bulk", "100", "1500.00", more),
        "both 51": ("bulk", "100", "1500.00", "covers 51 is 100"),
        "step 5": ("shop", "5", "50.00", ""),
        "step 190": ("bulk", "200", "1600.00", "covers 190 is 200"),
        "least 45": ("bulk", "50", "400.00", "covers 45 is 50"),
        "types 5": ("bulk", "5", "45.00", ""),
        "types 50": ("bulk", "50", "400.00", more),
        "pack 35": ("bulk", "36", "300.00", "covers 35 is 36"),
        "pack 2 уп": ("bulk", "2", "200.00", '"уп" cannot be converted: shop sells by "шт"'),
        "pack 181": ("shop", "181", "1810.00", more),
        "cable 250.5": ("bulk", "250.5", "15030.00", ""),
        "cable 3 км": ("shop", "3000", "240000.00", more),
        "cable 3 кг": ("", "", "", '"кг" cannot be converted'),
    }
    check(cases, "source order_quantity total note")


def test_prices_are_compared_only_where_they_can_be(project, capsys):
    open_shop(project, "gross", *({"article": a, "price": 115} for a in ("vat", "dear", "unit", "euro")))
    net = {"vat": 100, "dear": 120, "alone": 7}
    open_shop(project, "net", *({"article": a, "price": price} for a, price in net.items()), vat_included=False)
    open_shop(project, "euro", {"article": "euro", "price": 1}, {"article": "box", "unit": "уп"}, currency="EUR")
    open_shop(
        project,
        "vague",
        {"article": "unit", "price": 60, "unit": None},
        {"article": "box", "unit": "уп"},
        {"article": "ask", "price": "по запросу"},
        {"article": "advice", "price_type": "recommended_retail"},
    )
    cases = {
        "vat": ("gross", "115.00", "check", "net was not compared, and may be cheaper"),
        "dear": ("gross", "115.00", "ok", ""),
        "alone": ("net", "7.00", "ok", ""),
        "unit": ("gross", "115.00", "check", "its price has no unit"),
        "euro": ("", "", "not compared", "euro asks 1 EUR per piece"),
        "box": ("", "", "not compared", "pack_size"),
        "ask": ("", "", "no price", "no supplier gives a price"),
        "advice": ("", "", "no price", "no supplier gives a price"),
    }
    check(cases, "source total status note")
    assert "345.00 RUB with VAT, for 3 of 8 lines.\nTotal: 7.00 RUB without VAT" in capsys.readouterr().out

    project.configure(offers={"currency": "RUB", "vat_rate": 22, "exchange_rates": {"EUR": 98.5}})
    assert quote("vat\neuro", "source unit_price runner_up_total status") == [
        ("gross", "115", "122.00", "ok"),
        ("euro", "98.5", "115.00", "ok"),
    ]
    del project.sources["euro"]
    project.save()
    assert quote("euro", "source runner_up") == [("gross", "")]


def test_line_finds_its_product_or_says_why_not(project):
    project.configure(offers={"brand_aliases": {"Legrand": "Легранд"}})
    products = {
        "plain": {"article": "kk-25-25"},
        "slotted": {"article": "kk25-25"},
        "gaps": {"article": "12-5"},
        "abb": {"article": "66601", "brand": "ABB", "barcode": "4600000000015"},
        "legrand": {"article": "066601", "brand": "Legrand"},
        "nameless": {"article": "12856", "brand": None},
        "bare": {"article": None},
    }
    open_shop(project, "a", *({"sku": sku} | product for sku, product in products.items()))
    cases = {
        "KK-25-25": ("plain", "ok", ""),
        "kk25-25 Acme 1": ("slotted", "ok", ""),
        "kk2525": ("", "ambiguous", "Acme kk-25-25 or Acme kk25-25"),
        "125": ("gaps", "check", "taken for Acme 12-5"),
        "1-25": ("", "unknown", "Did you mean Acme 12-5?"),
        "66601": ("", "ambiguous", "ABB 66601 or Legrand 066601"),
        "Легранд 66601": ("legrand", "ok", ""),
        "066601": ("legrand", "ok", "Earlier"),
        "Legrand 0 666 01": ("legrand", "check", "taken for Legrand 066601"),
        "6660 1": ("", "unknown", "Did you mean"),
        "66601 5 ABB": ("abb", "ok", ""),
        "04600000000015;2": ("abb", "ok", "Earlier"),
        "ABB;12856": ("", "unknown", "Did you mean a/nameless?"),
        "a/nameless": ("nameless", "ok", ""),
        "bare": ("bare", "ok", ""),
        "plain": ("", "unknown", "Did you mean a/plain?"),
        "'; DROP %s :a \\": ("", "unknown", "no supplier lists it"),
    }
    check(cases, "sku status note")
    both = "article;barcode\n66601;4600000000015\n12-5;4600000000015\nX-9;4600000000015"
    assert quote(both, "sku status") == [("abb", "ok"), ("", "ambiguous"), ("abb", "check")]


def test_quote_is_printed_or_written_as_a_workbook(project, capsys):
    open_shop(project, "a", {"article": "007", "sku": "007", "name": "=1+1", "price": "1290.5"})
    Path("list.csv").write_text("article,quantity\n=A1\x1b[2J,1\n007,2\n")

    quote_file(Path("list.csv"))
    shown = capsys.readouterr().out
    assert "\x1b" not in shown
    assert shown.splitlines()[2].split()[:7] == ["3", "007", "2", "a", "007", "1290.50", "2581.00"]
    assert "Total: 2581.00 RUB with VAT, for 1 of 2 lines.\nNot quoted: 1 unknown." in shown

    quote_file(Path("list.csv"), Path("quote.xlsx"))
    book = openpyxl.load_workbook("quote.xlsx")
    titles, *rows = book["Quote"].values
    unknown, known = (dict(zip(titles, row, strict=True)) for row in rows)
    assert (unknown["source"], unknown["total"], unknown["status"]) == (None, None, "unknown")
    assert [known[title] for title in ("article", "name", "sku", "total")] == ["007", "=1+1", "007", 2581]
    assert known["age"].endswith(" s")
    assert not [cell for row in book["Quote"] for cell in row if cell.data_type == "f"]
    totals = [row[:3] for row in book["Totals"].values][1:4]
    assert totals == [("a", 1, 2581), ("Total", 1, 2581), ("Not in the total", 1, None)]

    with pytest.raises(ConfigError, match="would replace your list"):
        quote_file(Path("list.csv"), Path("list.csv"))
