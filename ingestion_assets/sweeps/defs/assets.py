"""`<source>/catalog` and `<source>/commerce`, partitioned by credential.

Definitions load without a database, so a test holds the column schemas here to the views.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import dagster as dg
from pydantic import Field, create_model
from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from ingestion_assets.runs.defs import ProgressReporter, is_unattended, report_plainly
from ingestion_assets.runs.failures import NO_NEW_TRY, Account, is_rejected, read_failures, track_failures
from ingestion_assets.runs.pauses import require_unpaused
from ingestion_assets.sweeps.defs.runs import Names, list_partitions_of_run
from ingestion_assets.sweeps.demand import request_sweeps
from ingestion_assets.sweeps.loop import RunOptions, run_sweep
from ingestion_assets.sweeps.status import PartitionStatus, read_completed, read_statuses, read_unfinished_sweep
from ingestion_assets.sweeps.storage.ledger import StoredFile, Sweep, read_files
from ingestion_assets.sweeps.summary import SweepFigures, SweepSummary
from resources.config.loader import Config
from resources.cursors.store import CursorStore
from resources.database.resource import IngestDatabase
from resources.errors import LockLostError, PartitionBusyError, SweepError
from resources.settings.common import Kind
from resources.settings.source import Partition, Source, make_identifier
from resources.text import format_time

_TIME = "timestamp with time zone"
_COLUMNS = {
    "source": ("text", "The source's name in the config."),
    "credential": ("text", "The name of the account that was swept: the Dagster partition."),
    "sku": ("text", "The supplier's own key for the product, as text."),
    "name": ("text", "The product's name."),
    "brand": ("text", "The maker or trade mark."),
    "article": ("text", "The maker's article number."),
    "barcode": ("text", "The barcode, as text."),
    "unit": ("text", "The unit of measure, as the supplier spells it."),
    "attributes": ("jsonb", "The fields of the record that are neither mapped nor ignored."),
    "is_active": ("boolean", "False once the product has retired."),
    "price_type": ("text", "Which of the supplier's prices this is."),
    "amount": ("numeric", "The exact price; null if the supplier gave no number."),
    "currency": ("text", "The currency; null if unknown."),
    "on_request": ("boolean", "True if the supplier quotes this price only on request."),
    "amount_text": ("text", "The words that the supplier gave in place of a price."),
    "vat_included": ("boolean", "Whether the amount includes VAT; null if unknown."),
    "warehouse": ("text", "The supplier's key for the warehouse; null if it names none."),
    "quantity": ("numeric", "The exact quantity; null if the supplier gave no number."),
    "quantity_text": ("text", "The words that the supplier gave in place of a quantity."),
    "warehouse_name": ("text", "The warehouse's name, where the supplier gives one."),
    "changed_at": (_TIME, "When the present values were stored."),
    "confirmed_at": (_TIME, "The supplier still gave these values at this time or later."),
    "min_quantity": ("numeric", "The smallest order to which the price applies; null if the supplier names none."),
    "vat_rate": ("numeric", "The VAT rate, as a percentage; null if unknown."),
    "pack_size": ("numeric", "How many base units one unit holds; null if unknown."),
    "order_multiple": ("numeric", "Orders are multiples of this many units; null if unknown."),
}
_OWN_COLUMNS = {
    "products": (
        "name",
        "brand",
        "article",
        "barcode",
        "unit",
        "attributes",
        "is_active",
        "pack_size",
        "order_multiple",
    ),
    "prices": (
        *("price_type", "amount", "currency", "on_request", "amount_text", "vat_included", "unit"),
        *("min_quantity", "vat_rate", "pack_size", "order_multiple"),
    ),
    "stock": ("warehouse", "quantity", "unit", "quantity_text", "warehouse_name"),
}
VIEWS_BY_KIND: dict[Kind, tuple[str, ...]] = {"catalog": ("products",), "commerce": ("prices", "stock")}

_COUNTS = ("pages", "records", "added", "changed", "retired", "missing", "held", "quarantined", "duplicates", "resumes")
_NOTES = ("shortfall", "caveat", "watermark", "total_change", "restart_reason")

Aftercare = Callable[[Engine], AbstractContextManager[None]]
"""Wraps work that stores rows, to keep up what is derived from them."""

_DESCRIPTIONS = {
    "catalog": "One row per product that the supplier lists, in `ingest.products` and `ingest.product_history`.",
    "commerce": "One row per price in `ingest.prices` and per warehouse in `ingest.stock`, each with its history.",
}


def build_sweep_asset(loaded: Config, names: Names, aftercare: Aftercare) -> dg.AssetsDefinition:
    source, kind = loaded.sources[names.source], names.kind
    sweep_config: Any = _build_config_class(source.get_policy(kind).stale_threshold_seconds)

    @dg.multi_asset(name=names.op, specs=[_build_spec(source, kind)])
    def sweep_asset(
        context: dg.AssetExecutionContext,
        config: sweep_config,
        ingest_database: IngestDatabase,
        cursors: dg.ResourceParam[CursorStore],
    ) -> Iterator[dg.MaterializeResult[None]]:
        partition, engine = Partition(source.name, kind, context.partition_key), ingest_database.engine
        step = _SweepStep(context, loaded, partition, engine, cursors, config)
        with aftercare(engine):
            sweep = report_plainly(step.sweep)
        if sweep.state != "complete":
            step.report_wait(sweep)
            return
        twins = source.list_twins(partition)
        files: dict[str, StoredFile] = {each.kind: file for each, file in read_files(engine).items() if each in twins}
        for summary, hold in read_completed(engine, partition, sweep.sweep_id):
            findings = [f"Held: {finding.describe()}" for finding in (hold.findings if hold else ())]
            missing = not hold and summary.describe_missing()
            for note in filter(None, (summary.shortfall, summary.caveat, missing, *findings)):
                context.log.warning(note)
            file = files.get(summary.kind)
            metadata = _describe_sweep(summary) | (_describe_file(file) if file else {})
            if summary.kind == kind:
                yield dg.MaterializeResult(asset_key=names.asset, metadata=metadata)
            elif isinstance(sweep, Sweep):  # This step has swept the file's other kind, too.
                twin = dg.AssetKey([source.name, summary.kind])
                context.log_event(dg.AssetMaterialization(twin, None, metadata, partition.credential))

    return sweep_asset


class _SweepStep:
    """One partition's step in a run.

    A run of several sweeps takes them in turn. So it first notes them all as due, and `resume_sweeps` gives each a run
    of its own. Whichever run comes second to a partition waits for the other, and reports that one's sweep.
    """

    def __init__(
        self,
        context: dg.AssetExecutionContext,
        loaded: Config,
        partition: Partition,
        engine: Engine,
        cursors: CursorStore,
        config: Any,
    ) -> None:
        self._context, self._loaded, self._partition = context, loaded, partition
        self._engine, self._cursors, self._config = engine, cursors, config
        self._source = loaded.sources[partition.source]
        self._account = Account.at_supplier(self._source, partition.credential)
        self._reporter = ProgressReporter(context, engine, partition.source)

    def sweep(self) -> SweepFigures:
        asked_at = self._share_work()
        require_unpaused(self._engine, self._source.name)
        while True:
            if asked_at and (done := self._find_answer(asked_at)):
                self._context.log.info(f"Run {done.run_id} has just swept it, so it is not swept again.")
                return done
            # It may have been queued before the other kind's run met the rejection.
            if is_unattended(self._context.run) and is_rejected(self._engine, self._account):
                raise SweepError(f"{self._partition}: The credential was rejected. {NO_NEW_TRY}")
            try:
                return self._sweep()
            except PartitionBusyError as busy:
                # Both kinds of a file may be launched at once. The later run waits, and finds the file unchanged.
                if not (asked_at or self._source.settings.has_twins):
                    raise
                self._reporter.report(partial("It waits for run {}, which is sweeping it.".format, busy.holder))

    def report_wait(self, sweep: SweepFigures) -> None:
        """Dagster takes any run that does not fail for a sign of health, though it materialized nothing."""
        is_timed = sweep.not_before and sweep.not_before > datetime.now(UTC)
        stop = (
            f"waits until {format_time(sweep.not_before)}" if sweep.not_before and is_timed else "has stopped for now"
        )
        message = f"The sweep {stop}. {sweep.message}"
        if is_unattended(self._context.run):
            status = self._read_status()
            if status.is_stale:
                raise dg.Failure(f"{self._partition} is stale: {status.lateness}. {message}", allow_retries=False)
            if any(failure.subject == str(self._partition) for failure in read_failures(self._engine)):
                raise dg.Failure(f"{self._partition} has saved nothing since it failed. {message}", allow_retries=False)
        self._context.log.warning(message)

    def _share_work(self) -> datetime | None:
        """Returns when the sweep was asked for, if another run's will do for it."""
        run, partitions = self._context.run, list_partitions_of_run(self._context, self._loaded)
        record = self._context.instance.get_run_record_by_id(run.run_id)
        if record and record.start_time and len(partitions) > 1:
            started_at = datetime.fromtimestamp(record.start_time, UTC)
            request_sweeps(self._engine, partitions, started_at)
            return started_at
        return record.create_timestamp if record and is_unattended(run) else None

    def _find_answer(self, asked_at: datetime) -> SweepSummary | None:
        status = self._read_status()
        done = status.completed
        if done and done.finished_at and done.finished_at >= asked_at and (done.is_full or not self._config.full):
            return None if status.unfinished or status.list_reasons() else done
        return None

    def _read_status(self) -> PartitionStatus:
        return read_statuses(self._engine, self._loaded)[self._partition]

    def _sweep(self) -> Sweep:
        context, engine, partition = self._context, self._engine, self._partition

        def report() -> None:
            self._reporter.report(lambda: read_unfinished_sweep(engine, partition).describe_progress())

        with ExitStack() as stack:
            tracked = [
                stack.enter_context(track_failures(engine, str(twin), self._account, context.run.run_id))
                for twin in self._source.list_twins(partition)
            ]

            def note_success() -> None:
                for clear in tracked:
                    clear()

            def on_page(sweep: Sweep) -> None:
                note_success()
                report()

            options = RunOptions(
                holder=context.run.run_id,
                full=self._config.full,
                stale_threshold_seconds=self._config.stale_threshold_seconds,
                on_page=on_page,
                on_wait=report,
                log=context.log,
            )
            try:
                sweep = run_sweep(self._source, partition, engine, self._cursors, options)
            except dg.DagsterExecutionInterruptedError:
                with suppress(LockLostError, SQLAlchemyError):
                    has_cron = bool(self._loaded.get_policy(partition).cron)
                    stop = read_unfinished_sweep(engine, partition).describe_stop(is_scheduled=has_cron)
                    context.log.warning(f"The run was stopped. {stop}")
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


