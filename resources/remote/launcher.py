"""Hands each run whole to a worker, so that no step passes a file to another, and a dead worker is a dead run."""

from collections.abc import Mapping
from typing import Any

from dagster_celery.launcher import CeleryRunLauncher

from resources.config.loader import load_broker_url
from resources.runtime.private_api import ask_run_to_stop
from resources.settings.environment import Environment


class IngestLauncher(CeleryRunLauncher):
    """Its broker comes from the config, because the UI shows what `dagster.yaml` holds."""

    # Celery takes a killed worker for alive, and a live one for dead after the broker restarts. Our sensors ask
    # PostgreSQL instead.
    supports_check_run_worker_health = False

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Mapping[str, Any]) -> "IngestLauncher":
        return cls("dagster", broker=load_broker_url(Environment.load()), inst_data=inst_data)

    def terminate(self, run_id: str) -> bool:
        """Our runs look for this mark. Celery's own signal would pass for a crash, and the sweep would be resumed."""
        run = self._instance.get_run_by_id(run_id)
        if run is None or run.is_finished:
            return False
        ask_run_to_stop(self._instance, run)
        return True
