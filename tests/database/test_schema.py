"""`sql/schema.sql` and `sql/views.json` are what the migrations make. `make schema` writes them."""

import json
import os
import re
import subprocess

import psycopg
import pytest

from resources.database import embedded
from resources.database.embedded import EmbeddedServer
from resources.database.engine import open_database
from resources.database.queries import SQL_DIRECTORY, query
from resources.settings.environment import Environment

HEADER = """\
-- Today's tables and views, to be read in one place. `make schema` writes this from sql/migrations/.
-- The product never runs it. To change the schema, add a migration.

SET check_function_bodies = false;

"""
BEHIND = "It is behind the migrations. Run `make schema`."


def dump(url):
    with psycopg.connect(url) as connection:
        program = embedded.find_binaries(connection.info.server_version // 10_000) / "pg_dump"
    options = ["--schema-only", "--schema=ingest", "--no-owner", "--no-privileges", "--encoding=UTF8"]
    text = subprocess.check_output([program, *options, url], encoding="utf-8")
    text = re.sub(r"(?m)^(--|SET |SELECT pg_catalog|\\(un)?restrict).*\n", "", text)
    text = re.sub(r"CONSTRAINT \w+ NOT NULL", "NOT NULL", text)  # Only PostgreSQL 18 names them.
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def compare_or_save(name, text, request):
    if request.config.option.save_schema:
        (SQL_DIRECTORY / name).write_text(text, encoding="utf-8")
    assert (SQL_DIRECTORY / name).read_text(encoding="utf-8").splitlines() == text.splitlines(), BEHIND


@pytest.mark.slow
def test_schema_sql_is_what_the_migrations_make(monkeypatch, request):
    """Each version of PostgreSQL spells a view in its own way, so the pinned one writes the text on every machine."""
    monkeypatch.setattr(embedded, "list_installed", list)
    environment = Environment.load()
    with open_database(environment):
        compare_or_save("schema.sql", HEADER + dump(EmbeddedServer(environment.home).start("ingest")), request)


@pytest.mark.slow
def test_schema_sql_builds_the_same_schema_on_this_machines_postgresql(project, make_database):
    def build_and_dump(script):
        """Reading a view back drops some of its brackets, so both sides go through this."""
        make_database("template0")
        with psycopg.connect(os.environ["INGEST_DATABASE_URL"]) as connection:
            connection.execute(script.encode())
        return dump(os.environ["INGEST_DATABASE_URL"]).splitlines()

    migrated = HEADER + dump(os.environ["INGEST_DATABASE_URL"])
    written = (SQL_DIRECTORY / "schema.sql").read_text(encoding="utf-8")
    assert build_and_dump(written) == build_and_dump(migrated), BEHIND


def test_views_json_has_every_column_of_every_view(project, request):
    views = {}
    with project.engine.connect() as connection:
        for view, *column in connection.execute(query("database/list_view_columns")):
            views.setdefault(f"ingest.{view}", []).append(json.dumps(column, ensure_ascii=False))
    blocks = (f'  "{view}": [\n    ' + ",\n    ".join(views[view]) + "\n  ]" for view in sorted(views))
    compare_or_save("views.json", "{\n" + ",\n".join(blocks) + "\n}\n", request)


@pytest.mark.parametrize("name", ["schema", "migrations/0001_sweeps"])
def test_neither_the_schema_nor_a_migration_can_be_run_as_a_query(name):
    with pytest.raises(FileNotFoundError):
        query(name)
