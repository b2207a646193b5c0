"""What keeping the matches current adds to a sweep. Both are timed in this process, without the command's start-up."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Engine

from benchmarks.harness import Report, require
from benchmarks.offers.market import CHANGES_EVERY, Change, Market
from benchmarks.sweeps.catalog import Supplier
from ingestion_assets.offers.refresh import refresh_offers
from ingestion_assets.sweeps.loop import RunOptions, run_sweep
from resources.config.loader import Config
from resources.cursors.store import CursorStore

# A change of name is the usual one. A change of article is the dearest, as it splits a match.
_CHANGES: dict[str, tuple[Change, bool]] = {
    "names": (lambda record, number: {"name": f"Product {number}"}, False),
    "articles": (lambda record, number: {"article": f"NEW-{number}"}, True),
}
_COUNT_JOINED = """
    SELECT count(*) FROM ingest.product_match JOIN ingest.partition USING (partition_id)
    WHERE source = 'bench' AND match_id IN (SELECT match_id FROM ingest.product_match WHERE reason IS NOT NULL)
"""


@dataclass(frozen=True)
class Upkeep:
    market: Market
    supplier: Supplier
    engine: Engine
    config: Config

    def load(self, report: Report) -> None:
        report.note(f"The first sweep of {self.market.swept:,} products", f"{self._sweep(None):,.1f} s")
        report.note("Matching them, with no rivals yet", f"{self._match():,.1f} s")
        self.market.add_rivals_and_commerce()
        report.note(f"Matching {self.market.products - self.market.swept:,} more", f"{self._match():,.1f} s")
        require("Matched products of bench", self.market.database.execute(_COUNT_JOINED), [(self.market.swept // 2,)])
        self.market.database.execute("VACUUM ANALYZE ingest.product_match")

    def measure(self, report: Report) -> None:
        for what, (change, splits) in _CHANGES.items():
            sweep_seconds, match_seconds = self._sweep(change), self._match()
            joined = self.market.swept // 2 - splits * self.market.swept // 2 // CHANGES_EVERY
            require("Matched products of bench", self.market.database.execute(_COUNT_JOINED), [(joined,)])
            report.note(f"A sweep with 1% of {what} changed", f"{sweep_seconds:,.1f} s, then {match_seconds:,.2f} s")
            report.at_most("What matching adds to it", 100 * match_seconds / sweep_seconds, 10, "%")

    def _sweep(self, change: Change | None) -> float:
        self.supplier.publish(self.market.write_catalog(self.market.database.folder / "pages", change))
        source = self.config.get_source("bench")
        (partition,) = source.list_partitions("catalog")
        return _time(lambda: run_sweep(source, partition, self.engine, CursorStore(self.engine), RunOptions("bench")))

    def _match(self) -> float:
        return _time(lambda: refresh_offers(self.engine, self.config))


def _time(work: Callable[[], object]) -> float:
    started_at = time.monotonic()
    work()
    return time.monotonic() - started_at
