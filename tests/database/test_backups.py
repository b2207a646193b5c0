import os
from pathlib import Path

import psycopg
import pytest

from ingestion_assets.cli.db import move_password_aside
from resources.database.engine import open_database
from resources.errors import SweepError
from resources.settings.environment import Environment
from tests.support.project import Project
from tests.support.supplier import Answer


@pytest.mark.slow
def test_backup_of_the_embedded_server_resumes_on_another(embedded, supplier, make_database):
    supplier.serve("AB", Answer(status=500))
    with pytest.raises(SweepError):
        embedded.sweep()
    backup = embedded.folder / "my backup.dump"
    assert embedded.run("db", "backup", backup.name).returncode == 0
    assert backup.stat().st_mode & 0o777 == 0o600
    assert "already in use" in embedded.run("db", "restore", backup.name).stderr

    make_database(template="template0")
    with psycopg.connect(os.environ["INGEST_DATABASE_URL"]) as administrator:
        administrator.execute("CREATE SCHEMA ingest")
    elsewhere = {"INGEST_DATABASE_URL": os.environ["INGEST_DATABASE_URL"]}
    assert "Nothing was changed" in embedded.run("db", "restore", "ingest.yaml", **elsewhere).stderr
    assert embedded.run("db", "restore", backup.name, **elsewhere).returncode == 0
    with open_database(Environment.load()) as engine:
        restored = Project(Path.cwd(), engine, supplier)
        assert restored.dump(but="change_identity") == embedded.dump(but="change_identity")
        supplier.serve("AB", "C")
        assert restored.sweep().resumed_from == 2
        assert restored.active_skus() == ["A", "B", "C"]


@pytest.mark.slow
def test_backup_with_dagsters_runs_and_no_token_restores_into_a_new_embedded_server(project, supplier, dagster):
    supplier.serve("A")
    run_id = dagster.materialize().run_id
    project.sql("INSERT INTO token VALUES ('account', 'acme', 'default', 'session', NULL, now())")
    assert project.run("db", "backup", "all.dump").returncode == 0
    assert project.run("db", "restore", "all.dump", INGEST_DATABASE_URL="").returncode == 0
    select = "SELECT sku, run_id, (SELECT count(*) FROM token) FROM products, dagster.runs"
    assert project.run("db", "shell", "-Atc", select, INGEST_DATABASE_URL="").stdout == f"A|{run_id}|0\n"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:p%40ss@db/x?sslmode=require",
        "postgresql://me@db/x?password=p%40ss&sslmode=require",
        "postgresql://me@db/x?sslmode=require&password=p%40ss",
    ],
)
def test_password_is_no_argument_of_postgresqls_programs(url):
    argument, variables = move_password_aside(url)
    assert (argument, variables["PGPASSWORD"]) == ("postgresql://me@db/x?sslmode=require", "p@ss")
