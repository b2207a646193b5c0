import json
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import openpyxl
import pytest

from resources.errors import ConfigError
from resources.files.local import replacing
from resources.formats.writers import MONEY, SheetColumn, Table, write_json_lines, write_workbook


@pytest.mark.parametrize("text", ["00123", "=1+1", "{=1+1}", "http://a.example", "<r>a & b</r>", "1E5", "TRUE"])
def test_text_in_a_workbook_stays_text(tmp_path, text):
    write_workbook(tmp_path / "a.xlsx", Table("a", [SheetColumn(text)], [[text]]))
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [(text, "s", None)] * 2


def test_workbook_is_laid_out_for_a_reader(tmp_path):
    noon = datetime(2026, 1, 2, 12, tzinfo=timezone(timedelta(hours=3)))
    columns = [SheetColumn("total", MONEY), SheetColumn("at"), SheetColumn("note", wraps=True)]
    rows = [[Decimal("1234567890.5"), noon, None], [None, date(2026, 1, 2), "long " * 99]]
    write_workbook(
        tmp_path / "a.xlsx", Table("one", columns, rows, lambda row: bool(row[2])), Table("two", columns, [])
    )

    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    sheet = book["one"]
    assert book.sheetnames == ["one", "two"]
    assert (sheet["A2"].value, sheet["A2"].number_format) == (1234567890.5, MONEY)
    assert [str(cell.value) for cell in sheet["B"][1:]] == ["2026-01-02 09:00:00", "2026-01-02 00:00:00"]
    assert sheet.column_dimensions["A"].width > len("1,234,567,890.50")
    assert sheet.column_dimensions["C"].width < 70
    assert [cell.fill.fill_type for cell in sheet["A"][1:]] == [None, "solid"]
    assert (sheet["A1"].font.bold, sheet.freeze_panes) == (True, "A2")


def test_no_text_breaks_a_json_line(tmp_path):
    text = "a\nb\u2028c\x85d\x1b[2J"
    write_json_lines(tmp_path / "a", ["text", "raw"], [[text, {"a": "\u2029"}]])
    (line,) = (tmp_path / "a").read_text(encoding="utf-8").splitlines()
    assert json.loads(line) == {"text": text, "raw": {"a": "\u2029"}}


def test_missing_folder_is_named(tmp_path):
    with pytest.raises(ConfigError, match="No such file or directory"), replacing(tmp_path / "no" / "a.csv"):
        pass
