"""Sweeps large files beside pandas, and exits with 1 if any figure misses its target."""

import argparse
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.files.price_list import make_price
from benchmarks.harness import REPOSITORY, RUNS, Report, Scratch, Usage, open_scratch, require, run_process, summarize

MAX_MEGABYTES = 300

_TARGETS = {"both kinds": 0.8, "1% of prices changed": 2}
_ROWS = {"xlsx": 100_000, "csv": 1_000_000, "yml": 1_000_000}
_TABLE = """
    catalog: {fields: {sku: Артикул, name: Наименование, brand: Бренд, unit: Ед. изм.}}
    commerce: {fields: {sku: Артикул, price: Цена, quantity: Остаток}, currency: RUB}
"""


def measure(scratch: Scratch, report: Report, suffix: str, rows: int, runs: int) -> None:
    versions = [scratch.folder / f"day-{day}.{suffix}" for day in (0, 1)]
    for day, path in enumerate(versions):
        run_process([sys.executable, "-m", "benchmarks.files.price_list", path, str(rows), str(day)], REPOSITORY)
    layout = "\n    format: yml\n" if suffix == "yml" else _TABLE
    config = f"sources:\n  bench:\n    connector: file\n    url: list.{suffix}{layout}"
    (scratch.folder / "ingest.yaml").write_text(config, encoding="utf-8")
    usages: dict[str, list[Usage]] = defaultdict(list)
    for _ in range(1 if suffix == "yml" else runs):
        for work, usage in _sweep(scratch, versions, rows):
            usages[work].append(usage)
        if suffix != "yml":
            usages["pandas"].append(_load_with_pandas(scratch, versions[0], rows))
    name = f"{rows:,} rows of {suffix}"
    seconds = {work: [usage.seconds for usage in samples] for work, samples in usages.items()}
    peaks = {work: max(usage.peak_megabytes for usage in samples) for work, samples in usages.items()}
    for work in usages:
        report.note(f"{name}, {work}", f"{summarize(seconds[work])}, {peaks[work]:.0f} MB")
    for work, target in _TARGETS.items():
        if "pandas" in seconds:
            ratio = median(seconds["pandas"]) / median(seconds[work])
            report.at_least(f"{name}, {work}, beside pandas", ratio, target, "x")
        if suffix != "xlsx":
            report.at_most(f"{name}, {work}, memory", peaks[work], MAX_MEGABYTES, " MB")


def _sweep(scratch: Scratch, versions: list[Path], rows: int) -> Iterator[tuple[str, Usage]]:
    with scratch.create_database("ours") as database:
        database.ingest("status")  # It sets the database up, which is done once and not for each file.
        for day, (work, path) in enumerate(zip(_TARGETS, versions, strict=True)):
            shutil.copy(path, path.with_stem("list"))
            database.settle()
            yield work, database.ingest("sweep", "bench", "--kind", "all")
            require("products", database.execute("SELECT count(name) FROM ingest.products"), [(rows,)])
            require("stock", database.execute("SELECT count(quantity) FROM ingest.stock"), [(rows,)])
            total = sum(make_price(number, day) for number in range(rows))
            require("prices", database.execute("SELECT sum(amount) FROM ingest.prices"), [(total,)])
        yield "the same file again", database.ingest("sweep", "bench", "--kind", "all")


def _load_with_pandas(scratch: Scratch, path: Path, rows: int) -> Usage:
    with scratch.create_database("peer") as database:
        database.execute("CHECKPOINT")
        script = Path(__file__).with_name("with_pandas.py")
        usage = run_process([sys.executable, "-P", script, path, database.url], scratch.folder)
        require("pandas' rows", database.execute("SELECT count(*) FROM price_list"), [(rows,)])
    return usage


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.files", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_ROWS, default=list(_ROWS), help="the formats to run")
    parser.add_argument("--rows", type=int, help="in each file, in place of 100,000 for xlsx and a million otherwise")
    parser.add_argument("--runs", type=int, default=RUNS, help="of each side")
    arguments = parser.parse_args()
    if arguments.runs < 1 or (arguments.rows or 1) < 1:
        parser.error("--rows and --runs must be at least 1.")
    report = Report()
    with open_scratch() as scratch:
        for suffix in arguments.only:
            measure(scratch, report, suffix, arguments.rows or _ROWS[suffix], arguments.runs)
    sys.exit(report.has_missed)


if __name__ == "__main__":
    main()
