"""The changes that one transaction means to publish. Sweeps, replays, approvals and undos all go through it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import Connection, CursorResult
from sqlalchemy.exc import IntegrityError

from ingestion_assets.sweeps.storage.entities import ENTITIES, ENTITIES_BY_KIND, PRICE, Entity
from ingestion_assets.sweeps.storage.stage import SeenRows
from resources.cursors.store import PartitionLock
from resources.database.arrays import read_array, to_array, to_integer_array
from resources.database.queries import query
from resources.redaction import shorten

EXAMPLES_SHOWN = 3

Counts = dict[str, dict[str, int]]
"""By entity: the rows added, changed and retired."""


class Effect(NamedTuple):
    entity: str
    action: str
    """added, changed or removed."""
    rows: int
    examples: list[str]

    def describe(self) -> str:
        noun = ENTITIES[self.entity].noun + "s" * (self.rows != 1)
        examples = "; ".join(shorten(example, 120) for example in self.examples)
        return f"{self.rows:,} {noun} {self.action}{', such as' if self.rows > len(self.examples) else ':'} {examples}"


class Batch:
    """A temporary table, which lasts until the connection's transaction ends. Fill it, `write` it, and `tell_feed`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._partition_ids: set[int] = set()
        self._loaded: dict[tuple[int, str], int] = {}
        connection.execute(query("publish/begin"))

    def take_landed(
        self, lock: PartitionLock, last_page: int, sweep_id: int | None, seen: SeenRows, *, is_first_load: bool = False
    ) -> int:
        """Returns how many of the landed rows had a key that the sweep had met before."""
        values, duplicates = {"page": last_page, "sweep_id": sweep_id}, 0
        for name, has_rows, has_changes in self.execute("publish/list_landed", lock, **values).all():
            entity = ENTITIES[name]
            if not has_rows:
                if self.execute("publish/take_closings", lock, entity, **values).rowcount and entity is PRICE:
                    self.execute("publish/replace_tiers", lock, cause="withdrawn", is_whole=True, **values)
                continue
            loaded = (
                self._load(lock, entity, values) if is_first_load and not (has_changes or seen.has_repeats) else None
            )
            landed, packed_ids = loaded or self.execute("publish/take_rows", lock, entity, **values).one()
            ids = read_array(packed_ids)
            if again := seen.add(ids):
                self.execute("publish/drop_repeats", lock, ids=to_integer_array(list(again)), **values)
            if loaded:
                self._loaded[lock.partition_id, name] = len(ids)
            elif sweep_id:
                self.execute("publish/note_seen", lock, entity, **values)
            duplicates += landed - len(ids) + len(again)
        return duplicates

    def _load(self, lock: PartitionLock, entity: Entity, values: dict[str, Any]) -> Any:
        """None if a key has come before."""
        with suppress(IntegrityError), self.connection.begin_nested():
            return self.execute("publish/load_rows", lock, entity, **values).one()
        return None

    def take_staged(self, lock: PartitionLock, sweep_id: int | None, *, is_held: bool) -> None:
        self.execute("publish/take_staged", lock, sweep_id=sweep_id, is_held=is_held)

    def list_rows(self, lock: PartitionLock, entity: Entity, skus: Iterable[str]) -> Sequence[Any]:
        """The stored rows of these SKUs, closed ones included."""
        return self.execute("publish/list_rows", lock, entity, skus=to_array(list(skus))).all()

    def withdraw(
        self, lock: PartitionLock, entity: Entity, ids: Iterable[int], cause: str, spared_skus: Iterable[str] = ()
    ) -> int:
        """Close stored rows, or set them to 0 in a complete stock list. Returns how many that would change."""
        if not (listed := list(ids)):
            return 0
        values = {"ids": to_integer_array(listed), "cause": cause, "spared_skus": to_array(list(spared_skus))}
        return self.execute("publish/withdraw", lock, entity, **values).rowcount

    def doubt(self, lock: PartitionLock, condition: str, misses: int | None = None) -> None:
        """Leave the stored rows unconfirmed, where the batch has a change that meets the condition."""
        ids = f"ARRAY(SELECT id FROM pg_temp.batch WHERE partition_id = :partition_id AND {condition})"
        for entity in self._list_entities(lock):
            self.connection.execute(
                entity.query("publish/doubt", ids=ids), {"partition_id": lock.partition_id, "misses": misses}
            )

    def summarize(self, lock: PartitionLock) -> list[Effect]:
        return [Effect(*row) for row in self.execute("publish/summarize", lock, examples=EXAMPLES_SHOWN)]

    def write(self, lock: PartitionLock, sweep_id: int | None) -> Counts:
        """The rows and their history. `sweep_id` is None for what a person does."""
        counts = {
            entity.name: {"added": 0, "changed": 0, "retired": 0} for entity in ENTITIES_BY_KIND[lock.partition.kind]
        }
        for entity in self._list_entities(lock):
            counts[entity.name] = self.execute("publish/write", lock, entity, sweep_id=sweep_id).one()._asdict()
        for name, counted in counts.items():
            counted["added"] += self._loaded.get((lock.partition_id, name), 0)
        return counts

    def tell_feed(self) -> None:
        """Call it last, since every other source waits for the feed until this transaction ends."""
        if self.connection.scalar(query("publish/has_changes")):
            self.connection.execute(query("publish/copy_first_values"))
            last_id = self.connection.scalar(query("changes/lock"))
            if self._loaded:
                self.connection.execute(query("publish/add_loaded"))
            self.connection.execute(query("publish/add_neighbours"), {"partition_ids": list(self._partition_ids)})
            self.connection.execute(query("publish/tell_feed"), {"last_id": last_id})

    def execute(
        self, name: str, lock: PartitionLock, entity: Entity | None = None, /, **values: Any
    ) -> CursorResult[Any]:
        self._partition_ids.add(lock.partition_id)
        statement = entity.query(name) if entity else query(name)
        return self.connection.execute(statement, {"partition_id": lock.partition_id, **values})

    def _list_entities(self, lock: PartitionLock) -> Iterator[Entity]:
        return map(ENTITIES.__getitem__, self.execute("publish/list_entities", lock).scalars().all())
