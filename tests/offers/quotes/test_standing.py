"""A quote at the price that we really pay, from the offers that can be believed."""

import os
import time
from decimal import Decimal
from math import ceil
from pathlib import Path
from random import Random

import openpyxl
import pytest

from ingestion_assets.cli.quote import quote_file
from tests.offers.quotes.test_quote import check, open_shop, quote

COMMERCE = {"currency": "RUB", "vat_included": True}


def send_file(project, name, content, days_old=0, **settings):
    path = project.folder / f"{name}.{'xml' if content.startswith('<') else 'csv'}"
    path.write_text(content, encoding="utf-8")
    os.utime(path, (time.time() - days_old * 86400 - 60,) * 2)
    project.declare_exactly(name, **{"connector": "file", "url": path.name, "catalog": {}, "commerce": {}} | settings)
    project.sweep("catalog", name)


def send_table(project, name, *rows, titles="sku;price;quantity", **settings):
    """Each row is of the brand Acme, by the piece, and its SKU is its article, unless `titles` say otherwise."""
    given = titles.split(";")
    usual = {field: value for field, value in {"brand": "Acme", "unit": "шт"}.items() if field not in given}
    text = "".join(f"{';'.join([row, *usual.values()])}\n" for row in rows)
    catalog = {"article": "sku"} | {f: f for f in (*given, *usual) if f not in ("price", "quantity", "price_type")}
    commerce = COMMERCE | {"fields": {f: f for f in given if f in ("sku", "price", "quantity", "price_type")}}
    blocks = {"catalog": {"fields": catalog}, "commerce": commerce if "price" in given else None}
    send_file(project, name, f"{';'.join([*given, *usual])}\n{text}", **blocks | settings)


def send_yml(project, name, offers):
    """`offers` has an article, a price, a count and a state for each."""
    texts = (
        f'<offer id="{article}"><vendor>Acme</vendor><vendorCode>{article}</vendorCode><currencyId>RUB</currencyId>'
        f'<price from="{str(state == "from").lower()}">{price}</price><count>{count}</count><unit>шт</unit>'
        f"<disabled>{str(state == 'disabled').lower()}</disabled></offer>"
        for article, price, count, state in offers
    )
    content = f"<yml_catalog><shop><offers>{''.join(texts)}</offers></shop></yml_catalog>"
    send_file(project, name, content, format="yml", commerce=COMMERCE)


def send_bmecat(project, name, **details_by_article):
    articles = (
        f"<ARTICLE><SUPPLIER_AID>{article}</SUPPLIER_AID><ARTICLE_DETAILS><MANUFACTURER_AID>{article}</MANUFACTURER_AID>"
        "<MANUFACTURER_NAME>Acme</MANUFACTURER_NAME></ARTICLE_DETAILS>"
        f"<ARTICLE_ORDER_DETAILS><ORDER_UNIT>C62</ORDER_UNIT>{order}</ARTICLE_ORDER_DETAILS>"
        f'<ARTICLE_PRICE_DETAILS>{dates}<ARTICLE_PRICE price_type="gros_list"><PRICE_AMOUNT>1</PRICE_AMOUNT>'
        "<PRICE_CURRENCY>RUB</PRICE_CURRENCY></ARTICLE_PRICE></ARTICLE_PRICE_DETAILS></ARTICLE>"
        for article, (order, dates) in details_by_article.items()
    )
    content = f'<BMECAT version="1.2"><T_NEW_CATALOG>{"".join(articles)}</T_NEW_CATALOG></BMECAT>'
    send_file(project, name, content, format="bmecat")


