"""Runs the benchmarks of offers, and exits with 1 if any misses its target."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.harness import Report, open_scratch
from benchmarks.offers import lookups, pages, reading, suggestions
from benchmarks.offers.market import Market
from benchmarks.offers.upkeep import Upkeep
from benchmarks.sweeps.catalog import run_supplier
from resources.config.loader import load_config
from resources.database.engine import open_database
from resources.settings.environment import Environment


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.offers", description=__doc__)
    parser.add_argument("--products", type=int, default=1_000_000, help="of the three suppliers together")
    arguments = parser.parse_args()
    if arguments.products < 4000 or arguments.products % 4000:
        parser.error("--products must be a multiple of 4000.")
    report = Report()
    with open_market(arguments.products) as upkeep:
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
    sys.exit(report.has_missed)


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
