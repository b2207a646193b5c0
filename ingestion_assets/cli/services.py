"""`ingest webserver`, `ingest daemon` and `ingest worker`: one part each, for a supervisor that restarts it."""

import uuid

from ingestion_assets.cli.context import connect
from ingestion_assets.cli.processes import QUIET, catch_signals, start_module, stop_children, track_children
from resources.config.loader import load_broker_url
from resources.errors import ConfigError, IngestError
from resources.settings.environment import Environment


def run_webserver(host: str, port: int) -> None:
    _run("The webserver", "dagster_webserver", "--host", host, "--port", str(port), *QUIET)


def run_daemon() -> None:
    from resources.runtime.private_api import DAEMON_MODULE  # The other parts start without importing Dagster.

    _run("The daemon", DAEMON_MODULE, "run", *QUIET)


def run_worker(runs: int) -> None:
    environment = Environment.load()
    if not load_broker_url(environment):
        raise ConfigError(f"{environment.config_path} has no `celery` block. Add one with its `broker`.")
    options = [f"--concurrency={runs}", f"--hostname=ingest-{uuid.uuid4().hex[:8]}@%h", "--without-mingle"]
    _run("The worker", "celery", "--app=resources.runtime.celery_worker", "worker", "--queues=dagster", *options)


def _run(name: str, *arguments: str) -> None:
    environment, stop = Environment.load(), catch_signals()
    try:
        with connect(environment):
            process = start_module(environment, *arguments)
        while not stop.wait(1):
            track_children()
            if process.poll() is not None:
                raise IngestError(f"{name} stopped by itself. Its last words are above.")
    finally:
        stop_children()
