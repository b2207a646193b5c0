"""Another system, which knows only what the change feed has told it."""

from sqlalchemy import text

VIEWS = {"product": "products", "price": "prices", "stock": "stock"}
KEY = ("source", "credential", "sku", "price_type", "warehouse")
NOT_VALUES = {"change_id", "entity", "action", "changed_at", "confirmed_at"}


class Mirror:
    def __init__(self, project):
        self.project = project
        self.position = 0
        self.rows = {}
        self.received = []

    def catch_up(self):
        """Reads what is new, and requires that it now equals the three views. Returns what it read."""
        with self.project.engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
            statement = text("SELECT * FROM ingest.changes WHERE change_id > :after ORDER BY change_id")
            changes = [dict(row) for row in connection.execute(statement, {"after": self.position}).mappings()]
            for change in changes:
                self.apply(change)
            assert self.rows == read_views(connection)
            assert self.position <= connection.scalar(text("SELECT last_change_id FROM ingest.change_feed"))
        return changes

    def start_from_views(self):
        with self.project.engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
            self.position = connection.scalar(text("SELECT last_change_id FROM ingest.change_feed"))
            self.rows = read_views(connection)

    def apply(self, change):
        key, values = _split(change["entity"], change)
        known = self.rows.pop(key, None)
        was_shown = bool(known and known["is_active"])
        assert change["change_id"] > self.position
        assert change["action"] == ("removed" if not change["is_active"] else "changed" if was_shown else "added")
        assert known != values, "Nothing changed."
        if change["is_active"] is not None:
            self.rows[key] = values
        self.position = change["change_id"]
        self.received.append(change)


def read_views(connection):
    return dict(
        _split(entity, {"is_active": True, **row})
        for entity, view in VIEWS.items()
        for row in connection.execute(text(f"TABLE ingest.{view}")).mappings()
    )


def summarize(changes, *columns):
    return [tuple(change[column] for column in ("entity", "action", "sku", *columns)) for change in changes]


def _split(entity, row):
    values = {column: value for column, value in row.items() if value is not None and column not in NOT_VALUES}
    return (entity, *(row.get(column) for column in KEY)), values
