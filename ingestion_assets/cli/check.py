"""`ingest codes check`."""

import time

import dagster as dg
from sqlalchemy import Engine

from ingestion_assets.cli.console import WorkProgress, connect, load_config_to_fetch, show_progress, stderr, stdout
from ingestion_assets.cli.foreground import RunFailedError, open_instance, run_job
from ingestion_assets.marking.defs.assets import get_job_name
from ingestion_assets.marking.defs.sensors import has_arrivals, list_step_runs
from ingestion_assets.marking.deliveries.verification import read_failed_deliveries
from ingestion_assets.marking.queue import Flow, Queue, make_all_due, read_backlog
from ingestion_assets.marking.workers import OUTAGE_BACKOFF_SECONDS
from ingestion_assets.runs.pauses import CODES, require_unpaused
from resources.errors import ConfigError
from resources.redaction import printable

_FLOWS: tuple[Flow, ...] = ("new", "repeat")
_DELIVERIES_SHOWN = 5
_IMPORT_COUNTS = ("added", "duplicate", "refused", "failed_files")
_COUNTS = ("checked", "changed", "failed", "omitted", "held")


def check_codes(*, force: bool) -> bool:
    """Works beside any other run, until nothing is due, leased or held up. Returns whether no step failed."""
    config = load_config_to_fetch()
    if config.marking is None:
        raise ConfigError(f"{config.environment.config_path} has no `marking` block. Add one with its `auth`.")
    config.marking.require_variables()
    with connect(config.environment) as engine, open_instance(config.environment) as instance:
        if force:
            stdout.print(make_all_due(engine))
        imported = not has_arrivals(engine, config.marking) or _run(instance, engine, "imported", _IMPORT_COUNTS)
        start = read_backlog(engine)
        with show_progress("codes", lambda: _read_progress(engine, start.new + start.due)):
            checked = _run_flows(instance, Queue(engine, config.marking.settings))
        end = read_backlog(engine)
        for delivery in read_failed_deliveries(engine)[:_DELIVERIES_SHOWN]:
            stdout.print(printable(f"The dropped UPD {delivery.name} failed its check: {delivery.verdict}."))
    left = end.new + end.due
    still_due = "1 code is still due." if left == 1 else f"{left:,} codes are still due."
    outcome = "Nothing is due now." if checked and not left else still_due
    stdout.print(f"{outcome} Of {end.codes:,} codes, {end.errors:,} are in ERROR and {end.held:,} are held.")
    return imported and checked


def _run_flows(instance: dg.DagsterInstance, queue: Queue) -> bool:
    """A flow that fails is dropped, and the other goes on."""
    flows, told = list(_FLOWS), False
    while True:
        require_unpaused(queue.engine, CODES)
        # Read these first: a lease may lapse, or a wait end, at any moment.
        leased, held_up = read_backlog(queue.engine).processing, queue.count_held_up(OUTAGE_BACKOFF_SECONDS)
        if flow := next(filter(queue.has_due, flows), None):
            if not _run(instance, queue.engine, flow, _COUNTS):
                flows.remove(flow)
        elif not (leased or held_up) or len(flows) < len(_FLOWS):
            return len(flows) == len(_FLOWS)
        else:
            if not told:
                stderr.print(_explain_wait(leased, held_up))
            told = True
            time.sleep(0.5)


def _explain_wait(leased: int, held_up: int) -> str:
    if leased:
        return f"Another run has {leased:,} codes. Waiting for it, or for its leases to lapse."
    return f"A request for {held_up:,} codes has just failed. Waiting a few seconds to ask again."


def _run(instance: dg.DagsterInstance, engine: Engine, step: str, counts: tuple[str, ...]) -> bool:
    list_step_runs(instance, engine, step)  # Fails a killed predecessor.
    try:
        result = run_job(instance, get_job_name(step), {})
    except RunFailedError as error:
        stderr.print(f"Error in {step}: {error}", style="red")
        return False
    for event in result.get_asset_materialization_events():  # A run that was paused has none.
        metadata = event.materialization.metadata
        stdout.print(f"{step.capitalize()}: {', '.join(f'{metadata[name].value:,} {name}' for name in counts)}.")
    return True


def _read_progress(engine: Engine, total: int) -> WorkProgress:
    backlog = read_backlog(engine)
    left = backlog.new + backlog.due
    return WorkProgress(0, max(total - left, 0), total, f"{backlog.new:,} new and {backlog.due:,} due again")
