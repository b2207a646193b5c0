"""Moves chosen codes within the queue while workers run. Call each function inside a transaction."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from ingestion_assets.marking.checking.memo import read_codes
from ingestion_assets.marking.checking.queue import Lease
from resources.database.arrays import to_integer_array
from resources.database.queries import query

_TRACKED = ["new", "repeat", "final"]
_UNTRACKED = ["untracked"]


class DeletedCodes(NamedTuple):
    codes: int
    states: int


def lease_codes(connection: Connection, code_ids: Sequence[int], lease_seconds: float) -> list[Lease]:
    """Leases just these codes, due or not, and even if a worker has them."""
    values = {"batch_ids": _isolate(connection, code_ids, _TRACKED), "lease_seconds": lease_seconds}
    batches = connection.execute(query("marking/lease_now"), values).all()
    return [Lease(**batch._asdict(), codes=read_codes(connection, batch.batch_id)) for batch in batches]


def untrack_codes(connection: Connection, code_ids: Sequence[int]) -> int:
    """Returns how many were tracked."""
    return int(connection.scalar(query("marking/untrack"), {"batch_ids": _isolate(connection, code_ids, _TRACKED)}))


def resume_codes(connection: Connection, code_ids: Sequence[int]) -> int:
    """Returns how many were untracked."""
    return int(connection.scalar(query("marking/resume"), {"batch_ids": _isolate(connection, code_ids, _UNTRACKED)}))


def delete_codes(connection: Connection, code_ids: Sequence[int]) -> DeletedCodes:
    batch_ids = _isolate(connection, code_ids, _TRACKED + _UNTRACKED)
    return DeletedCodes(*connection.execute(query("marking/delete_batches"), {"batch_ids": batch_ids}).one())


def _isolate(connection: Connection, code_ids: Sequence[int], queues: list[str]) -> list[int]:
    """Returns locked, unleased batches that hold all of the codes that are in those queues, and no others."""
    connection.execute(query("marking/lock_moves"))
    codes = {"code_ids": to_integer_array(code_ids)}
    locked: set[int] = set()
    while True:  # Until its batch is locked, a worker may move a code to another.
        batch_ids = connection.scalars(query("marking/list_batches_of"), codes | {"queues": queues}).all()
        if locked.issuperset(batch_ids):
            return list(connection.scalars(query("marking/isolate"), codes | {"batch_ids": batch_ids}))
        locked.update(connection.scalars(query("marking/lock_batches"), {"batch_ids": batch_ids}))
