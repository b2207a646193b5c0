import csv
import json
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow.parquet as pq
import pytest

from ingestion_assets.cli.export import export_view
from resources.errors import ConfigError
from resources.formats.writing import workbook
from tests.support.supplier import Answer

BIG = "12345678901234567.89"


@pytest.fixture(autouse=True)
def _goods(project, supplier):
    first = f'{{"art": "00123", "title": "=1+1", "price": {BIG}, "stock": -2, "weight": {BIG}}}'
    second = '{"art": "B", "title": "Две\\nстроки, \\"в кавычках\\"", "price": 1.5, "stock": "Много"}'
    supplier.serve(Answer(f'{{"items": [{first}, {second}]}}'))
    project.sweep(), project.sweep("commerce")


def read_csv(view):
    export_view(view, Path("out.csv"))
    with Path("out.csv").open(encoding="utf-8", newline="") as file:
        return {row["sku"]: row for row in csv.DictReader(file)}


def test_csv_is_exact_and_holds_no_formula():
    products = read_csv("products")
    assert [row["name"] for row in products.values()] == ["'=1+1", 'Две\nстроки, "в кавычках"']
    assert products["00123"]["attributes"] == f'{{"weight": {BIG}}}'
    assert read_csv("prices")["00123"]["amount"] == BIG
    assert {sku: row["quantity"] for sku, row in read_csv("stock").items()} == {"00123": "-2", "B": ""}


def test_xlsx_keeps_text_as_text_and_rounds_nothing():
    cells = {}
    for view in ("products", "prices"):
        export_view(view, Path("out.XLSX"))
        with Path("out.XLSX").open("rb") as file:
            cells |= {cell.value: cell.data_type for row in openpyxl.load_workbook(file).active for cell in row}
    assert [cells[value] for value in ("00123", "=1+1", BIG, 1.5)] == ["s", "s", "s", "n"]


def test_parquet_has_decimals():
    export_view("prices", Path("out.parquet"))
    rows = pq.read_table("out.parquet").to_pylist()
    assert {row["sku"]: row["amount"] for row in rows} == {"00123": Decimal(BIG), "B": Decimal("1.5")}


def test_json_lines_are_exact_and_one_to_a_row():
    rows = {}
    for view in ("products", "prices", "stock"):
        export_view(view, Path("out.jsonl"))
        lines = Path("out.jsonl").read_text(encoding="utf-8").splitlines()
        rows[view] = {row["sku"]: row for row in (json.loads(line, parse_float=Decimal) for line in lines)}
    assert [row["name"] for row in rows["products"].values()] == ["=1+1", 'Две\nстроки, "в кавычках"']
    assert rows["products"]["00123"]["attributes"] == {"weight": Decimal(BIG)}
    assert rows["products"]["B"]["is_active"] is True
    assert rows["prices"]["00123"]["amount"] == Decimal(BIG)
    assert rows["stock"]["B"]["quantity"] is None
    assert rows["stock"]["B"]["changed_at"].endswith("+00:00")


def test_every_view_exports_in_every_format_even_when_empty(project):
    for view in project.column("SELECT viewname FROM pg_views WHERE schemaname = 'ingest'"):
        for suffix in (".csv", ".xlsx", ".parquet", ".jsonl"):
            export_view(view, Path(f"{view}{suffix}"))
        assert [pq.read_table(f"{view}.parquet").num_rows] == project.column(f"SELECT count(*) FROM {view}")


def test_view_too_long_for_a_sheet_leaves_the_old_file(monkeypatch):
    monkeypatch.setattr(workbook, "MAX_SHEET_ROWS", 1)
    Path("out.xlsx").write_text("old")
    with pytest.raises(ConfigError, match=r"Export to \.csv"):
        export_view("products", Path("out.xlsx"))
    assert Path("out.xlsx").read_text() == "old"


@pytest.mark.parametrize("name", ["a;=1+1", "a\t=1+1", "a =1+1", 'a";=1+1', "a|@b"])
def test_formula_after_another_separator_stays_in_its_cell(project, supplier, name):
    supplier.serve([{"art": "B", "title": name}])
    project.sweep()
    assert read_csv("products")["B"]["name"] == name
    assert ',"' + name.replace('"', '""') + '",' in Path("out.csv").read_text()
