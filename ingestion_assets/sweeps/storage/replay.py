"""Reads quarantined records again with today's connector, without asking the supplier."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from pyroaring import BitMap64
from sqlalchemy import Engine, Row

from ingestion_assets.sweeps.records import GoodRecord, read_record
from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND
from ingestion_assets.sweeps.storage.ledger import Ledger, Sweep
from ingestion_assets.sweeps.storage.page import PageWriter
from ingestion_assets.sweeps.storage.seen import Seen
from resources.connectors import open_connector
from resources.cursors.store import CursorStore, PartitionLock
from resources.database.queries import query
from resources.errors import SweepError
from resources.formats.json_stream import DECODER
from resources.settings.source import Partition, Source
from resources.sources.connector import Connector


def replay_quarantine(source: Source, partition: Partition, engine: Engine, holder: str) -> str:
    """Store the quarantined records that today's mapping can read. No newer value is overwritten."""
    cursors = CursorStore(engine)
    counts: Counter[str] = Counter()
    with (
        open_connector(source, partition, engine) as connector,
        cursors.lock(partition, holder) as lock,
        lock.transaction() as connection,
    ):
        if cursors.get(partition):
            raise SweepError(f"{partition} has an unfinished sweep. Nothing was changed. Let it finish, or reset it.")
        sweep_id = connection.scalar(query("quarantine/get_last_sweep"), {"partition_id": lock.partition_id})
        replayable = query("quarantine/list_replayable").execution_options(yield_per=500)
        for rows in connection.execute(replayable, {"partition_id": lock.partition_id}).partitions():
            for listing, group in groupby(rows, attrgetter("listing")):
                counts += _replay(connector, lock, Ledger(cursors, lock).get(sweep_id), listing, list(group))
    return f"{partition}: {counts['released']:,} records left quarantine, and {counts['bad']:,} are still bad."


def _replay(
    connector: Connector, lock: PartitionLock, sweep: Sweep, listing: str, rows: Sequence[Row[Any]]
) -> Counter[str]:
    records = {row.digest: read_record(connector, DECODER.decode(row.payload), listing) for row in rows}
    good = {digest: record for digest, record in records.items() if isinstance(record, GoodRecord)}
    values = {
        "partition_id": lock.partition_id,
        "sweep_id": sweep.sweep_id,
        "skus": [record.sku for record in good.values()],
    }
    settled = BitMap64()
    for entity in ENTITIES_BY_KIND[lock.partition.kind]:
        settled.update(lock.connection.scalars(query("quarantine/list_settled", entity=entity.name), values))
    PageWriter(lock, sweep, listing, Seen(settled), connector.get_row_rules(listing), last_wins=False).write(
        good.values(), []
    )
    lock.connection.execute(query("quarantine/release"), values | {"digests": list(good)})
    return Counter(released=len(good), bad=len(records) - len(good))
