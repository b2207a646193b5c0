"""Peak resident memory of a first and a later `ingest sweep`, on a catalog and on one twice as long."""

from benchmarks.harness import Report, Scratch
from benchmarks.sweeps.beside_dlt import sweep_with_ingest
from benchmarks.sweeps.catalog import Edition, run_supplier

LIMIT_MB = 300
LIMIT_BYTES_A_RECORD = 32


def measure(scratch: Scratch, report: Report, records: int) -> None:
    peaks = []
    with run_supplier(scratch.folder) as supplier:
        for size in (records, 2 * records):
            editions = [Edition.write(scratch.folder, size, day) for day in (0, 1)]
            first, later = (usage.peak_megabytes for usage in sweep_with_ingest(scratch, supplier, editions))
            report.note(f"memory, {size:,} records", f"{first:.0f} MB for the first load, {later:.0f} MB later")
            peaks.append((first, later))
    report.at_most(f"memory, {records:,} records", max(peaks[0]), LIMIT_MB, " MB")
    growth = max(large - small for small, large in zip(*peaks, strict=True))
    report.at_most("memory for each further record", growth * 1e6 / records, LIMIT_BYTES_A_RECORD, " B")
