import dagster as dg
import pytest

from ingestion_assets import build_definitions
from tests.support.supplier import make_skus

pytestmark = pytest.mark.slow


def test_a_fall_to_zero_a_withdrawal_and_a_new_currency_are_shown_as_what_they_are(project, supplier):
    project.declare(commerce={"fields": {"sku": "art", "price": "price", "currency": "currency"}})
    crowd = dict.fromkeys(make_skus(30), "100 RUB")
    before = crowd | dict.fromkeys(("free", "gone", "dollars"), "100 RUB")
    after = dict.fromkeys(crowd, "300 RUB") | {"free": "0 RUB", "dollars": "1.2 USD"}
    for prices in (before, after, after):
        rows = [dict(zip(("art", "price", "currency"), (sku, *p.split()), strict=True)) for sku, p in prices.items()]
        supplier.serve(rows)
        project.sweep("commerce"), project.approve()

    job = build_definitions().resolve_implicit_global_asset_job_def()
    result = job.execute_in_process(asset_selection=[dg.AssetKey("price_changes")])

    metadata = result.asset_materializations_for_node("price_changes")[0].metadata
    table = metadata["largest_moves"]
    assert [column.name for column in table.schema.columns][:3] == ["move", "change_percent", "sku"]
    assert [(record.data["move"], record.data["change_percent"]) for record in table.records] == [
        ("100 → 0 RUB", -100),
        ("100 RUB → withdrawn", None),
        *[("100 → 300 RUB", 200)] * 17,
        ("100 RUB → 1.2 USD", None),
    ]
    assert [metadata["moves_in_last_day"].value] == project.column("SELECT count(*) FROM price_changes") == [32]
    assert metadata["withdrawn_in_last_day"].value == 1