def build_schema(*views: str) -> dg.TableSchema:
    """With several views, a column that only one has is named after it: `prices.amount`."""
    shared = {"source", "credential", "sku", "changed_at", "confirmed_at"}
    columns = []
    for name, (sql_type, description) in _COLUMNS.items():
        owners = [view for view in views if name in shared or name in _OWN_COLUMNS[view]]
        if owners:
            label = name if len(owners) == len(views) else f"{owners[0]}.{name}"
            columns.append(dg.TableColumn(label, sql_type, description))
    return dg.TableSchema(columns)


def _describe_sweep(sweep: SweepSummary) -> dict[str, Any]:
    by_entity = sweep.counts_by_entity if sweep.kind == "commerce" else {}
    seconds = sweep.active_seconds or ((sweep.finished_at or sweep.started_at) - sweep.started_at).total_seconds()
    return {
        "summary": dg.MetadataValue.text(f"The sweep {sweep.describe_result()}"),
        **{name: dg.MetadataValue.text(note) for name in _NOTES if (note := getattr(sweep, name))},
        **{f"{name}_{action}": count for name, counts in by_entity.items() for action, count in counts.items()},
        **{name: count for name in _COUNTS if (count := getattr(sweep, name)) is not None},
        **({"skipped_parents": sweep.skipped_parents} if sweep.skipped_parents else {}),
        "resumed_from": sweep.resumed_from or 0,
        "duration_seconds": round(float(seconds), 1),
        "is_full": sweep.is_full,
        "stale_threshold_seconds": sweep.stale_threshold_seconds,
        "sweep_id": dg.MetadataValue.text(str(sweep.sweep_id)),
    }


