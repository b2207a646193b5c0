"""Named queries: `query("cursors/get")` is `sql/cursors/get.sql`."""

from functools import cache

from sqlalchemy import TextClause, text

from resources.packaged import PACKAGED_FILES

SQL_DIRECTORY = PACKAGED_FILES / "sql"


@cache
def query(name: str, **identifiers: str) -> TextClause:
    """`identifiers` fill the file's `{placeholders}`. They come from our code; values go in as parameters."""
    if name.rpartition("/")[0] in ("", "migrations"):
        raise ValueError(f"sql/{name}.sql is not a named query.")
    return text((SQL_DIRECTORY / f"{name}.sql").read_text(encoding="utf-8").format(**identifiers))
