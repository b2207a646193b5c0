"""Dagster's runs, seen as the scopes that they sweep."""

from collections.abc import Mapping
from typing import Any

import dagster as dg
from sqlalchemy import Engine

from ingestion_assets.runs.defs.helpers import QUIET_RUN_CONFIG, UNFINISHED, is_silent
from ingestion_assets.sweeps.defs.names import KIND_TAG, PARTITION_TAG, SCOPE_TAG, Names
from ingestion_assets.sweeps.status import PartitionStatus
from resources.config.loaded import Config
from resources.database.queries import query
from resources.settings.source import Scope

# Between its steps a live run holds no lock, but it never stays silent for this long.
SILENCE_SECONDS = 120


def build_run_config(config: Config, scope: Scope, *, full: bool = False) -> dict[str, Any]:
    values = {"stale_threshold_seconds": config.get_policy(scope).stale_threshold_seconds, "full": full}
    return {"ops": {Names.of(scope).op: {"config": values}}, **QUIET_RUN_CONFIG}


def build_tags(scope: Scope) -> dict[str, str]:
    return {SCOPE_TAG: str(scope), KIND_TAG: scope.kind}


def request_run(config: Config, scope: Scope) -> dg.RunRequest:
    """It has no run key: a key is used up even by a run that fails."""
    return dg.RunRequest(
        job_name=Names.of(scope).job,
        partition_key=scope.credential,
        run_config=build_run_config(config, scope),
        tags=build_tags(scope),
    )


def note_cancelled(engine: Engine, status: PartitionStatus) -> None:
    """A person has stopped the sweep, so the sensor leaves it alone."""
    if status.unfinished:
        with engine.begin() as connection:
            values = {"sweep_id": status.unfinished.sweep_id, "run_id": status.unfinished.run_id}
            connection.execute(query("sweeps/cancel"), values)


def read_running_crons(instance: dg.DagsterInstance, config: Config) -> dict[Scope, str | None]:
    """Each scope's cron, or None if it has no schedule that is on."""
    off = {state.instigator_name for state in instance.all_instigator_state() if not state.is_running}
    return {
        scope: None if Names.of(scope).schedule in off else config.get_policy(scope).cron for scope in config.scopes
    }


def find_busy_scopes(instance: dg.DagsterInstance, statuses: Mapping[Scope, PartitionStatus]) -> set[Scope]:
    """The scopes that a run holds or is about to take. Runs that a crash left STARTED are failed on the way."""
    holders = {status.holder for status in statuses.values()}
    busy = {scope for scope, status in statuses.items() if status.holder}
    for record in instance.get_run_records(dg.RunsFilter(statuses=UNFINISHED)):
        run = record.dagster_run
        scopes = [scope for scope in statuses if _sweeps(run, scope)]
        is_suspect = scopes and run.status == dg.DagsterRunStatus.STARTED and run.run_id not in holders
        if is_suspect and _is_dead(instance, run, [statuses[scope] for scope in scopes]):
            instance.report_run_failed(run, "The run's process is gone. Its sweep resumes after the last saved page.")
        else:
            busy.update(scopes)
    return busy


def find_last_run(instance: dg.DagsterInstance, status: PartitionStatus) -> dg.RunRecord | None:
    """The newest run for the scope, whether or not it got as far as the sweep."""
    filters = [dg.RunsFilter(tags={SCOPE_TAG: str(status.scope)})]
    if status.latest:
        filters.append(dg.RunsFilter(run_ids=[status.latest.run_id]))
    records = [record for runs in filters for record in instance.get_run_records(runs, limit=1)]
    return max(records, key=lambda record: record.storage_id, default=None)


def _sweeps(run: dg.DagsterRun, scope: Scope) -> bool:
    """Runs from the Materialize button and from backfills have none of our tags."""
    names = Names.of(scope)
    if run.tags.get(PARTITION_TAG) != scope.credential:
        return False
    return names.asset in run.asset_selection if run.asset_selection else run.job_name == names.job


def _is_dead(instance: dg.DagsterInstance, run: dg.DagsterRun, statuses: list[PartitionStatus]) -> bool:
    if any(s.latest and (s.latest.run_id, s.latest.state) == (run.run_id, "interrupted") for s in statuses):
        return True
    return is_silent(instance, run, SILENCE_SECONDS)
