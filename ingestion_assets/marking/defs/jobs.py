"""The operator's jobs for marking codes."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from ingestion_assets.marking import untrack
from ingestion_assets.marking.deliveries.report import describe
from ingestion_assets.marking.deliveries.verification import dismiss_failed_deliveries, verify_import
from ingestion_assets.marking.imports.drop_folder import dismiss_failed_files
from ingestion_assets.marking.queue import approve_vanished_codes, retry_failed_codes
from ingestion_assets.runs.defs import PauseConfig, build_job_for, report_plainly, wrap_in_job
from ingestion_assets.runs.pauses import pause_codes, unpause_codes
from resources.database.resource import IngestDatabase
from resources.registry.settings import Marking
from resources.text import format_count

_IMPORT_ID = "From the view `ingest.marking_imports`."


class VerifyConfig(dg.Config):
    import_id: int = Field(description=_IMPORT_ID)
    owner: str | None = Field(None, description="The INN that must own the codes. By default, the UPD's seller.")


class UntrackConfig(dg.Config):
    import_id: int | None = Field(None, description=_IMPORT_ID)
    file: str | None = Field(None, description="In place of an import: a file of codes, relative to the config.")


class UndoConfig(dg.Config):
    import_id: int = Field(description=_IMPORT_ID)
    confirm: bool = Field(False, description="Without it, the job only says what would go.")


def build_operator_jobs(marking: Marking) -> list[dg.JobDefinition]:
    @dg.op(name="pause_codes", description=pause_codes.__doc__)
    def pause(context: dg.OpExecutionContext, config: PauseConfig, ingest_database: IngestDatabase) -> None:
        context.log.info(pause_codes(ingest_database.engine, config.name_author(context.run.run_id), config.reason))

    @dg.op
    def verify_delivery(context: dg.OpExecutionContext, config: VerifyConfig, ingest_database: IngestDatabase) -> None:
        """Ask the registry about an import's codes now. It fails unless every one passes."""
        engine, run_id = ingest_database.engine, context.run.run_id
        verification = report_plainly(lambda: verify_import(engine, marking, config.import_id, config.owner, run_id))
        context.log.info("\n".join(describe(verification)))
        if verification.faults:
            raise dg.Failure(f"{verification.summary}. See `ingest.marking_verdicts`.", allow_retries=False)

    @dg.op
    def untrack_codes(context: dg.OpExecutionContext, config: UntrackConfig, ingest_database: IngestDatabase) -> None:
        """Stop checking the codes of an import or of a file. Their history stays."""
        engine, import_id = ingest_database.engine, config.import_id
        if config.file and import_id is None:
            path = marking.config_path.parent / Path(config.file).expanduser()
            context.log.info(report_plainly(lambda: untrack.untrack_file(engine, marking.settings, path)))
        elif import_id is not None and not config.file:
            context.log.info(report_plainly(lambda: untrack.untrack_import(engine, import_id)))
        else:
            raise dg.Failure("Give either import_id or file.", allow_retries=False)

    @dg.op
    def untrack_old_codes(context: dg.OpExecutionContext, ingest_database: IngestDatabase) -> None:
        """Apply `marking.untrack_after_days` to every code now. Repeat applies it to those that it checks."""
        if marking.settings.untrack_after_days is None:
            raise dg.Failure("marking.untrack_after_days is not set. Add it to the config.", allow_retries=False)
        untracked = untrack.untrack_long_gone(ingest_database.engine, marking.settings)
        context.log.info(f"Untracked {format_count(untracked, 'code')}.")

    @dg.op
    def undo_import(context: dg.OpExecutionContext, config: UndoConfig, ingest_database: IngestDatabase) -> None:
        """Remove the codes that only this import brought, with their history."""
        act = untrack.undo_import if config.confirm else untrack.plan_undo
        undoing = report_plainly(lambda: act(ingest_database.engine, config.import_id))
        if config.confirm:
            context.log.info(undoing.describe("removed"))
        else:
            context.log.warning(f"{undoing.describe('would remove')} To do it, launch this again with `confirm: true`.")

    actions = (
        retry_failed_codes,
        approve_vanished_codes,
        dismiss_failed_files,
        dismiss_failed_deliveries,
        unpause_codes,
    )
    ops = (pause, verify_delivery, untrack_codes, untrack_old_codes, undo_import)
    return [*map(build_job_for, actions), *map(wrap_in_job, ops)]
