"""Checks on quarantine and held retirements.

The UI shows only a check's latest result, so each one judges all the asset's partitions, and names them.
"""

from collections.abc import Iterator, Sequence

import dagster as dg
from sqlalchemy import Engine

from ingestion_assets.sweeps.defs.names import Names
from ingestion_assets.sweeps.status import PartitionStatus, read_statuses
from resources.config.loaded import Config
from resources.database.queries import query
from resources.database.resource import IngestDatabase


def build_sweep_checks(config: Config, names: Names) -> dg.AssetChecksDefinition:
    specs = [
        dg.AssetCheckSpec(
            "quarantine",
            asset=names.asset,
            description="No record was quarantined in the last completed sweep.",
        ),
        dg.AssetCheckSpec(
            "held_retirements",
            asset=names.asset,
            description="No mass of missing rows is waiting for approval.",
        ),
    ]

    @dg.multi_asset_check(name=f"{names.op}_checks", specs=specs, can_subset=True)
    def checks(
        context: dg.AssetCheckExecutionContext, ingest_database: IngestDatabase
    ) -> Iterator[dg.AssetCheckResult]:
        statuses = read_statuses(ingest_database.engine, config)
        partitions = [statuses[partition] for partition in config.sources[names.source].list_partitions(names.kind)]
        selected = {key.name for key in context.selected_asset_check_keys}
        if "quarantine" in selected:
            yield _check_quarantine(partitions, ingest_database.engine)
        if "held_retirements" in selected:
            yield _check_held(partitions)

    return checks


def _check_quarantine(partitions: Sequence[PartitionStatus], engine: Engine) -> dg.AssetCheckResult:
    sweeps = {p.partition.credential: p.completed for p in partitions if p.completed and p.completed.quarantined}
    with engine.connect() as connection:
        reasons = [
            dg.TableRecord({"credential": credential, **row})
            for credential, sweep in sweeps.items()
            for row in connection.execute(
                query("status/list_quarantine_reasons"), {"sweep_id": sweep.sweep_id}
            ).mappings()
        ]
    counts = {credential: sweep.quarantined for credential, sweep in sweeps.items()}
    return dg.AssetCheckResult(
        check_name="quarantine",
        passed=not counts,
        severity=dg.AssetCheckSeverity.WARN,
        description=f"Quarantined: {_list(counts)}. See `ingest.quarantine`." if counts else None,
        metadata={"quarantined": sum(counts.values())}
        | ({"reasons": dg.MetadataValue.table(reasons)} if reasons else {}),
    )


def _check_held(partitions: Sequence[PartitionStatus]) -> dg.AssetCheckResult:
    counts = {partition.partition.credential: partition.held for partition in partitions if partition.held}
    remedy = "They stay active. If they are really gone, launch the `approve_retirements` job or run `ingest approve`."
    return dg.AssetCheckResult(
        check_name="held_retirements",
        passed=not counts,
        description=f"More rows are missing than `max_retire_ratio` allows: {_list(counts)}. {remedy}"
        if counts
        else None,
        metadata={"held": sum(counts.values())},
    )


def _list(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} in `{credential}`" for credential, count in counts.items())
