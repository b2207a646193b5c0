"""Stores one page's rows, history and quarantined records, inside the caller's transaction."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any

import msgspec
from pyroaring import BitMap64

from ingestion_assets.sweeps.records import BadRecord, GoodRecord
from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND, ENTITY_BY_ROW_TYPE, Entity, Key
from ingestion_assets.sweeps.storage.ledger import Sweep
from ingestion_assets.sweeps.storage.retirement import retire_skus
from ingestion_assets.sweeps.storage.seen import Seen
from resources.cursors.store import PartitionLock
from resources.database.queries import query
from resources.digests import compute_digest
from resources.errors import SweepError
from resources.sources.rows import RowRules

BAD_RECORDS_ALWAYS_ALLOWED = 10
_BATCH_RECORDS = 1000
_BATCH_BYTES = 4 * 1024 * 1024


class PageWriter:
    """Writes in batches, so a page of any length takes the same memory."""

    def __init__(
        self, lock: PartitionLock, sweep: Sweep, listing: str, seen: Seen, rules: RowRules, *, last_wins: bool
    ) -> None:
        self._lock = lock
        self._sweep = sweep
        self._listing = listing
        self._seen_earlier = seen.ids
        self._rules = rules
        self._last_wins = last_wins
        self._rows: dict[Entity, dict[Key, bytes]] = defaultdict(dict)
        self._bad: list[BadRecord] = []
        self._examples: list[BadRecord] = []
        self._keys = blake2b()
        self._content = blake2b()
        self.counts = Counter(dict.fromkeys(("records", "added", "changed", "retired", "quarantined", "duplicates"), 0))
        self.seen = BitMap64()
        self.repeated = 0
        """Records that are, row for row, the same as one on an earlier page of this listing."""

    def note_committed(self) -> None:
        self._seen_earlier |= self.seen

    @property
    def digests(self) -> dict[str, int | None]:
        """Of the page's SKUs and of all its values. None for an empty page."""
        is_empty = not self.counts["records"]
        return {
            "keys_digest": None if is_empty else compute_digest(self._listing.encode() + self._keys.digest()),
            "content_digest": None if is_empty else compute_digest(self._content.digest()),
        }

    def write(self, records: Iterable[GoodRecord | BadRecord], removed: Sequence[str]) -> None:
        gone = set(removed)
        pending_bytes = 0
        for record in records:
            self.counts["records"] += 1
            gone.discard(record.sku or "")  # Listed and removed at once: keeping it is the safer mistake.
            pending_bytes += self._add_bad(record) if isinstance(record, BadRecord) else self._add_good(record)
            if self.counts["records"] % _BATCH_RECORDS == 0 or pending_bytes > _BATCH_BYTES:
                self._flush()
                pending_bytes = 0
        self._flush()
        if gone:
            self._retire(list(gone))

    def check_bad_ratio(self, max_bad_ratio: float) -> None:
        bad, records = self.counts["quarantined"], self.counts["records"]
        if bad > max_bad_ratio * records and (bad > BAD_RECORDS_ALWAYS_ALLOWED or not max_bad_ratio):
            examples = " ".join(f"[{record.sku or 'no SKU'}] {record.reason}" for record in self._examples)
            raise SweepError(
                f"{bad} of {records} records are bad, more than max_bad_ratio ({max_bad_ratio:g}) allows. "
                f"For example: {examples} Correct the mapping, or raise max_bad_ratio."
            )

    def _add_good(self, record: GoodRecord) -> int:
        size = 0
        for row, encoded in record.rows:
            entity = ENTITY_BY_ROW_TYPE[type(row)]
            key, rows = entity.get_key(row), self._rows[entity]
            if key in rows:
                self.counts["duplicates"] += 1
            if key not in rows or self._last_wins:
                rows[key] = encoded
            size += len(encoded)
        if not record.rows:
            self._note(record.sku.encode(), record.sku.encode())
        return size

    def _add_bad(self, record: BadRecord) -> int:
        self.counts["quarantined"] += 1
        self._bad.append(record)
        if len(self._examples) < 3:
            self._examples.append(record)
        self._note(record.payload, record.payload)
        return len(record.payload)

    def _note(self, keys: bytes, content: bytes) -> None:
        self._keys.update(keys)
        self._content.update(content)

    def _flush(self) -> None:
        seen = [row_id for entity, rows in self._rows.items() for row_id in self._store(entity, rows)]
        spared = self._quarantine() if self._bad else []
        if seen or spared:
            ids = {"seen_ids": _spell_array(seen), "spared_ids": _spell_array(spared)}
            self._lock.connection.execute(query("sweeps/record_batch"), self._identify() | ids)
        self.seen.update(seen)
        self._rows.clear()
        self._bad.clear()

    def _store(self, entity: Entity, rows: dict[Key, bytes]) -> list[int]:
        """Returns the ids of the rows."""
        fingerprints = list(map(compute_digest, rows.values()))
        self._note(msgspec.json.encode(list(rows)), msgspec.json.encode(fingerprints))
        stored = {row[2:]: row[:2] for row in self._find(entity, {key[0] for key in rows})}
        ids: list[int] = []
        new: list[tuple[int, bytes]] = []
        different: dict[int, tuple[int, bytes]] = {}
        repeated: list[int] = []
        for (key, encoded), fingerprint in zip(rows.items(), fingerprints, strict=True):
            if key not in stored:
                new.append((fingerprint, encoded))
                continue
            row_id, stored_fingerprint = stored[key]
            if row_id in self.seen or row_id in self._seen_earlier:
                self.counts["duplicates"] += 1
                if not self._last_wins:
                    continue
                repeated.append(row_id)
            ids.append(row_id)
            if fingerprint != stored_fingerprint:
                different[row_id] = (fingerprint, encoded)
        if new:
            ids += self._execute(entity, "insert", **_pack(new)).scalars().all()
            self.counts["added"] += len(new)
        if different:
            updated = self._execute(entity, "update", ids=list(different), **_pack(different.values()))
            self.counts["changed"] += updated.scalar_one()
        if different and repeated:
            self.counts["changed"] -= self._execute(entity, "undo_flips", ids=repeated).scalar_one()
        return ids

    def _find(self, entity: Entity, skus: Iterable[str]) -> Sequence[Any]:
        found: Sequence[Any] = self._execute(entity, "find", skus=msgspec.json.encode(list(skus)).decode()).all()
        return found

    def _retire(self, skus: list[str]) -> None:
        self.counts["retired"] += retire_skus(self._lock, self._sweep, skus)
        # A feed replayed from its start brings back, and then removes, what had already retired.
        for entity in ENTITIES_BY_KIND[self._lock.partition.kind]:
            ids = [row.id for row in self._find(entity, skus)]
            undone = self._execute(entity, "undo_flips", ids=ids).scalar_one()
            self.counts.subtract({"changed": undone, "retired": undone})

    def _quarantine(self) -> list[int]:
        """Returns the ids of the rows that keep their last good values."""
        records = [msgspec.structs.asdict(record) | {"payload": msgspec.Raw(record.payload)} for record in self._bad]
        values = {"listing": self._listing, "records": msgspec.json.encode(records).decode()}
        self._lock.connection.execute(query("rows/quarantine"), self._identify() | values)
        skus = [record.sku for record in self._bad if record.sku]
        spared = []
        for entity in ENTITIES_BY_KIND[self._lock.partition.kind]:
            spared += self._execute(entity, "spare", skus=skus, confirmed_at=self._sweep.confirmed_at).scalars().all()
        return spared

    def _execute(self, entity: Entity, name: str, **values: Any) -> Any:
        return self._lock.connection.execute(entity.query(name), self._identify() | values)

    def _identify(self) -> dict[str, Any]:
        return {"partition_id": self._lock.partition_id, "sweep_id": self._sweep.sweep_id}


def _pack(rows: Iterable[tuple[int, bytes]]) -> dict[str, Any]:
    fingerprints, encoded = zip(*rows, strict=True)
    return {"fingerprints": _spell_array(fingerprints), "rows": f"[{b','.join(encoded).decode()}]"}


def _spell_array(numbers: Sequence[int]) -> str:
    """Many times faster than the driver's adapter, which looks at each element's type."""
    return f"{{{msgspec.json.encode(numbers)[1:-1].decode()}}}"
