"""A whole `ingest sweep` of one page, beside Dagster's own command for an empty asset, on the same storage."""

from collections import defaultdict
from statistics import median

from benchmarks.harness import INGEST, Report, Scratch, run_process, summarize
from benchmarks.sweeps.catalog import PAGE_SIZE, Edition, run_supplier

_EMPTY_ASSET = """
import dagster as dg

@dg.asset
def empty() -> None: ...

defs = dg.Definitions(assets=[empty], executor=dg.in_process_executor)
"""


def measure(scratch: Scratch, report: Report, runs: int) -> None:
    script = scratch.folder / "empty_asset.py"
    script.write_text(_EMPTY_ASSET)
    command = [INGEST.with_name("dagster"), "asset", "materialize", "--select", "empty", "-f", script]
    seconds: dict[str, list[float]] = defaultdict(list)
    with run_supplier(scratch.folder) as supplier, scratch.create_database("small") as database:
        # The first sweep leaves its dagster.yaml there.
        variables = database.variables | {"DAGSTER_HOME": str(scratch.folder / "dagster")}
        for day in range(runs + 1):
            edition = Edition.write(scratch.folder, PAGE_SIZE, day)
            supplier.publish(edition.folder)
            seconds["ingest"].append(database.ingest("sweep", "bench").seconds)
            edition.check(database)
            seconds["an empty asset"].append(run_process(command, scratch.folder, variables).seconds)
    for side, samples in seconds.items():
        del samples[0]  # It set the database up.
        report.note(f"one page, {side}", summarize(samples))
    report.at_most(
        "one page, beside an empty asset", median(seconds["ingest"]) / median(seconds["an empty asset"]), 1.5, "x"
    )
