import os
import signal
import time
import uuid
from contextlib import closing

import psycopg
import pytest
from dagster import DagsterInstance
from hypothesis import settings

from ingestion_assets.demo.simulator import serve
from ingestion_assets.sweeps.storage import publisher
from resources.database.dagster_storage import IngestStorage
from resources.database.embedded import EmbeddedServer
from resources.database.engine import open_database
from resources.runtime.dagster_home import prepare_dagster_home
from resources.settings.environment import Environment
from resources.threads import collect_garbage_seldom
from tests.support.codes import Codes
from tests.support.instance import Dagster
from tests.support.project import Project
from tests.support.supplier import Supplier
from tests.support.webhook import Webhook

collect_garbage_seldom()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would the commands to which the tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, help="How many generated APIs are swept, in place of a quick slice.")
    parser.addoption("--crons", type=int, default=40, help="How many crons are compared with Dagster in each zone.")
    parser.addoption("--faults", type=int, help="How many faults the chaos test injects, in place of its short slice.")
    parser.addoption("--fuzz-seconds", type=float, default=0, help="How long each fuzzer goes on after its quick run.")
    parser.addoption("--release", metavar="PATH", help="The `ingest` that writes the dump of test_unfinished_work.py.")
    parser.addoption("--save-dump", metavar="NAME", help="Add a dump of today's format to tests/upgrades.")
    parser.addoption("--save-schema", action="store_true", help="Write sql/schema.sql and sql/views.json anew.")
    parser.addoption("--seed", type=int, default=1, help="Of the chaos test, the generated APIs and the fuzzers.")


def pytest_collection_modifyitems(items):
    """The long ones go first, so that the quick ones keep every worker busy to the end."""
    items.sort(key=lambda item: [not item.get_closest_marker(name) for name in ("install", "browser", "slow")])


@pytest.fixture(autouse=True)
def _isolate(tmp_path, monkeypatch):
    """No test sees the developer's config, state or database."""
    for name in [name for name in os.environ if name.startswith(("INGEST_", "_INGEST_", "DAGSTER_", "SUPPLIER_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("INGEST_HOME", str(tmp_path / "state home"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    yield
    EmbeddedServer(tmp_path / "state home").stop()


@pytest.fixture(scope="session")
def template_url(tmp_path_factory):
    home = tmp_path_factory.mktemp("server")
    server = EmbeddedServer(home)
    url = server.start("ingest")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGEST_DATABASE_URL", url)
        IngestStorage.from_config_value(None, {}).run_storage.dispose()
    with psycopg.connect(url, autocommit=True) as admin:
        # Each test makes and drops a database. Those that crash a server start their own, with the real settings.
        admin.execute("ALTER SYSTEM SET fsync = off")
        admin.execute("SELECT pg_reload_conf()")
        # Or every copy would wade through what the migrations have left dead in the catalogs.
        catalogs = "SELECT string_agg(tablename, ', ') FROM pg_tables WHERE schemaname = 'pg_catalog'"
        admin.execute(f"VACUUM (FULL, FREEZE) {admin.execute(catalogs).fetchone()[0]}")
    yield url
    server.stop()


@pytest.fixture
def make_database(template_url, monkeypatch):
    """Makes a database, and points INGEST_DATABASE_URL at it."""
    names = []

    def make(template="ingest"):
        names.append(f"test_{uuid.uuid4().hex}")
        admin.execute(f"CREATE DATABASE {names[-1]} TEMPLATE {template} STRATEGY file_copy")
        monkeypatch.setenv("INGEST_DATABASE_URL", template_url.replace("/ingest?", f"/{names[-1]}?"))

    with psycopg.connect(template_url.replace("/ingest?", "/postgres?"), autocommit=True) as admin:
        yield make
        for name in names:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def supplier():
    with closing(Supplier()) as supplier:
        yield supplier


@pytest.fixture
def project(tmp_path, make_database, supplier, monkeypatch):
    make_database()
    monkeypatch.setenv("INGEST_CONFIG", str(tmp_path / "ingest.yaml"))
    with open_database(Environment.load()) as engine:
        yield Project(tmp_path, engine, supplier)


@pytest.fixture
def embedded(tmp_path, supplier):
    """A second project, on an embedded server of its own."""
    with Project.embed(tmp_path / "embedded", supplier) as project:
        yield project


@pytest.fixture
def codes(project):
    codes = Codes(project)
    with serve(codes.registry) as url:
        codes.url = url
        codes.configure()
        yield codes


@pytest.fixture
def webhook(project):
    with closing(Webhook()) as webhook:
        project.configure(alerts=[webhook.alert_url], ui_url="https://ui.example")
        yield webhook


@pytest.fixture
def dagster(project):
    with DagsterInstance.from_config(str(prepare_dagster_home(Environment.load()))) as instance:
        yield Dagster(instance)


@pytest.fixture
def advance_clock(monkeypatch):
    def advance(seconds):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + seconds)

    return advance


@pytest.fixture
def page_by_page(monkeypatch):
    """Each page is published before the next is taken, as those of a slow supplier are."""
    keep_up = publisher.Publisher.keep_up
    monkeypatch.setattr(publisher, "ROWS_IN_A_BATCH", 1)
    monkeypatch.setattr(publisher.Publisher, "keep_up", lambda self: (keep_up(self), self.wait()))
