"""Adds up the lots of one product in one warehouse. They wait apart from the stock until their sum is known."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Context, Decimal
from functools import reduce

import msgspec

from ingestion_assets.sweeps.encoding import prepare_rows
from ingestion_assets.sweeps.records import GoodRecord
from ingestion_assets.sweeps.storage.entities import Key, SentRow
from ingestion_assets.sweeps.storage.tables import join_json
from resources.cursors.store import PartitionLock
from resources.database.queries import query
from resources.sources.rows import Stock

_SUMS_AT_A_TIME = 1000
_EXACT = Context(prec=99)
_DECODER = msgspec.json.Decoder(Stock)


class Lots:
    """One sweep's lots. They go when its cursor does."""

    def __init__(self, lock: PartitionLock, sweep_id: int) -> None:
        self._connection = lock.connection
        self._sweep = {"sweep_id": sweep_id}

    def set_aside(self, lots: Sequence[bytes], spared_skus: Sequence[str]) -> None:
        """`spared_skus` had a lot quarantined, so they get no sum."""
        values = {"lots": join_json(lots), "spared_skus": list(spared_skus)}
        self._connection.execute(query("lots/set_aside"), self._sweep | values)

    def list_sums(self) -> Iterator[dict[Key, SentRow]]:
        if not self._connection.scalar(query("lots/has_any"), self._sweep):
            return
        statement = query("lots/list").execution_options(yield_per=_SUMS_AT_A_TIME)
        for groups in self._connection.scalars(statement, self._sweep).partitions(_SUMS_AT_A_TIME):
            sums = (add_up([_DECODER.decode(lot) for lot in lots]) for lots in groups)
            yield {row.key: row for row in prepare_rows(sums)}


def add_up_within(record: GoodRecord) -> GoodRecord:
    """For a record that holds all its SKU's lots."""
    others: list[SentRow] = []
    lots_by_key: dict[Key, list[Stock]] = defaultdict(list)
    for sent in record.rows:
        if isinstance(sent.row, Stock):
            lots_by_key[sent.key].append(sent.row)
        else:
            others.append(sent)
    sums = map(add_up, lots_by_key.values())
    return GoodRecord(record.sku, [*others, *prepare_rows(sums)])


def add_up(lots: Sequence[Stock]) -> Stock:
    """The same whatever the lots' order. If they cannot be added, the quantity is unknown and the text lists them."""
    if len(lots) == 1:
        return lots[0]
    # An empty lot is nothing in any unit.
    counted = [lot for lot in lots if lot.quantity != 0] or lots
    units = {lot.unit for lot in counted}
    terms = sorted({_spell_term(lot.quantity_text or "?", lot.unit, units) for lot in counted if lot.quantity is None})
    totals = {
        unit: reduce(_EXACT.add, quantities)
        for unit in units
        if (quantities := [lot.quantity for lot in counted if lot.unit == unit and lot.quantity is not None])
    }
    quantity: Decimal | None = None
    text = None
    if not terms and (len(totals) == 1 or not any(totals.values())):
        quantity = next(iter(totals.values()))
    elif totals or terms != ["?"]:
        numbers = sorted(_spell_term(f"{total.normalize(_EXACT):f}", unit, units) for unit, total in totals.items())
        text = " + ".join([*numbers, *terms])
    return Stock(
        sku=lots[0].sku,
        warehouse=lots[0].warehouse,
        quantity=quantity,
        quantity_text=text,
        unit=next(iter(units)) if len(units) == 1 else None,
        warehouse_name=min((lot.warehouse_name for lot in lots if lot.warehouse_name), default=None),
    )


def _spell_term(amount: str, unit: str | None, units: set[str | None]) -> str:
    return f"{amount} {unit}" if unit and len(units) > 1 else amount
