"""The read-only role."""

import shutil
import socket

import pandas as pd
import psycopg
import pytest
from sqlalchemy import create_engine

from resources.database.engine import migrate
from resources.database.queries import SQL_DIRECTORY
from resources.database.reader import check_schema
from resources.errors import ConfigError
from tests.support.ui import find_free_port


@pytest.mark.slow
def test_reader_sees_every_view_and_no_table_on_a_port_that_was_asked_for(embedded, supplier, tmp_path):
    supplier.serve(["007"])
    embedded.sweep()
    assert "--port 5433" in embedded.run("db", "reader").stderr
    port = find_free_port()
    url = embedded.run("db", "reader", "--port", str(port)).stdout.strip()
    later = shutil.copytree(SQL_DIRECTORY / "migrations", tmp_path / "migrations")
    (later / "9999_later.sql").write_text("CREATE VIEW ingest.later AS SELECT 1")
    migrate(embedded.engine, later)  # Through the owner's URL, which the new port has not changed.

    assert embedded.column("SHOW listen_addresses") == ["127.0.0.1"]
    engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    assert pd.read_sql("SELECT sku FROM products", engine)["sku"].tolist() == ["007"]
    engine.dispose()
    with psycopg.connect(url, autocommit=True) as reader:
        reader.execute("SET default_transaction_read_only = off")
        for view in embedded.column("SELECT viewname FROM pg_views WHERE schemaname = 'ingest'"):
            reader.execute(f"TABLE ingest.{view}")
        tables = embedded.column("SELECT tablename FROM pg_tables WHERE schemaname = 'ingest'")
        assert "token" in tables
        others = ["CREATE TABLE ingest.mine ()", "SELECT ingest.compare_offer(1, 0, 1, NULL)"]
        for statement in [*(f"TABLE ingest.{table}" for table in tables), *others]:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(statement)
    for change in ({"password": "guess"}, {"user": "postgres"}):
        with pytest.raises(psycopg.OperationalError):
            psycopg.connect(url, **change)


@pytest.mark.slow
def test_port_that_is_taken_or_closed_does_not_stop_the_owner(embedded):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "is taken" in embedded.run("db", "reader", "--port", str(port)).stderr
    assert embedded.run("db", "reader", "--port", str(port)).returncode == 0
    embedded.server.stop()
    with socket.create_server(("127.0.0.1", port)):
        embedded.server.start("ingest")
        assert embedded.column("SHOW listen_addresses") == [""]

    assert embedded.run("db", "reader", "--remove").returncode == 0
    embedded.server.start("ingest")
    assert embedded.sql("SELECT current_setting('listen_addresses'), to_regrole('ingest_reader')") == [("", None)]


@pytest.mark.slow
def test_reader_is_dropped_with_the_last_database_that_let_it_in(embedded):
    assert embedded.run("db", "reader", "--port", str(find_free_port())).returncode == 0
    other = {"INGEST_DATABASE_URL": embedded.server.start("other")}
    assert embedded.run("db", "reader", **other).returncode == 0
    assert embedded.run("db", "reader", "--remove", **other).returncode == 0
    assert embedded.column("SELECT has_schema_privilege('ingest_reader', 'ingest', 'USAGE')") == [True]
    assert embedded.run("db", "reader", "--remove").returncode == 0
    embedded.server.start("ingest")
    assert embedded.column("SELECT to_regrole('ingest_reader')") == [None]


@pytest.mark.slow
def test_reader_builds_models_in_its_own_schema_and_they_outlast_its_access(embedded, supplier):
    supplier.serve(["007"])
    embedded.sweep()
    url = embedded.run("db", "reader", "--port", str(find_free_port()), "--schema", "analytics").stdout.strip()

    with psycopg.connect(url, autocommit=True) as reader:
        reader.execute("CREATE VIEW analytics.on_sale AS SELECT sku FROM ingest.offers")
        reader.execute("CREATE TABLE analytics.feed AS SELECT sku FROM ingest.changes")
        reader.execute("CREATE VIEW analytics.leak AS TABLE ingest.token")
        for statement in ("TABLE analytics.leak", "CREATE TABLE ingest.mine ()", "DELETE FROM ingest.product_row"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(statement)

    assert "It stays as the owner of analytics" in embedded.run("db", "reader", "--remove").stdout
    embedded.server.start("ingest")
    assert embedded.column("TABLE analytics.feed") == ["007"]
    assert embedded.column("SELECT rolcanlogin FROM pg_roles WHERE rolname = 'ingest_reader'") == [False]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("ingest", "is kept for"), ("public", "is kept for"), ("theirs", "belongs to"), ('a"; --', "small Latin letters")],
)
def test_schema_that_is_not_free_is_not_given_to_the_reader(project, name, cause):
    project.sql("CREATE SCHEMA theirs")
    with project.engine.connect() as connection, pytest.raises(ConfigError, match=cause):
        check_schema(connection, name)
