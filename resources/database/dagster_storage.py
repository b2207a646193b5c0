"""Keeps Dagster's runs, events and ticks in the product's database, in the schema `dagster`."""

import os
from functools import lru_cache
from typing import Any
from weakref import WeakSet

from dagster_postgres import DagsterPostgresStorage
from sqlalchemy import URL, Engine, create_engine

from resources.database.engine import open_database, parse_url
from resources.database.queries import query
from resources.settings.environment import Environment

_POOLS = WeakSet[Engine]()


class IngestStorage(DagsterPostgresStorage):
    """The storage that `dagster.yaml` names. Through it, a bare `dagster dev` starts the embedded server."""

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "IngestStorage":
        with open_database(_load_environment()) as engine:
            with engine.begin() as connection:
                connection.execute(query("database/lock_schema"))
                connection.execute(query("database/create_schemas"))
            # Dagster's own queries need psycopg2.
            url = parse_url(engine.url.render_as_string(hide_password=False), "psycopg2")
            # Its columns have no time zone, and it reads them as UTC.
            options = f"{url.query.get('options', '')} -csearch_path=dagster -ctimezone=UTC".strip()
            url = url.update_query_dict({"options": options})
            # Dagster creates its tables when it first connects, and two processes must not both try.
            with engine.begin() as connection:
                connection.execute(query("database/lock_schema"))
                is_new = not connection.scalar(query("database/has_dagster_tables"))
                storage = cls(url.render_as_string(hide_password=False), is_new, inst_data)
        for part in (storage.run_storage, storage.event_log_storage, storage.schedule_storage):
            part._engine = _open_pool(url)  # type: ignore[union-attr]
        return storage

    # The parent would describe its three parts with our empty config, which they cannot be rebuilt from.
    event_storage_data = run_storage_data = schedule_storage_data = None


@lru_cache(maxsize=1)
def _open_pool(url: URL) -> Engine:
    """One for the whole process. Dagster would connect anew for each statement, over a hundred times in a short run."""
    engine = create_engine(
        url, isolation_level="AUTOCOMMIT", pool_size=1, max_overflow=-1, pool_pre_ping=True, pool_recycle=60
    )
    _POOLS.add(engine)
    return engine


def _leave_pools_to_parent() -> None:
    """A forked child that logs to its run must not write to its parent's socket."""
    for engine in _POOLS:
        engine.dispose(close=False)


os.register_at_fork(after_in_child=_leave_pools_to_parent)


def _load_environment() -> Environment:
    environment = Environment.load()
    if not environment.database_url and "INGEST_CONFIG" not in os.environ:
        # Under a bare `dagster dev`, every child must find the runs where its parent did,
        # even if ingest.yaml appears in the meantime.
        choice = os.environ.setdefault("_INGEST_RUN_STORAGE", "demo" if environment.is_unconfigured else "own")
        if choice == "demo":
            return environment.for_demo()
    return environment
