"""`marking/imported`, `marking/new` and `marking/repeat`, and their jobs."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
from sqlalchemy import Engine

from ingestion_assets.marking.deliveries.report import describe
from ingestion_assets.marking.deliveries.verification import verify_dropped
from ingestion_assets.marking.imports.drop_folder import import_dropped_files
from ingestion_assets.marking.imports.importer import Importer
from ingestion_assets.marking.queue import Flow, note_speed, read_backlog
from ingestion_assets.marking.workers import run_flow
from ingestion_assets.runs.defs import (
    EXECUTOR,
    ProgressReporter,
    describe_view,
    is_unattended,
    report_plainly,
)
from ingestion_assets.runs.failures import NO_NEW_TRY, Account, is_rejected, name_codes, note_failure, track_failures
from ingestion_assets.runs.pauses import CODES, require_unpaused
from resources.database.queries import query
from resources.database.resource import IngestDatabase
from resources.errors import PausedError
from resources.registry.settings import Marking

STEPS = ("imported", "new", "repeat")
_DESCRIPTIONS = {
    "imported": "Takes codes from `ingest.marking_inbox` and the drop folder, and verifies dropped UPDs. "
    "See also `ingest.marking_refusals`.",
    "new": "Asks the registry about codes that were never checked. One row per code in `ingest.marking_codes`.",
    "repeat": "Asks again about the codes that are due. Each change is a row in `ingest.marking_code_history`.",
}


def get_key(step: str) -> dg.AssetKey:
    return dg.AssetKey(["marking", step])


def get_job_name(step: str) -> str:
    return f"marking_{step}"


def build_marking_assets(marking: Marking) -> list[dg.AssetsDefinition]:
    return [_build_import_asset(marking), _build_flow_asset(marking, "new"), _build_flow_asset(marking, "repeat")]


def _declare(step: str, marking: Marking) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    return dg.asset(
        key=get_key(step),
        description="\n\n".join(filter(None, [marking.settings.description, _DESCRIPTIONS[step]])),
        deps=[get_key(earlier) for earlier in STEPS[: STEPS.index(step)][-1:]],
        group_name="marking",
        kinds={"postgres"},
        output_required=False,  # A run that is paused is no materialization.
    )


def _build_import_asset(marking: Marking) -> dg.AssetsDefinition:
    @_declare("imported", marking)
    def imported(context: dg.AssetExecutionContext, ingest_database: IngestDatabase) -> dg.MaterializeResult[None]:
        importer = Importer(ingest_database.engine, marking.settings)
        with _announce(ingest_database.engine, context.run.run_id):
            importer.import_inbox()
            files = report_plainly(lambda: _import_files(context, marking, importer))
            deliveries = report_plainly(lambda: _verify_deliveries(context, ingest_database.engine, marking))
        if marking.drop_folder and not marking.drop_folder.is_dir():
            context.log.warning(f"The drop folder {marking.drop_folder} is not on this machine. Create or mount it.")
        return dg.MaterializeResult(metadata={**importer.counts, "resumed": importer.resumed, **files, **deliveries})

    return imported


def _import_files(context: dg.AssetExecutionContext, marking: Marking, importer: Importer) -> Counter[str]:
    counts = Counter(files=0, failed_files=0)
    for _, problem in import_dropped_files(marking, importer, context.run.run_id):
        counts.update(files=1, failed_files=int(bool(problem)))
        if problem:
            context.log.error(f"{problem} It is now in the folder `failed`.")
    return counts


def _verify_deliveries(context: dg.AssetExecutionContext, engine: Engine, marking: Marking) -> Counter[str]:
    counts = Counter(deliveries=0, failed_deliveries=0)
    for verification in verify_dropped(engine, marking, context.run.run_id, is_unattended=is_unattended(context.run)):
        counts.update(deliveries=1, failed_deliveries=int(bool(verification.faults)))
        (context.log.warning if verification.faults else context.log.info)("\n".join(describe(verification)))
    return counts


def _build_flow_asset(marking: Marking, flow: Flow) -> dg.AssetsDefinition:
    @_declare(flow, marking)
    def check_codes(
        context: dg.AssetExecutionContext, ingest_database: IngestDatabase
    ) -> Iterator[dg.MaterializeResult[None]]:
        started_at = time.monotonic()
        with _announce(ingest_database.engine, context.run.run_id):
            counts = report_plainly(lambda: _check(context, ingest_database.engine, marking, flow))
        if counts is None:
            return
        per_hour = round(counts["checked"] * 3600 / (time.monotonic() - started_at))
        by_status = {
            f"status {status}": codes for status, codes in read_backlog(ingest_database.engine).by_status.items()
        }
        schema = describe_view(ingest_database.engine, "marking_codes" if flow == "new" else "marking_code_history")
        changes = _tabulate_changes(ingest_database.engine, started_at) if counts["changed"] else {}
        yield dg.MaterializeResult(metadata={**counts, "codes_per_hour": per_hour, **changes, **by_status, **schema})

    return check_codes


def _tabulate_changes(engine: Engine, started_at: float) -> dict[str, dg.TableMetadataValue]:
    with engine.connect() as connection:
        rows = connection.execute(query("marking/list_latest_changes"), {"seconds": time.monotonic() - started_at})
        records = [dg.TableRecord(row._asdict()) for row in rows]
    return {"latest_changes": dg.MetadataValue.table(records)} if records else {}


def _check(context: dg.AssetExecutionContext, engine: Engine, marking: Marking, flow: Flow) -> Counter[str] | None:
    """None if an operator paused it on the way, or the other flow has met a rejection since it was queued."""
    require_unpaused(engine, CODES)
    account = Account.at_registry(marking)
    if is_unattended(context.run) and is_rejected(engine, account):
        context.log.warning(f"The credential was rejected. {NO_NEW_TRY}")
        return None
    reporter = ProgressReporter(context, engine, CODES)

    started_at = time.monotonic()

    def note_progress(counts: Counter[str]) -> str:
        note_speed(engine, context.run.run_id, counts["checked"] / (time.monotonic() - started_at))
        return "{checked:,} codes checked: {changed:,} changed, {failed:,} failed.".format(**counts)

    with track_failures(engine, CODES, account, context.run.run_id) as note_success:

        def report(counts: Counter[str]) -> None:
            if counts["checked"]:
                note_success()
            reporter.report(lambda: note_progress(counts))

        try:
            counts = run_flow(engine, marking, flow, on_progress=report, log=context.log)
            if counts["checked"] or counts["failed"]:  # A code goes to ERROR only while the registry answers.
                note_success()
        except PausedError as pause:
            context.log.warning(str(pause))
            return None
    for outcome, count in {"failed": counts["failed"] + counts["omitted"], "held": counts["held"]}.items():
        if count:
            note_failure(engine, name_codes(outcome), "check", f"Codes {outcome}: {count:,}.", context.run.run_id)
    return counts


def build_marking_jobs() -> list[Any]:
    return [
        dg.define_asset_job(get_job_name(step), dg.AssetSelection.assets(get_key(step)), executor_def=EXECUTOR)
        for step in STEPS
    ]


@contextmanager
def _announce(engine: Engine, run_id: str) -> Iterator[None]:
    with engine.connect() as connection:
        connection.execute(query("marking/announce_run"), {"run_id": run_id})
        connection.commit()
        try:
            yield
        finally:
            connection.invalidate()
