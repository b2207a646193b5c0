"""Ends a sweep that saves nothing. It is done from outside, because the run may be stuck in any way."""

import dagster as dg
from sqlalchemy import Engine

from ingestion_assets.runs.failures import note_failure
from ingestion_assets.runs.words import format_duration
from ingestion_assets.sweeps.status import PartitionStatus
from resources.database.queries import query
from resources.runtime.private_api import fail_run


def end_if_stalled(instance: dg.DagsterInstance, engine: Engine, status: PartitionStatus, stall_seconds: int) -> None:
    """The sweep is left as failed, so it is resumed with backoff."""
    sweep = status.unfinished
    if not (sweep and status.holder):
        return
    message = (
        f"{status.partition} saved no page in {format_duration(stall_seconds)}, so its run was ended. "
        f"{sweep.waiting_for or 'It was busy or stuck.'} The next run resumes at page {sweep.pages + 1}. "
        "If a page really takes that long, raise stall_seconds."
    )
    values = {"sweep_id": sweep.sweep_id, "run_id": sweep.run_id, "seconds": stall_seconds, "message": message}
    with engine.begin() as connection:
        if not connection.scalar(query("status/end_stalled"), values):
            return
        connection.execute(query("status/fail_stalled"), values)
    note_failure(engine, str(status.partition), "error", message, sweep.run_id)
    if (run := instance.get_run_by_id(sweep.run_id)) and not run.is_finished:
        fail_run(instance, run, message)
