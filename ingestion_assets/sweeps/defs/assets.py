"""`<source>/catalog` and `<source>/commerce`, partitioned by credential."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import dagster as dg
from pydantic import Field, create_model
from sqlalchemy import Engine

from ingestion_assets.runs.defs.helpers import ProgressReporter, report_plainly
from ingestion_assets.runs.failures import track_failures
from ingestion_assets.runs.pauses import require_unpaused
from ingestion_assets.sweeps.defs.columns import VIEWS_BY_KIND, build_schema
from ingestion_assets.sweeps.defs.names import Names
from ingestion_assets.sweeps.loop import RunOptions, run_sweep
from ingestion_assets.sweeps.status import read_unfinished_sweep
from ingestion_assets.sweeps.storage.ledger import Sweep
from resources.cursors.store import CursorStore
from resources.database.resource import IngestDatabase
from resources.settings.common import Kind
from resources.settings.source import Partition, Source, make_identifier

_DESCRIPTIONS = {
    "catalog": "One row per product that the supplier lists, in `ingest.products` and `ingest.product_history`.",
    "commerce": "One row per price in `ingest.prices` and per warehouse in `ingest.stock`, each with its history.",
}


def build_sweep_asset(source: Source, kind: Kind) -> dg.AssetsDefinition:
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
        sweep = report_plainly(lambda: _sweep(context, source, partition, ingest_database.engine, cursors, config))
        if sweep.state == "complete":
            yield dg.MaterializeResult(asset_key=names.asset, metadata=_describe(sweep))
        else:
            is_timed = sweep.not_before and sweep.not_before > datetime.now(UTC)
            until = f" until {sweep.not_before:%Y-%m-%d %H:%M:%S %Z}" if is_timed else ""
            context.log.warning(f"Paused{until}. {sweep.message}")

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
    reporter = ProgressReporter(context, engine, source.name)

    def report() -> None:
        reporter.report(lambda: read_unfinished_sweep(engine, partition).describe_progress())

    with track_failures(engine, str(partition)) as note_success:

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
        sweep = run_sweep(source, partition, engine, cursors, options)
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


def _describe(sweep: Sweep) -> dict[str, Any]:
    counts = ("pages", "records", "added", "changed", "retired", "quarantined", "duplicates")
    notes = ("watermark", "total_change", "restart_reason")
    return {
        **{name: getattr(sweep, name) for name in counts},
        "resumed_from": sweep.resumed_from or 0,
        "duration_seconds": round(((sweep.finished_at or sweep.started_at) - sweep.started_at).total_seconds(), 1),
        "is_full": sweep.is_full,
        "stale_threshold_seconds": sweep.stale_threshold_seconds,
        **{name: dg.MetadataValue.text(note) for name in notes if (note := getattr(sweep, name))},
    }
