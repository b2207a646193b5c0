"""The repairs and the pause, as jobs that an operator launches from the UI."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dagster as dg
from pydantic import Field
from sqlalchemy import Engine

from ingestion_assets.runs.defs import PauseConfig, report_plainly, wrap_in_job
from ingestion_assets.runs.pauses import pause_source, unpause_source
from ingestion_assets.sweeps.defs.assets import Aftercare
from ingestion_assets.sweeps.repairs import (
    Repair,
    approve_changes,
    choose_partitions,
    reject_changes,
    repair_each,
    replay_quarantine,
    reset_sweep,
)
from ingestion_assets.sweeps.undo import undo_sweeps
from resources.config.loader import Config
from resources.database.resource import IngestDatabase
from resources.settings.source import Source

Work = Callable[[Source, Any, Engine, dg.OpExecutionContext], None]


class SourceConfig(dg.Config):
    source: str = Field(description="The source's name in the config.")


class SourcePauseConfig(SourceConfig, PauseConfig):
    pass


class PartitionConfig(SourceConfig):
    kind: str | None = Field(None, description="catalog or commerce. Without it both, or for a reset the catalog.")
    credential: str | None = Field(None, description="One credential. Without it, every one.")


class HoldConfig(PartitionConfig):
    hold: int | None = Field(None, description="The number in the alert. A hold that has grown since is refused.")


class UndoSweepsConfig(PartitionConfig):
    since: int | None = Field(None, description="A sweep_id: that sweep and all later ones. Without it, the last.")
    confirm: bool = Field(False, description="Without it, the job only says what would change.")


def build_repair_jobs(loaded: Config, aftercare: Aftercare) -> list[dg.JobDefinition]:
    @dg.op(name="pause_source", description=pause_source.__doc__)
    def pause(context: dg.OpExecutionContext, config: SourcePauseConfig, ingest_database: IngestDatabase) -> None:
        name = report_plainly(lambda: loaded.get_source(config.source).name)
        author = config.name_author(context.run.run_id)
        context.log.info(pause_source(ingest_database.engine, name, author, config.reason))

    @dg.op(name="unpause_source", description=unpause_source.__doc__)
    def unpause(context: dg.OpExecutionContext, config: SourceConfig, ingest_database: IngestDatabase) -> None:
        name = report_plainly(lambda: loaded.get_source(config.source).name)
        context.log.info(unpause_source(ingest_database.engine, name))

    build_op = partial(_build_op, loaded, aftercare)
    repairs = [
        build_op(repair.__name__, repair.__doc__, PartitionConfig, partial(_repair, repair))
        for repair in (reset_sweep, replay_quarantine)
    ]
    repairs += [
        build_op(decide.__name__, decide.__doc__, HoldConfig, partial(_decide, decide))
        for decide in (approve_changes, reject_changes)
    ]
    repairs += [
        build_op(
            "approve_retirements",
            "Approve a hold only if it is of missing rows alone. It never publishes a held price.",
            HoldConfig,
            partial(_decide, partial(approve_changes, only_absences=True)),
        ),
        build_op(
            "undo_sweeps", "Take back the last sweep that changed anything, or all since one.", UndoSweepsConfig, _undo
        ),
    ]
    return [wrap_in_job(op) for op in (*repairs, pause, unpause)]


def _build_op(
    loaded: Config, aftercare: Aftercare, name: str, description: str | None, config_class: Any, work: Work
) -> dg.OpDefinition:
    @dg.op(name=name, description=description)
    def run_repair(context: dg.OpExecutionContext, config: config_class, ingest_database: IngestDatabase) -> None:
        with aftercare(ingest_database.engine):
            report_plainly(lambda: work(loaded.get_source(config.source), config, ingest_database.engine, context))

    return run_repair


def _repair(
    repair: Repair, source: Source, config: PartitionConfig, engine: Engine, context: dg.OpExecutionContext
) -> None:
    repair_each(repair, source, config.kind, config.credential, engine, context.run.run_id, context.log.info)


def _decide(
    decide: Callable[..., str], source: Source, config: HoldConfig, engine: Engine, context: dg.OpExecutionContext
) -> None:
    partitions = choose_partitions(source, config.kind, config.credential)
    context.log.info(decide(source, partitions, engine, context.run.run_id, config.hold))


def _undo(source: Source, config: UndoSweepsConfig, engine: Engine, context: dg.OpExecutionContext) -> None:
    def confirm(plan: str) -> bool:
        context.log.info(plan)
        return config.confirm

    partitions = choose_partitions(source, config.kind, config.credential)
    if done := undo_sweeps(source, partitions, engine, context.run.run_id, config.since, confirm):
        context.log.info(done)
    else:
        context.log.warning("Nothing was changed. To do it, launch this again with `confirm: true`.")
