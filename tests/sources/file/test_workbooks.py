"""The whole workbook, read as a person sees it."""

import io
import json
import struct
import tracemalloc
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pytest
import xlsxwriter
import xlwt

from resources.errors import SweepError
from resources.sources.file.connector import build_reader
from resources.sources.file.readers import Notes
from tests.support.files import declare_file, list_prices, sweep_both
from tests.support.tables import make_workbook, make_xls, repack

HEADER = ["Артикул", "Наименование", "Цена"]
EURO = "#,##0.00 [$€-407]"

# One list in each format. Its second row has a merged name and price, and its third is hidden.
SEEN = [HEADER, [(4401, "000000"), "Лампа", (12.505, EURO)], [(12.1, "0.00")], ["H", "Щит", 7]]
ODS = """<o:document-content xmlns:o="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
xmlns:t="urn:oasis:names:tc:opendocument:xmlns:table:1.0" xmlns:x="urn:oasis:names:tc:opendocument:xmlns:text:1.0">
<o:body><o:spreadsheet><t:table>
<t:table-row><t:table-cell><x:p>Артикул</x:p></t:table-cell><t:table-cell><x:p>Наименование</x:p></t:table-cell>
<t:table-cell><x:p>Цена</x:p></t:table-cell><t:table-cell t:number-columns-repeated="16381"/></t:table-row>
<t:table-row><t:table-cell o:value-type="float" o:value="4401"><x:p>004401</x:p></t:table-cell>
<t:table-cell t:number-rows-spanned="2"><o:annotation><x:p>!</x:p></o:annotation><x:p>Лам<x:span>па</x:span></x:p>
</t:table-cell><t:table-cell t:number-rows-spanned="2" o:value-type="currency" o:currency="EUR" o:value="12.505">
<x:p>12,51 €</x:p></t:table-cell></t:table-row>
<t:table-row><t:table-cell o:value-type="float" o:value="12.1"><x:p>12,10</x:p></t:table-cell>
<t:covered-table-cell t:number-columns-repeated="2"/></t:table-row>
<t:table-row t:visibility="collapse"><t:table-cell><x:p>H</x:p></t:table-cell><t:table-cell><x:p>Щит</x:p>
</t:table-cell><t:table-cell o:value-type="float" o:value="7"/></t:table-row>
<t:table-row t:number-rows-repeated="1048572"><t:table-cell t:number-columns-repeated="16384"/></t:table-row>
</t:table></o:spreadsheet></o:body></o:document-content>"""
EXCEL_2003 = """<?xml version="1.0" encoding="windows-1251"?><?mso-application progid="Excel.Sheet"?>
<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet" xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet">
<Styles><Style ss:ID="code"><NumberFormat ss:Format="000000"/></Style>
<Style ss:ID="fixed"><NumberFormat ss:Format="Fixed"/></Style>
<Style ss:ID="euro"><NumberFormat ss:Format="Euro Currency"/></Style></Styles>
<Worksheet ss:Name="Прайс"><Table><Column ss:Index="2" ss:StyleID="code"/>
<Row ss:Index="3"><Cell ss:Index="2"><Data ss:Type="String">Артикул</Data></Cell>
<Cell ss:MergeAcross="1"><Data ss:Type="String">Наименование</Data></Cell>
<Cell><Data ss:Type="String">Цена</Data></Cell>
</Row><Row><Cell/><Cell><Data ss:Type="Number">4401</Data></Cell>
<Cell ss:MergeAcross="1" ss:MergeDown="1"><Data ss:Type="String">Лампа</Data></Cell>
<Cell ss:MergeDown="1" ss:StyleID="euro"><Data ss:Type="Number">12.505</Data></Cell></Row>
<Row><Cell ss:Index="2" ss:StyleID="fixed"><Data ss:Type="Number">12.1</Data></Cell></Row>
<Row ss:Hidden="1"><Cell/><Cell><Data ss:Type="String">H</Data></Cell><Cell><Data ss:Type="String">Щит</Data></Cell>
<Cell ss:Index="5"><Data ss:Type="Number">7</Data></Cell></Row></Table></Worksheet></Workbook>"""
HTML = """<html><head><style>td {color: red}</style></head><body><h1>Прайс-лист</h1><table>
<tr><th>Артикул<th colspan=2>Наименование<th>Цена
<tr><td>004401<td rowspan=2 colspan=2><b>Лампа</b><td rowspan=2 x:num="12.505">12,51&nbsp;&euro;
<tr><td>12.10</td></tr>
<tr style="display: none"><td>H<td>Щит<td><td>7</table></body></html>"""


