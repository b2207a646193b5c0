"""`ingest codes check`."""

import time

import dagster as dg
from sqlalchemy import Engine

from ingestion_assets.cli.context import connect, load_config_to_fetch, stderr, stdout
from ingestion_assets.cli.foreground import open_instance, run_job
from ingestion_assets.cli.progress import Reading, show_progress
from ingestion_assets.marking.assets import get_job_name
from ingestion_assets.marking.queue import Flow, Queue, make_all_due
from ingestion_assets.marking.sensors import has_arrivals, has_live_run
from ingestion_assets.monitoring.backlog import read_backlog
from resources.errors import ConfigError

_FLOWS: tuple[Flow, ...] = ("new", "repeat")
_COUNTS = ("checked", "changed", "failed", "omitted", "held")


def check_codes(*, force: bool) -> None:
    """Works beside any other run, and ends when nothing is due now or leased."""
    config = load_config_to_fetch()
    if config.marking is None:
        raise ConfigError(f"{config.environment.config_path} has no `marking` block. Add one with its `auth`.")
    config.marking.require_variables()
    with connect(config.environment) as engine, open_instance(config.environment) as instance:
        if force:
            stdout.print(make_all_due(engine))
        if has_arrivals(engine, config.marking):
            _run(instance, engine, "imported", ("added", "duplicate", "refused", "failed_files"))
        queue, told = Queue(engine, config.marking.settings), False
        start = read_backlog(engine)
        with show_progress("codes", lambda: _read_progress(engine, start.new + start.due)):
            while True:
                is_leased = read_backlog(engine).processing  # Read first: a lease may lapse at any moment.
                if flow := next((flow for flow in _FLOWS if queue.has_due(flow)), None):
                    _run(instance, engine, flow, _COUNTS)
                    continue
                if not is_leased:
                    break
                if not told:
                    told = True
                    stderr.print(f"Another run has {is_leased:,} codes. Waiting for it, or for its leases to lapse.")
                time.sleep(0.5)
        end = read_backlog(engine)
    stdout.print(f"Nothing is due now. Of {end.codes:,} codes, {end.errors:,} are in ERROR and {end.held:,} are held.")


def _run(instance: dg.DagsterInstance, engine: Engine, step: str, counts: tuple[str, ...]) -> None:
    has_live_run(instance, engine, step)  # Fails a killed predecessor.
    metadata = run_job(instance, get_job_name(step), {}).get_asset_materialization_events()[0].materialization.metadata
    stdout.print(f"{step.capitalize()}: {', '.join(f'{metadata[name].value:,} {name}' for name in counts)}.")


def _read_progress(engine: Engine, total: int) -> Reading:
    backlog = read_backlog(engine)
    left = backlog.new + backlog.due
    return Reading(0, max(total - left, 0), total, f"{backlog.new:,} new and {backlog.due:,} due again")
