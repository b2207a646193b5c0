"""Lines that have a description: with an article beside it, inside it, misspelt, or missing."""

import json
from pathlib import Path

import openpyxl
import pytest

from ingestion_assets.cli.quote import quote_file
from ingestion_assets.offers.descriptions import disagree
from tests.offers.quotes.test_quote import check, open_shop, quote

GOODS = {
    "switch": ("Legrand", "774402", "Выключатель - Valena - 10 A - белый"),
    "socket": ("Legrand", "774420", "Розетка 2К+З - Valena - 16 A - белый"),
    "d16": ("EKF", "mcb6-4-16D-av", "Выключатель автоматический AV-6 4P 16A (D)"),
    "c25": ("EKF", "mcb6-1-25C-av", "Выключатель автоматический AV-6 1P 25A (C)"),
    "G-1": ("Гамма", "G-1", "Клемма проходная"),
    "rail": (None, "adr-10", "DIN-рейка перфорированная EKF"),
    "bolt": ("Acme", "4000", "Болт"),
    "nut": ("Acme", "12345", "Гайка"),
}


@pytest.fixture
def shop(project):
    records = ({"sku": sku, "brand": brand, "article": a, "name": name} for sku, (brand, a, name) in GOODS.items())
    open_shop(project, "a", *records)


def read_json(text):
    Path("list.txt").write_text(text, encoding="utf-8")
    quote_file(Path("list.txt"), Path("quote.jsonl"))
    return read_rows()


def read_rows():
    return list(map(json.loads, Path("quote.jsonl").read_text(encoding="utf-8").splitlines()))


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("Розетка 2К+З Valena белая", "Выключатель - Valena - белый", True),
        ("Автомат 1P C16А", "Выключатель автоматический 1П 25 A", True),
        ("Автомат 3-полюсный", "Выключатель автоматический однополюсный", True),
        ("Кабель ВВГ 3х1,5", "Кабель ВВГ 3x2.5", True),
        ("Рамка белая", "Рамка, чёрный", True),
        ("Circuit breaker", "Cable gland", True),
        ("Lamp 5 W", "Lamp 50W", True),
        ("Выкл.авт. 2п 16А", "Автоматический выключатель 1P+N 16A 230В", False),
        ("Legrand Бел Розетка", "Двойная розетка", False),
        ("УЗО 4P 25А", "RX3 ВДТ 25А 4П", False),
        ("Коробка 105х105х50", "Коробка 103х55х103", False),
        ("Автомат", "Circuit breaker", False),
        ("", "Lamp", False),
        ("Выключатель Valena бежевый", "Выключатель Valena белый", True),
        ("Автомат 1P 16А B", "Автомат 1P 16А 4,5кА х-ка С", True),
        ("Автомат 1P 16А С", "Автомат 1P 16A (C)", False),
        ("Розетка 16А с заземлением", "Розетка 16А в сборе", False),
    ],
)
def test_descriptions_disagree_only_where_it_is_plain(first, second, verdict):
    assert disagree(first, second) == disagree(second, first) == verdict


def test_slip_in_the_list_is_flagged_with_both_names(shop, capsys):
    slip = "Розетка 2К+З Valena белая"
    for text in (f"{slip};774402", f"Наименование;Артикул\n{slip};774402", f"{slip}, арт. 774402 - 2 шт"):
        (row,) = read_json(text)
        assert (row["status"], row["name"], row["product_brand"]) == ("check", GOODS["switch"][2], "Legrand")
        assert slip in row["asked_name"]
        assert f'says "{row["asked_name"]}", but the product is "{row["name"]}"' in row["note"]
        assert row["suggestions"][0]["sku"] == "socket"
    quote_file(Path("list.txt"))
    row = next(line for line in capsys.readouterr().out.splitlines() if " check " in line and "774402" in line)
    assert slip in row
    assert "Legrand, Выключатель" in row


def test_article_is_found_inside_a_description(shop):
    cases = {
        "Розетка Valena 774420 белая;5": ("socket", "5", "ok", ""),
        "Автомат (MCB6-1-25C-AV) на ввод - 3 шт.": ("c25", "3", "ok", ""),
        "Клемма серая арт.G-1, 7 шт": ("G-1", "7", "ok", ""),
        "Крышка запасная для выключателя 774402;2": ("", "2", "unknown", "an article in it"),
        "Клавиша выключателя Valena (774402);2": ("switch", "2", "check", "but the product is"),
        "Legrand;mcb6-4-16D-av;2": ("d16", "2", "check", "taken for EKF"),
        "Розетка Valena белая 774420(C);2": ("", "2", "unknown", "an article in it"),
        "Болт анкерный длинный 4000;2": ("", "2", "unknown", "an article in it"),
        "Светильник уличный партия 12345;2": ("", "2", "unknown", "an article in it"),
        "Болт анкерный длинный;4000": ("", "4000", "unknown", "an article in it"),
        "Розетка Valena 774420 или выключатель 774402;1": ("", "1", "ambiguous", "Legrand 774402"),
    }
    check(cases, "sku quantity status note")
    rows = "Код;Товар;Изготовитель;Кол-во\n;G-1;;1\n00017;Розетка 774420;;1\nG-1;;НПП «Гамма», Тверь;1\nadr-10;;EKF;1"
    assert quote(rows, "sku status") == [("G-1", "ok"), ("socket", "check"), ("G-1", "ok"), ("rail", "ok")]


