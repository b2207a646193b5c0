"""A made-up catalog that changes by 1% a day, the supplier that serves it, and the check that it was stored."""

import hashlib
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any

import httpx
import msgspec

from benchmarks.harness import Database, require

PAGE_SIZE = 500
_CHANGES_EVERY = 100
_FIELDS = ("sku", "name", "brand", "article", "barcode", "unit", "category", "country", "weight", "pack", "is_stocked")
_CONFIG = """
sources:
  bench:
    connector: rest
    base_url: {url}
    rate_rps: {rate_rps}
    concurrency: {concurrency}
    catalog:
      path: /products
      records: items
      cursor: {{kind: page_offset, param: page, total_pages: pages}}
      fields: {{sku: sku, name: name, brand: brand, article: article, barcode: barcode, unit: unit}}
      ignore: [views]
    commerce:
      path: /products
      records: items
      cursor: {{kind: page_offset, param: page, total_pages: pages}}
      {commerce}
"""
_FLAT_COMMERCE = "fields: {sku: sku, price: price, quantity: stock}"
_OUR_PRODUCTS = """
    SELECT *, attributes ->> 'category' AS category, attributes ->> 'country' AS country,
           attributes ->> 'weight' AS weight, attributes ->> 'pack' AS pack, attributes ->> 'is_stocked' AS is_stocked
    FROM ingest.products WHERE is_active
"""


def make_record(number: int, day: int) -> dict[str, Any]:
    """Flat, since dlt would pay for a nested list with a second table. The SKUs come in no order."""
    edition = (day + number % _CHANGES_EVERY) // _CHANGES_EVERY
    return {
        "sku": f"PX{number * 2_654_435_761 % 10**10:010}",
        "name": f"Выключатель автоматический {number % 4 + 1}P {number % 63}А, серия {number % 97}, ред. {edition}",
        "brand": f"Примерэлектро {number % 211}",
        "article": f"MVA{number % 89}-{number}",
        "barcode": str(4_600_000_000_000 + number),
        "unit": "шт",
        "category": f"Модульное оборудование {number % 503}",
        "country": ("RU", "CN", "DE")[number % 3],
        "weight": (number % 4000 * 2 + 1) / 8,
        "pack": number % 12 + 1,
        "is_stocked": number % 5 > 0,
    }


@dataclass(frozen=True)
class Edition:
    """The catalog on one day, as a folder of pages."""

    folder: Path
    records: int
    day: int
    checksum: int

    @classmethod
    def write(
        cls, parent: Path, records: int, day: int, page_size: int = PAGE_SIZE, views: int | None = None
    ) -> "Edition":
        """`views` is a field that every record has, and that the config ignores."""
        folder = parent / f"{records}-by-{page_size}-on-day-{day}-with-{views}-views"
        folder.mkdir(exist_ok=True)
        pages, checksum = ceil(records / page_size), 0
        for page in range(pages):
            numbers = range(page * page_size, min((page + 1) * page_size, records))
            items = [make_record(number, day) for number in numbers]
            checksum += sum(map(_hash_record, items))
            if views is not None:
                items = [item | {"views": views} for item in items]
            (folder / f"{page + 1}.json").write_bytes(msgspec.json.encode({"pages": pages, "items": items}))
        return cls(folder, records, day, checksum)

    @property
    def states(self) -> int:
        """How many history rows a sweep on each day so far has made."""
        return self.records + self.day * self.records // _CHANGES_EVERY

    def check(self, database: Database, current: str = _OUR_PRODUCTS, history: str = "ingest.product_history") -> None:
        """Compares every value of every current row, by a sum of hashes, and counts the history."""
        row_hash = f"('x' || left(md5(concat_ws('|', {', '.join(f'{name}::text' for name in _FIELDS)})), 15))::bit(60)"
        found = database.execute(f"SELECT count(*), sum({row_hash}::bigint) FROM ({current}) AS product")
        require("Products, and their checksum", found, [(self.records, self.checksum)])
        require("History rows", database.execute(f"SELECT count(*) FROM {history}"), [(self.states,)])


def _hash_record(record: dict[str, Any]) -> int:
    values = (str(value).lower() if isinstance(value, bool) else str(value) for value in record.values())
    return int(hashlib.md5("|".join(values).encode()).hexdigest()[:15], 16)


@dataclass(frozen=True)
class Supplier:
    url: str
    link: Path

    def list_arrivals(self) -> list[float]:
        """When each request came, in seconds."""
        return sorted(httpx.get(f"{self.url}/arrivals").json())

    def publish(self, pages: Path) -> None:
        self.link.unlink(missing_ok=True)
        self.link.symlink_to(pages)


@contextmanager
def run_supplier(
    folder: Path,
    *,
    delay_seconds: float = 0,
    rate_rps: float = 10_000,
    concurrency: int = 2,
    commerce: str = _FLAT_COMMERCE,
) -> Iterator[Supplier]:
    """Also writes the `ingest.yaml` that names it as the source `bench`."""
    link = folder / "published"
    command = [sys.executable, str(Path(__file__).with_name("server.py")), str(link), str(delay_seconds)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().strip()
            config = _CONFIG.format(url=url, rate_rps=rate_rps, concurrency=concurrency, commerce=commerce)
            (folder / "ingest.yaml").write_text(config)
            yield Supplier(url, link)
        finally:
            server.terminate()
