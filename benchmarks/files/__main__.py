"""Sweeps large files beside pandas or lxml, and exits with 1 if any figure misses its target."""

import argparse
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.files.feeds import PRICE_FACTORS, WAREHOUSES
from benchmarks.files.price_list import make_price
from benchmarks.harness import REPOSITORY, RUNS, Report, Scratch, Usage, open_scratch, require, run_process, summarize

MAX_MEGABYTES = 300
LXML = "lxml==6.0.2"

_TARGETS = {"both kinds": 0.8, "1% of prices changed": 2}
_ROWS = {"xlsx": 100_000, "csv": 1_000_000, "yml": 1_000_000, "shop": 200_000, "commerceml": 200_000}
_FEED_TARGETS = {"both kinds": 5, "1% of prices changed": 3}
_FEEDS = {"shop": "{connector: file, format: yml, url: feed/offers.xml}"}
_FEEDS["commerceml"] = "{connector: file, format: commerceml, url: feed/*.xml}"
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


def measure_feed(scratch: Scratch, report: Report, feed: str, rows: int, runs: int) -> None:
    folder, libraries = scratch.folder / "feed", scratch.folder / "lxml"
    if not libraries.exists():
        subprocess.run([sys.executable, "-m", "venv", libraries], check=True)
        subprocess.run([libraries / "bin/pip", "install", "--quiet", "--disable-pip-version-check", LXML], check=True)
    (scratch.folder / "ingest.yaml").write_text(f"sources:\n  bench: {_FEEDS[feed]}", encoding="utf-8")
    floor = [libraries / "bin/python", "-P", Path(__file__).with_name("with_lxml.py"), str(rows)]
    usages: dict[str, list[Usage]] = defaultdict(list)
    for _ in range(runs):
        folder.mkdir()
        with scratch.create_database("ours") as database:
            database.ingest("status")
            for day, work in enumerate(_FEED_TARGETS):
                write = [sys.executable, "-m", "benchmarks.files.feeds", feed, str(folder), str(rows), str(day)]
                run_process(write, REPOSITORY)
                database.settle()
                usages["lxml"].append(run_process([*floor, *folder.iterdir()], folder))
                usages[work].append(database.ingest("sweep", "bench", "--kind", "all"))
                require("products", database.execute("SELECT count(name) FROM ingest.products"), [(rows,)])
                require("stock", database.execute("SELECT count(quantity) FROM ingest.stock"), [(rows * WAREHOUSES,)])
                total = sum(make_price(number, day) for number in range(rows)) * sum(PRICE_FACTORS)
                require("prices", database.execute("SELECT sum(amount) FROM ingest.price_row"), [(total,)])
        shutil.rmtree(folder)
    name = f"{rows:,} goods of {feed}"
    seconds = {work: [usage.seconds for usage in samples] for work, samples in usages.items()}
    for work, samples in usages.items():
        cpu, peak = median(each.cpu_seconds for each in samples), max(each.peak_megabytes for each in samples)
        report.note(f"{name}, {work}", f"{summarize(seconds[work])}, {cpu:.1f} s of CPU, {peak:.0f} MB")
    for work, target in _FEED_TARGETS.items():
        report.at_most(f"{name}, {work}, beside lxml", median(seconds[work]) / median(seconds["lxml"]), target, "x")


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
    parser.add_argument("--rows", type=int, help="in each file, in place of 100,000 to a million")
    parser.add_argument("--runs", type=int, default=RUNS, help="of each side")
    arguments = parser.parse_args()
    if arguments.runs < 1 or (arguments.rows or 1) < 1:
        parser.error("--rows and --runs must be at least 1.")
    report = Report()
    with open_scratch() as scratch:
        for name in arguments.only:
            run = measure_feed if name in _FEEDS else measure
            run(scratch, report, name, arguments.rows or _ROWS[name], arguments.runs)
    sys.exit(report.has_missed)


if __name__ == "__main__":
    main()
