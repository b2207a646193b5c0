"""Records that were quarantined before their order and their cause were kept."""

import shutil

from ingestion_assets.sweeps.repairs import replay_quarantine
from resources.database.engine import migrate
from resources.database.queries import SQL_DIRECTORY


def test_old_records_get_a_cause_and_only_verbatim_ones_are_replayed(project, tmp_path):
    for path in sorted((SQL_DIRECTORY / "migrations").glob("*.sql"))[:5]:
        shutil.copy(path, tmp_path)
    project.sql("DROP SCHEMA ingest CASCADE")
    project.sql("CREATE SCHEMA ingest")
    migrate(project.engine, tmp_path)
    project.sql("INSERT INTO scope (source, kind, credential) VALUES ('acme', 'commerce', 'default')")
    project.sql(
        "INSERT INTO sweep (scope_id, state, is_full, settings, run_id, stale_threshold_seconds, finished_at) "
        "VALUES (1, 'complete', true, '{}', 'old', 600, now())"
    )
    for digest, (sku, reason) in enumerate(
        [
            ("A", 'price "1,234" is ambiguous: set "," or ".".'),
            ("${WH}", 'price "2,345" is ambiguous: set "," or ".".'),
            ("A\ufffd", "price is NaN, which is not a number."),
        ]
    ):
        project.sql(
            "INSERT INTO quarantined_record (scope_id, digest, sweep_id, listing, reason, payload) "
            "VALUES (1, :digest, 1, '', :reason, jsonb_build_object('art', CAST(:sku AS text), 'price', 5))",
            digest=digest,
            reason=reason,
            sku=sku,
        )

    migrate(project.engine)

    assert project.sql("SELECT cause, count(*) FROM quarantine GROUP BY 1 ORDER BY 1") == [
        ('price is ambiguous: set "," or ".".', 2),
        ("price is not a number.", 1),
    ]
    source = project.config.get_source("acme")
    replay_quarantine(source, source.list_partitions("commerce")[0], project.engine, "test")
    assert project.column("SELECT sku FROM prices") == ["A"]
