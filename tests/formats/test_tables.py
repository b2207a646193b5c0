import csv
import io
from datetime import date
from decimal import Decimal

import pytest

from resources.formats.content import UnreadableFileError
from resources.formats.tables.csv import TextOptions
from resources.formats.tables.sheets import open_sheets
from resources.formats.tables.workbooks import DateText, format_column, parse_column
from tests.support.tables import as_saved_by_1c, as_strict, make_excel_95, make_ods, make_workbook, make_xls, repack

ROWS = [["", "", ""], ["", "Артикул", "Розничная цена"], ["", "007", 25.900000000000002], ["", 7000005986, 12.0]]
READ = [(), ["", "Артикул", "Розничная цена"], ["", "007", Decimal("25.9")], ["", 7000005986, 12]]
WORKBOOKS = {
    "xlsx": make_workbook({"Прайс": ROWS}),
    "1C": as_saved_by_1c(make_workbook({"Прайс": ROWS})),
    "strict": as_strict(make_workbook({"Прайс": ROWS})),
    "xls": make_xls({"Прайс": ROWS}),
    "Excel 95": make_excel_95(ROWS, "cp1251"),
    "ods": make_ods({"Прайс": ROWS}),
}
TEXTS = [["Артикул", "Название", "Цена"], ["007", 'Лампа "Свеча"; 9,5 Вт\nтёплая', "1,50"], ["8", "Ключ", "2,00"]]


def read(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return list(open_sheets("list", io.BytesIO(content), TextOptions(**options))[0].read_rows())


def write_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("kind", WORKBOOKS)
def test_every_workbook_gives_the_same_cells_in_their_places(kind):
    (sheet,) = open_sheets("list", io.BytesIO(WORKBOOKS[kind]), TextOptions())
    assert (sheet.name, list(sheet.read_rows())) == ("Прайс", READ)


def test_number_of_over_15_digits_keeps_them_all():
    def lengthen(name, member):
        return name, member.replace(b"<v>1111", b"<v>10000001775803000").replace(b'r="B1"', b'r="B1" t="n"')

    content = repack(make_workbook({"a": [[11117, 11118, "text", 0.1000958]]}), lengthen)
    assert read(content) == [[100000017758030007, 100000017758030008, "text", Decimal("0.1000958")]]


def test_date_is_marked_as_one():
    ((cell,),) = read(make_workbook({"a": [[date(2026, 12, 3)]]}))
    assert (type(cell), cell) == (DateText, "2026-12-03")


def test_code_page_of_excel_95_can_be_named():
    assert read(make_excel_95([["Лампа"]], "cp866"), encoding="cp866") == [["Лампа"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1251", "utf-16"])
@pytest.mark.parametrize("delimiter", ";,\t|")
@pytest.mark.parametrize("quoting", [{}, {"quotechar": "~", "quoting": csv.QUOTE_ALL}])
def test_csv_in_any_dialect(encoding, delimiter, quoting):
    assert read(write_csv(TEXTS, delimiter=delimiter, **quoting).encode(encoding)) == TEXTS


@pytest.mark.parametrize("cell", ["5 ₽", "20°C", "«x»", "№"])
def test_few_signs_do_not_make_utf_8_pass_for_a_code_page(cell):
    assert read(f"a;{cell}\n") == [["a", cell]]


def test_encoding_is_judged_by_the_lines_that_show_it():
    assert read(("a;lamp\n" * 200_000 + "b;Лампа\n").encode("cp1251"))[-1] == ["b", "Лампа"]
    assert read("a;Muffen-Überschieber\n".encode("cp1252")) == [["a", "Muffen-Überschieber"]]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ('"c";"Кран 1/2"";"20";"2"', 'Кран 1/2"'),
        ('"c";"Щит "Мини" белый";"20";"2"', 'Щит "Мини" белый'),
        ('c;"Щит "Мини"";20;2', 'Щит "Мини"'),
        ('c;"Рога" кран;20;2', '"Рога" кран'),
        ('c;Кран 1/2" "Рога";20;2', 'Кран 1/2" "Рога"'),
        ('c;"Щит ""Мини""; белый";20;2', 'Щит "Мини"; белый'),
        ('c;"Щит ""Мини""";20;"2"', 'Щит "Мини"'),
    ],
)
@pytest.mark.parametrize("end", ["", "\r\n"])
def test_quotes_in_a_text_stay_whether_or_not_they_are_doubled(line, name, end):
    assert read(f"a;x;1;1\nb;y;2;2\n{line}{end}")[2:] == [["c", name, "20", "2"]]


def test_quotes_can_be_declared_text():
    assert read('a;"Луч;1\nb;труба 1/2";2\n', quote="") == [["a", '"Луч', "1"], ["b", 'труба 1/2"', "2"]]


@pytest.mark.parametrize("end", ["c;z;3", "c;z;3\n\n", "c;z;3\nЦены с НДС"])
def test_last_line_needs_no_end(end):
    assert read(f"a;x;1\nb;y;2\n{end}")[2] == ["c", "z", "3"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a;x;1\nb;y;2\nc;z", "cut off in line 3"),
        ("a;x;1\nb;y;2\nc", "cut off in line 3"),
        ('a;x;1\nb;y;2\nc;z;"3', "line 3: a quote is never closed"),
        ('s;n;p\ns;n;p\na;"Луч;1\nb;труба 1/2";2\n', "line 3: a quote is never closed"),
        ("<!DOCTYPE html>\n<html><form>", "web page"),
        ('<?xml version="1.0"?><a/>', "it is XML"),
        ('{"error": "expired"}', "it is JSON"),
        ("%PDF-1.7", "not read"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "line 3 has a NUL"),
        *((WORKBOOKS[kind][: len(WORKBOOKS[kind]) // 2], "cut off") for kind in ("xlsx", "xls", "ods")),
    ],
    ids=lambda value: str(value)[:20].encode("ascii", "replace").decode(),
)
def test_unreadable_file_names_its_cause(content, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        read(content)


@pytest.mark.parametrize("place", [b"ZZZ2", b"Z" * 50_000, b"2", b"@2"], ids=["past", "long", "none", "before"])
def test_cell_outside_the_columns_is_refused(place):
    content = repack(make_workbook({"a": [[1], [2]]}), lambda name, xml: (name, xml.replace(b'"A2"', b'"%b"' % place)))
    with pytest.raises(UnreadableFileError, match="limit"):
        read(content)


def test_column_letters():
    assert [format_column(index) for index in (0, 25, 26, 701, 702)] == ["A", "Z", "AA", "ZZ", "AAA"]
    assert all(parse_column(format_column(index).lower()) == index for index in range(1000))
