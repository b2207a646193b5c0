"""The sensor that reviews the problems and sends the alerts. It launches no run, so a full queue cannot silence it."""

import dagster as dg

from ingestion_assets.operations.alerts.storage import read_shared_outbox, review_and_alert
from ingestion_assets.operations.defs.checks import refresh_checks
from ingestion_assets.sweeps.defs.runs import watch_schedules
from resources.config.loaded import Config
from resources.config.loader import reload_config
from resources.database.queries import query
from resources.database.resource import IngestDatabase


def build_watch_sensor(loaded: Config) -> dg.SensorDefinition:
    """Schedules and checks are as Dagster loaded them. The rest follows the file's last good version."""
    config = loaded

    @dg.sensor(minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING)
    def watch_freshness(context: dg.SensorEvaluationContext, ingest_database: IngestDatabase) -> dg.SensorResult:
        """Keeps every check up to date, and sends an alert when a problem begins and when it ends."""
        nonlocal config
        config, engine = reload_config(config), ingest_database.engine
        watch_schedules(context.instance, engine, loaded)
        review = review_and_alert(engine, config)
        evaluations = refresh_checks(context.instance, review, loaded)
        with engine.begin() as connection:
            connection.execute(query("health/note_tick"))
        summary = "; ".join(problem.title for problem in review.open_problems if problem.is_fault)
        undelivered = read_shared_outbox(engine).describe_undelivered()
        skip_reason = f"Open problems: {summary or 'none'}. {undelivered or ''}".strip()
        return dg.SensorResult(skip_reason=skip_reason, asset_events=evaluations)

    return watch_freshness
