"""Runs the benchmarks of offers, and exits with 1 if any misses its target."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.harness import RUNS, Report, open_scratch
from benchmarks.offers import first_load, lookups, pages, reading, suggestions
from benchmarks.offers.market import Market
from benchmarks.offers.upkeep import Upkeep
from benchmarks.sweeps.catalog import run_supplier
from resources.config.loader import load_config
from resources.database.engine import open_database
from resources.settings.environment import Environment


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.offers", description=__doc__)
    parser.add_argument("--products", type=int, default=1_000_000, help="of the three suppliers together")
    parser.add_argument("--only", choices=("load", "market"), help="the first load with rivals, or all the rest")
    parser.add_argument("--runs", type=int, default=RUNS, help="of the first load")
    arguments = parser.parse_args()
    if arguments.products < 4000 or arguments.products % 4000:
        parser.error("--products must be a multiple of 4000.")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1.")
    report = Report()
    if arguments.only != "market":
        with open_scratch() as scratch:
            first_load.measure(scratch, report, arguments.products // 2, arguments.runs)
    if arguments.only != "load":
        measure_market(report, arguments.products)
    sys.exit(report.has_missed)


def measure_market(report: Report, products: int) -> None:
    with open_market(products) as upkeep:
        market, engine = upkeep.market, upkeep.engine
        upkeep.load(report)
        whole_seconds = lookups.measure_whole_view(market, report)
        reading.measure(market, engine, report)
        lookups.measure(market, report, whole_seconds)
        lookups.measure_quote(market, report, whole_seconds)
        suggestions.measure(market, engine, report)
        upkeep.measure(report)
        page_seconds = pages.time_pages(market, engine, upkeep.config)
    with open_market(pages.FEW_PRODUCTS) as few:
        few.load(report)
        pages.compare(page_seconds, pages.time_pages(few.market, few.engine, few.config), report)


@contextmanager
def open_market(products: int) -> Iterator[Upkeep]:
    with (
        open_scratch() as scratch,
        scratch.create_database("offers") as database,
        run_supplier(scratch.folder) as supplier,
    ):
        market = Market(database, products)
        market.declare_rivals()
        environment = Environment(scratch.folder / "ingest.yaml", scratch.folder, {"INGEST_DATABASE_URL": database.url})
        with open_database(environment) as engine:
            yield Upkeep(market, supplier, engine, load_config(environment))


if __name__ == "__main__":
    main()
