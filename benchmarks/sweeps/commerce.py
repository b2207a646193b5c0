"""Prices and stock with 10% of the records changed, beside dlt, which keeps a history of each price and level too."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.harness import Database, Report, Scratch, Usage, require
from benchmarks.sweeps.catalog import PAGE_SIZE, make_record, run_supplier
from benchmarks.sweeps.peer import create_peer_database, run_dlt

_CHANGES_EVERY = 10
_WAREHOUSES = ("Москва", "Екатеринбург", "Новосибирск")
_ENCODER = msgspec.json.Encoder(decimal_format="number")
_MAPPING = """stock_records: stock
      fields: {sku: sku, price: {base: price, retail: retail}, warehouse: warehouse, quantity: quantity}"""
_OURS = """
    SELECT (SELECT sum(amount) FROM ingest.prices), (SELECT sum(quantity) FROM ingest.stock),
           (SELECT count(*) FROM ingest.price_history), (SELECT count(*) FROM ingest.stock_history)
"""
_DLTS = """
    SELECT (SELECT sum(amount::numeric) FROM peer.prices WHERE _dlt_valid_to IS NULL),
           (SELECT sum(quantity) FROM peer.stock WHERE _dlt_valid_to IS NULL),
           (SELECT count(*) FROM peer.prices), (SELECT count(*) FROM peer.stock)
"""


def measure(scratch: Scratch, report: Report, records: int, runs: int) -> None:
    first, *later = (PriceList.write(scratch.folder, records, hour) for hour in range(runs + 1))
    usages: dict[str, list[Usage]] = defaultdict(list)
    with (
        run_supplier(scratch.folder, commerce=_MAPPING) as supplier,
        scratch.create_database("ours") as ours,
        create_peer_database(scratch) as peer,
    ):
        for price_list in (first, *later):
            supplier.publish(price_list.folder)
            ours.settle()
            usages["ingest"].append(ours.ingest("sweep", "bench", "--kind", "commerce"))
            price_list.check(ours, _OURS)
            peer.settle()
            usages["dlt"].append(run_dlt(peer, supplier.url, "commerce"))
            price_list.check(peer, _DLTS)
    work = f"commerce, {records:,} records"
    report.compare(f"{work}, first load", {side: samples[:1] for side, samples in usages.items()})
    report.compare(f"{work}, 10% changed", {side: samples[1:] for side, samples in usages.items()}, 4)


def _make_offer(number: int, hour: int) -> dict[str, Any]:
    """A change moves one of the two prices, and the stock in one of the three warehouses."""
    edition = (hour + number % _CHANGES_EVERY) // _CHANGES_EVERY
    kopecks = 10_001 + number % 90_000 * 2
    return {
        "sku": make_record(number, 0)["sku"],
        "price": Decimal(kopecks + edition * 2).scaleb(-2),
        "retail": Decimal(kopecks * 3).scaleb(-2),
        "stock": [
            {"warehouse": name, "quantity": number * (place + 1) % 500 + edition * (place == number % 3)}
            for place, name in enumerate(_WAREHOUSES)
        ],
    }


@dataclass(frozen=True)
class PriceList:
    """The prices and the stock at one hour, as a folder of pages."""

    folder: Path
    totals: tuple[Decimal, int, int, int]
    """The sums of the prices and of the stock, and how many history rows each must have."""

    @classmethod
    def write(cls, parent: Path, records: int, hour: int) -> "PriceList":
        folder = parent / f"{records}-offers-at-{hour}"
        folder.mkdir(exist_ok=True)
        starts, amounts, quantities = range(0, records, PAGE_SIZE), Decimal(0), 0
        for page, start in enumerate(starts, 1):
            items = [_make_offer(number, hour) for number in range(records)[start : start + PAGE_SIZE]]
            amounts += sum(item["price"] + item["retail"] for item in items)
            quantities += sum(level["quantity"] for item in items for level in item["stock"])
            (folder / f"{page}.json").write_bytes(_ENCODER.encode({"pages": len(starts), "items": items}))
        changes = hour * records // _CHANGES_EVERY
        return cls(folder, (amounts, quantities, 2 * records + changes, 3 * records + changes))

    def check(self, database: Database, statement: str) -> None:
        require("The sums of prices and of stock, and their history rows", database.execute(statement), [self.totals])
