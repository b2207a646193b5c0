"""A first load and then a sweep with 1% changed, by `ingest sweep` and by dlt in turn, on one server."""

import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from benchmarks.harness import Database, Report, Scratch, Usage, run_process, summarize
from benchmarks.sweeps.catalog import Edition, Supplier, run_supplier

DLT = "dlt[postgres]==1.31.0"
_WORK = (("first load", 2), ("1% changed", 3))


def measure(scratch: Scratch, report: Report, records: int, runs: int) -> None:
    python = _install_dlt(scratch.folder / "dlt-environment")
    editions = [Edition.write(scratch.folder, records, day) for day in range(len(_WORK))]
    usages: dict[tuple[str, int], list[Usage]] = defaultdict(list)
    with run_supplier(scratch.folder) as supplier:
        for _ in range(runs):
            for day, usage in enumerate(sweep_with_ingest(scratch, supplier, editions)):
                usages["ingest", day].append(usage)
            for day, usage in enumerate(sweep_with_dlt(scratch, supplier, editions, python)):
                usages["dlt", day].append(usage)
    for day, (work, target) in enumerate(_WORK):
        seconds = {name: [usage.seconds for usage in usages[name, day]] for name in ("ingest", "dlt")}
        for name, samples in seconds.items():
            peak = max(usage.peak_megabytes for usage in usages[name, day])
            speed = f"{records / median(samples):,.0f} records/s"
            report.note(f"{name}, {work}", f"{summarize(samples)}, {speed}, {peak:.0f} MB")
        ratio = median(seconds["dlt"]) / median(seconds["ingest"])
        report.at_least(f"{records:,} records, {work}, beside dlt", ratio, target, "x")


def sweep_with_ingest(scratch: Scratch, supplier: Supplier, editions: Sequence[Edition]) -> Iterator[Usage]:
    with scratch.create_database("ours") as database:
        for edition in editions:
            supplier.publish(edition)
            _settle(database)
            yield database.ingest("sweep", "bench")
            edition.check(database)


def sweep_with_dlt(scratch: Scratch, supplier: Supplier, editions: Sequence[Edition], python: Path) -> Iterator[Usage]:
    with scratch.create_database("peer") as database:
        database.execute("ALTER DATABASE peer SET work_mem = '256MB'")  # At the default, its merge takes many minutes.
        for edition in editions:
            supplier.publish(edition)
            _settle(database)
            yield _run_dlt(python, supplier.url, database)
            edition.check(database, "SELECT * FROM peer.products WHERE _dlt_valid_to IS NULL", "peer.products")
    shutil.rmtree(scratch.folder / "dlt")


def _install_dlt(folder: Path) -> Path:
    python = folder / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", DLT], check=True)
    return python


def _settle(database: Database) -> None:
    """What a night between sweeps would do. Neither side then pays for what the run before it left behind."""
    database.execute("VACUUM ANALYZE")
    database.execute("CHECKPOINT")


def _run_dlt(python: Path, supplier_url: str, database: Database) -> Usage:
    state = database.folder / "dlt"
    # dlt wants a host and a password in the URL. The `host` parameter, which names the socket, overrides it.
    url = database.url.replace("@/", ":unused@localhost/")
    command = [python, "-P", Path(__file__).with_name("dlt_pipeline.py"), supplier_url, url, state]
    return run_process(command, database.folder, {"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": str(state)})
