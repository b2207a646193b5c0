"""Named queries: `query("cursors/get")` is the statement under `-- name: get` in `sql/queries/cursors.sql`."""

import re
from functools import cache

from sqlalchemy import TextClause, text

from resources.packaged import PACKAGED_FILES

SQL_DIRECTORY = PACKAGED_FILES / "sql"


@cache
def query(name: str, **identifiers: str) -> TextClause:
    """`identifiers` fill the statement's `{placeholders}`. They come from our code; values go in as parameters."""
    subject, _, statement = name.partition("/")
    return text(read_queries(subject)[statement].format(**identifiers))


@cache
def read_queries(subject: str) -> dict[str, str]:
    script = (SQL_DIRECTORY / "queries" / f"{subject}.sql").read_text(encoding="utf-8")
    _, *parts = re.split(r"(?m)^-- name: (\w+)\n", script)
    return dict(zip(parts[::2], parts[1::2], strict=True))
