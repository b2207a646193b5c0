"""A user's folder, with its config and a database of its own."""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil
import yaml
from sqlalchemy import text

from ingestion_assets.sweeps.loop import RunOptions, run_sweep
from ingestion_assets.sweeps.repairs import approve_changes, choose_partitions, reject_changes
from ingestion_assets.sweeps.undo import undo_sweeps
from resources.config.loader import load_config
from resources.cursors.store import CursorStore
from resources.database.embedded import EmbeddedServer
from resources.database.engine import open_database
from resources.settings.environment import Environment
from resources.settings.source import Partition
from tests.support.forked import run_forked

INGEST = str(Path(sys.executable).with_name("ingest"))

YEARLY_CRON = f"0 0 1 {(datetime.now(UTC).month + 5) % 12 + 1} *"
"""Half a year from now, so that on any day its last tick is long past and its next is far off."""

CATALOG = {
    "path": "/products",
    "records": "items",
    "cursor": {"kind": "page_offset", "param": "page"},
    "fields": {"sku": "art", "name": "title"},
}
COMMERCE = CATALOG | {"path": "/offers", "fields": {"sku": "art", "price": "price", "quantity": "stock"}}


class Project:
    def __init__(self, folder, engine, supplier):
        self.folder = folder
        self.use(engine)
        self.supplier = supplier
        self.config_path = folder / "ingest.yaml"
        self.sources = {}
        self.top_level = {}
        self.variables = {}
        self.declare()

    def use(self, engine):
        self.engine = engine
        self.cursors = CursorStore(engine)

    @classmethod
    @contextmanager
    def embed(cls, folder, supplier):
        folder.mkdir(exist_ok=True)
        environment = Environment(folder / "ingest.yaml", folder / "state home", {})
        server = EmbeddedServer(environment.home)
        try:
            with open_database(environment) as engine:
                project = cls(folder, engine, supplier)
                project.variables = environment.as_variables() | {"INGEST_DATABASE_URL": ""}
                project.server = server
                yield project
        finally:
            server.stop()

    def declare(self, name="acme", catalog=None, commerce=None, **settings):
        """A `rest` source on the test's supplier. The arguments are laid over the defaults."""
        blocks = {"catalog": CATALOG | (catalog or {}), "commerce": COMMERCE | (commerce or {})}
        self.declare_exactly(name, **{"connector": "rest", "base_url": self.supplier.url, **blocks, **settings})

    def declare_exactly(self, name, **settings):
        self.sources[name] = {"rate_rps": 10_000, "max_attempts": 1, **settings}
        self.save()

    def configure(self, **top_level):
        """Top-level keys that stay, whatever is saved later."""
        self.top_level |= top_level
        self.save()

    def save(self, **top_level):
        document = {"sources": self.sources, **self.top_level, **top_level}
        draft = self.config_path.with_suffix(".draft")  # A daemon may be reading the real one.
        draft.write_text(yaml.safe_dump(document, allow_unicode=True))
        draft.replace(self.config_path)

    @property
    def config(self):
        return load_config(Environment.load(self.config_path))

    def sweep(self, kind="catalog", source="acme", credential=None, **options):
        loaded = self.config.get_source(source)
        partition = loaded.list_partitions(kind, credential)[0]
        with _let_requests_land():
            return run_sweep(loaded, partition, self.engine, self.cursors, RunOptions(**{"holder": "test", **options}))

    def repair(self, repair, kind=None, source="acme", *more):
        """`approve_changes`, `reject_changes` or `undo_sweeps`, on every credential."""
        loaded = self.config.get_source(source)
        return repair(loaded, choose_partitions(loaded, kind, None), self.engine, "test", *more)

    def approve(self, kind=None, source="acme", hold=None):
        return self.repair(approve_changes, kind, source, hold)

    def reject(self, kind=None, source="acme", hold=None):
        return self.repair(reject_changes, kind, source, hold)

    def undo(self, kind=None, source="acme", since=None, confirm=lambda plan: True):
        return self.repair(undo_sweeps, kind, source, since, confirm)

    def count_held(self, entity=None):
        return self.column("SELECT count(*) FROM held_changes WHERE entity = coalesce(:e, entity)", e=entity)[0]

    def cursor(self, kind="catalog", source="acme", credential="default"):
        cursor = self.cursors.get(Partition(source, kind, credential))
        return cursor and cursor.boundary

    def sql(self, statement, **values):
        with self.engine.begin() as connection:
            connection.execute(text("SET LOCAL search_path = ingest"))
            result = connection.execute(text(statement), values)
            return [tuple(row) for row in result] if result.returns_rows else None

    def column(self, statement, **values):
        return [row[0] for row in self.sql(statement, **values)]

    def end_waits(self):
        """As if every pause had run its course."""
        self.sql("UPDATE sweep SET not_before = now() WHERE not_before IS NOT NULL")
        self.sql("UPDATE request_budget SET paused_until = now()")

    def age(self, interval):
        """As if the watch, the pauses and every sweep had begun that much earlier."""
        for table, columns in {
            "partition": ["watched_since"],
            "pause": ["changed_at"],
            "demand": ["requested_at", "arrived_at", "unread_since", "polled_at"],
            "sweep": ["started_at", "updated_at", "finished_at", "run_started_at", "looked_at"],
        }.items():
            self.sql(
                f"UPDATE {table} SET {', '.join(f'{c} = {c} - CAST(:by AS interval)' for c in columns)}", by=interval
            )

    def active_skus(self):
        return self.column("SELECT sku FROM products WHERE is_active ORDER BY sku")

    def snapshot(self, source):
        """A source's rows and history, with times reduced to their order."""
        volatile = [
            "source",
            "changed_at",
            "confirmed_at",
            "valid_from",
            "valid_to",
            "first_seen_at",
            "last_seen_at",
            "sweep_id",
        ]
        views = {"products": "", "prices": "", "stock": "", "quarantine": ""}
        views |= {"product_history": "sku", "price_history": "sku, price_type", "stock_history": "sku, warehouse"}
        return {
            view: self.sql(
                "SELECT CAST(to_jsonb(v) - CAST(:volatile AS text[]) AS text)"
                + (f", rank() OVER (PARTITION BY {key} ORDER BY valid_from), valid_to IS NULL" if key else "")
                + f" FROM {view} v WHERE source = :source ORDER BY 1{', 2' if key else ''}",
                source=source,
                volatile=volatile,
            )
            for view, key in views.items()
        }

    def dump(self, but=None):
        """Every row of every table, ours and Dagster's, as text."""
        tables = self.sql("SELECT schemaname, tablename FROM pg_tables WHERE schemaname IN ('ingest', 'dagster')")
        return "\n".join(
            row for s, t in sorted(tables) if t != but for row in self.column(f"SELECT CAST(t AS text) FROM {s}.{t} t")
        )

    def run(self, *arguments, **variables):
        return run_forked([INGEST, *arguments], self.folder, os.environ | self.variables | variables, timeout=300)

    def start(self, *arguments, stdout=subprocess.PIPE, **variables):
        options = {"cwd": self.folder, "env": os.environ | self.variables | variables}
        return subprocess.Popen([INGEST, *arguments], text=True, stdout=stdout, stderr=subprocess.STDOUT, **options)

    @contextmanager
    def keep_running(self, *arguments, **variables):
        """Its output goes to the test's."""
        with self.start(*arguments, stdout=None, **variables) as process:
            try:
                yield process
            finally:
                kill_tree(process)


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def wait_for(condition, seconds=300):
    """The condition's first true value. The limit only ends a test that would otherwise hang."""
    began_at = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began_at
        assert waited < seconds, "waited in vain"
        time.sleep(min(0.02 + waited / 30, 0.3))  # Asking often would slow what is waited for.
    return value


def make_hourly_block():
    """Its next tick is half an hour away, so none falls within the test."""
    return {"cron": f"{(datetime.now(UTC).minute + 30) % 60} * * * *"}


@contextmanager
def _let_requests_land():
    """A sweep does not wait for the pages that it asked for in vain, so they could be counted as the next sweep's."""
    earlier = set(threading.enumerate())
    try:
        yield
    finally:
        deadline = time.monotonic() + 1  # Some tests leave a request hanging.
        for thread in set(threading.enumerate()) - earlier:
            if thread.name.endswith("(run)") and thread.is_alive():
                thread.join(max(0, deadline - time.monotonic()))