def make_xlsx(rows, merged=(), looks=None):
    """A cell may be a value with its format. `looks` has rows' options by their numbers, from 0."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as workbook:
        sheet = workbook.add_worksheet()
        for area in merged:
            sheet.merge_range(area, "")
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                value, code = cell if isinstance(cell, tuple) else (cell, "General")
                sheet.write(number, column, value, workbook.add_format({"num_format": code}))
        for number, options in (looks or {}).items():
            sheet.set_row(number, None, None, options)
    return content.getvalue()


def make_seen_xls():
    workbook, content = xlwt.Workbook(), io.BytesIO()
    sheet = workbook.add_sheet("Прайс")
    for number, row in enumerate(SEEN):
        for column, cell in enumerate(row):
            value, code = cell if isinstance(cell, tuple) else (cell, "General")
            last = number + (number == 1 and column > 0)
            sheet.write_merge(number, last, column, column, value, xlwt.easyxf(num_format_str=code))
    sheet.row(3).hidden = True
    sheet.row(0).set_cell_mulblanks(5, 7)
    workbook.save(content)
    return content.getvalue()


BLANK_CELLS = b"\xbe\x00\x0c\x00\x00\x00"


def miscount(content, start):
    """Lowers the number that follows this start of a record."""
    place = content.index(start) + len(start)
    return content[:place] + bytes([content[place] - 1]) + content[place + 1 :]


def pack_ods(document):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("content.xml", document)
    return content.getvalue()


def make_with_openpyxl(rows):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    workbook.save(content)
    return content.getvalue()


def read_notes(project, content, **settings):
    declare_file(project, content, **settings)
    notes, reader = Notes(), build_reader(project.config.sources["acme"].settings, "commerce", None)
    list(reader.read("list", io.BytesIO(content), notes))
    return notes


def list_doubts(project):
    return dict(project.sql("SELECT sku, terms ->> 'doubt' FROM ingest.price_row WHERE terms IS NOT NULL"))


FORMATS = {
    "xlsx": make_xlsx(SEEN, ["B2:B3", "C2:C3"], {3: {"hidden": True}}),
    "xls": make_seen_xls(),
    "xls with miscounted blank cells": miscount(make_seen_xls(), BLANK_CELLS),
    "ods with no sheet name": pack_ods(ODS),
    "Excel 2003": EXCEL_2003.encode("cp1251"),
    "HTML": HTML.encode("cp1251"),
    "HTML with marked sections": HTML.replace("<b>", "<![if !vml]><![ x]><![other]><b><![endif]>").encode(),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_formats_merged_cells_and_hidden_rows_are_read_as_seen(project, kind):
    commerce = {"currency": "RUB", "fields": {"sku": "Артикул", "price": "Цена"}}
    declare_file(project, FORMATS[kind], url="list.xls", commerce=commerce)
    sweep_both(project)
    assert project.sql("SELECT sku, name, amount, currency FROM products JOIN prices USING (sku) ORDER BY 1") == [
        ("004401", "Лампа", Decimal("12.505"), "EUR"),
        ("12.10", "Лампа", Decimal("12.505"), "EUR"),
        ("H", "Щит", 7, "RUB"),
    ]
    assert list_doubts(project) == {"H": "its row is hidden"}


def test_merged_heading_with_a_zero_for_a_price_is_no_product(project):
    rows = [["Артикул", "Наименование", "Цена"], ["ALFA", "", 0], ["A", "Реле", 5], ["B", "Щит", 0]]
    declare_file(project, make_xlsx(rows, ["A2:B2"], {}), url="list.xlsx")
    sweep_both(project)
    assert project.column("SELECT sku FROM products ORDER BY 1") == ["A", "B"]


def test_xls_whose_formats_are_damaged_is_read_without_them(project):
    workbook, content = xlwt.Workbook(), io.BytesIO()
    sheet = workbook.add_sheet("Прайс")
    sheet.write_merge(0, 0, 0, 2, "Прайс")
    for column, cells in enumerate([("Артикул", "A"), ("Наименование", "Реле"), ("Цена", 5.5)]):
        sheet.write(1, column, cells[0])
        sheet.write(2, column, cells[1])
    workbook.save(content)
    declare_file(project, miscount(content.getvalue(), b"\xe5\x00\x0a\x00"), url="list.xls")
    sweep_both(project)
    assert project.sql("SELECT sku, amount FROM prices") == [("A", Decimal("5.5"))]


@pytest.mark.parametrize(("formula", "quarantined"), [("2*3", [True]), ('IF(1=1,"",6)', [])])
def test_xls_formula_that_was_never_calculated_is_told_from_an_empty_one(project, formula, quarantined):
    rows = [["Артикул", "Наименование", "Цена"], ["A", "Реле", 5], ["B", "Щит", xlwt.Formula(formula)]]
    declare_file(project, make_xls({"Прайс": rows}), url="list.xls")
    sweep_both(project)
    assert project.column("SELECT reason LIKE '%never calculated%' FROM quarantine") == quarantined


@pytest.mark.parametrize(
    ("results", "flags", "quantities"), [((0, 0), 2, [5]), ((0, 0), 0, [5, 0, 0]), ((0, 6), 2, [5, 0, 6])]
)
def test_xls_formulas_that_are_all_0_and_await_calculation_are_no_zeros(project, results, flags, quantities):
    rows = [["Артикул", "Остаток"], ["A", 5], ["B", xlwt.Formula("B2-5")], ["C", xlwt.Formula("2*3")]]
    content, empty = make_xls({"Прайс": rows}), struct.pack("<QH", 0xFFFF000000000003, 0)
    for result in results:
        content = content.replace(empty, struct.pack("<dH", result, flags), 1)
    commerce = {"fields": {"sku": "Артикул", "quantity": "Остаток"}}
    declare_file(project, content, url="list.xls", catalog=None, commerce=commerce)
    assert project.sweep("commerce").quarantined == 3 - len(quantities)
    assert project.column("SELECT quantity FROM stock ORDER BY sku") == quantities


@pytest.mark.parametrize("kind", ["Excel 2003", "HTML"])
def test_document_that_is_cut_off_is_refused(project, kind):
    declare_file(project, FORMATS[kind][:-25])
    with pytest.raises(SweepError, match="cut off"):
        project.sweep()


def test_login_page_is_no_table(project):
    declare_file(project, "<html><table><tr><td>Пароль<td><input type=password></table>")
    with pytest.raises(SweepError, match="login page"):
        project.sweep()


def test_identifier_is_what_its_format_shows_unless_that_loses_something(project):
    shown = {
        (12345, "00\\-000"): "12-345",
        (42, '"Р"0000'): "Р0042",
        (1234567, "000"): "1234567",
        (4402, "#,##0"): "4402",
        (4403, "# ##0"): "4403",
        (1.234, "0.0"): "1.234",
        (4601234567893, "0.00E+00"): "4601234567893",
    }
    rows = [
        [*HEADER, "EAN", "Код", "Вес"],
        *([cell, "x", 1, (46, "0.00"), (7, "000"), (0.5, "0.00")] for cell in shown),
    ]
    declare_file(
        project, make_xlsx(rows), catalog={"fields": {"sku": "Артикул", "name": "Наименование", "barcode": "EAN"}}
    )
    project.sweep()
    assert set(project.active_skus()) == set(shown.values())
    assert project.sql("SELECT DISTINCT barcode, attributes FROM products") == [("46", {"Код": "007", "Вес": "0.5"})]


def test_currency_of_a_format_yields_only_to_the_rows_own(project):
    cells = [('#,##0.00"р."', ""), ("#,##0.00_р_.", ""), ("[$$-409]0.00", ""), ("[$-419]0", ""), ("0 [$CHF]", "")]
    cells += [('0.00" USD"', ""), ("[$£-809]0", ""), ('0"р."', "EUR")]
    rows = [[*HEADER, "Вал."], *([f"P{n}", "x", (5, code), own] for n, (code, own) in enumerate(cells))]
    commerce = {"currency": "KZT", "fields": {"sku": "Артикул", "price": "Цена", "currency": "Вал."}}
    declare_file(project, make_xlsx(rows), commerce=commerce)
    project.sweep("commerce")
    currencies = project.column("SELECT currency FROM prices WHERE amount = 5 ORDER BY sku")
    assert currencies == ["RUB", "KZT", "USD", "KZT", "CHF", "USD", "GBP", "EUR"]


def test_merged_cells_make_no_product_and_no_stock_of_their_own(project):
    rows = [
        ["Артикул", "Наименование", "Опт", "Розница", "Мск", "Спб"],
        ["Лампы"],
        ["A", "Лампа", 5, 6, 1, 2],
        ["", "с цоколем E27"],
        ["B", "Щит", 7, "", 9],
    ]
    fields = {"sku": "Артикул", "price": {"a": "Опт", "b": "Розница"}, "quantity": {"msk": "Мск", "spb": "Спб"}}
    declare_file(project, make_xlsx(rows, ["A2:F2", "A3:A4", "C5:D5", "E5:F5"]), commerce={"fields": fields})
    assert [(sweep.records, sweep.duplicates) for sweep in sweep_both(project)] == [(2, 0)] * 2
    assert project.column("SELECT amount FROM prices ORDER BY sku, price_type") == [5, 6, 7, 7]
    assert project.column("SELECT quantity FROM stock ORDER BY sku, warehouse") == [1, 2, 9, None]


def test_title_that_is_merged_across_columns_belongs_to_each(project):
    rows = [["Артикул", "Опт", "", "Розница"], ["", "без НДС", "с НДС", "без НДС", "с НДС"], ["A", 10, 12, 20, 24]]
    commerce = {"fields": {"sku": "Артикул", "price": "Розница с НДС"}}
    declare_file(project, make_xlsx(rows, ["A1:A2", "B1:C1", "D1:E1"]), catalog=None, commerce=commerce)
    project.sweep("commerce")
    assert list_prices(project) == {"A": "24"}


def test_collapsed_group_is_not_in_doubt_and_a_visible_row_wins(project):
    rows = [HEADER, ["Лампы"], ["A", "x", 1], ["B", "x", 2], ["Щиты"], ["C", "x", 3], ["D", "x", 4], ["D", "x", 5]]
    hidden, shown = {"level": 1, "hidden": True}, {"level": 1}
    declare_file(project, make_xlsx(rows, looks={2: hidden, 3: hidden, 5: hidden, 6: hidden, 7: shown}))
    project.sweep("commerce")
    assert list_prices(project) == {"A": "1", "B": "2", "C": "3", "D": "5"}
    assert list(list_doubts(project)) == ["C"]
    declare_file(project, make_xlsx(rows[:-1]))
    project.sweep("commerce")
    assert list_doubts(project) == {}


@pytest.mark.parametrize("make", [make_with_openpyxl, make_xlsx])
def test_formula_that_was_never_calculated_is_named(project, make):
    rows = [[*HEADER, "Сумма"], ["A", "x", 5, "=C2*2"], ["B", "x", "=C2*1.2"], ["Лампы", "", "", "=C4*2"]]
    declare_file(project, make(rows))
    sweep_both(project)
    assert (list_prices(project), project.column("SELECT attributes FROM products")) == ({"A": "5"}, [{}, {}])
    (reason,) = project.column("SELECT reason FROM quarantine")
    assert "`Цена` is a formula that was never calculated" in reason
    declare_file(project, make([HEADER, ["A", "x", "=1+1"]]))
    with pytest.raises(SweepError, match="`Цена` is a formula that was never calculated"):
        project.sweep("commerce")


def test_formula_that_was_calculated_is_its_value(project):
    content = make_xlsx([HEADER, ["A", "x", "=1+1"], ["B", "x", "=1-1"]])
    declare_file(project, repack(content, lambda name, xml: (name, xml.replace(b"1+1</f><v>0", b"1+1</f><v>2"))))
    assert (project.sweep("commerce").quarantined, list_prices(project)) == (0, {"A": "2", "B": None})


def test_sheets_that_are_not_read_are_counted(project):
    sheets = {
        "Обложка": [["ООО Свет"], [], ["Москва"]],
        "Кабель": [["Прайс-лист"], HEADER, ["K1", "x", 1]],
        "Лампы": [HEADER[::-1], [2, "x", "L1"], [3, "x", "L2"]],
        "Щиты": [["Артикул", "Наименование", "Опт"], ["S1", "x", 4]],
        "Old": [HEADER, ["K1", "x", 9]],
        "Пусто": [],
    }
    content = make_workbook(sheets, hidden=["Old"])
    (warning,) = read_notes(project, content).warnings
    assert "sheet `Щиты` lacks `Цена`" in warning
    sweep_both(project)
    assert list_prices(project) == {"K1": "1", "L1": "2", "L2": "3"}
    assert project.column("SELECT attributes FROM products") == [{}] * 3
    assert project.column("SELECT DISTINCT skipped FROM files") == [
        {
            "above the header": 1,
            "in the sheet `Обложка`, which lacks the columns": 2,
            "in the sheet `Щиты`, which lacks the columns": 2,
            "in the sheet `Old`, which is hidden": 2,
        }
    ]


def test_hidden_sheet_does_not_stand_in_for_a_visible_one(project):
    sheets = {"Old": [HEADER, ["A", "x", 1]], "New": [["Артикул", "Наименование", "Опт"], ["A", "x", 2]]}
    declare_file(project, make_workbook(sheets, hidden=["Old"]))
    with pytest.raises(SweepError, match=r"`New` lacks `Цена`.*`Old` is hidden"):
        project.sweep("commerce")


@pytest.mark.parametrize(("name", "skus"), [("Новинки", ["K1", "N1", "N2"]), ("Март", ["K1"])])
def test_new_first_sheet_neither_retires_nor_reprices(project, name, skus):
    base = {"Кабель": [HEADER, ["K1", "x", 100], ["K2", "x", 200]]}
    declare_file(project, make_workbook(base))
    sweep_both(project)
    declare_file(project, make_workbook({name: [HEADER, *([sku, "x", 80] for sku in skus)]} | base))
    sweep_both(project)
    assert list_prices(project) == dict.fromkeys(skus, "80") | {"K1": "100", "K2": "200"}
    assert project.column("SELECT sku FROM quarantine WHERE reason LIKE '%listed twice%'") == ["K1"]


def test_column_letter_serves_only_in_sheets_that_are_laid_out_alike(project):
    sheets = {"a": [HEADER, ["A", "x", 1]], "b": [HEADER, ["B", "x", 2]], "c": [["Артикул", "", "Вес"], ["C", "x", 3]]}
    declare_file(
        project, make_workbook(sheets), catalog=None, commerce={"fields": {"sku": "Артикул", "price": {"column": "C"}}}
    )
    project.sweep("commerce")
    assert list_prices(project) == {"A": "1", "B": "2"}


@pytest.mark.parametrize("is_csv", [False, True])
def test_tables_side_by_side_are_all_read(project, is_csv):
    rows = [
        ["Цвет", *HEADER, "", "Цвет", *HEADER],
        ["белый", "A", "x", 1, "", "синий", "C", "x", 3],
        ["серый", "B", "x", 2, "", "", "", "", ""],
    ]
    declare_file(
        project, "".join(";".join(map(str, row)) + "\n" for row in rows) if is_csv else make_workbook({"a": rows})
    )
    assert [sweep.quarantined for sweep in sweep_both(project)] == [0, 0]
    assert list_prices(project) == {"A": "1", "B": "2", "C": "3"}
    assert project.column("SELECT attributes ->> 'Цвет' FROM products ORDER BY sku") == ["белый", "серый", "синий"]


def test_table_below_another_is_read_by_its_own_header_or_not_at_all(project):
    rows = [HEADER, ["A", "x", 1], ["Фото", *HEADER], ["b.jpg", "B", "x", 2]]
    rows += [["", "Артикул", "Наименование", "Кол-во", "Опт"], ["", "C", "x", 50, 3], HEADER, ["D", "x", 4]]
    rows += [["Артикул", "Название", "Вес", "Цена"], ["E", "x", 50, 5]]
    commerce = {"max_bad_ratio": 1, "fields": {"sku": "Артикул", "price": "Цена"}}
    declare_file(project, make_workbook({"a": rows}), commerce=commerce)
    project.sweep("commerce")
    assert list_prices(project) == {"A": "1", "B": "2", "D": "4"}
    assert project.column("SELECT sku FROM quarantine WHERE kind = 'commerce' ORDER BY 1") == ["C", "E"]


@pytest.mark.slow
def test_stray_cell_costs_no_memory(project):
    content = make_workbook({"a": [HEADER, ["A", "x", 5], ["stray"]]})
    declare_file(
        project,
        repack(
            content, lambda name, xml: (name, xml.replace(b'"A3"', b'"CP1048576"').replace(b'r="3"', b'r="1048576"'))
        ),
    )
    tracemalloc.start()
    try:
        project.sweep("commerce")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (list_prices(project), peak < 50e6) == ({"A": "5"}, True)


@pytest.mark.parametrize(
    ("others", "cell", "amount"),
    [
        (["1,234.75"], "2,400", "2400"),
        (["1.234,75"], "2.400 руб.", "2400"),
        (["1 234,75"], "2,400", "2.4"),
        (["12.5"], "2.400", "2.4"),
        (["5"] * 300 + ["1,234,567"], "2,400", "2400"),
        (["12.5"], "2,400", None),
        (["1,234.75", "5,50"], "2,400", None),
        (["5"] * 300 + ["5,50"], "2.400", None),
    ],
)
def test_file_settles_its_own_separator(project, others, cell, amount):
    lines = [f"A;x;{cell}", *(f"P{number};{'x' * 50};{other}" for number, other in enumerate(others))]
    declare_file(project, "\n".join([";".join(HEADER), *lines, ""]))
    sweep = project.sweep("commerce")
    assert (list_prices(project).get("A"), sweep.records, sweep.quarantined) == (amount, len(lines), amount is None)


def test_nan_is_an_empty_cell(project):
    lines = "".join(f"P{number};x;{'nan' if number else 5};NaN\n" for number in range(301))
    fields = {"sku": "Артикул", "price": "Цена", "quantity": "Остаток"}
    declare_file(project, "Артикул;Наименование;Цена;Остаток\n" + lines, commerce={"fields": fields})
    project.sweep("commerce")
    assert project.sql("SELECT count(*), sum(amount), sum(quantity) FROM prices JOIN stock USING (sku)") == [
        (301, 5, None)
    ]


@pytest.mark.parametrize("source", ["table", "json"])
def test_decorated_values_are_the_same_from_any_source(project, source):
    stock = {"7 шт.": (7, "шт"), "0 шт.": (0, "шт"), "4 Auf Lager": (4, "м"), "'-3": (-3, "м"), "2.0E+01": (20, "м")}
    stock |= {"2.5 км": (2.5, "км"), "3 дня": (None, "м"), "> 10 шт": (None, "м")}
    titles = ["sku", "barcode", "price", "unit", "quantity"]
    rows = [[f"P{number}", "'4609990000012", "6,85 €", "м", cell] for number, cell in enumerate(stock)]
    catalog = {"fields": {name: name for name in titles[:2]}}
    commerce = {"currency": "RUB", "fields": {name: name for name in titles if name != "barcode"}}
    if source == "json":
        content = json.dumps([dict(zip(titles, row, strict=True)) for row in rows])
        catalog["records"] = commerce["records"] = "@"
    else:
        content = "".join(";".join(row) + "\n" for row in (titles, *rows))
    declare_file(project, content, format=source, catalog=catalog, commerce=commerce)
    sweep_both(project)
    assert project.sql("SELECT quantity, unit FROM stock ORDER BY sku") == list(stock.values())
    assert project.sql("SELECT DISTINCT barcode, amount, currency FROM products JOIN prices USING (sku)") == [
        ("4609990000012", Decimal("6.85"), "EUR")
    ]


def test_date_above_the_header_is_the_files_own_if_nothing_else_can_be(project):
    for above, is_stated in [
        ([["Прайс-лист на 12.03.2021"]], True),
        ([["ООО Свет, договор от 01.02.2019"], ["Цены действительны с 12 марта 2021 г. по 31.03.2021"]], True),
        ([["Дата:", date(2021, 3, 12)], ["Курс евро на 11.03.2021"]], True),
        ([["Price list, March 12, 2021"]], True),
        ([["", "12.03.21"]], True),
        ([["Price list 12/03/2021"]], False),
        ([["Прайс-лист на 12.03.2021"], ["Остатки на 10.03.2021"]], False),
        ([["Цены действительны до 12.03.2021"]], False),
        ([["Работаем с 12.03.2021"], ["Прайс-лист на 31.02.2021"]], False),
    ]:
        notes = read_notes(project, make_workbook({"a": [*above, HEADER, ["A", "Цена от 01.01.2020", 5]]}))
        assert notes.stated_at == (datetime(2021, 3, 12, tzinfo=UTC) if is_stated else None), above


def fill_down(times):
    last_row = '<t:table-row t:visibility="collapse">'
    return pack_ods(ODS.replace(last_row, f'<t:table-row t:number-rows-repeated="{times}">'))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (fill_down(1_000_000), "repeats row 4 past the limit of 50,000 copies. Delete what is not part of the list"),
        (fill_down(-5), "a row is repeated -5 times"),
        (
            EXCEL_2003.replace('<Row ss:Index="3">', '<Row ss:Index="3" ss:Span="60000">').encode("cp1251"),
            "repeats row 3 past the limit",
        ),
    ],
    ids=["ods", "ods, backwards", "Excel 2003"],
)
def test_row_that_is_filled_down_the_whole_sheet_is_refused(project, content, message):
    declare_file(project, content, url="list.xls")
    with pytest.raises(SweepError, match=message):
        project.sweep()
    assert project.active_skus() == []


def test_row_that_is_repeated_a_few_times_is_read(project):
    declare_file(project, fill_down(3), url="list.xls")
    project.sweep()
    assert project.active_skus() == ["004401", "12.10", "H"]
