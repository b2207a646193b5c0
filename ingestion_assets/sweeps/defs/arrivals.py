"""The sensor that sweeps a local file once a new one has finished arriving."""

from collections.abc import Sequence
from typing import Any

import dagster as dg
import msgspec

from ingestion_assets.sweeps.arrivals import find_arrivals, list_watched
from ingestion_assets.sweeps.defs.runs import find_busy_partitions, request_run
from ingestion_assets.sweeps.status import read_statuses
from resources.config.loaded import Config
from resources.database.resource import IngestDatabase


class _Launch(msgspec.Struct):
    file_state: str
    met_unfinished_sweep: bool
    """That sweep may have gone on in its copy of an earlier file, so this one is swept again once it has ended."""


def build_arrival_sensors(config: Config, jobs: Sequence[Any]) -> list[dg.SensorDefinition]:
    """None unless some source's file is local."""

    @dg.sensor(jobs=jobs, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
    def sweep_arriving_files(context: dg.SensorEvaluationContext, ingest_database: IngestDatabase) -> dg.SensorResult:
        """Sweeps each source whose local file is new or has changed, once nothing is writing to it."""
        launches = msgspec.json.decode(context.cursor or "{}", type=dict[str, _Launch])
        statuses = read_statuses(ingest_database.engine, config)
        known = {
            partition: launch.file_state
            for partition, status in statuses.items()
            if (launch := launches.get(str(partition))) and (status.unfinished or not launch.met_unfinished_sweep)
        }
        arrivals = find_arrivals(config, known)
        busy = find_busy_partitions(context.instance, config, statuses) if arrivals else set()
        requests = []
        for partition, state in arrivals.items():
            status = statuses[partition]
            if not (partition in busy or status.pause or status.awaits_catalog):
                launches[str(partition)] = _Launch(state, met_unfinished_sweep=status.unfinished is not None)
                requests.append(request_run(config, partition))
        skip_reason = None if requests else "No new file is ready to be swept."
        return dg.SensorResult(requests, skip_reason, msgspec.json.encode(launches).decode())

    return [sweep_arriving_files] if list_watched(config) else []
