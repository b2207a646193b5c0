import csv
from pathlib import Path

import yaml

from ingestion_assets.cli.quote import quote_file
from ingestion_assets.demo.goods import Shop
from ingestion_assets.demo.hosting import ORDER
from tests.support.shops import open_shop


def test_demo_order_names_the_demo_goods(project):
    project.configure(offers=yaml.safe_load(ORDER.with_name("ingest.yaml").read_text(encoding="utf-8"))["offers"])
    goods = Shop("a", range(301, 401)).list_all()
    records = [{"brand": g.brand, "article": g.article, "ean": g.barcode, "unit": g.unit, "stock": 300} for g in goods]
    open_shop(project, "a", *records)

    quote_file(ORDER, Path("quote.csv"))

    with Path("quote.csv").open(encoding="utf-8") as file:
        assert [row["status"] for row in csv.DictReader(file)] == [*["ok"] * 5, "short of stock", "unknown"]
