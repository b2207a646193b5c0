"""`ingest changes` and `ingest export`, beside `psql` copying the same rows out of a plain table."""

from benchmarks.harness import Report, Scratch, run_process
from benchmarks.sweeps.catalog import Edition, run_supplier

_MAX_RATIO = 3
_COMMANDS = [
    ("changes", ["changes", "--after", "0"]),
    ("changes", ["changes", "--snapshot"]),
    *(("products", ["export", "products", f"out.{suffix}"]) for suffix in ("csv", "jsonl", "parquet")),
    ("offers", ["export", "offers", "out.csv"]),
]


def measure(scratch: Scratch, report: Report, records: int, runs: int) -> None:
    with run_supplier(scratch.folder) as supplier, scratch.create_database("copying") as database:
        supplier.publish(Edition.write(scratch.folder, records, day=0).folder)
        database.ingest("sweep", "bench")
        for view, arguments in _COMMANDS:
            database.execute(f"CREATE TABLE IF NOT EXISTS plain_{view} AS TABLE ingest.{view}")
            database.settle()
            psql = ["psql", "-X", database.url, "-o", "plain.csv", "-c", f"COPY plain_{view} TO STDOUT (FORMAT csv)"]
            pairs = [(database.ingest(*arguments), run_process(psql, scratch.folder)) for _ in range(runs)]
            ours, floor = zip(*pairs, strict=True)
            report.compare(" ".join(arguments), {"ours": ours, "COPY": floor}, 1 / _MAX_RATIO)
