"""Alerts that 0.1.0 had open or undelivered go on after the upgrade, with nothing false sent."""

import json
import shutil
import time

from ingestion_assets.operations.alerts import OutboxFile, review_and_alert
from ingestion_assets.operations.health.inspection import Inspector
from ingestion_assets.operations.health.watchdog import Watchdog
from resources.database.engine import migrate, open_database
from resources.database.queries import SQL_DIRECTORY
from resources.settings.environment import Environment

UNDELIVERED = {"message": ["Alert: from before", "Its body.", "failure"], "delivered_to": []}


def write_state(*keys):
    """As 0.1.0 stored it."""
    incident = {"opened_at": time.time() - 7300, "told_at": time.time() - 7300}
    incidents = {key: incident | {"title": f"old {key}", "is_grave": key == "failed codes"} for key in keys}
    return json.dumps({"incidents": incidents, "outbox": [UNDELIVERED], "setbacks": {}})


def test_shared_incidents(project, webhook, make_database, tmp_path):
    project.declare(catalog={"cron": "0 * * * *"}, credentials={"a b": {}})
    project.configure(marking={"base_url": project.supplier.url, "auth": {"type": "token", "token": "unused"}})
    released = tmp_path / "released"
    released.mkdir()
    for path in (SQL_DIRECTORY / "migrations").glob("000[1-5]_*.sql"):
        shutil.copy(path, released)
    make_database("template0")
    with open_database(Environment.load(), prepare=False) as engine:
        project.use(engine)
        project.sql("CREATE SCHEMA ingest")
        migrate(engine, released)
        project.sql(
            "INSERT INTO scope (source, kind, credential, watched_cron, watched_since) "
            "VALUES ('acme', 'catalog', 'a b', '0 * * * *', now() - interval '1 day')"
        )
        project.sql(
            "INSERT INTO failure (subject, kind, message) VALUES ('acme/commerce/a b', 'rejection', '401'), "
            "('marking codes', 'rejection', '401'), ('prices of acme/a b', 'check', 'They jumped.')"
        )
        project.sql(
            "INSERT INTO marking_batch (queue, size, due_at, error, vanished) VALUES "
            "('new', 50, now(), 'No.', NULL), ('new', 20, now(), 'Held.', 'held'), "
            "('new', 1, now() - interval '2 days', NULL, NULL)"
        )
        still_open = ("stale acme/catalog/a b", "rejected acme/a b", "prices acme/a b")
        of_codes = ("stale codes", "vanished codes", "failed codes", "rejected the marking registry")
        state = write_state(*still_open, *of_codes, "held acme/catalog/a b", "stale gone/catalog/main")
        project.sql("UPDATE monitor SET alerts = CAST(:state AS jsonb)", state=state)

        migrate(engine)
        for _ in range(2):
            review_and_alert(engine, project.config)

        assert webhook.titles == [
            "Alert: from before",
            "Recovered: acme has nothing held now",
            "Closed: old prices acme/a b",
            "Closed: old stale gone/catalog/main",
        ]
        assert "It lasted 2 h." in webhook.messages[1]["message"]
        assert project.column("SELECT count(*) FROM problems WHERE since < now() - interval '2 hours'") == [6]


def test_the_local_file(project, webhook):
    path = project.folder / "health-alerts.json"
    path.write_text(write_state("daemon"))
    watchdog = Watchdog(Inspector(project.engine, Environment.load()), OutboxFile(path))
    watchdog.look()
    assert webhook.titles == ["Alert: from before"]
    project.sql("UPDATE monitor SET ticked_at = now()")
    watchdog.look()
    assert webhook.titles[1:] == ["Recovered: the Dagster daemon is alive again"]
