"""The plans of the product's own statements, with the pages that each reads."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import psycopg
from sqlalchemy import Connection, Engine, event

from resources.database.queries import query, read_queries


class Plan(NamedTuple):
    name: str
    text: str

    @property
    def pages(self) -> int:
        """Counted at each visit, whether or not the page was in memory."""
        top = re.search(r"Buffers: shared(?: hit=(\d+))?(?: read=(\d+))?", self.text.partition("Planning")[0])
        return sum(map(int, top.groups("0"))) if top else 0


@contextmanager
def record_plans(engine: Engine) -> Iterator[list[Plan]]:
    """Each named query is first run under EXPLAIN, and that is rolled back."""
    names = {text: name for name, text in read_queries("marking").items()}
    names[query("marking/claim", queue="repeat").text] = "claim"
    plans = []

    def explain(_: Connection, cursor: psycopg.Cursor, statement: str, values: Any, context: Any, __: bool) -> None:
        if name := names.get(context.compiled.statement.text):
            with cursor.connection.transaction(force_rollback=True):
                lines = cursor.connection.execute(f"EXPLAIN (ANALYZE, BUFFERS, COSTS OFF) {statement}", values)
                plans.append(Plan(name, "\n".join(line[:150] for (line,) in lines)))

    event.listen(engine, "before_cursor_execute", explain)
    try:
        yield plans
    finally:
        event.remove(engine, "before_cursor_execute", explain)
