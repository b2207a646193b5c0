"""A first load in which every product has a rival, beside the same load with none. Each is a whole `ingest sweep`."""

from collections import defaultdict
from math import ceil
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

import msgspec

from benchmarks.harness import Report, Scratch, Usage, require
from benchmarks.sweeps.catalog import PAGE_SIZE, Edition, make_record, run_supplier

_COUNT_MATCHES = """
    SELECT size, count(*) FROM (SELECT count(*) AS size FROM ingest.product_match GROUP BY match_id) AS match GROUP BY 1
"""


def measure(scratch: Scratch, report: Report, products: int, runs: int) -> None:
    loads = {
        "no rivals": ("bench", Edition.write(scratch.folder, products, day=0).folder),
        "a rival for each": ("rival", _write_rivals(scratch.folder / "rivals", products)),
    }
    usages: dict[str, list[Usage]] = defaultdict(list)
    with run_supplier(scratch.folder) as supplier:
        config = scratch.folder / "ingest.yaml"
        config.write_text(config.read_text().replace("  bench:", "  bench: &bench") + "  rival: *bench\n")
        for _ in range(runs):
            with scratch.create_database("ours") as database:
                database.ingest("status")  # Or the first side alone would pay for the migrations.
                for size, (side, (source, pages)) in enumerate(loads.items(), 1):
                    supplier.publish(pages)
                    database.settle()
                    usages[side].append(database.ingest("sweep", source))
                    require("Matches, by size", database.execute(_COUNT_MATCHES), [(size, products)])
    work = f"A first load of {products:,} products"
    report.compare(work, usages)
    alone, rivalled = (median(usage.seconds for usage in samples) for samples in usages.values())
    report.at_most(f"{work} with rivals, beside none", rivalled / alone, 2, "x")


def _write_rivals(folder: Path, products: int) -> Path:
    numbers, pages = Random(0).sample(range(products), products), ceil(products / PAGE_SIZE)
    folder.mkdir()
    for page in range(pages):
        items = list(map(_make_rival, numbers[page * PAGE_SIZE : (page + 1) * PAGE_SIZE]))
        (folder / f"{page + 1}.json").write_bytes(msgspec.json.encode({"pages": pages, "items": items}))
    return folder


def _make_rival(number: int) -> dict[str, Any]:
    """It has a SKU of its own, and every other article is in lower case."""
    record = make_record(number, day=0)
    article = record["article"].lower() if number % 2 else record["article"]
    return record | {"sku": f"RV{record['sku'][:1:-1]}", "article": article}
