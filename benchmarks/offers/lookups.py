"""One article's offers, as a user's own session asks for them, and a buyer's list."""

import csv
import statistics
import time

from benchmarks.harness import RUNS, Report, require, summarize
from benchmarks.offers.market import Market
from benchmarks.offers.unstored import create_unstored_view
from benchmarks.sweeps.catalog import make_record

_LOOKUPS = 20
_LINES = 200


def measure(market: Market, report: Report) -> float:
    """Returns the seconds that the unstored view takes."""
    articles = [make_record(market.swept // _LOOKUPS // 4 * 4 * n, day=0)["article"] for n in range(_LOOKUPS)]
    unstored_seconds, expected = _look_up(market, create_unstored_view(market.database), articles[0])
    samples = [_look_up(market, "ingest.offers", article) for article in articles]
    require("One article's offers", samples[0][1], expected)
    require("Suppliers of each article", {offer[1] for _, offers in samples for offer in offers}, {3})
    seconds = statistics.median(seconds for seconds, _ in samples)
    report.note("One article's offers", f"{seconds * 1000:,.1f} ms, against {unstored_seconds:,.1f} s unstored")
    report.at_most("Its share of the unstored view's time", 100 * seconds / unstored_seconds, 1, "%")
    return unstored_seconds


def measure_quote(market: Market, report: Report, unstored_seconds: float) -> None:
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
    report.at_most(
        "Its share of the unstored view's time", 100 * statistics.median(samples) / unstored_seconds, 10, "%"
    )


def measure_whole_view(market: Market, report: Report) -> None:
    started_at = time.monotonic()
    found = market.database.execute(
        "SELECT count(quantity), count(DISTINCT match_id) FILTER (WHERE is_cheapest) FROM ingest.offers"
    )
    report.note("Every offer", f"{time.monotonic() - started_at:,.1f} s")
    require("Offers, and matches with a cheapest", found, [(market.products, market.swept // 2)])


def _look_up(market: Market, view: str, article: str) -> tuple[float, list[tuple[object, ...]]]:
    """On a new connection, so that nothing is cached in the session. Every column is fetched."""
    with market.database.connect() as connection:
        started_at = time.monotonic()
        cursor = connection.execute(f"SELECT * FROM {view} WHERE article = %s", [article])
        rows = cursor.fetchall()
        seconds = time.monotonic() - started_at
        names = [column.name for column in cursor.description or []]
    compared = [names.index(name) for name in ("source", "suppliers", "amount", "is_cheapest", "quantity")]
    return seconds, sorted(tuple(row[place] for place in compared) for row in rows)
