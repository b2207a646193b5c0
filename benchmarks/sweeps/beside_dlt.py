"""A first load and then a sweep with 1% changed, by `ingest sweep` and by dlt in turn, on one server."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.harness import INGEST, Report, Scratch, Usage
from benchmarks.sweeps.catalog import Edition, Supplier, run_supplier
from benchmarks.sweeps.peer import create_peer_database, run_dlt

_WORK = (("first load", 2), ("1% changed", 5))


def measure(scratch: Scratch, report: Report, records: int, runs: int) -> None:
    editions = [Edition.write(scratch.folder, records, day) for day in range(len(_WORK))]
    usages: dict[int, dict[str, list[Usage]]] = defaultdict(lambda: defaultdict(list))
    with run_supplier(scratch.folder) as supplier:
        for _ in range(runs):
            for side, sweep in (("ingest", sweep_with_ingest), ("dlt", _sweep_with_dlt)):
                for day, usage in enumerate(sweep(scratch, supplier, editions)):
                    usages[day][side].append(usage)
    for day, (work, target) in enumerate(_WORK):
        report.compare(f"{records:,} records, {work}", usages[day], target)


def sweep_with_ingest(
    scratch: Scratch, supplier: Supplier, editions: Sequence[Edition], command: Path = INGEST
) -> Iterator[Usage]:
    with scratch.create_database("ours") as database:
        for edition in editions:
            supplier.publish(edition.folder)
            database.settle()
            yield database.ingest("sweep", "bench", command=command)
            edition.check(database)


def _sweep_with_dlt(scratch: Scratch, supplier: Supplier, editions: Sequence[Edition]) -> Iterator[Usage]:
    with create_peer_database(scratch) as database:
        for edition in editions:
            supplier.publish(edition.folder)
            database.settle()
            yield run_dlt(database, supplier.url, "catalog")
            edition.check(database, "SELECT * FROM peer.products WHERE _dlt_valid_to IS NULL", "peer.products")