def _describe_file(file: StoredFile) -> dict[str, Any]:
    counts = {"parts": len(file.parts), "skipped_rows": sum(file.skipped.values()), "unread_files": file.unread_files}
    return counts | ({"extent": dg.MetadataValue.text(extent)} if (extent := file.describe_extent()) else {})


def find_unreported(
    instance: dg.DagsterInstance, statuses: Iterable[PartitionStatus]
) -> Iterator[dg.AssetMaterialization]:
    """For each sweep whose run ended between its last commit and its report."""
    completed = [(status.partition, status.completed) for status in statuses if status.completed]
    if not completed:
        return
    ended_early = [dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
    records = instance.get_run_records(
        dg.RunsFilter(run_ids=[sweep.run_id for _, sweep in completed], statuses=ended_early)
    )
    run_ids = {record.dagster_run.run_id for record in records}
    for partition, sweep in completed:
        asset = Names.of(partition).asset
        if sweep.run_id in run_ids and not _is_reported(instance, asset, partition.credential, sweep):
            metadata = _describe_sweep(sweep) | {"run": dg.MetadataValue.dagster_run(sweep.run_id)}
            description = "Recorded afterwards: the run ended between its last commit and its report."
            yield dg.AssetMaterialization(asset, description, metadata, partition.credential)


def _is_reported(instance: dg.DagsterInstance, asset: dg.AssetKey, credential: str, sweep: SweepSummary) -> bool:
    newest = instance.fetch_materializations(dg.AssetRecordsFilter(asset, asset_partitions=[credential]), limit=1)
    for record in newest.records:
        shown = record.asset_materialization and record.asset_materialization.metadata.get("sweep_id")
        return record.run_id == sweep.run_id or bool(shown and int(str(shown.value)) >= sweep.sweep_id)
    return False
