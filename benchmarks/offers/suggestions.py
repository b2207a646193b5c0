"""A buyer's list with no articles, beside one with them, and a search box."""

import csv
import statistics
import time
from collections.abc import Sequence

from sqlalchemy import Engine

from benchmarks.harness import RUNS, Report, require, summarize
from benchmarks.offers.market import Market
from benchmarks.sweeps.catalog import make_record
from ingestion_assets.offers.search import search_products, update_index

_LINES = 200
_SEARCHES = 20


def measure(market: Market, engine: Engine, report: Report) -> None:
    started_at = time.monotonic()
    update_index(engine)
    report.note("Indexing every product's words, once", f"{time.monotonic() - started_at:,.1f} s")
    records = [make_record(market.swept // _LINES * n + n % 4, day=0) for n in range(_LINES)]
    usual, _ = _quote(market, "article", [record["article"] for record in records])
    lists = {
        "descriptions": ("name", [f"{_reword(record['name'])} {record['brand']}" for record in records]),
        "misspelt articles": ("article", [record["article"].replace("MVA", "MAV") for record in records]),
    }
    for what, (title, texts) in lists.items():
        samples, suggestions = _quote(market, title, texts)
        found = sum(f" {r['article']} ".lower() in cell.lower() for r, cell in zip(records, suggestions, strict=True))
        require(f"Lines of {what} with suggestions", sum(map(bool, suggestions)), _LINES)
        report.note(f"A quote of {_LINES} {what}", f"{summarize(samples)}; {found} have the right suggestion")
        report.at_most("Beside one of articles", statistics.median(samples) / statistics.median(usual), 10, "x")
    for field in ("article", "name"):
        seconds = statistics.median(_search(engine, record[field]) for record in records[:_SEARCHES])
        report.note(f"A search by {field}", f"{seconds * 1000:,.1f} ms")


def _reword(name: str) -> str:
    return name.replace("Выключатель автоматический", "Авт. выкл.").replace("P ", "п ").partition(", ред.")[0]


def _quote(market: Market, title: str, texts: Sequence[str]) -> tuple[list[float], list[str]]:
    """The whole command's times, and each line's suggestions."""
    order, quote = market.database.folder / "order.csv", market.database.folder / "quote.csv"
    with order.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([(title, "quantity"), *((text, 2) for text in texts)])
    samples = [market.database.ingest("quote", order, "--out", quote).seconds for _ in range(RUNS)]
    with quote.open(encoding="utf-8", newline="") as file:
        return samples, [row["suggestions"] for row in csv.DictReader(file)]


def _search(engine: Engine, text: str) -> float:
    started_at = time.monotonic()
    require(f"Anything found for {text}", bool(search_products(engine, text)), True)
    return time.monotonic() - started_at
