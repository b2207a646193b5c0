"""Reads quarantined records again with today's connector, without asking the supplier."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import Engine, Row

from ingestion_assets.sweeps.records import BadRecord, GoodRecord, read_record
from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND, ENTITY_BY_ROW_TYPE, STOCK, Entity, Key, SentRow
from ingestion_assets.sweeps.storage.lots import add_up_within
from ingestion_assets.sweeps.storage.quarantine import Quarantine
from ingestion_assets.sweeps.storage.tables import Leaver, Tables, find_rows
from resources.connectors import open_connector
from resources.cursors.store import CursorStore, PartitionLock
from resources.database.queries import query
from resources.errors import SweepError
from resources.formats.json_stream import DECODER
from resources.settings.source import Partition, Source
from resources.sources.connector import Connector

_RECORDS_AT_A_TIME = 500


class _Mended(NamedTuple):
    digest: int
    record: GoodRecord
    outdated: set[str]
    """What newer records have given or withdrawn."""
    replaced: tuple[Entity, ...]


def replay_quarantine(source: Source, partition: Partition, engine: Engine, holder: str) -> str:
    """Store the quarantined records that today's mapping can read. No newer value is overwritten."""
    cursors = CursorStore(engine)
    with (
        open_connector(source, partition, engine) as connector,
        cursors.lock(partition, holder) as lock,
        lock.transaction() as connection,
    ):
        if cursors.get(partition):
            raise SweepError(f"{partition} has an unfinished sweep. Nothing was changed. Let it finish, or reset it.")
        replay = _Replay(connector, lock)
        statement = query("quarantine/list_replayable").execution_options(yield_per=_RECORDS_AT_A_TIME)
        for rows in connection.execute(statement, {"partition_id": lock.partition_id}).partitions(_RECORDS_AT_A_TIME):
            for _, of_one_listing in groupby(rows, attrgetter("listing")):
                replay.replay(of_one_listing)
    released, bad, waiting = (replay.counts[name] for name in ("released", "bad", "waiting"))
    rest = f" {waiting:,} cannot be replayed safely, and wait for the next full sweep." if waiting else ""
    return f"{partition}: {released:,} records left quarantine, and {bad:,} are still bad.{rest}"


class _Replay:
    """Takes the records newest first, so the first to give a row has the last word on it."""

    def __init__(self, connector: Connector, lock: PartitionLock) -> None:
        self.counts: Counter[str] = Counter()
        self._connector = connector
        self._lock = lock
        self._tables = Tables(lock, None, Counter())
        self._quarantine = Quarantine(lock)
        self._unread_in_sweep: dict[str, int] = {}
        """For each SKU with a record that stays in quarantine, that record's sweep."""
        self._replaced: dict[str, set[str]] = defaultdict(set)
        """For each SKU, the entities of which a replayed record held all its rows."""

    def replay(self, rows: Iterable[Row[Any]]) -> None:
        mended = [record for row in rows if (record := self._mend(row))]
        if not mended:
            return
        for entity in ENTITIES_BY_KIND[self._lock.partition.kind]:
            self._store(entity, mended)
        for replaced, records in groupby(mended, attrgetter("replaced")):
            self._quarantine.note_given([each.record for each in records], replaced)
        self._quarantine.release([each.digest for each in mended])
        self.counts["released"] += len(mended)

    def _mend(self, row: Row[Any]) -> _Mended | None:
        record = read_record(self._connector, DECODER.decode(row.payload), row.listing)
        rules = self._connector.get_row_rules(row.listing)
        is_from_feed = row.precedence > 0
        replaced = tuple(ENTITY_BY_ROW_TYPE[row_type] for row_type in rules.whole) if is_from_feed else ()
        is_one_of_many_lots = rules.adds_up_stock and STOCK not in replaced
        # A newer record that cannot be read may be about the same rows.
        unread_in_sweep = self._unread_in_sweep.get(record.sku or "")
        may_be_outdated = unread_in_sweep is not None and (is_from_feed or row.sweep_id < unread_in_sweep)
        if isinstance(record, BadRecord) or may_be_outdated or is_one_of_many_lots or not row.is_replayable:
            self.counts["bad" if isinstance(record, BadRecord) else "waiting"] += 1
            if sku := row.sku or record.sku:
                self._unread_in_sweep.setdefault(sku, row.sweep_id)
            return None
        outdated = {*row.outdated, *self._replaced.get(record.sku, ())}
        if replaced:
            self._replaced[record.sku].update(entity.name for entity in replaced)
        return _Mended(row.digest, add_up_within(record) if rules.adds_up_stock else record, outdated, replaced)

    def _store(self, entity: Entity, mended: list[_Mended]) -> None:
        current = [each for each in mended if entity.name not in each.outdated]
        rows: dict[Key, SentRow] = {}
        for each in current:
            for row in each.record.rows:
                if row.entity is entity and entity.name_row(row.key) not in each.outdated:
                    rows.setdefault(row.key, row)

        skus = list({each.record.sku for each in current})
        stored = find_rows(self._lock, entity, skus)
        statement = query("quarantine/list_settled", entity=entity.name)
        settled = set(self._lock.connection.scalars(statement, {"partition_id": self._lock.partition_id, "skus": skus}))
        in_doubt = {key: row_id for key, (row_id, _) in stored.items() if row_id not in settled}
        whole_skus = {each.record.sku for each in current if entity in each.replaced}

        self._tables.insert(entity, [row for key, row in rows.items() if key not in stored])
        self._tables.update(entity, {in_doubt[key]: row for key, row in rows.items() if key in in_doubt})
        leavers = [Leaver(key, row_id) for key, row_id in in_doubt.items() if key not in rows and key[0] in whole_skus]
        self._tables.close(entity, leavers)
