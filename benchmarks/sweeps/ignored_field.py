"""A sweep in which an ignored field has moved in every record, so that none is known, beside an earlier commit."""

from collections import defaultdict

from benchmarks.harness import INGEST, Report, Scratch, Usage
from benchmarks.sweeps.beside_dlt import sweep_with_ingest
from benchmarks.sweeps.catalog import Edition, run_supplier


def measure(scratch: Scratch, report: Report, records: int, runs: int, baseline: str) -> None:
    editions = [Edition.write(scratch.folder, records, day, views=day) for day in (0, 1)]
    usages: dict[str, list[Usage]] = defaultdict(list)
    with run_supplier(scratch.folder) as supplier:
        for _ in range(runs):
            for side, command in (("ingest", INGEST), (baseline, scratch.install(baseline))):
                _, later = sweep_with_ingest(scratch, supplier, editions, command)
                usages[side].append(later)
    report.compare(f"{records:,} records, 1% changed and an ignored field in all", usages, 1)
