import pytest

from ingestion_assets.offers.refresh import refresh_offers
from resources.database.queries import SQL_DIRECTORY

PACKINGS = {
    "piece": ({"unit": "шт", "quantity": 1, "barcode": "04606056001234"}, 12, ("шт", "04606056001234", 1, 12)),
    "pack": ({"unit": " шт ", "quantity": "100", "barcode": 4606056001234}, 1, ("шт", "4606056001234", 100, 1)),
    "reel": ({"unit": "м", "quantity": 305.0, "barcode": ""}, 305, ("м", None, None, 305)),
    "odd": ({"unit": ["шт"], "quantity": 0, "barcode": True}, "many", (None, None, None, None)),
    "silent": (None, None, (None, None, None, None)),
}
READ = "SELECT sku, unit, barcode, pack_size, order_multiple FROM products WHERE source = 'iek'"
EXPECTED = {sku: expected for sku, (_, _, expected) in PACKINGS.items()}


@pytest.fixture
def swept(project, supplier):
    items = [
        {"art": sku, "LogisticParameters": {"individual": individual}, "order_multiplicity": multiple}
        for sku, (individual, multiple, _) in PACKINGS.items()
    ]
    supplier.serve(items, totalElements=len(items))
    credentials = {"main": {"login": "partner", "password": "hunter22"}}
    project.declare_exactly("iek", connector="iek", base_url=supplier.url, credentials=credentials)
    project.sweep(source="iek")


def test_packing_is_read(project, swept):
    assert {row[0]: row[1:] for row in project.sql(READ)} == EXPECTED


def test_migration_fills_older_rows_so_that_the_next_sweep_changes_nothing(project, swept):
    project.sweep()  # The same records, from another connector.
    project.sql("UPDATE product_row SET (unit, barcode, pack_size, order_multiple) = (NULL, NULL, NULL, NULL)")
    with project.engine.begin() as connection:
        script = (SQL_DIRECTORY / "migrations/0011_packing.sql").read_text()
        connection.exec_driver_sql(
            script[: script.index("CREATE OR REPLACE VIEW")], execution_options={"no_parameters": True}
        )

    assert {row[0]: row[1:] for row in project.sql(READ)} == EXPECTED
    assert project.column("SELECT DISTINCT unit FROM products WHERE source = 'acme'") == [None]
    assert project.sweep(source="iek").changed == 0


def test_pack_is_compared_by_the_piece(project, supplier):
    for source, price, pack in (("piece", 6, None), ("single", 7, 1), ("pack", 50, 10)):
        fields = {"sku": "art", "article": "art", "brand": {"value": "IEK"}, "unit": {"value": "шт"}, "pack_size": "n"}
        project.declare(source, catalog={"fields": fields}, commerce={"currency": "RUB", "vat_included": True})
        supplier.serve([{"art": "A", "price": price, "n": pack}])
        project.sweep("catalog", source), project.sweep("commerce", source)
    refresh_offers(project.engine, project.config)
    assert project.sql("SELECT source, is_cheapest FROM offers ORDER BY amount") == [
        ("piece", False),
        ("single", False),
        ("pack", True),
    ]
