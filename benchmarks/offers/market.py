"""Three made-up suppliers whose ranges overlap. `bench` is really swept; the rest is written straight to the tables."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.harness import Database
from benchmarks.sweeps.catalog import PAGE_SIZE, make_record

CHANGES_EVERY = 100

_RIVALS = """
  {name}:
    connector: rest
    base_url: http://127.0.0.1:9
    catalog: {{path: /products, records: items, fields: {{sku: sku}}}}
    commerce: {{path: /products, records: items, fields: {{sku: sku, price: price}}}}
"""
_ADD_PARTITIONS = """
    INSERT INTO ingest.partition (source, kind, credential, confirmed_at)
    SELECT source, kind, 'default', now()
    FROM unnest(ARRAY['bench', 'near', 'far']) AS source, unnest(ARRAY['catalog', 'commerce']) AS kind
    ON CONFLICT DO NOTHING
"""
# `near` has every other product of `bench`, with no barcodes. `far` has every fourth of them, in lower case, and as
# many of its own. So half of the articles of `bench` have one supplier, a quarter two and a quarter three.
_ADD_RIVALS = """
    INSERT INTO ingest.product_row (partition_id, sku, name, brand, article, barcode, unit, attributes)
    SELECT rival.partition_id, copy.source || copy.mark || p.sku,
           name, brand, copy.article, copy.barcode, unit, attributes
    FROM ingest.product_row p
    CROSS JOIN LATERAL (
        VALUES ('near', '-', 2, 0, article, NULL),
               ('far', '-', 4, 0, lower(article), barcode),
               ('far', '+', 4, 1, 'F' || article, NULL)
    ) AS copy (source, mark, every, remainder, article, barcode)
    JOIN ingest.partition rival ON (rival.source, rival.kind) = (copy.source, 'catalog')
    WHERE mod(p.barcode::bigint, every) = remainder
    ORDER BY rival.partition_id, p.id
"""
_COMMERCE = """
    FROM ingest.product_row p
    JOIN ingest.partition c USING (partition_id)
    JOIN ingest.partition s ON (s.source, s.kind) = (c.source, 'commerce')
"""
_ADD_PRICES = f"""
    INSERT INTO ingest.price_row (partition_id, sku, price_type, amount, currency, on_request, vat_included)
    SELECT s.partition_id, sku, price_type, (100 + mod(p.id * 7919, 90001) * 0.01) * markup, 'RUB', false, true
    {_COMMERCE}
    CROSS JOIN (VALUES ('base', 1), ('retail', 2)) AS kinds (price_type, markup)
    ORDER BY s.partition_id, sku
"""
_ADD_STOCK = f"""
    INSERT INTO ingest.stock_row (partition_id, sku, warehouse, quantity)
    SELECT s.partition_id, sku, 'w' || warehouse, 2 + mod(p.id * warehouse, 50)
    {_COMMERCE}
    CROSS JOIN generate_series(1, 3) AS warehouse
    ORDER BY s.partition_id, sku
"""

Change = Callable[[dict[str, Any], int], dict[str, Any]]


@dataclass(frozen=True)
class Market:
    database: Database
    products: int

    @property
    def swept(self) -> int:
        """How many of the products are those of `bench`."""
        return self.products // 2

    def declare_rivals(self) -> None:
        with (self.database.folder / "ingest.yaml").open("a") as config:
            config.writelines(_RIVALS.format(name=name) for name in ("near", "far"))

    def add_rivals_and_commerce(self) -> None:
        """Each product gets two prices and three warehouses."""
        for statement in (_ADD_PARTITIONS, _ADD_RIVALS, _ADD_PRICES, _ADD_STOCK, "VACUUM ANALYZE"):
            self.database.execute(statement)

    def write_catalog(self, folder: Path, change: Change | None = None) -> Path:
        """The catalog of `bench`. `change` is applied to one record in a hundred, of every size of match."""
        folder.mkdir(exist_ok=True)
        pages = ceil(self.swept / PAGE_SIZE)
        for page in range(pages):
            numbers = range(page * PAGE_SIZE, min((page + 1) * PAGE_SIZE, self.swept))
            items = [make_record(number, day=0) for number in numbers]
            for place, number in enumerate(numbers):
                if change and number // 4 % CHANGES_EVERY == 0:
                    items[place] |= change(items[place], number)
            (folder / f"{page + 1}.json").write_bytes(msgspec.json.encode({"pages": pages, "items": items}))
        return folder
