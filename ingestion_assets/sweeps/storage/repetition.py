"""Counts the records that an earlier page of the listing has already served, as an unstable sort does.

A row was served before if the listing has seen its id and it has the stored fingerprint. That costs nothing to
remember. The few rows that were served but are not the stored ones, the variants, are noted in PostgreSQL.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from ingestion_assets.sweeps.records import GoodRecord
from ingestion_assets.sweeps.storage.batch import Batch
from ingestion_assets.sweeps.storage.entities import Entity
from ingestion_assets.sweeps.storage.ledger import Sweep
from ingestion_assets.sweeps.storage.seen import Seen
from ingestion_assets.sweeps.storage.tables import StoredRows
from resources.cursors.store import PartitionLock
from resources.database.arrays import spell_array
from resources.database.queries import query


class Repetition:
    def __init__(self, lock: PartitionLock, sweep: Sweep, seen: Seen) -> None:
        self._connection = lock.connection
        self._ids_in_listing = seen.ids_in_listing
        self._page = {"sweep_id": sweep.sweep_id, "listing_digest": seen.listing_digest, "page": sweep.pages + 1}

    def count(self, batch: Batch, stored: Mapping[Entity, StoredRows], *, has_seen_rows: bool) -> tuple[int, int]:
        """Those served with the same values, and with any. `stored` is as it was before the batch was written."""
        # For each record that may be a repeat, the fingerprints that must be among the variants.
        suspects = [{entry.record.digest} for entry in batch.bad if entry.record.sku]
        bad_records = len(suspects)
        for record in batch.good if has_seen_rows else ():
            if (unexplained := self._list_unexplained(record, stored)) is not None:
                suspects.append(unexplained)
        wanted: set[int] = set().union(*suspects)
        variants = set(self._execute("find_variants", wanted).scalars()) if wanted else set()
        return sum(fingerprints <= variants for fingerprints in suspects), len(suspects) - bad_records

    def count_lots(self, batch: Batch) -> int:
        """Those that an earlier page had, in every field. They may be repeats, or equal lots."""
        digests = [record.digest for record in batch.good if record.digest is not None]
        if not digests:
            return 0
        earlier = set(self._execute("find_variants", set(digests)).scalars())
        self._execute("save_variants", set(digests))
        return sum(digest in earlier for digest in digests)

    def save_variants(self, batch: Batch, fingerprints: Iterable[int]) -> None:
        variants = {*fingerprints, *batch.losers}
        variants.update(entry.record.digest for entry in batch.bad if entry.record.sku)
        if variants:
            self._execute("save_variants", variants)

    def _list_unexplained(self, record: GoodRecord, stored: Mapping[Entity, StoredRows]) -> set[int] | None:
        """The fingerprints of its rows that are not the stored ones. None if any row is new to the listing."""
        unexplained = set()
        for row in record.rows:
            row_id, stored_fingerprint = stored[row.entity].get(row.key, (None, None))
            if row_id is None or row_id not in self._ids_in_listing:
                return None
            if row.fingerprint != stored_fingerprint:
                unexplained.add(row.fingerprint)
        return unexplained if record.rows else None

    def _execute(self, name: str, fingerprints: set[int]) -> Any:
        values = {"fingerprints": spell_array(list(fingerprints))}
        return self._connection.execute(query(f"seen/{name}"), self._page | values)
