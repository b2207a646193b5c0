"""`IngestDatabase.read_frame`, in an asset of the user's."""

import json
from decimal import Decimal

import dagster as dg
import pandas as pd
import pytest

from ingestion_assets import IngestDatabase, IngestError
from resources.database.queries import SQL_DIRECTORY


def run_asset(read):
    @dg.asset
    def report(ingest_database: IngestDatabase):
        return read(ingest_database)

    resources = {"ingest_database": IngestDatabase()}
    return dg.materialize_to_memory([report], resources=resources).output_for_node("report")


@pytest.fixture
def swept(project, supplier):
    supplier.serve([{"art": "007", "price": "123456789012345.67"}, {"art": "B", "price": "по запросу"}])
    project.sweep()
    project.sweep("commerce")
    project.sql("""UPDATE product_row SET attributes = '{"weight": 0.10000000000000000001}' WHERE sku = '007'""")


def test_numbers_are_exact_and_identifiers_are_text(swept):
    prices, products = run_asset(lambda database: [database.read_frame(view) for view in ("prices", "ingest.products")])

    assert dict(zip(prices.sku, prices.amount, strict=True)) == {"007": Decimal("123456789012345.67"), "B": None}
    assert products.set_index("sku").attributes["007"] == {"weight": Decimal("0.10000000000000000001")}
    assert prices.changed_at.max() <= pd.Timestamp.now("UTC")


def test_parameters_stay_values(swept):
    frames = run_asset(
        lambda database: [database.read_frame("prices", "sku = :sku", sku=s) for s in ("B", "' OR true --")]
    )

    assert [list(frame.sku) for frame in frames] == [["B"], []]


def test_every_view_has_its_columns_and_no_integer_becomes_a_float(swept):
    views = json.loads((SQL_DIRECTORY / "views.json").read_text())

    frames = run_asset(lambda database: {view: database.read_frame(view) for view in views})

    assert {view: frame.shape[1] for view, frame in frames.items()} == {view: len(views[view]) for view in views}
    assert frames["ingest.sweeps"].resumed_from.dtype == "Int64"
    assert frames["ingest.sweeps"].resumed_from.isna().all()


def test_a_misspelt_view_is_named(project):
    with pytest.raises(IngestError, match=r"There is no view `price`.*prices"):
        run_asset(lambda database: database.read_frame("price"))
