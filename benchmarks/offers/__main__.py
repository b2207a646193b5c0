"""Runs the benchmarks of offers, and exits with 1 if any misses its target."""

import argparse
import sys

from benchmarks.harness import Report, open_scratch
from benchmarks.offers import lookups, reading, suggestions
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
    with (
        open_scratch() as scratch,
        scratch.create_database("offers") as database,
        run_supplier(scratch.folder) as supplier,
    ):
        market = Market(database, arguments.products)
        market.declare_rivals()
        environment = Environment(scratch.folder / "ingest.yaml", scratch.folder, {"INGEST_DATABASE_URL": database.url})
        with open_database(environment) as engine:
            upkeep = Upkeep(market, supplier, engine, load_config(environment))
            upkeep.load(report)
            whole_seconds = lookups.measure_whole_view(market, report)
            reading.measure(market, engine, report)
            lookups.measure(market, report, whole_seconds)
            lookups.measure_quote(market, report, whole_seconds)
            suggestions.measure(market, engine, report)
            upkeep.measure(report)
    sys.exit(report.has_missed)


if __name__ == "__main__":
    main()
