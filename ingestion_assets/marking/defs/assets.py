"""`marking/imported`, `marking/new` and `marking/repeat`, their checks, and the operator's jobs."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
from sqlalchemy import Engine

from ingestion_assets.marking.backlog import read_backlog
from ingestion_assets.marking.checking.queue import Flow, approve_vanished_codes, retry_failed_codes
from ingestion_assets.marking.checking.workers import run_flow
from ingestion_assets.marking.importing.drop_folder import import_dropped_files
from ingestion_assets.marking.importing.importer import Importer
from ingestion_assets.runs.defs.helpers import EXECUTOR, ProgressReporter, build_job_for, describe_view, report_plainly
from ingestion_assets.runs.failures import track_failures
from ingestion_assets.runs.pauses import CODES, pause_codes, require_unpaused, unpause_codes
from resources.database.queries import query
from resources.database.resource import IngestDatabase
from resources.errors import PausedError
from resources.registry.settings import Marking

STEPS = ("imported", "new", "repeat")
_DESCRIPTIONS = {
    "imported": "Takes codes from `ingest.marking_inbox` and the drop folder. See also `ingest.marking_refusals`.",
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
            files = report_plainly(lambda: list(import_dropped_files(marking, importer)))
        if marking.drop_folder and not marking.drop_folder.is_dir():
            context.log.warning(f"The drop folder {marking.drop_folder} is not on this machine. Create or mount it.")
        problems = [problem for _, problem in files if problem]
        for problem in problems:
            context.log.error(f"{problem} It is now in the folder `failed`.")
        return dg.MaterializeResult(metadata={**importer.counts, "files": len(files), "failed_files": len(problems)})

    return imported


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
        yield dg.MaterializeResult(metadata={**counts, "codes_per_hour": per_hour, **by_status, **schema})

    return check_codes


def _check(context: dg.AssetExecutionContext, engine: Engine, marking: Marking, flow: Flow) -> Counter[str] | None:
    """None if an operator paused it on the way."""
    require_unpaused(engine, CODES)
    reporter = ProgressReporter(context, engine, CODES)

    with track_failures(engine, CODES) as note_success:

        def report(counts: Counter[str]) -> None:
            if counts["checked"]:
                note_success()
            reporter.report(
                lambda: "{checked:,} codes checked: {changed:,} changed, {failed:,} failed.".format(**counts)
            )

        try:
            counts = run_flow(engine, marking, flow, on_progress=report, log=context.log)
            if counts["checked"]:
                note_success()
        except PausedError as pause:
            context.log.warning(str(pause))
            return None
    return counts


def build_marking_checks() -> list[dg.AssetChecksDefinition]:
    @dg.asset_check(asset=get_key("repeat"))
    def vanished_codes(ingest_database: IngestDatabase) -> dg.AssetCheckResult:
        """No mass of known codes is held because the registry no longer finds them."""
        held = read_backlog(ingest_database.engine).held
        remedy = "They keep their last state. Check `pg`; if they are really gone, launch `approve_vanished_codes`."
        return dg.AssetCheckResult(
            passed=not held, description=f"{held:,} codes are held. {remedy}" if held else None, metadata={"held": held}
        )

    def build_error_check(flow: Flow) -> dg.AssetChecksDefinition:
        @dg.asset_check(asset=get_key(flow), name="failed_codes")
        def failed_codes(ingest_database: IngestDatabase) -> dg.AssetCheckResult:
            """No code is in ERROR. `ingest.marking_errors` lists those that are."""
            errors = read_backlog(ingest_database.engine).errors
            return dg.AssetCheckResult(
                passed=not errors, severity=dg.AssetCheckSeverity.WARN, metadata={"errors": errors}
            )

        return failed_codes

    return [vanished_codes, build_error_check("new"), build_error_check("repeat")]


def build_marking_jobs() -> list[Any]:
    return [
        dg.define_asset_job(get_job_name(step), dg.AssetSelection.assets(get_key(step)), executor_def=EXECUTOR)
        for step in STEPS
    ]


def build_operator_jobs() -> list[dg.JobDefinition]:
    return [
        build_job_for(action) for action in (retry_failed_codes, approve_vanished_codes, pause_codes, unpause_codes)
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
