from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

from ingestion_assets.offers.quotes import buyer_list
from ingestion_assets.offers.quotes.buyer_list import RequestedItem, parse_list, read_list
from resources.errors import IngestError
from tests.support.tables import make_ods, make_workbook, make_xls

ROWS = [
    ["Заявка № 5"],
    ["Код", "2026"],
    [],
    ["№", "Артикул", "Товар", "Бренд", "Остаток", "Кол-во,\nшт."],
    ["", "", "Розетки", "", "", ""],
    [1, "004401", "Розетка", "Legrand", 3, 20],
    [],
    [2, 774420, "Кабель", "", 0, 2.5],
    ["№", "Артикул", "Товар", "Бренд", "Остаток", "Кол-во,\nшт."],
    ["", "", "Итого:", "", "", 22.5],
]
ITEMS = [
    RequestedItem("004401", "Legrand", Decimal(20), name="Розетка"),
    RequestedItem("774420", "", Decimal("2.5"), name="Кабель"),
]


def read(content):
    Path("list").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_list(Path("list"))


def make_csv(delimiter, encoding):
    return "\r\n".join(delimiter.join(f'"{cell}"' for cell in row) for row in ROWS).encode(encoding)


@pytest.mark.parametrize(
    "content",
    [
        *(make({"a": [["Cover"]], "b": ROWS}) for make in (make_workbook, make_xls, make_ods)),
        make_csv(",", "utf-8-sig"),
        make_csv(";", "cp1251"),
        make_csv("\t", "utf-16"),
    ],
    ids=["xlsx", "xls", "ods", "comma", "semicolon", "tab"],
)
def test_list_reads_the_same_however_it_is_saved(content):
    lines, warnings = read(content)
    assert [(line.number, *line.items, line.fault) for line in lines] == [(6, ITEMS[0], ""), (8, ITEMS[1], "")]
    assert warnings == []


@pytest.mark.parametrize(
    ("text", "item"),
    [
        ("A-1", RequestedItem("A-1")),
        ("A-1;5\nB", RequestedItem("A-1", quantity=5)),
        ('"A-1","IEK","5"', RequestedItem("A-1", "IEK", 5)),
        ("Schneider Electric A9F 79 - 5 шт.", RequestedItem("A9F 79", "Schneider Electric", 5, "шт.")),
        ("\u200bA-1\u00a0x5", RequestedItem("A-1", quantity=5)),
        ("kps-0,40-2,5-3", RequestedItem("kps-0,40-2,5-3")),
        ("IEK\tA-1\t0,5 км", RequestedItem("A-1", "IEK", Decimal("0.5"), "км")),
        ("Артикул Количество\nA-1 5", RequestedItem("A-1", quantity=5)),
        ("Товар;Кол-во\nA-1;5", RequestedItem(name="A-1", quantity=5)),
        ("Article;Quantity (km)\nA-1;5", RequestedItem("A-1", quantity=5, unit="km")),
        ("EAN-13,Qty\n4600000000015,1 200", RequestedItem(barcode="4600000000015", quantity=1200)),
        ("Код;Артикул производителя;В упаковке;К заказу\n7;A-1;10;5", RequestedItem("A-1", quantity=5)),
    ],
)
def test_line_can_be_read_as_it_was_meant(text, item):
    assert item in read(text).lines[0].items


@pytest.mark.parametrize(
    ("text", "item"),
    [
        ("TOTAL 5W30;2", RequestedItem("TOTAL 5W30", quantity=2)),
        ("TOTAL 9000 2", RequestedItem("9000", "TOTAL", 2)),
        ("TOTAL;213770;2", RequestedItem("213770", "TOTAL", 2)),
        ("213770;TOTAL;2", RequestedItem("213770", "TOTAL", 2)),
        ("TOTAL;5W30", RequestedItem("5W30", "TOTAL")),
        ("article;qty\nTOTAL 5W30;2", RequestedItem("TOTAL 5W30", quantity=2)),
        ("brand;article;qty\nTOTAL;213770;2", RequestedItem("213770", "TOTAL", 2)),
        ("article;qty\nTOTAL 9000;2", RequestedItem("TOTAL 9000", quantity=2)),
        ("Subtotal A1;2", RequestedItem("Subtotal A1", quantity=2)),
        ("article;name;qty;note\n;Lamp;5;всего 2 коробки", RequestedItem("", quantity=5, name="Lamp")),
        ("brand;article;name;qty\nTOTAL;;Oil;2", RequestedItem("", "TOTAL", 2, name="Oil")),
    ],
)
def test_brand_total_is_no_total(text, item):
    (line,) = read(text).lines
    assert item in line.items


