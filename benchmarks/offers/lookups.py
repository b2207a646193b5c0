"""One article's offers, as a user's own session asks for them, and a buyer's list."""

import csv
import statistics
import time

from benchmarks.harness import RUNS, Report, require, summarize
from benchmarks.offers.market import Market
from benchmarks.sweeps.catalog import make_record

_LOOKUPS = 20
_LINES = 200


def measure(market: Market, report: Report, whole_seconds: float) -> None:
    articles = [make_record(market.swept // _LOOKUPS // 4 * 4 * n, day=0)["article"] for n in range(_LOOKUPS)]
    samples = [_look_up(market, article) for article in articles]
    require("Suppliers of each article", {count for _, counts in samples for count in counts}, {3})
    seconds = statistics.median(seconds for seconds, _ in samples)
    report.note("One article's offers", f"{seconds * 1000:,.1f} ms")
    report.at_most("Its share of the whole view's time", 100 * seconds / whole_seconds, 0.5, "%")


def measure_quote(market: Market, report: Report, whole_seconds: float) -> None:
    """The whole command, with its start-up."""
    order, quote = market.database.folder / "order.csv", market.database.folder / "quote.csv"
    records = [make_record(market.swept // _LINES // 4 * 4 * n, day=0) for n in range(_LINES)]
    with order.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [("brand", "article", "quantity"), *((r["brand"], r["article"], 2) for r in records)]
        )
    samples = [market.database.ingest("quote", order, "--out", quote).seconds for _ in range(RUNS)]
    with quote.open(encoding="utf-8", newline="") as file:
        require("Lines quoted", [row["status"] for row in csv.DictReader(file)], ["ok"] * _LINES)
    report.note(f"A quote of {_LINES} lines", summarize(samples))
    report.at_most("Its share of the whole view's time", 100 * statistics.median(samples) / whole_seconds, 5, "%")


def measure_whole_view(market: Market, report: Report) -> float:
    started_at = time.monotonic()
    found = market.database.execute(
        "SELECT count(quantity), count(DISTINCT match_id) FILTER (WHERE is_cheapest AND not_compared IS NULL) "
        "FROM ingest._compared_offer WHERE lone_id = 0"
    )
    seconds = time.monotonic() - started_at
    report.note("Comparing every offer at once", f"{seconds:,.1f} s")
    require("Offers, and matches with a cheapest", found, [(market.products, market.swept // 2)])
    return seconds


def _look_up(market: Market, article: str) -> tuple[float, list[int]]:
    """On a new connection, so that nothing is cached in the session. Every column is fetched."""
    with market.database.connect() as connection:
        started_at = time.monotonic()
        rows = connection.execute("SELECT suppliers, * FROM ingest.offers WHERE article = %s", [article]).fetchall()
        return time.monotonic() - started_at, [row[0] for row in rows]
