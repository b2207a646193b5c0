"""Price lists as suppliers send them, through sweeps to `offers`, `own_offers`, quotes and exports."""

import csv
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from xlsxwriter import Workbook

from ingestion_assets.cli.export import export
from ingestion_assets.cli.sources import remove, rename
from ingestion_assets.offers.refresh import keep_offers
from tests.offers.quotes.test_quote import check, quote
from tests.offers.quotes.test_standing import COMMERCE, send_bmecat, send_table, send_yml
from tests.support.shops import refresh

EAN = "4600000000015"
FILLER = [f"F{number};50;1" for number in range(12)]


def read_exported(as_of=None):
    export("offers", Path("offers.csv"), as_of=as_of)
    with Path("offers.csv").open(encoding="utf-8", newline="") as file:
        return {f"{row['source']}/{row['sku']}": (row["standing"], row["is_cheapest"]) for row in csv.DictReader(file)}


def write_workbook(project, name, title, rows, hidden=()):
    with Workbook(path := project.folder / f"{name}.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([[title], ["sku", "brand", "unit", "price", "quantity"], *rows]):
            sheet.write_row(number, 0, row)
            sheet.set_row(number, options={"hidden": row[0] in hidden})
    catalog = {"fields": {"sku": "sku", "article": "sku", "brand": "brand", "unit": "unit"}}
    commerce = COMMERCE | {"fields": {field: field for field in ("sku", "price", "quantity")}}
    project.declare_exactly(name, connector="file", url=path.name, catalog=catalog, commerce=commerce)
    project.sweep("catalog", name)


@pytest.mark.slow
def test_no_cheap_offer_with_a_flaw_wins_anywhere(project):
    flawed = {"dated": "stated", "sheet": "hidden twice", "feed": "off least", "cat": "ended later"}
    articles = " ".join(flawed.values()).split()
    send_table(project, "ours", *(f"own-{each};{each}" for each in articles), titles="sku;article", own=True)
    send_table(project, "sound", *(f"{each};100;9" for each in articles))
    write_workbook(project, "dated", "Прайс-лист на 12 февраля 2019 г.", [["stated", "Acme", "шт", 5, 9]])
    prices = [("first", 1), ("hidden", 5), ("twice", 5), ("twice", 6), *((sku, 1) for sku in "ABCDEFGH")]
    write_workbook(project, "sheet", "Прайс", [[sku, "Acme", "шт", price, 9] for sku, price in prices], ["hidden"])
    send_yml(project, "feed", [("off", 5, 9, "disabled"), ("least", 5, 9, "from")])
    period = '<DATETIME type="valid_{}_date"><DATE>{}</DATE></DATETIME>'.format
    yesterday, later = (datetime.now(UTC).date() + timedelta(days) for days in (-1, 2))
    send_bmecat(project, "cat", ended=("", period("end", yesterday)), later=("", period("start", later)))

    for offers in (read_exported(datetime.now(UTC).isoformat()), read_exported()):
        found = {sku: offers[f"{source}/{sku}"] for source, skus in flawed.items() for sku in skus.split()}
        assert found == {sku: ("void" if sku in ("off", "ended", "later") else "in doubt", "") for sku in articles}
    assert project.sql("SELECT DISTINCT offer_source, unit_price FROM own_offers") == [("sound", 100)]
    lines = "\n".join(f"{prefix}{each};1" for each in articles for prefix in ("", "own-"))
    assert set(quote(lines, "source total status")) == {("sound", "100.00", "ok")}


def test_quote_doubts_an_old_rate_and_a_held_row(project):
    project.configure(offers={"currency": "RUB", "exchange_rates": {"EUR": {"2020-01-01": 70}}})
    euros = {"currency": "EUR", "vat_included": True, "fields": {f: f for f in ("sku", "price", "quantity")}}
    send_table(project, "abroad", "euro;1;9", "both;1;9", commerce=euros)
    send_table(project, "home", "both;100;9", "held;100;9", *FILLER)
    send_table(project, "home", "both;100;9")
    assert project.count_held()
    cases = {
        "euro": ("abroad", "check", "the exchange rate for EUR is old, from 2020-01-01"),
        "held": ("home", "check", "missing from the last sweep"),
        "both": ("home", "ok", "abroad would cost 70.00, but is in doubt"),
    }
    check(cases, "source status note")


def test_product_that_only_a_barcode_joins_is_not_bought_as_its_rival(project):
    titles = "sku;brand;name;barcode;price;quantity"
    for name in ("a", "b"):
        send_table(project, name, f"L1;IEK;Lamp 5 W;{EAN};100;9", titles=titles)
    send_table(project, "c", f"Z9;EKF;Lamp LED;{EAN};50;9", titles=titles)
    check({"L1;IEK": ("ok", "c would cost 50.00"), "Z9;EKF": ("check", "c/Z9 may be another product")}, "status note")
    send_table(project, "c", f"Z9;EKF;Lamp LED;{EAN};50;9", titles=titles, own=True)
    check({"Z9": ("check", "only a barcode joins it")}, "status note")
    ((offer, why_none),) = project.sql("SELECT offer_sku, why_none FROM own_offers")
    assert (offer, "only a barcode joins it" in why_none) == (None, True)


@pytest.mark.slow
def test_kept_offers_are_never_stale(project):
    def read(view="offers"):
        return project.sql(f"SELECT product_id, unit_price, doubt, quantity, suppliers FROM {view} ORDER BY 1")

    def send(price, filler=FILLER):
        send_table(project, "a", f"X;{price};9", *filler, discounts="discounts.csv")

    def keep_while_a_sweep_commits():
        refresh(project), project.sql("DELETE FROM kept_offer"), send(300), keep_offers(project.engine), send(60)

    def discount(percent):
        (project.folder / "discounts.csv").write_text(f"brand;percent\nAcme;{percent}\n")

    discount(0), send(100), send_table(project, "b", "X;90;9")
    steps = [
        (lambda: send(80), "a"),
        (lambda: send(80, []), "a"),
        (lambda: project.reject(source="a"), None),
        (lambda: send(85, [row.replace("50", "5000") for row in FILLER]), None),
        (lambda: project.approve(source="a"), "a"),
        (lambda: send(95, [row.replace("50", "5000") for row in FILLER]), "b"),
        (lambda: project.undo(source="a"), None),
        (lambda: send("1,234", [row.replace("50", "5000") for row in FILLER]), "b"),
        (lambda: (send(100), project.count_held() and project.approve(source="a")), "b"),
        (lambda: (discount(20), quote("X", "source")), "a"),
        (lambda: project.sql("UPDATE swept_file SET renewed_at = '2020-01-01' WHERE name LIKE '%a.csv'"), "b"),
        (keep_while_a_sweep_commits, "a"),
    ]
    for number, (change, cheapest) in enumerate(steps):
        refresh(project)
        change()
        for _ in ("before", "after a refresh"):
            assert read() == read("_compared_offer WHERE lone_id = 0"), number
            if cheapest:
                assert project.column("SELECT source FROM offers WHERE is_cheapest") == [cheapest], number
            refresh(project)


def test_reader_in_another_time_zone_reads_the_kept_offers_of_an_old_list(project):
    send_table(project, "a", "X;10;9", days_old=92), refresh(project)
    with project.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE ingest.kept_offer SET doubt = 'as it was kept'")
        connection.exec_driver_sql("SET LOCAL timezone = 'Asia/Tokyo'; SET LOCAL intervalstyle = iso_8601")
        assert connection.exec_driver_sql("SELECT doubt FROM ingest.offers").all() == [("as it was kept",)]


@pytest.mark.slow
def test_renaming_or_removing_a_source_leaves_nothing_stale(project):
    def list_offers():
        return project.sql("SELECT source, suppliers, is_cheapest, not_compared FROM offers ORDER BY 1")

    for name, price in {"a": 10, "b": 20, "c": 30}.items():
        send_table(project, name, f"X;{price};9")
    refresh(project)
    project.sources["d"] = project.sources.pop("b")
    project.save(), rename("b", "d")
    assert list_offers() == [("a", 3, True, None), ("c", 3, False, None), ("d", 3, False, None)]
    refresh(project), remove("a")
    assert list_offers() == [("c", 2, False, None), ("d", 2, True, None)]
    refresh(project), remove("d", purge=True, is_confirmed=True)
    assert list_offers() == [("c", 1, None, "No other offer has a price.")]


def test_brand_in_a_name_counts_alike_for_a_match_and_a_quote(project):
    cases = {
        "59680;Трубка для изоляции шин ТТШ-10 (КВТ)": ("КВТ", True),
        "109886;Выключатель ВА57-39-630А-УХЛ3-КЭАЗ": ("КЭАЗ", True),
        "53808;Пускатель 5,5 кВт": ("КВТ", False),
        "K3;Реле, аналог ABB": ("ABB", False),
        "K4;Реле для насоса, аналог ABB": ("ABB", False),
    }
    asked = [f"{row.partition(';')[0]};{brand}" for row, (brand, _) in cases.items()]
    send_table(project, "plain", *(f"{row};;10;9" for row in cases), titles="sku;name;brand;price;quantity")
    assert [row == ("ok",) for row in quote("\n".join(asked), "status")] == [is_its for _, is_its in cases.values()]
    send_table(project, "branded", *(f"{row};20;9" for row in asked), titles="sku;brand;price;quantity")
    assert quote("\n".join(asked), "source") == [("plain" if is_its else "branded",) for _, is_its in cases.values()]