@pytest.mark.parametrize("titles", ["", "article;qty\n"])
@pytest.mark.parametrize(
    "total",
    [
        "Разом;2",
        "Всього:;2",
        "Итого по заявке;2",
        "Total;2 pcs",
        "Total items;2",
        "Subtotal 2",
        "Total: 2",
        "Total with VAT;1200",
        "Total pcs;2",
        "Total 2 items",
        "Total;2;100",
    ],
)
def test_total_is_no_line(titles, total):
    (line,) = read(f"{titles}A-1;2\n{total}").lines
    assert line.items[0] == RequestedItem("A-1", quantity=2)


def test_each_part_of_a_list_may_have_its_own_titles():
    lines, _ = read("article;qty;\nA-1;5;\n\nbrand;article;qty\nIEK;B-2;6")
    assert [line.items for line in lines] == [[RequestedItem("A-1", quantity=5)], [RequestedItem("B-2", "IEK", 6)]]


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        *((f"article;qty\nA-1;{bad}", "not a number above 0") for bad in ("0", "-5", "many", "5-10", "1e99", "9" * 40)),
        ("article;qty\nA-1;1,500", "thousands or decimals"),
        ("article;qty\nA-1;1.500", "thousands or decimals"),
        ("article,qty\nA-1,2,5", "more cells than there are titles"),
        ("article;name;qty\n;;5", "no article, barcode or description"),
        ("barcode;qty\n4,6E+12;5", "a rounded number"),
        ("1;A-1;Lamp;5", "give the columns titles"),
        pytest.param(make_workbook({"a": [["article"], [date(2026, 3, 12)]]}), "a date", id="date"),
    ],
)
def test_line_that_cannot_be_read_stays_with_its_cause(content, fault):
    (line,) = read(content).lines
    assert fault in line.fault


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("article;how many\nA-1;5", "No column is titled Quantity"),
        ("article;qty;qty\nA-1;5;6", 'read from B, "qty"'),
        pytest.param(make_workbook({name: [["sku", "qty"], ["A", 1]] for name in "ab"}), '"b" was not', id="sheets"),
    ],
)
def test_what_is_passed_over_is_told(content, warning):
    (given,) = read(content).warnings
    assert warning in given


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no line"),
        ("article;qty\n", "no line"),
        ("%PDF-1.4", "is no list"),
        ("a,b,Qty,c\n1,2,3,4", "--column article="),
        ("1\n2\n3\n", "over 2 lines"),
    ],
)
def test_file_that_is_no_list_is_refused(monkeypatch, content, message):
    monkeypatch.setattr(buyer_list, "MAX_LINES", 2)
    with pytest.raises(IngestError, match=message):
        read(content)


@pytest.mark.parametrize("article", ["4,60123E+12", "4.601234567E+12"])
def test_article_that_a_spreadsheet_has_rounded_is_named(article):
    (line,) = read(f"article;qty\n{article};2").lines
    assert "rounded number" in line.fault


FORM = (
    "Позиция;Наименование и техническая характеристика;Тип, марка, обозначение документа, опросного листа;"
    "Код оборудования, изделия, материала;Завод-изготовитель;Единица измерения;Количество"
)


@pytest.mark.parametrize(
    "titles",
    [
        FORM,
        "Поз.;Наименование;Тип, марка;Код обор.;Завод- изгото- витель;Ед. изм.;Коли- чество",
        "Поз.;Наим. и техн. хар-ка;Тип, марка, обозн.;Код продукции;Поставщик;Ед. изме- рения;Кол.;Масса 1 ед., кг",
    ],
)
@pytest.mark.parametrize("make", [None, make_workbook])
def test_specification_is_read_by_its_code_or_its_type(titles, make):
    text = f"Спецификация\n{titles}\n1;2;3;4;5;6;7\n;1. Щиты\n1.1;Клемма;;G-1;Гамма;шт.;20\n1.2;Диод;G-2;-;Гамма;шт.;3"
    lines, warnings = read(make({"a": [row.split(";") for row in text.splitlines()]}) if make else text)
    assert [(*line.items, line.fault) for line in lines] == [
        (RequestedItem("G-1", "Гамма", 20, "шт.", name="Клемма"), ""),
        (RequestedItem("G-2", "Гамма", 3, "шт.", name="Диод"), ""),
    ]
    assert warnings == []


