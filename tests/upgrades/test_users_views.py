"""What users have built over the views of release 0.1.0 survives every later migration."""

import shutil

import pytest
from sqlalchemy import create_engine

from resources.database.engine import find_database_url, migrate, open_database, parse_url
from resources.database.queries import SQL_DIRECTORY
from resources.settings.environment import Environment

pytestmark = pytest.mark.slow

LIST_VIEWS = "SELECT viewname FROM pg_views WHERE schemaname = :schema ORDER BY 1"


def test_view_over_each_released_view_survives(project, make_database, tmp_path):
    make_database("template0")
    (released := tmp_path / "migrations").mkdir()
    for path in SQL_DIRECTORY.glob("migrations/000[1-5]_*.sql"):
        shutil.copy(path, released)
    project.use(create_engine(parse_url(find_database_url(Environment.load()), "psycopg")))
    migrate(project.engine, released)
    views = project.column(LIST_VIEWS, schema="ingest")
    project.sql("CREATE SCHEMA mine")
    for view in views:
        project.sql(f"CREATE VIEW mine.{view} AS TABLE ingest.{view}")
    project.engine.dispose()

    with open_database(Environment.load()) as engine:
        project.use(engine)
        project.supplier.serve([{"art": "007", "price": 10}])
        project.sweep("catalog"), project.sweep("commerce")

        assert project.column(LIST_VIEWS, schema="mine") == views
        assert project.sql("SELECT sku, amount FROM mine.offers") == [("007", 10)]
