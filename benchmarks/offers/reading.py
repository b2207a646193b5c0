"""Reading all of `offers`, and joining a few products to their rivals, beside a plain join of the stored rows."""

import statistics
import time

from sqlalchemy import Engine

from benchmarks.harness import RUNS, Report, require
from benchmarks.offers.market import Market
from benchmarks.sweeps.catalog import make_record
from ingestion_assets.offers.refresh import keep_offers

# Counting whole rows makes the server work out every column, and sends none.
_PLAIN = """
    SELECT count(*) FROM (
        SELECT * FROM ingest.products
        LEFT JOIN ingest.prices USING (source, credential, sku)
        LEFT JOIN ingest.stock USING (source, credential, sku) OFFSET 0
    ) AS plain
"""
_WHOLE = "SELECT count(whole.*) FILTER (WHERE standing = 'sound') FROM (TABLE ingest.offers OFFSET 0) AS whole"
_RIVALS = """
    SELECT count(rival.is_cheapest) FROM ingest.offers JOIN ingest.offers AS rival USING (match_id)
    WHERE offers.source = 'bench' AND offers.article = ANY(%s)
"""


def measure(market: Market, engine: Engine, report: Report) -> None:
    started_at = time.monotonic()
    keep_offers(engine)
    report.note("Comparing and keeping every offer", f"{time.monotonic() - started_at:,.1f} s")
    market.database.execute("ANALYZE ingest.kept_offer")
    articles = [make_record(4 * n, day=0)["article"] for n in range(5)]
    plain = _time(market, _PLAIN, None, 6 * market.products)
    report.note("A plain join of products, prices and stock", f"{plain:,.2f} s")
    report.at_most("Every kept offer, against it", _time(market, _WHOLE, None, market.products) / plain, 5, "×")
    report.at_most(
        "Five products with their rivals, against it", _time(market, _RIVALS, [articles], 15) / plain, 5, "×"
    )


def _time(market: Market, statement: str, values: list[list[str]] | None, expected: int) -> float:
    samples = []
    with market.database.connect() as connection:
        for _ in range(RUNS):
            started_at = time.monotonic()
            rows = connection.execute(statement.encode(), values).fetchall()
            samples.append(time.monotonic() - started_at)
            require("Rows read", rows, [(expected,)])
    return statistics.median(samples)
