"""Keys in addresses, as releases up to migration 0017 stored them."""

import json
import shutil

from resources.database.engine import migrate
from resources.database.queries import SQL_DIRECTORY

NAME = "https://feeds.example/export/s3cret/list.csv"
ERROR = f"acme/catalog/default, page 1: GET {NAME}?token=s3cret answered 403: (no body)."


def test_stored_addresses_are_cut_to_their_host(project, tmp_path):
    for path in sorted((SQL_DIRECTORY / "migrations").glob("*.sql"))[:17]:
        shutil.copy(path, tmp_path)
    project.sql("DROP SCHEMA ingest CASCADE")
    project.sql("CREATE SCHEMA ingest")
    migrate(project.engine, tmp_path)
    event = json.dumps({"messages": [ERROR, f"{NAME}/Прайс-s3cret has not changed"], "link": "https://ui.example/runs"})
    boundary = {"kind": "page_offset", "extra": {"file": {"name": NAME, "digest": "1", "modified_at": None}}}
    for statement in (
        "partition (source, kind, credential) VALUES ('acme', 'catalog', 'default')",
        "swept_file VALUES (1, :name, '1', now(), now(), '{}')",
        "sweep (partition_id, is_full, settings, run_id, stale_threshold_seconds, message) "
        "VALUES (1, true, '{}', 'old', 600, :error)",
        "incremental_sync_cursor (source, scope, sweep_id, boundary) "
        "VALUES ('acme', 'catalog/credential/default', 1, CAST(:boundary AS jsonb))",
        "failure (subject, kind, message) VALUES ('acme/catalog/default', 'rejection', :error)",
        "problem (kind, subject, title, cause, last_error, since) VALUES ('rejected', 'a', '', :name, :error, now())",
        "dagster.event_logs (event) VALUES (:event)",
    ):
        project.sql(f"INSERT INTO {statement}", name=NAME, error=ERROR, event=event, boundary=json.dumps(boundary))

    migrate(project.engine)

    assert "s3cret" not in project.dump()
    assert project.column("SELECT name FROM files") == ["https://feeds.example/…"]
    assert json.loads(*project.column("SELECT event FROM dagster.event_logs")) == {
        "messages": [
            "acme/catalog/default, page 1: GET https://feeds.example/… answered 403: (no body).",
            "https://feeds.example/… has not changed",
        ],
        "link": "https://ui.example/runs",
    }
