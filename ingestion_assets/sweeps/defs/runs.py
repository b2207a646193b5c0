"""Dagster's runs, seen as the partitions that they sweep, and the names and tags that tie the two."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import dagster as dg
from sqlalchemy import Engine

from ingestion_assets.runs.defs import QUIET_RUN_CONFIG, RunActivity, list_live_runs
from ingestion_assets.runs.failures import note_failure
from ingestion_assets.sweeps.status import PartitionStatus, Reason, read_statuses, watch
from resources.config.loader import Config
from resources.database.queries import query
from resources.runtime.private_api import list_run_assets, list_switched_off
from resources.settings.common import Kind
from resources.settings.source import Partition, make_identifier

LIMIT_TAG = "ingest/scope"
"""Holds the whole partition, `source/kind/credential`. Users' dagster.yaml files limit runs by it."""
KIND_TAG = "ingest/kind"
PARTITION_TAG = "dagster/partition"

# Between its steps a live run holds no lock, but it never stays silent for this long.
SILENCE_SECONDS = 120
_DIED = "Its run's process died in mid-sweep. If that repeats, check the machine's memory."


@dataclass(frozen=True)
class Names:
    source: str
    kind: Kind

    @classmethod
    def of(cls, partition: Partition) -> "Names":
        return cls(partition.source, partition.kind)

    @property
    def asset(self) -> dg.AssetKey:
        return dg.AssetKey([self.source, self.kind])

    @property
    def op(self) -> str:
        return f"{make_identifier(self.source)}__{self.kind}"

    @property
    def job(self) -> str:
        return f"{make_identifier(self.source)}_{self.kind}_sweep"

    @property
    def schedule(self) -> str:
        return f"{make_identifier(self.source)}_{self.kind}_schedule"


def build_run_config(config: Config, partition: Partition, *, full: bool = False) -> dict[str, Any]:
    values = {"stale_threshold_seconds": config.get_policy(partition).stale_threshold_seconds, "full": full}
    return {"ops": {Names.of(partition).op: {"config": values}}, **QUIET_RUN_CONFIG}


def build_tags(partition: Partition) -> dict[str, str]:
    return {LIMIT_TAG: str(partition), KIND_TAG: partition.kind}


def request_run(config: Config, partition: Partition, run_key: str | None = None) -> dg.RunRequest:
    """A sensor must give no `run_key`: its keys are used up for ever, even by a run that fails."""
    return dg.RunRequest(
        run_key=run_key,
        job_name=Names.of(partition).job,
        partition_key=partition.credential,
        run_config=build_run_config(config, partition),
        tags=build_tags(partition),
    )


def note_cancelled(engine: Engine, status: PartitionStatus) -> None:
    """A person has stopped the sweep, so the sensor leaves it alone."""
    if (sweep := status.unfinished) and sweep.state != "cancelled":
        message = f"A person stopped it. {sweep.describe_stop(is_scheduled=Reason.CRON in status.due_times)}"
        with engine.begin() as connection:
            values = {"sweep_id": sweep.sweep_id, "run_id": sweep.run_id, "message": message}
            connection.execute(query("sweeps/cancel_sweep"), values)


def watch_schedules(instance: dg.DagsterInstance, engine: Engine, config: Config) -> None:
    """Note which schedules are on, since freshness is judged by those alone."""
    off = list_switched_off(instance)
    crons = {
        partition: None if Names.of(partition).schedule in off else config.get_policy(partition).cron
        for partition in config.partitions
    }
    watch(engine, crons, config.timezone)


def find_busy_partitions(
    instance: dg.DagsterInstance, engine: Engine, config: Config, statuses: Mapping[Partition, PartitionStatus]
) -> set[Partition]:
    """The partitions that a run holds or is about to take. Runs that a crash left STARTED are failed on the way."""
    holders, killed = {status.holder for status in statuses.values()}, _find_interrupted(statuses)
    if killed:
        # Locks are not part of a query's snapshot, so a sweep that ended during the query looks interrupted once.
        killed = dict(killed.items() & _find_interrupted(read_statuses(engine, config)).items())

    def read_sign(run: dg.DagsterRun) -> RunActivity:
        if run.run_id in holders:
            return RunActivity.AT_WORK
        left = [partition for partition, run_id in killed.items() if run_id == run.run_id]
        for partition in left:
            note_failure(engine, str(partition), "error", f"{partition}: {_DIED}", run.run_id)
        return RunActivity.LEFT_MID_WORK if left else RunActivity.NONE

    index = _RunIndex(statuses)
    live = list_live_runs(instance, lambda run: bool(index.list_swept(run)), read_sign, SILENCE_SECONDS)
    # A run of several sweeps is about to take none: it would keep each waiting for those before it.
    claimed = {swept[0] for swept in map(index.list_swept, live) if len(swept) == 1}
    busy = claimed | {partition for partition, status in statuses.items() if status.holder}
    return {twin for partition in busy for twin in config.list_twins(partition)}


def _find_interrupted(statuses: Mapping[Partition, PartitionStatus]) -> dict[Partition, str]:
    """Each with its run."""
    return {p: s.latest.run_id for p, s in statuses.items() if s.latest and s.latest.state == "interrupted"}


def list_partitions_of_run(context: dg.AssetExecutionContext, config: Config) -> list[Partition]:
    """Several, if it was launched with "Materialize all" or the like."""
    assets = list_run_assets(context)
    return [p for p in config.partitions if p.credential == context.partition_key and Names.of(p).asset in assets]


def find_last_run(instance: dg.DagsterInstance, status: PartitionStatus) -> dg.RunRecord | None:
    """The newest run for the partition, whether or not it got as far as the sweep."""
    filters = [dg.RunsFilter(tags={LIMIT_TAG: str(status.partition)})]
    if status.latest:
        filters.append(dg.RunsFilter(run_ids=[status.latest.run_id]))
    records = [record for runs in filters for record in instance.get_run_records(runs, limit=1)]
    return max(records, key=lambda record: record.storage_id, default=None)


class _RunIndex:
    """Finds what a run sweeps. Runs from the Materialize button and from backfills have none of our tags."""

    def __init__(self, partitions: Iterable[Partition]) -> None:
        self._partitions: dict[tuple[dg.AssetKey | str, str | None], Partition] = {
            (target, partition.credential): partition
            for partition in partitions
            for target in (Names.of(partition).asset, Names.of(partition).job)
        }

    def list_swept(self, run: dg.DagsterRun) -> list[Partition]:
        keys = [(target, run.tags.get(PARTITION_TAG)) for target in run.asset_selection or [run.job_name]]
        return [self._partitions[key] for key in keys if key in self._partitions]
