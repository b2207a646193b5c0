"""Peak resident memory of `ingest sweep`, on a catalog and on one a tenth as long."""

from benchmarks.harness import Report, Scratch
from benchmarks.sweeps.beside_dlt import sweep_with_ingest
from benchmarks.sweeps.catalog import Edition, run_supplier

LIMIT_MB = 300


def measure(scratch: Scratch, report: Report, records: int) -> None:
    peaks = []
    with run_supplier(scratch.folder) as supplier:
        for size in (records // 10, records):
            editions = [Edition.write(scratch.folder, size, day) for day in (0, 1)]
            peaks.append(max(usage.peak_megabytes for usage in sweep_with_ingest(scratch, supplier, editions)))
            report.at_most(f"memory, {size:,} records", peaks[-1], LIMIT_MB, " MB")
    report.at_most("growth of memory", (peaks[1] / peaks[0] - 1) * 100, 20, "%")
