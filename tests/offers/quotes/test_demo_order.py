import csv
from pathlib import Path

import pytest
import yaml

from ingestion_assets.cli.quote import quote_file
from ingestion_assets.demo import goods, suppliers
from ingestion_assets.demo.hosting import ORDER
from ingestion_assets.demo.simulator import serve


@pytest.mark.slow
def test_demo_order_is_mostly_ok_with_a_discount_a_doubt_and_a_suggestion(project, monkeypatch):
    """Of three of the demo's suppliers, without their faults, and with their stock as it is in one minute."""
    monkeypatch.setattr(suppliers, "Unreliable", lambda app, **_: app)
    monkeypatch.setattr(suppliers, "Shop", lambda name, numbers: goods.Shop(name, numbers, lambda: 1_700_000_000))
    with serve(suppliers.build_suppliers(project.folder)) as url:
        text = ORDER.with_name("ingest.yaml").read_text(encoding="utf-8")
        demo = yaml.safe_load(text.replace("http://SIMULATOR", url))
        project.configure(offers=demo["offers"])
        for name in ("demo_iek", "demo_cables", "demo_sheet"):
            project.declare_exactly(name, **demo["sources"][name] | {"rate_rps": 1000})
            project.sweep("catalog", name), project.sweep("commerce", name)

    quote_file(ORDER, Path("quote.csv"))

    with Path("quote.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["status"] for row in rows] == [*["ok"] * 6, "check", "unknown"], [row["note"] for row in rows]
    assert [row["discount_percent"] for row in rows if row["discount_percent"]] == ["15"]
    assert "hidden" in rows[6]["note"]
    assert "VA40-00031" in rows[7]["suggestions"].splitlines()[0]
    assert project.column("SELECT count(*) > 300 FROM offers WHERE is_cheapest") == [True]
