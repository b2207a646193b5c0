"""The sensor that judges freshness and sends the alerts. It launches no run, so a full queue cannot silence it."""

import time
from collections.abc import Collection
from contextlib import suppress

import dagster as dg

from ingestion_assets.operations.alerts.storage import alert_on_data, read_shared_book
from ingestion_assets.operations.defs.freshness import CHECK_NAME, Verdict, judge_freshness
from ingestion_assets.operations.problems.overview import read_overview
from ingestion_assets.sweeps.defs.runs import read_running_crons
from ingestion_assets.sweeps.status import watch
from resources.config.loaded import Config
from resources.config.loader import load_config
from resources.database.queries import query
from resources.database.resource import IngestDatabase
from resources.errors import IngestError
from resources.settings.environment import Environment

_REFRESH_SECONDS = 300


def build_freshness_sensor(loaded: Config, keys: Collection[dg.AssetKey]) -> dg.SensorDefinition:
    """Schedules are as Dagster loaded them. Thresholds and alert URLs follow the file's last good version."""
    config = loaded

    @dg.sensor(minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING)
    def watch_freshness(context: dg.SensorEvaluationContext, ingest_database: IngestDatabase) -> dg.SensorResult:
        """Updates the `freshness` checks, and sends an alert when an incident begins and when it ends."""
        nonlocal config
        with suppress(IngestError):
            config = load_config(Environment.load(loaded.environment.config_path))
        watch(ingest_database.engine, read_running_crons(context.instance, loaded))
        alert_on_data(ingest_database.engine, config)
        overview = read_overview(ingest_database.engine, config)
        verdicts = {key: judge_freshness(overview, key) for key in keys}
        evaluations = [
            dg.AssetCheckEvaluation(key, CHECK_NAME, **verdict._asdict())
            for key, verdict in verdicts.items()
            if _is_news(context.instance, key, verdict)
        ]
        with ingest_database.engine.begin() as connection:
            connection.execute(query("health/note_tick"))
        summary = f"Stale: {', '.join(overview.list_stale()) or 'nothing'}."
        undelivered = read_shared_book(ingest_database.engine).describe_undelivered()
        return dg.SensorResult(skip_reason=f"{summary} {undelivered or ''}".strip(), asset_events=evaluations)

    return watch_freshness


def _is_news(instance: dg.DagsterInstance, key: dg.AssetKey, verdict: Verdict) -> bool:
    """The UI shows a check's latest record. A run that fails leaves an empty one, which must not hide staleness."""
    record = instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(key, CHECK_NAME))
    if record is None:
        return True
    shown = record.event and record.event.dagster_event and record.event.dagster_event.event_specific_data
    if not isinstance(shown, dg.AssetCheckEvaluation):
        return not verdict.passed
    is_old = time.time() - record.create_timestamp > _REFRESH_SECONDS
    return shown.metadata.get("stale") != verdict.metadata["stale"] or (is_old and not verdict.passed)
