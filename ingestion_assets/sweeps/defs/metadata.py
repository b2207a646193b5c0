"""A completed sweep as a materialization's metadata, and the materializations that killed runs never reported."""

from collections.abc import Iterable, Iterator
from typing import Any

import dagster as dg

from ingestion_assets.sweeps.defs.names import Names
from ingestion_assets.sweeps.status import PartitionStatus
from ingestion_assets.sweeps.summary import SweepSummary

_COUNTS = ("pages", "records", "added", "changed", "retired", "missing", "held", "quarantined", "duplicates", "resumes")
_NOTES = ("shortfall", "caveat", "watermark", "total_change", "restart_reason")


def describe_sweep(sweep: SweepSummary) -> dict[str, Any]:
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
            metadata = describe_sweep(sweep) | {"run": dg.MetadataValue.dagster_run(sweep.run_id)}
            description = "Recorded afterwards: the run ended between its last commit and its report."
            yield dg.AssetMaterialization(asset, description, metadata, partition.credential)


def _is_reported(instance: dg.DagsterInstance, asset: dg.AssetKey, credential: str, sweep: SweepSummary) -> bool:
    newest = instance.fetch_materializations(dg.AssetRecordsFilter(asset, asset_partitions=[credential]), limit=1)
    for record in newest.records:
        shown = record.asset_materialization and record.asset_materialization.metadata.get("sweep_id")
        return record.run_id == sweep.run_id or bool(shown and int(str(shown.value)) >= sweep.sweep_id)
    return False
