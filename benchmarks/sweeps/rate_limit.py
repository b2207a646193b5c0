"""How much of a supplier's rate limit a sweep uses, by the supplier's own clock."""

from bisect import bisect_left
from statistics import median

from benchmarks.harness import Report, Scratch, require, summarize
from benchmarks.sweeps.catalog import Edition, run_supplier

_DELAY_SECONDS = 0.3
_PAGE_SIZE = 100
_CONCURRENCY_BY_RATE = {5: 4, 50: 32}
# A product's barcode ends in its place in the catalog, and changed_at is when its batch's transaction began.
_PAGES_AS_SAVED = f"""
    SELECT right(barcode, 9)::integer / {_PAGE_SIZE} FROM ingest.products GROUP BY 1, changed_at ORDER BY changed_at, 1
"""


def measure(scratch: Scratch, report: Report, seconds: int, runs: int) -> None:
    for rate, concurrency in _CONCURRENCY_BY_RATE.items():
        edition = Edition.write(scratch.folder, rate * seconds * _PAGE_SIZE, 0, _PAGE_SIZE)
        sweeps = [_sweep(scratch, edition, rate, concurrency) for _ in range(runs)]
        shares = [_compute_share(arrivals, rate) for arrivals in sweeps]
        # The second request needs the first one's total, and the one past the end needs the last page.
        between = [_compute_share(arrivals[1:-1], rate) for arrivals in sweeps]
        work = f"{rate} requests a second, concurrency {concurrency}"
        report.note(work, summarize(shares, "%"))
        report.at_least(f"{work}, share used", median(shares), 97, "%")
        report.at_least(f"{work}, share used from the second page to the last", median(between), 97, "%")
        report.at_most(f"{work}, busiest second", max(map(_count_busiest_second, sweeps)), rate, " requests")


def _sweep(scratch: Scratch, edition: Edition, rate: int, concurrency: int) -> list[float]:
    """Returns when each request arrived."""
    with (
        run_supplier(scratch.folder, delay_seconds=_DELAY_SECONDS, rate_rps=rate, concurrency=concurrency) as supplier,
        scratch.create_database("paced") as database,
    ):
        supplier.publish(edition.folder)
        database.ingest("sweep", "bench")
        edition.check(database)
        pages = range(edition.records // _PAGE_SIZE)
        require("Pages, in the order saved", [page for (page,) in database.execute(_PAGES_AS_SAVED)], list(pages))
        arrivals = supplier.list_arrivals()
        require("Requests, with the one past the end", len(arrivals), len(pages) + 1)
        return arrivals


def _compute_share(arrivals: list[float], rate: int) -> float:
    return (len(arrivals) - 1) / (arrivals[-1] - arrivals[0]) / rate * 100


def _count_busiest_second(arrivals: list[float]) -> int:
    """Of all seconds, wherever they start: the strictest way in which a supplier can count."""
    return max(bisect_left(arrivals, start + 1) - index for index, start in enumerate(arrivals))