def test_sound_offer_wins_and_the_cheaper_one_in_doubt_is_named(project):
    send_table(project, "old", "both;5;9", "alone;5;9", "dear;50;9", "more;5;99", days_old=92)
    send_table(project, "new", "both;10;9", "dear;10;9", "more;10;9", "from;20;9", "off;20;9", "unread;20;9")
    send_yml(project, "feed", [("from", 10, 9, "from"), ("off", 1, 9, "disabled"), ("gone", 1, 9, "disabled")])
    send_table(project, "slip", "unread;10;9", "only;100;9", *(f"A{n};1;1" for n in range(40)))
    send_table(project, "slip", "unread;1,234;0", "only;1,234;0", *(f"A{n};1;1" for n in range(40)))
    cases = {
        "both": ("new", "ok", "old would cost 5.00, but is in doubt: its price list is"),
        "dear": ("new", "ok", ""),
        "alone": ("old", "check", "The offer is in doubt: its price list is"),
        "more 20": ("old", "check", "The offer is in doubt"),
        "from": ("new", "ok", "feed would cost 10.00, but is in doubt"),
        "off": ("new", "ok", ""),
        "gone": ("", "no price", "feed: it is not on sale"),
        "unread": ("new", "ok", "slip would cost 10.00, but is in doubt"),
        "only": ("slip", "check", "in doubt"),
    }
    check(cases, "source status note")
    assert quote("alone", "age") == [("92 days",)]


def test_supplier_that_never_gives_stock_is_to_order_and_its_discount_counts(project, capsys):
    send_table(project, "maker", "A-1;120", "B-2;120", "C-3;200", titles="sku;price", discounts=[{"percent": 37.5}])
    send_table(project, "reseller", "A-1;100;9", "C-3;100;9")
    cases = {
        "A-1 2": ("maker", "120", "37.5", "75", "to order", "reseller has it in stock, for 200.00"),
        "B-2 2": ("maker", "120", "37.5", "75", "to order", ""),
        "C-3 2": ("reseller", "", "", "100", "ok", ""),
    }
    check(cases, "source list_price discount_percent unit_price status note")
    capsys.readouterr()

    quote_file(Path("list.txt"))
    shown = capsys.readouterr().out
    assert "37.5% off 120.00" in shown
    assert shown.count("does not publish its stock") == 1
    assert "Total: 500.00 RUB with VAT, for 3 of 3 lines." in shown
    quote_file(Path("list.txt"), Path("quote.xlsx"))
    assert "To order from maker" in str(list(openpyxl.load_workbook("quote.xlsx")["Totals"].values))


def test_own_sku_is_quoted_at_its_suppliers(project):
    own = ("00017;A-1;Лампа", "00018;X-9;Кабель медный")
    send_table(project, "ours", *own, titles="sku;article;name", own=True)
    rows = ("A-1;Лампа;10;9", "17;Болт;1;9", "K-5;Кабель медный;7;9")
    send_table(project, "shop", *rows, titles="sku;name;price;quantity")
    assert quote("00017;2\nours/00017;1\n00018;1", "source sku total status suggestions") == [
        ("shop", "A-1", "20.00", "ok", ""),
        ("shop", "A-1", "10.00", "ok", ""),
        ("", "", "", "no price", "shop/K-5 — Acme K-5 — Кабель медный"),
    ]


def test_dates_and_order_steps_of_a_catalog_count(project):
    steps = "<QUANTITY_MIN>5</QUANTITY_MIN><QUANTITY_INTERVAL>2</QUANTITY_INTERVAL>"
    ended, later = (
        f'<DATETIME type="valid_{end}_date"><DATE>{day}</DATE></DATETIME>'
        for end, day in (("end", "2019-12-31"), ("start", "2130-01-01"))
    )
    send_bmecat(project, "cat", step=(steps, ""), ended=("", ended), later=("", later))
    assert quote("step 1\nstep 5\nstep 6", "order_quantity") == [("5",), ("5",), ("7",)]
    check({"ended": ("no price", "2019-12-31"), "later": ("no price", "2130-01-01")}, "status note")