def test_specification_may_wrap_its_texts_and_run_over_pages():
    rows = [
        "1;Шкаф навесной;ШН-12;G-1;;шт.;1",
        ";с замком,",
        ";Цвет серый;исп.02",
        ";2. Кабели",
        "2;Кабель сечением:;ВВГ;;Гамма",
        ";3х1,5;;;;м;100",
        ";3х2,5;;;;м;50",
        ";;;Разраб.;Иванов;Стадия;Лист",
        ";;;;;Р;1",
        FORM,
        "1;2;3;4;5;6;7",
        "3;Реле;;G-3",
        "4;Лампа;;G-4;;шт.;2",
    ]
    lines, _ = read("\n".join([FORM, *rows]))
    assert [(line.number, *line.items) for line in lines] == [
        (2, RequestedItem("G-1", "", 1, "шт.", name="Шкаф навесной с замком, Цвет серый ШН-12 исп.02")),
        (7, RequestedItem("ВВГ", "Гамма", 100, "м", name="Кабель сечением: 3х1,5")),
        (8, RequestedItem("ВВГ", "Гамма", 50, "м", name="Кабель сечением: 3х2,5")),
        (13, RequestedItem("G-3", name="Реле")),
        (14, RequestedItem("G-4", "", 2, "шт.", name="Лампа")),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Quantity,Part Number,Manufacturer Part Number,Manufacturer,Description\n3,296-1-ND,LM324,TI,Amp",
        "Reference,Value,Qty,Mfr. Part #,Mfr,DNP\nU1-U3,Amp,3,LM324,TI,",
        "Comment,Designator,Supplier Part Number 1,Manufacturer Part Number 1,Manufacturer 1\nAmp,U1 U4-U5,C7,LM324,TI",
    ],
)
def test_bill_of_materials_is_read_by_the_makers_number(text):
    (line,), warnings = read(text)
    assert (line.items, line.is_left_out, warnings) == ([RequestedItem("LM324", "TI", 3, name="Amp")], False, [])


@pytest.mark.parametrize(
    ("text", "is_left_out"),
    [
        ("MPN,Qty,DNP\nA-1,2,x", True),
        ("MPN,Qty,DNP\nA-1,2,no", False),
        ("MPN,Qty,Populate\nA-1,2,No", True),
        ("MPN,Qty,Notes\nA-1,2,Do not place", True),
        ("MPN,Qty\nA-1,DNP", True),
        ("Designator,Value,MPN\nR1,10k DNP,A-1", True),
        ("Brand,Name,Article\nDNP,Ribbon DNP R300,A-1", False),
    ],
)
def test_part_that_is_not_fitted_is_left_out(text, is_left_out):
    assert [line.is_left_out for line in read(text).lines] == [is_left_out]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("Заявка\nАртикул;Наш номер;Кол-во\nX;A-1;5", {"article": "наш  НОМЕР"}),
        ("what,how many\nA-1,5", {"article": "what", "quantity": "how many"}),
        ("Артикул;Бренд;Кол-во;Итог\nA-1;X;1;5", {"quantity": "D", "brand": ""}),
        ("1;A-1;x;5", {"article": "B", "quantity": "D"}),
    ],
)
def test_named_columns_overrule(text, columns):
    (line,), _ = parse_list("list", text.encode(), columns=columns)
    assert line.items == [RequestedItem("A-1", quantity=5)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"colour": "A"}}, 'no field "colour"'),
        ({"columns": {"article": "Number"}}, 'no row of titles with "Number"'),
        ({"sheet": "c"}, 'Its sheets are: "a", "b"'),
    ],
)
def test_column_or_sheet_that_is_not_there_is_refused(options, message):
    book = make_workbook({name: [["sku", "qty"], [name, 1]] for name in "ab"})
    assert parse_list("list", book, sheet="B").lines[0].items[0].article == "b"
    with pytest.raises(IngestError, match=message):
        parse_list("list", book, **options)
