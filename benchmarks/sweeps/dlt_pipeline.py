"""The same sweep in dlt, with scd2 history. It runs in dlt's own environment, given two URLs and a folder."""

import sys

import dlt
from dlt.sources.rest_api import rest_api_source

supplier_url, database_url, folder = sys.argv[1:]
products = {
    "name": "products",
    "write_disposition": {"disposition": "merge", "strategy": "scd2"},
    "endpoint": {
        "path": "products",
        "data_selector": "items",
        "paginator": {"type": "page_number", "base_page": 1, "page_param": "page", "total_path": "pages"},
    },
}
destination = dlt.destinations.postgres(database_url)
pipeline = dlt.pipeline("bench", pipelines_dir=folder, destination=destination, dataset_name="peer")
pipeline.run(rest_api_source({"client": {"base_url": supplier_url}, "resources": [products]}), loader_file_format="csv")
