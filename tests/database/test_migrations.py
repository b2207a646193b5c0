import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy.exc import DBAPIError

from ingestion_assets.sweeps.defs.assets import build_schema
from resources.database.engine import migrate, open_database
from resources.database.queries import SQL_DIRECTORY
from resources.errors import DatabaseError
from resources.settings.environment import Environment

DESCRIBE = """
    SELECT attname, format_type(atttypid, NULL), col_description(attrelid, attnum)
    FROM pg_attribute WHERE attrelid = CAST(:view AS regclass) AND attnum > 0
"""


def read_versions(_=None):
    with open_database(Environment.load()) as engine, engine.connect() as connection:
        return connection.exec_driver_sql("SELECT version FROM ingest.schema_migration ORDER BY 1").scalars().all()


def test_simultaneous_first_uses_apply_each_migration_once(make_database):
    make_database("template0")
    expected = list(range(1, len(list(SQL_DIRECTORY.glob("migrations/*.sql"))) + 1))
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(read_versions, range(6))) == [expected] * 6


def test_database_newer_than_the_code_is_refused(project):
    project.sql("INSERT INTO schema_migration (version) VALUES (9999)")
    with pytest.raises(DatabaseError, match="version 9999, newer than this release"):
        read_versions()


def test_failed_migration_changes_nothing(project, tmp_path):
    folder = shutil.copytree(SQL_DIRECTORY / "migrations", tmp_path / "migrations")
    (folder / "9000_good.sql").write_text("CREATE TABLE ingest.added ();")
    (folder / "9001_bad.sql").write_text("SELECT 1 / 0;")
    with pytest.raises(DBAPIError, match="division by zero"):
        migrate(project.engine, folder)
    assert project.column("SELECT to_regclass('added')") == [None]


def test_every_view_and_column_has_a_comment(project):
    views = project.column("SELECT viewname FROM pg_views WHERE schemaname = 'ingest' AND viewname !~ '^_'")
    assert {"products", "prices", "stock", "product_history", "price_history", "stock_history", "quarantine"} < set(
        views
    )
    for view in views:
        assert project.column("SELECT obj_description(CAST(:view AS regclass))", view=view) != [None]
        assert [name for name, _, comment in project.sql(DESCRIBE, view=view) if not comment] == []


@pytest.mark.parametrize("view", ["products", "prices", "stock"])
def test_schema_in_the_ui_is_the_views_own(project, view):
    shown = {(column.name, column.type, column.description) for column in build_schema(view).columns}
    assert shown == set(project.sql(DESCRIBE, view=view))


@pytest.mark.parametrize(
    "url",
    [
        "mysql://u:s3cret@127.0.0.1/db",
        "s3cret",
        "postgresql://u:p@s3cret@127.0.0.1/db",
        "postgresql://u:s3cret@/db?host={}",
    ],
)
def test_unusable_url_is_explained_without_its_password(monkeypatch, tmp_path, url):
    monkeypatch.setenv("INGEST_DATABASE_URL", url.format(tmp_path))
    with pytest.raises(DatabaseError, match="INGEST_DATABASE_URL") as raised:
        read_versions()
    assert "s3cret" not in str(raised.value)
