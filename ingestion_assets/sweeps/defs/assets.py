"""`<source>/catalog` and `<source>/commerce`, partitioned by credential."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import dagster as dg
from pydantic import Field, create_model
from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from ingestion_assets.runs.accounts import Account
from ingestion_assets.runs.defs.helpers import ProgressReporter, is_unattended, report_plainly
from ingestion_assets.runs.failures import track_failures
from ingestion_assets.runs.pauses import require_unpaused
from ingestion_assets.runs.rejections import NO_NEW_TRY, is_rejected
from ingestion_assets.runs.words import format_time
from ingestion_assets.sweeps.defs.columns import VIEWS_BY_KIND, build_schema
from ingestion_assets.sweeps.defs.metadata import describe_sweep
from ingestion_assets.sweeps.defs.names import Names
from ingestion_assets.sweeps.loop import RunOptions, run_sweep
from ingestion_assets.sweeps.status import read_completed, read_unfinished_sweep
from ingestion_assets.sweeps.storage.ledger import Sweep
from resources.cursors.store import CursorStore
from resources.database.resource import IngestDatabase
from resources.errors import LockLostError, PartitionBusyError
from resources.settings.common import Kind
from resources.settings.source import Partition, Source, make_identifier

Aftercare = Callable[[Engine], AbstractContextManager[None]]
"""Wraps work that stores rows, to keep up what is derived from them."""

_DESCRIPTIONS = {
    "catalog": "One row per product that the supplier lists, in `ingest.products` and `ingest.product_history`.",
    "commerce": "One row per price in `ingest.prices` and per warehouse in `ingest.stock`, each with its history.",
}


def build_sweep_asset(source: Source, kind: Kind, aftercare: Aftercare) -> dg.AssetsDefinition:
    names = Names(source.name, kind)
    sweep_config: Any = _build_config_class(source.get_policy(kind).stale_threshold_seconds)

    @dg.multi_asset(name=names.op, specs=[_build_spec(source, kind)])
    def sweep_asset(
        context: dg.AssetExecutionContext,
        config: sweep_config,
        ingest_database: IngestDatabase,
        cursors: dg.ResourceParam[CursorStore],
    ) -> Iterator[dg.MaterializeResult[None]]:
        partition = Partition(source.name, kind, context.partition_key)
        engine = ingest_database.engine
        # It may have been queued before the other kind's run met the rejection.
        if is_unattended(context.run) and is_rejected(engine, Account.at_supplier(source, partition.credential)):
            context.log.warning(f"The credential was rejected. {NO_NEW_TRY}")
            return
        with aftercare(engine):
            sweep = report_plainly(lambda: _sweep(context, source, partition, engine, cursors, config))
        if sweep.state == "complete":
            for summary, hold in read_completed(engine, partition, sweep.sweep_id):
                findings = [f"Held: {finding.describe()}" for finding in (hold.findings if hold else ())]
                missing = not hold and summary.describe_missing()
                for note in filter(None, (summary.shortfall, summary.caveat, missing, *findings)):
                    context.log.warning(note)
                metadata = describe_sweep(summary)
                if summary.kind == kind:
                    yield dg.MaterializeResult(asset_key=names.asset, metadata=metadata)
                else:  # The file's other kind was swept with this one.
                    twin = dg.AssetKey([source.name, summary.kind])
                    context.log_event(dg.AssetMaterialization(twin, None, metadata, partition.credential))
        elif sweep.not_before and sweep.not_before > datetime.now(UTC):
            context.log.warning(f"The sweep waits until {format_time(sweep.not_before)}. {sweep.message}")
        else:
            context.log.warning(f"The sweep has stopped for now. {sweep.message}")

    return sweep_asset


def _sweep(
    context: dg.AssetExecutionContext,
    source: Source,
    partition: Partition,
    engine: Engine,
    cursors: CursorStore,
    config: Any,
) -> Sweep:
    require_unpaused(engine, source.name)
    account = Account.at_supplier(source, partition.credential)
    reporter = ProgressReporter(context, engine, source.name)

    def report() -> None:
        reporter.report(lambda: read_unfinished_sweep(engine, partition).describe_progress())

    twins = source.list_twins(partition)
    with ExitStack() as stack:
        tracked = [
            stack.enter_context(track_failures(engine, str(twin), account, context.run.run_id)) for twin in twins
        ]

        def note_success() -> None:
            for clear in tracked:
                clear()

        def sweep_when_free() -> Sweep:
            """Both kinds of a file may be launched at once. The later run waits, and finds the file unchanged."""
            while True:
                try:
                    return run_sweep(source, partition, engine, cursors, options)
                except PartitionBusyError as busy:
                    if len(twins) == 1:
                        raise
                    reporter.report(partial("It waits for run {}, which is reading the file.".format, busy.holder))

        def on_page(sweep: Sweep) -> None:
            note_success()
            report()

        options = RunOptions(
            holder=context.run.run_id,
            full=config.full,
            stale_threshold_seconds=config.stale_threshold_seconds,
            on_page=on_page,
            on_wait=report,
            log=context.log,
        )
        try:
            sweep = sweep_when_free()
        except dg.DagsterExecutionInterruptedError:
            with suppress(LockLostError, SQLAlchemyError):
                context.log.warning(f"The run was stopped. {read_unfinished_sweep(engine, partition).describe_stop()}")
            raise
        if sweep.state == "complete":  # An earlier run may have saved its last page.
            note_success()
        return sweep


def _build_spec(source: Source, kind: Kind) -> dg.AssetSpec:
    views = VIEWS_BY_KIND[kind]
    needs_catalog = kind == "commerce" and source.commerce_needs_catalog
    experimental = "This connector is experimental." if source.settings.is_experimental else None
    return dg.AssetSpec(
        Names(source.name, kind).asset,
        description="\n\n".join(filter(None, [source.settings.description, _DESCRIPTIONS[kind], experimental])),
        partitions_def=dg.StaticPartitionsDefinition(list(source.settings.credentials)),
        deps=[Names(source.name, "catalog").asset] if needs_catalog else [],
        group_name=make_identifier(source.name),
        kinds={"postgres"},
        metadata={
            "dagster/column_schema": build_schema(*views),
            "dagster/table_name": ", ".join(f"ingest.{view}" for view in views),
            "connector": source.settings.connector,
        },
        skippable=True,  # Only a completed sweep is a materialization.
    )


def _build_config_class(default_threshold_seconds: int) -> type[dg.Config]:
    return create_model(
        "SweepConfig",
        __base__=dg.Config,
        full=(bool, Field(False, description="Ask for everything, even if the source can list its changes.")),
        stale_threshold_seconds=(
            int,
            Field(
                default_threshold_seconds,
                gt=0,
                lt=2**31,
                description="Recorded on the sweep. Freshness is judged by the schedule's value alone.",
            ),
        ),
    )
