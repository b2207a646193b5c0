"""The Celery application that `ingest worker` runs."""

import signal

from celery.signals import task_prerun
from dagster_celery.app import app

from resources.config.loader import load_broker_url
from resources.settings.environment import Environment

__all__ = ["app"]

app.conf.update(
    broker_url=load_broker_url(Environment.load()),
    result_backend=None,  # A run's outcome is in PostgreSQL.
    broker_connection_max_retries=None,
    # A run takes hours, so none may wait behind it while another worker is free.
    worker_disable_prefetch=True,
    # Each run reads the config afresh, and leaves no thread to the next.
    worker_max_tasks_per_child=1,
    worker_redirect_stdouts=False,
)


def _ignore_sigusr1(**_: object) -> None:
    """Celery's pool would take it for a time limit and fail the run."""
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)


task_prerun.connect(_ignore_sigusr1)
