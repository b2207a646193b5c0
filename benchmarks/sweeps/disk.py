"""Disk per row, and bloat after repeated sweeps. Nothing is vacuumed but by autovacuum."""

import shutil
from decimal import Decimal
from math import ceil
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.harness import Database, Report, Scratch, require
from benchmarks.sweeps.catalog import PAGE_SIZE, Edition, Supplier, make_record, run_supplier

_ENCODER = msgspec.json.Encoder(decimal_format="number")
_TABLE = """
    SELECT pg_table_size(relid), pg_indexes_size(relid), n_tup_upd, n_tup_hot_upd
    FROM pg_stat_user_tables WHERE relid = %s::regclass
"""


def measure(scratch: Scratch, report: Report, records: int, sweeps: int) -> None:
    with run_supplier(scratch.folder) as supplier, scratch.create_database("disk") as database:
        for day in range(sweeps + 1):
            edition = Edition.write(scratch.folder, records, day)
            supplier.publish(edition.folder)
            database.ingest("sweep", "bench")
            shutil.rmtree(edition.folder)
            _sweep_offers(database, supplier, records, day)
            if day in (0, sweeps // 2, sweeps):
                edition.check(database)
                for entity in ("product", "price", "stock"):
                    report.note(f"{entity} rows after sweep {day + 1}", _describe(database, f"ingest.{entity}_row"))
        for entity in ("product", "price", "stock"):
            report.note(f"{entity} history", _describe(database, f"ingest.{entity}_version"))
        ((kept,),) = database.execute("SELECT pg_total_relation_size('ingest.seen_rows')")
        report.note("the ids that sweeps saw, not yet reclaimed", f"{kept / 1e6:.1f} MB")


def _make_offer(number: int, day: int) -> dict[str, Any]:
    """Each sweep changes 5% of the prices and 20% of the stock."""
    price = Decimal(10_000 + number % 90_000 + (day + number % 20) // 20) / 100
    return {"sku": make_record(number, 0)["sku"], "price": price, "stock": number % 500 + (day + number % 5) // 5}


def _sweep_offers(database: Database, supplier: Supplier, records: int, day: int) -> None:
    folder = database.folder / "offers"
    totals = _write_offers(folder, records, day)
    supplier.publish(folder)
    database.ingest("sweep", "bench", "--kind", "commerce")
    stored = "SELECT (SELECT sum(amount) FROM ingest.prices), (SELECT sum(quantity) FROM ingest.stock)"
    require("The sums of prices and of stock", database.execute(stored), [totals])


def _write_offers(folder: Path, records: int, day: int) -> tuple[Decimal, int]:
    """Returns the sums of their prices and of their stock."""
    folder.mkdir(exist_ok=True)
    pages, prices, stock = ceil(records / PAGE_SIZE), Decimal(0), 0
    for page in range(pages):
        items = [_make_offer(number, day) for number in range(records)[page * PAGE_SIZE : (page + 1) * PAGE_SIZE]]
        prices += sum(item["price"] for item in items)
        stock += sum(item["stock"] for item in items)
        (folder / f"{page + 1}.json").write_bytes(_ENCODER.encode({"pages": pages, "items": items}))
    return prices, stock


def _describe(database: Database, table: str) -> str:
    ((rows,),) = database.execute(f"SELECT count(*) FROM {table}")
    ((heap, indexes, updates, in_place),) = database.execute(_TABLE, [table])
    sizes = f"{(heap + indexes) / rows:.0f} B each ({heap / rows:.0f} table, {indexes / rows:.0f} indexes)"
    return sizes + (f", {in_place / updates:.0%} of {updates:,} updates touched no index" if updates else "")
