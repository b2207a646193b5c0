"""The `offers` view of release 0.1.0, which matched every product for every query, rebuilt from its migrations."""

import re

from benchmarks.harness import Database
from resources.database.queries import SQL_DIRECTORY

_OWN_NAMES = re.compile(r"ingest\.(offers|prices|stock|brand_alias|normalize_key|normalize_unit)\b")


def create_unstored_view(database: Database) -> str:
    """Returns its name."""
    script = _cut("0001_sweeps", "CREATE VIEW ingest.prices", "CREATE VIEW ingest.product_history")
    script += _cut("0003_offers", "CREATE TABLE", "CREATE INDEX")
    database.execute("CREATE SCHEMA unstored;" + _OWN_NAMES.sub(r"unstored.\1", script).replace("scope", "partition"))
    return "unstored.offers"


def _cut(migration: str, start: str, end: str) -> str:
    script = (SQL_DIRECTORY / "migrations" / f"{migration}.sql").read_text(encoding="utf-8")
    return script[script.index(start) : script.index(end)]