def test_specification_and_bill_of_materials_are_quoted(shop):
    form = "Поз.;Наименование;Тип, марка;Код обор.;Завод-изготовитель;Ед. изм.;Коли- чество\n1;2;3;4;5;6;7\n"
    lines = "1.1;Клемма;;G-1;Гамма;шт.;20\n1.2;Розетка;Valena 774420;;Legrand;шт.;3"
    assert quote(form + lines, "sku total status") == [("G-1", "200.00", "ok"), ("socket", "30.00", "check")]
    bill = "Part Number,Manufacturer Part Number,Qty,Note\n774402,774420,2,\n774420,774402,1,DNP"
    assert quote(bill, "sku status") == [("socket", "ok"), ("", "left out")]
    Path("quote.csv").rename("first.csv")
    assert quote(Path("first.csv").read_text(encoding="utf-8"), "sku status") == [("socket", "ok"), ("", "left out")]


def test_likely_products_are_suggested_and_not_priced(shop):
    cases = {
        "mbc6-4-16D-av": "d16",
        "mcb6-4-16D": "d16",
        "EKF;mbc6-4-16D-aw;1": "d16",
        "Legrand 747420 5": "socket",
        "Выкл. авт. однополюсный С25 А": "c25",
        "Розетка Валена белая 20 шт": "socket",
        "Доставка до объекта": None,
        "ZZ99-99999": None,
    }
    rows = read_json("\n".join(cases))
    assert [row["suggestions"][0]["sku"] if row["suggestions"] else None for row in rows] == list(cases.values())
    assert {(row["status"], row["total"], len(row["suggestions"]) <= 3) for row in rows} == {("unknown", None, True)}


@pytest.mark.parametrize(
    ("column", "written"), [("article", "a/socket"), ("article", "socket"), ("sku", "socket"), ("article", None)]
)
def test_suggestion_is_accepted_by_writing_it_into_the_workbook(shop, column, written):
    lines = ";;Розетка Валена белая;4\nG-1;Дельта;Клемма;1\n12345;;;2,5\n774402;;Розетка белая;1"
    Path("list.csv").write_text(f"Артикул;Бренд;Наименование;Кол-во\n{lines}", encoding="utf-8")
    quote_file(Path("list.csv"), Path("first.xlsx"))
    book = openpyxl.load_workbook("first.xlsx")
    row = dict(zip(next(book["Quote"].values), book["Quote"][2], strict=True))
    row[column].value = written or row["suggestions"].value.splitlines()[0]
    book.save("first.xlsx")

    quote_file(Path("first.xlsx"), Path("quote.jsonl"))

    rows = read_rows()
    assert [(row["asked_name"], row["quantity"], row["sku"], row["status"]) for row in rows] == [
        ("Розетка Валена белая", 4, "socket", "ok"),
        ("Клемма", 1, None, "unknown"),  # Its article is also the SKU of its suggestion.
        (None, 2.5, "nut", "ok"),
        ("Розетка белая", 1, "switch", "check"),
    ]


def test_workbook_is_quoted_as_the_buyer_sees_it(shop):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (["Бренд", "Артикул", "Кол-во"], ["Legrand", 774402, 1.5], [None, 12345, 1], [None, "G-1", 2]):
        sheet.append(row)
    sheet.append([None, 774420, "=C2*2"])
    sheet.merge_cells("A2:A3")
    sheet["C2"].number_format = "0.000"
    sheet.row_dimensions[4].hidden = True
    book.save("list.xlsx")

    quote_file(Path("list.xlsx"), Path("quote.jsonl"))

    first, merged, hidden, formula = read_rows()
    assert (first["quantity"], first["status"]) == (1.5, "ok")
    assert (merged["brand"], merged["status"]) == ("Legrand", "unknown")
    assert (hidden["status"], hidden["note"]) == ("check", "Its row is hidden in the list.")
    assert (formula["status"], "never calculated" in formula["note"]) == ("unreadable", True)
