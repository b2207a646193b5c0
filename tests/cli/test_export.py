import csv
import json
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow.parquet as pq
import pytest

from ingestion_assets.cli.export import export
from resources.errors import ConfigError
from resources.formats import writers
from tests.support.shops import stock_shop
from tests.support.supplier import Answer

BIG = "12345678901234567.89"


@pytest.fixture(autouse=True)
def _goods(project, supplier):
    first = f'{{"art": "00123", "title": "=1+1", "price": {BIG}, "stock": -2, "weight": {BIG}}}'
    second = '{"art": "B", "title": "Две\\nстроки, \\"в кавычках\\"", "price": 1.5, "stock": "Много"}'
    supplier.serve(Answer(f'{{"items": [{first}, {second}]}}'))
    project.sweep(), project.sweep("commerce")


def read_csv(view, **options):
    export(view, Path("out.csv"), **options)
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
        export(view, Path("out.XLSX"))
        with Path("out.XLSX").open("rb") as file:
            cells |= {cell.value: cell.data_type for row in openpyxl.load_workbook(file).active for cell in row}
    assert [cells[value] for value in ("00123", "=1+1", BIG, 1.5)] == ["s", "s", "s", "n"]


def test_parquet_has_decimals():
    export("prices", Path("out.parquet"))
    rows = pq.read_table("out.parquet").to_pylist()
    assert {row["sku"]: row["amount"] for row in rows} == {"00123": Decimal(BIG), "B": Decimal("1.5")}


def test_json_lines_are_exact_and_one_to_a_row():
    rows = {}
    for view in ("products", "prices", "stock"):
        export(view, Path("out.jsonl"))
        lines = Path("out.jsonl").read_text(encoding="utf-8").splitlines()
        rows[view] = {row["sku"]: row for row in (json.loads(line, parse_float=Decimal) for line in lines)}
    assert [row["name"] for row in rows["products"].values()] == ["=1+1", 'Две\nстроки, "в кавычках"']
    assert rows["products"]["00123"]["attributes"] == {"weight": Decimal(BIG)}
    assert rows["products"]["B"]["is_active"] is True
    assert rows["prices"]["00123"]["amount"] == Decimal(BIG)
    assert rows["stock"]["B"]["quantity"] is None
    assert rows["stock"]["B"]["changed_at"].endswith("+00:00")


@pytest.mark.slow
def test_every_view_exports_in_every_format_even_when_empty(project):
    for view in project.column("SELECT viewname FROM pg_views WHERE schemaname = 'ingest' AND viewname !~ '^_'"):
        for suffix in (".csv", ".xlsx", ".parquet", ".jsonl"):
            export(view, Path(f"{view}{suffix}"))
        assert [pq.read_table(f"{view}.parquet").num_rows] == project.column(f"SELECT count(*) FROM {view}")


def test_view_too_long_for_a_sheet_leaves_the_old_file(monkeypatch):
    monkeypatch.setattr(writers, "MAX_SHEET_ROWS", 1)
    Path("out.xlsx").write_text("old")
    with pytest.raises(ConfigError, match=r"Export to \.csv"):
        export("products", Path("out.xlsx"))
    assert Path("out.xlsx").read_text() == "old"


@pytest.mark.parametrize("name", ["a;=1+1", "a\t=1+1", "a =1+1", 'a";=1+1', "a|@b"])
def test_formula_after_another_separator_stays_in_its_cell(project, supplier, name):
    supplier.serve([{"art": "B", "title": name}])
    project.sweep()
    assert read_csv("products")["B"]["name"] == name
    assert ',"' + name.replace('"', '""') + '",' in Path("out.csv").read_text()


@pytest.mark.parametrize(
    ("where", "skus"),
    [
        (["sku = '00123'"], ["00123"]),
        (["name LIKE 'Две%' -- the lamps"], ["B"]),
        (["name <> ':a' AND (attributes->>'weight')::numeric > 1"], ["00123"]),
        (["sku = 'B' OR sku = '00123'", "sku IN (SELECT sku FROM prices WHERE amount < 2)"], ["B"]),
        (["false"], []),
    ],
)
def test_where_chooses_rows(where, skus):
    assert list(read_csv("products", where=where)) == skus


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("source = acme", 'column "acme" does not exist'),
        ("sku = 123", "operator does not exist"),
        ("sku::integer > 0", "invalid input syntax"),
        ("", "syntax error"),
        ("true); COMMIT; DELETE FROM ingest.stock_row; SELECT (1", "multiple commands"),
        ("nextval(pg_get_serial_sequence('ingest.sweep', 'sweep_id')) > 0", "read-only"),
    ],
)
def test_bad_condition_is_explained_and_changes_nothing(project, where, cause):
    Path("out.xlsx").write_text("old")
    with pytest.raises(ConfigError, match=f"{cause}.*columns of `products` are source, "):
        export("products", Path("out.xlsx"), [where])
    assert Path("out.xlsx").read_text() == "old"
    assert project.column("SELECT count(*) FROM stock") == [2]


@pytest.mark.slow
def test_as_of_gives_what_each_view_showed(project, supplier):
    views = ("products", "prices", "price_breaks", "stock")
    then = {view: {sku: row | {"confirmed_at": ""} for sku, row in read_csv(view).items()} for view in views}
    (moment,) = project.column("SELECT CAST(now() AS text)")
    supplier.serve([{"art": art, "title": "New", "price": 7, "stock": 7} for art in ("B", "C")])
    project.sweep(), project.sweep("commerce")

    assert {view: read_csv(view, as_of=moment) for view in views} == then
    assert list(read_csv("prices", as_of=moment, where=["prices.amount = 1.5"])) == ["B"]
    assert read_csv("price_history", as_of=moment)["B"]["amount"] == "1.5"
    assert read_csv("prices", as_of="2999-01-01")["B"]["amount"] == "7"
    assert read_csv("prices", as_of="2001-01-01") == {}


@pytest.mark.slow
def test_offers_as_of_have_the_matches_and_the_cheapest_of_that_time(project):
    lamp = {"brand": "A", "article": "1"}
    stock_shop(project, "a", lamp | {"price": 10, "stock": 3}), stock_shop(project, "b", lamp | {"price": 11})
    (moment,) = project.column("SELECT CAST(now() AS text)")
    stock_shop(project, "a", lamp | {"price": 12, "stock": 0}), stock_shop(project, "c", lamp | {"price": 1})

    then = read_csv("offers", as_of=moment, where=["is_cheapest"])
    assert [(sku, row["unit_price"], row["quantity"], row["suppliers"]) for sku, row in then.items()] == [
        ("a0", "10", "3", "2")
    ]
    assert list(read_csv("offers", where=["is_cheapest"])) == ["c0"]


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2020-03-01", "2020-03-01 23:59:59+03:00"),
        ("2020-03-01 09:00", "2020-03-01 09:00:00+03:00"),
        ("2020-03-01T09:00Z", "2020-03-01 09:00:00+00:00"),
    ],
)
def test_as_of_is_in_the_zone_of_the_config(project, capsys, text, moment):
    project.configure(timezone="Europe/Moscow")
    read_csv("prices", as_of=text)
    assert f"as of {moment}." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("view", "as_of", "message"),
    [
        ("prices", "01.03.2020", "is not a time"),
        ("prices", "2020-03-01", "kept for 30 days"),
        ("quarantine", "2999-01-01", "has no past"),
    ],
)
def test_past_that_cannot_be_told_is_refused(project, view, as_of, message):
    project.configure(retention={"history_days": 30})
    with pytest.raises(ConfigError, match=message):
        read_csv(view, as_of=as_of)
