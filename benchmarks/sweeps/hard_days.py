"""Sweeps that the record cache cannot make cheap, beside an earlier commit."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import INGEST, Report, Scratch, Usage, require
from benchmarks.sweeps.catalog import Edition, Supplier, run_supplier

_COUNT_RIVALS = "SELECT count(*) - count(DISTINCT match_id) FROM ingest.product_match"


def measure(scratch: Scratch, report: Report, records: int, runs: int, baseline: str) -> None:
    editions = {
        "": Edition.write(scratch.folder, records, day=0, views=0),
        "1% changed and an ignored field in all": Edition.write(scratch.folder, records, day=1, views=1),
        "every name changed": Edition.write(scratch.folder, records, day=101, views=1),
    }
    usages: dict[str, dict[str, list[Usage]]] = defaultdict(lambda: defaultdict(list))
    with run_supplier(scratch.folder) as supplier:
        config = scratch.folder / "ingest.yaml"
        config.write_text(config.read_text().replace("  bench:", "  bench: &bench") + "  rival: *bench\n")
        for _ in range(runs):
            for side, command in (("ingest", INGEST), (baseline, scratch.install(baseline))):
                for work, usage in _sweep(scratch, supplier, editions, command):
                    usages[work][side].append(usage)
    for work in filter(None, usages):
        report.compare(f"{records:,} records, {work}", usages[work], 1)


def _sweep(
    scratch: Scratch, supplier: Supplier, editions: dict[str, Edition], command: Path
) -> Iterator[tuple[str, Usage]]:
    with scratch.create_database("ours") as database:
        for work, edition in editions.items():
            supplier.publish(edition.folder)
            database.settle()
            yield work, database.ingest("sweep", "bench", command=command)
            edition.check(database)
        database.settle()
        yield "a first load in which each has a rival", database.ingest("sweep", "rival", command=command)
        require("Products that joined a rival", database.execute(_COUNT_RIVALS), [(edition.records,)])
