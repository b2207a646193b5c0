"""The same sweep in dlt, with scd2 history. It runs in dlt's own environment, given a kind, two URLs and a folder."""

import sys
from collections.abc import Iterator
from typing import Any

import dlt
from dlt.sources.rest_api import rest_api_source

HISTORY = {"disposition": "merge", "strategy": "scd2"}

kind, supplier_url, database_url, folder = sys.argv[1:]
products = {
    "name": "products",
    "write_disposition": HISTORY,
    "endpoint": {
        "path": "products",
        "data_selector": "items",
        "paginator": {"type": "page_number", "base_page": 1, "page_param": "page", "total_path": "pages"},
    },
}
source = rest_api_source({"client": {"base_url": supplier_url}, "resources": [products]})


@dlt.transformer(data_from=source.products, write_disposition=HISTORY)
def prices(page: list[Any]) -> Iterator[list[Any]]:
    yield [{"sku": item["sku"], "type": name, "amount": item[name]} for item in page for name in ("price", "retail")]


@dlt.transformer(data_from=source.products, write_disposition=HISTORY)
def stock(page: list[Any]) -> Iterator[list[Any]]:
    yield [{"sku": item["sku"], **level} for item in page for level in item["stock"]]


destination = dlt.destinations.postgres(database_url)
pipeline = dlt.pipeline("bench", pipelines_dir=folder, destination=destination, dataset_name="peer")
pipeline.run(source if kind == "catalog" else [prices, stock], loader_file_format="csv")