def test_barcode_or_article_that_two_products_share_buys_neither_by_mistake(project):
    breaker = {"brand": "IEK", "article": "MVA20", "name": "Circuit breaker", "price": 500, "barcode": "4600000000015"}
    lamp = {"brand": "Gauss", "article": "LP-1"}
    lamps = (lamp | {"sku": f"{watts}W", "name": f"Лампа {watts} Вт", "price": watts * 20} for watts in (5, 50))
    open_shop(project, "a", breaker, *lamps)
    open_shop(project, "b", breaker | {"brand": "EKF", "article": "PG7", "name": "Cable gland", "price": 5})
    found, lamp = quote("MVA20;IEK\nLP-1;Gauss", "name status suggestions")
    assert found == ("Circuit breaker", "ok", "")
    assert (lamp[1], [line.split()[0] for line in lamp[2].splitlines()]) == ("ambiguous", ["a/50W", "a/5W"])


def test_in_house_barcode_of_two_products_is_ambiguous(project):
    open_shop(project, "a", {"article": "K-1", "name": "Kettle", "barcode": "20000011", "price": 900})
    open_shop(project, "b", {"article": "S-1", "name": "Screw", "barcode": "20000011", "brand": "Other"})
    assert quote("K-1\n20000011", "total status") == [("900.00", "ok"), ("", "ambiguous")]


def test_silent_supplier_is_in_doubt_with_its_real_age(project):
    open_shop(project, "a", {"article": "A-1"})
    for table, column in (("partition", "confirmed_at"), ("price_row", "changed_at"), ("stock_row", "changed_at")):
        project.sql(f"UPDATE {table} SET {column} = {column} - interval '200 days 1 hour'")
    assert quote("A-1", "status age") == [("check", "200 days")]


def test_price_with_a_condition_is_not_assumed(project):
    prices = {"Цена": 200, "РОЦ": 190, "МИЦ": 180, "Опт от 100 тыс.": 120}
    open_shop(project, "a", *({"article": "A-1", "price_type": kind, "price": price} for kind, price in prices.items()))
    assert quote("A-1", "total status") == [("200.00", "ok")]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_ok_line_rests_on_the_cheapest_sound_offer(project, seed):
    random = Random(seed)
    articles = [f"A-{number}" for number in range(100, 400)]
    offers = []  # The source, article, price after discount, stock, order multiple and whether it is sound.

    def draw():
        return [(a, random.randint(80, 120), random.choice((0, 5, 50, 500))) for a in random.sample(articles, 150)]

    for name in ("feed1", "feed2"):
        drawn = [(*offer, random.choice(("sound", "sound", "from", "disabled"))) for offer in draw()]
        send_yml(project, name, drawn)
        offers += [(name, a, price, stock, 1, state == "sound") for a, price, stock, state in drawn]
    for name, days_old in (("fresh", 3), ("old", 45)):
        drawn = [(*offer, random.choice((1, 10))) for offer in draw()]
        rows = (";".join(map(str, offer)) for offer in drawn)
        send_table(project, name, *rows, titles="sku;price;quantity;order_multiple", days_old=days_old)
        offers += [(name, *offer, days_old < 30) for offer in drawn]
    drawn = draw()[:60]
    send_table(
        project, "maker", *(f"{a};{p * 2}" for a, p, _ in drawn), titles="sku;price", discounts=[{"percent": 45}]
    )
    offers += [("maker", article, price * Decimal("1.1"), 10**9, 1, True) for article, price, _ in drawn]
    wanted = {article: random.choice((1, 7, 60)) for article in articles}

    rows = quote("\n".join(f"{article};{count}" for article, count in wanted.items()), "source total status")

    for (article, count), (source, total, status) in zip(wanted.items(), rows, strict=True):
        sound = {
            name: ordered * price
            for name, offered, price, stock, step, is_sound in offers
            if offered == article and is_sound and (ordered := ceil(count / step) * step) <= stock
        }
        assert (status in ("ok", "to order")) == bool(sound), (article, status)
        if sound:
            assert Decimal(total) == sound[source] == min(sound.values()), article
    assert {status for *_, status in rows} >= {"ok", "to order", "check", "short of stock", "no price"}
