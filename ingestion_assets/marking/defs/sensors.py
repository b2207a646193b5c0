"""The sensors that drive the marking codes. Each launches a run only when there is work and too few runs are at it."""

import time
from collections.abc import Callable
from itertools import takewhile

import dagster as dg
from sqlalchemy import Engine

from ingestion_assets.marking.checking.queue import Queue
from ingestion_assets.marking.defs.assets import get_job_name, get_key
from ingestion_assets.marking.importing.drop_folder import list_ready_files
from ingestion_assets.runs.defs.helpers import FINISHED, QUIET_RUN_CONFIG, UNFINISHED, is_cancelled, is_silent
from ingestion_assets.runs.pauses import CODES, describe_pause, is_paused
from resources.database.queries import query
from resources.database.resource import IngestDatabase
from resources.registry.settings import Marking

FIRST_BACKOFF_SECONDS = 15
LONGEST_BACKOFF_SECONDS = 600
SILENCE_SECONDS = 45


def has_arrivals(engine: Engine, marking: Marking) -> bool:
    with engine.connect() as connection:
        return bool(connection.scalar(query("marking/has_inbox")) or list_ready_files(marking))


def build_marking_sensors(marking: Marking, runs_per_flow: int) -> list[dg.SensorDefinition]:
    return [
        _build_sensor(
            "import_arriving_codes",
            "imported",
            "codes in the inbox or the drop folder",
            lambda engine: has_arrivals(engine, marking),
        ),
        _build_sensor(
            "check_new_codes",
            "new",
            "codes never checked",
            lambda engine: Queue(engine, marking.settings).has_due("new"),
            runs_per_flow,
        ),
        _build_sensor(
            "recheck_due_codes",
            "repeat",
            "codes due again",
            lambda engine: Queue(engine, marking.settings).has_due("repeat"),
            runs_per_flow,
        ),
    ]


def _build_sensor(
    name: str, step: str, work: str, has_work: Callable[[Engine], bool], most_runs: int = 1
) -> dg.SensorDefinition:
    @dg.sensor(
        job_name=get_job_name(step),
        name=name,
        description=f"Launches a run when there are {work}.",
        minimum_interval_seconds=5,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext, ingest_database: IngestDatabase) -> dg.RunRequest | dg.SkipReason:
        if step != "imported" and is_paused(ingest_database.engine, CODES):
            return dg.SkipReason(describe_pause(CODES))
        live = list_live_runs(context.instance, ingest_database.engine, step)
        # Another joins only once the others have started, and have left work over.
        if len(live) >= most_runs or any(run.status != dg.DagsterRunStatus.STARTED for run in live):
            return dg.SkipReason("A run is under way.")
        if not has_work(ingest_database.engine):
            return dg.SkipReason(f"There are no {work}.")
        if (seconds := _find_backoff_left(context.instance, step)) > 0:
            return dg.SkipReason(f"The last run failed or was terminated. The next is in {seconds:.0f} s.")
        # No run key: one is used up even by a run that fails.
        return dg.RunRequest(run_config=QUIET_RUN_CONFIG)

    return sensor


def list_live_runs(instance: dg.DagsterInstance, engine: Engine, step: str) -> list[dg.DagsterRun]:
    """Runs that a crash left STARTED are failed on the way."""
    live = []
    for run in instance.get_runs(dg.RunsFilter(statuses=UNFINISHED)):
        if run.job_name != get_job_name(step) and get_key(step) not in (run.asset_selection or ()):
            continue
        with engine.connect() as connection:
            is_announced = connection.scalar(query("marking/is_announced"), {"run_id": run.run_id})
        if run.status == dg.DagsterRunStatus.STARTED and not is_announced and is_silent(instance, run, SILENCE_SECONDS):
            instance.report_run_failed(run, "The run's process is gone. Its leases lapse, and another run takes over.")
        else:
            live.append(run)
    return live


def _find_backoff_left(instance: dg.DagsterInstance, step: str) -> float:
    records = instance.get_run_records(dg.RunsFilter(job_name=get_job_name(step), statuses=FINISHED), limit=8)
    failed = list(takewhile(lambda record: not record.dagster_run.is_success, records))
    if not failed:
        return 0
    doublings = 8 if is_cancelled(failed[0].dagster_run) else len(failed) - 1
    backoff = min(FIRST_BACKOFF_SECONDS * 2.0**doublings, LONGEST_BACKOFF_SECONDS)
    return (failed[0].end_time or failed[0].update_timestamp.timestamp()) + backoff - time.time()
