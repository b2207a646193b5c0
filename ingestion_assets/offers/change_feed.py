"""Reads the view `changes`, and keeps each named consumer's place in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection, Engine

from resources.database.copying import Blocks, copy_json_lines
from resources.database.queries import query
from resources.errors import ConfigError
from resources.redaction import shorten

MAX_CONSUMER_LENGTH = 100
_COMMON = ("change_id", "entity", "action", "source", "credential", "sku", "changed_at", "is_active")
_PACKING = ("unit", "pack_size", "order_multiple")
_AMOUNT = ("amount", "amount_text", "currency", "on_request", "vat_included", "vat_rate", "min_quantity")
_COLUMNS = {
    "product": (*_COMMON, "name", "brand", "article", "barcode", *_PACKING, "attributes"),
    "price": (*_COMMON, "price_type", *_AMOUNT, *_PACKING),
    "stock": (*_COMMON, "warehouse", "warehouse_name", "quantity", "quantity_text", "unit"),
}
_LINES = (
    f"WHEN '{entity}' THEN (SELECT row_to_json(line) FROM (SELECT {', '.join(columns)}) AS line)"
    for entity, columns in _COLUMNS.items()
)
_LINE = f"CASE entity {' '.join(_LINES)} END"
_NO_ID = b'{"change_id":null'
_START_AGAIN = "Nothing was printed. Start again with --snapshot, and replace what you hold with its rows."


@dataclass(frozen=True)
class ChangeFeed:
    """The feed and the three views, as they were at one moment. The view `change_feed` documents the fields."""

    connection: Connection
    last_change_id: int
    expired_change_id: int
    is_whole: bool
    source: str | None
    """Only its changes are listed. None is every source."""

    def check_position(self, change_id: int) -> None:
        if change_id < 0:
            raise ConfigError(
                f"The database was restored from a backup, so this reader's position is unknown. {_START_AGAIN} "
                "Or give --ack the last change_id that you stored."
            )
        if change_id < self.expired_change_id:
            raise ConfigError(
                f"This reader is at change {change_id}, but retention has deleted the changes up to "
                f"{self.expired_change_id}. {_START_AGAIN} To keep changes for longer, raise retention.changes_days."
            )
        if change_id > self.last_change_id:
            raise ConfigError(
                f"This reader is at change {change_id}, but the feed ends at {self.last_change_id}. "
                f"This is another database, or one restored from a backup. {_START_AGAIN}"
            )
        if self.connection.scalar(query("changes/is_lost"), {"change_id": change_id}):
            raise ConfigError(
                f"This reader is at change {change_id}, which this database never made or has lost: it was "
                f"restored from an earlier backup. {_START_AGAIN}"
            )

    def list_after(self, change_id: int) -> Blocks:
        """Blocks of JSON lines."""
        self.check_position(change_id)
        return self._read("changes/list", after=change_id)

    def list_present(self) -> Blocks:
        """Every row of the three views. Only the last has a `change_id`, so half of them never pass for all."""
        held = b""
        for block in self._read("changes/list_present"):
            yield held
            held = block
        last_line = held.rfind(b"\n", 0, -1) + 1
        yield held[:last_line] + held[last_line:].replace(_NO_ID, b'{"change_id":%d' % self.last_change_id, 1)

    def _read(self, name: str, **values: int) -> Blocks:
        return copy_json_lines(self.connection, query(name, line=_LINE).bindparams(source=self.source, **values))


@contextmanager
def open_feed(engine: Engine, source: str | None = None) -> Iterator[ChangeFeed]:
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        connection.execute(query("database/limit_idling"), {"timeout": "0"})  # Whoever takes the output may be slow.
        if source is not None and not connection.scalar(query("changes/has_source"), {"source": source}):
            raise ConfigError(f"No source called `{shorten(source)}` has been swept. `ingest status` lists them.")
        last_change_id, expired_change_id, is_whole = connection.execute(query("changes/get_reach")).one()
        yield ChangeFeed(connection, last_change_id, expired_change_id, is_whole, source)


@dataclass
class Consumer:
    last_change_id: int | None
    """None if it is new, and -1 after a restore."""
    source: str | None = None
    """The one that it reads. None is all of them."""


@contextmanager
def hold_consumer(engine: Engine, name: str) -> Iterator[Consumer]:
    """Its position is saved only if the block ends well. Open the feed inside the block."""
    if not (name.strip() and name.isprintable() and len(name) <= MAX_CONSUMER_LENGTH):
        raise ConfigError(f"A consumer's name has 1 to {MAX_CONSUMER_LENGTH} printable characters, such as erp.")
    with engine.begin() as connection:
        connection.execute(query("changes/add_consumer"), {"name": name})
    with engine.begin() as connection:
        row = connection.execute(query("changes/lock_consumer"), {"name": name}).one_or_none()
        if row is None:
            raise ConfigError(f"Another command is reading as `{name}`. Wait for it, or give each reader its own name.")
        consumer = Consumer(row.last_change_id, row.source)
        yield consumer
        connection.execute(query("changes/move_consumer"), {"name": name, **vars(consumer)})
