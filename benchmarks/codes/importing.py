"""`ingest codes import`, the whole process, beside plain batched inserts."""

import sys
from hashlib import md5
from pathlib import Path
from statistics import median

from benchmarks.codes.goods import write_codes
from benchmarks.codes.stored import open_product
from benchmarks.harness import REPOSITORY, RUNS, Report, Scratch, Usage, require, run_process, summarize
from ingestion_assets.marking.queue import read_backlog

CODES = 10_000_000

_SUM_UP = "SELECT count(*), sum(('x' || left(md5(cis), 7))::bit(28)::integer) FROM ingest.marking_code"
_COUNT_WRONG_BATCHES = """
    SELECT count(*)
    FROM ingest.marking_batch
    FULL JOIN (SELECT batch_id, count(*) FROM ingest.marking_code GROUP BY 1) AS found USING (batch_id)
    WHERE size IS DISTINCT FROM count
"""


def run(scratch: Scratch, report: Report, codes: int) -> None:
    path = scratch.folder / "codes.txt"
    write_codes(path, range(codes // 10))
    small = measure(scratch, "product", path)
    write_codes(path, range(codes))
    product, plain = zip(
        *((measure(scratch, "product", path), measure(scratch, "plain", path)) for _ in range(RUNS)), strict=True
    )
    for side, usages in (("product", product), ("plain inserts", plain)):
        report.note(f"Import of {codes:,}, {side}", summarize([usage.seconds for usage in usages]))
    ratio = median(usage.seconds for usage in plain) / median(usage.seconds for usage in product)
    report.note("Import beside plain inserts", f"{ratio:.2f}x")
    peak = max(usage.peak_megabytes for usage in product)
    report.note("Import's memory", f"{small.peak_megabytes:.0f} MB at {codes // 10:,}, {peak:.0f} MB at {codes:,}")
    report.at_most("Growth of the import's memory", 100 * (peak / small.peak_megabytes - 1), 20, "%")


def measure(scratch: Scratch, side: str, path: Path) -> Usage:
    with scratch.create_database("importing") as database, open_product(database) as engine:
        database.execute("CHECKPOINT")
        if side == "product":
            usage = database.ingest("codes", "import", path)
        else:
            usage = run_process([sys.executable, "-m", "benchmarks.codes.plain_insert", database.url, path], REPOSITORY)
        count, checksum = _sum_up(path)
        require("Codes and their checksum", database.execute(_SUM_UP), [(count, checksum)])
        if side == "product":
            require("Batches of a wrong size", database.execute(_COUNT_WRONG_BATCHES), [(0,)])
            require("New codes in the backlog", read_backlog(engine).new, count)
    return usage


def _sum_up(path: Path) -> tuple[int, int]:
    count = checksum = 0
    with path.open("rb") as file:
        for line in file:
            count += 1
            checksum += int(md5(line[:-1], usedforsecurity=False).hexdigest()[:7], 16)
    return count, checksum
