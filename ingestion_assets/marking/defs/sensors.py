"""The sensors that drive the marking codes. Each launches a run only when there is work and too few runs are at it."""

import time
from collections.abc import Callable
from itertools import takewhile

import dagster as dg
from sqlalchemy import Engine

from ingestion_assets.marking.defs.assets import get_job_name, get_key
from ingestion_assets.marking.deliveries.verification import list_due_deliveries
from ingestion_assets.marking.imports.drop_folder import forget_removed_files, list_ready_files
from ingestion_assets.marking.queue import Flow, Queue
from ingestion_assets.runs.defs import FINISHED, QUIET_RUN_CONFIG, RunActivity, is_cancelled, list_live_runs
from ingestion_assets.runs.failures import NO_NEW_TRY, find_rejected
from ingestion_assets.runs.pauses import CODES, read_pauses
from resources.config.loader import Config
from resources.database.queries import query
from resources.database.resource import IngestDatabase
from resources.registry.settings import Marking
from resources.retries import compute_backoff

FIRST_BACKOFF_SECONDS = 15
LONGEST_BACKOFF_SECONDS = 600
SILENCE_SECONDS = 45


def has_arrivals(engine: Engine, marking: Marking) -> bool:
    with engine.connect() as connection:
        has_inbox = connection.scalar(query("marking/has_inbox"))
    return bool(has_inbox or list_ready_files(marking) or list_due_deliveries(engine))


def build_marking_sensors(config: Config, marking: Marking) -> list[dg.SensorDefinition]:
    def has_due(flow: Flow) -> Callable[[Engine], bool]:
        return lambda engine: Queue(engine, marking.settings).has_due(flow)

    def look_at_arrivals(engine: Engine) -> bool:
        forget_removed_files(engine, marking)
        return has_arrivals(engine, marking)

    return [
        _build_sensor(
            config, "import_arriving_codes", "imported", "codes in the inbox or the drop folder", look_at_arrivals
        ),
        _build_sensor(config, "check_new_codes", "new", "codes never checked", has_due("new")),
        _build_sensor(config, "recheck_due_codes", "repeat", "codes due again", has_due("repeat")),
    ]


def _build_sensor(
    config: Config, name: str, step: str, work: str, has_work: Callable[[Engine], bool]
) -> dg.SensorDefinition:
    asks_registry = step != "imported"
    most_runs = config.celery.marking_steps if config.celery and asks_registry else 1

    @dg.sensor(
        job_name=get_job_name(step),
        name=name,
        description=f"Launches a run when there are {work}.",
        minimum_interval_seconds=5,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext, ingest_database: IngestDatabase) -> dg.RunRequest | dg.SkipReason:
        engine = ingest_database.engine
        if asks_registry and (pause := read_pauses(engine).get(CODES)):
            return dg.SkipReason(str(pause))
        live = list_step_runs(context.instance, engine, step)
        # Another joins only once the others have started, and have left work over.
        if len(live) >= most_runs or any(run.status != dg.DagsterRunStatus.STARTED for run in live):
            return dg.SkipReason("A run is under way.")
        if not has_work(engine):
            return dg.SkipReason(f"There are no {work}.")
        if asks_registry and CODES in find_rejected(engine, config):
            return dg.SkipReason(f"The registry rejected the credential. {NO_NEW_TRY}")
        if (seconds := _find_backoff_left(context.instance, engine, step)) > 0:
            return dg.SkipReason(f"The last run failed or was terminated. The next is in {seconds:.0f} s.")
        # No run key: one is used up even by a run that fails.
        return dg.RunRequest(run_config=QUIET_RUN_CONFIG)

    return sensor


def list_step_runs(instance: dg.DagsterInstance, engine: Engine, step: str) -> list[dg.DagsterRun]:
    """Those that are queued or running. Runs that a crash left STARTED are failed on the way."""

    def does_step(run: dg.DagsterRun) -> bool:
        return run.job_name == get_job_name(step) or get_key(step) in (run.asset_selection or ())

    def read_sign(run: dg.DagsterRun) -> RunActivity:
        with engine.connect() as connection:
            return (
                RunActivity.AT_WORK
                if connection.scalar(query("marking/is_announced"), {"run_id": run.run_id})
                else RunActivity.NONE
            )

    return list_live_runs(instance, does_step, read_sign, SILENCE_SECONDS)


def _find_backoff_left(instance: dg.DagsterInstance, engine: Engine, step: str) -> float:
    with engine.connect() as connection:
        retried_at = connection.scalar(query("marking/get_retry_time")) or 0
    records = instance.get_run_records(dg.RunsFilter(job_name=get_job_name(step), statuses=FINISHED), limit=8)
    failed = list(takewhile(lambda r: not r.dagster_run.is_success and _get_end_time(r) > retried_at, records))
    if not failed:
        return 0
    backoff = compute_backoff(len(failed), FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS)
    if is_cancelled(failed[0].dagster_run):
        backoff = LONGEST_BACKOFF_SECONDS
    return _get_end_time(failed[0]) + backoff - time.time()


def _get_end_time(record: dg.RunRecord) -> float:
    return record.end_time or record.update_timestamp.timestamp()
