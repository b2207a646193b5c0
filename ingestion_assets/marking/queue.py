"""The queue of marking codes, in batches: adding codes, leasing batches, and the backlog.

Each method of `Queue` is one short transaction, so none is open while the registry is asked. Call the functions that
take a connection inside a transaction. All are safe while importers and workers run.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple
from uuid import UUID

import msgspec
import psycopg
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError, IntegrityError

from ingestion_assets.marking.memo import Code, read_codes
from ingestion_assets.runs.pauses import CODES
from resources.database.arrays import to_integer_array
from resources.database.queries import query
from resources.registry.settings import MarkingSettings
from resources.text import format_count

Flow = Literal["new", "repeat"]
_CHECKED = "queue IN ('new', 'repeat')"

_TRACKED = ["new", "repeat", "final"]
_UNTRACKED = ["untracked"]


@dataclass(frozen=True, eq=False)
class Lease:
    batch_id: int
    lease_id: UUID
    claimed_at: datetime
    due_at: datetime
    attempts: int
    vanished: str | None
    codes: dict[str, Code]


class Queue:
    def __init__(self, engine: Engine, settings: MarkingSettings) -> None:
        self.engine = engine
        self._settings = settings
        self._last_claimed: dict[Flow, dict[str, Any]] = {}

    def has_due(self, flow: Flow) -> bool:
        with self.engine.connect() as connection:
            values = {"queue": flow, "final_statuses": self._settings.final_statuses}
            return bool(connection.scalar(query("marking/has_due"), values))

    def count_held_up(self, at_most_seconds: float) -> int:
        with self.engine.connect() as connection:
            return int(connection.scalar(query("marking/count_held_up"), {"seconds": at_most_seconds}))

    def claim(self, flow: Flow) -> Lease | None:
        with self.engine.begin() as connection:
            for start in self._find_starts(connection, flow):
                values = start | {"lease_seconds": self._settings.lease_seconds}
                if batch := connection.execute(query("marking/claim", queue=flow), values).one_or_none():
                    self._last_claimed[flow] = {"due_at": batch.due_at, "batch_id": batch.batch_id}
                    return Lease(**batch._asdict(), codes=read_codes(connection, batch.batch_id))
        return None

    def _find_starts(self, connection: Connection, flow: Flow) -> Iterator[dict[str, Any]]:
        """Where to look in the index. While any old transaction is open, it begins with days of dead rows."""
        if last := self._last_claimed.get(flow):
            yield last
        if due_at := connection.scalar(query("marking/find_front"), {"queue": flow}):
            yield {"due_at": due_at, "batch_id": 0}

    def rewind(self) -> None:
        """Have the next claim look from the front, where a lease may have lapsed or a backoff ended."""
        self._last_claimed.clear()

    def extend(self, leases: Collection[Lease]) -> None:
        if leases:
            ids = {"batch_ids": [lease.batch_id for lease in leases], "lease_ids": [lease.lease_id for lease in leases]}
            self._execute("marking/extend_leases", seconds=self._settings.lease_seconds, **ids)

    def release(self, lease: Lease, after_seconds: float = 0) -> None:
        self._execute("marking/release", batch_id=lease.batch_id, lease_id=lease.lease_id, seconds=after_seconds)

    def prepare(self, flow: Flow) -> None:
        """Merge thin batches that are due, so that codes which trickled in do not cost a request each."""
        self._execute("marking/reopen_final", final_statuses=self._settings.final_statuses)
        size = {"batch_size": self._settings.batch_size}
        while True:
            with self.engine.begin() as connection:
                groups = connection.scalars(query("marking/lock_thin_batches"), size | {"is_new": flow == "new"}).all()
                for batch_ids in groups:
                    connection.execute(query("marking/repack"), size | {"batch_ids": batch_ids})
            if not groups:
                return

    def _execute(self, name: str, **values: Any) -> None:
        with self.engine.begin() as connection:
            connection.execute(query(name), values)


def compact_tally(engine: Engine) -> None:
    """Cheap when there is little to do. Call it often while batches are added or checked."""
    with engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
        connection.execute(query("marking/compact_tally"))


def make_all_due(engine: Engine) -> str:
    """Make every code due now, whenever it was last checked. The one exception to once a day."""
    return f"{_make_available(engine, _CHECKED):,} codes are due now."


def retry_failed_codes(engine: Engine) -> str:
    """Ask the registry again at once: about failed and held codes, and about those that an outage has held up."""
    failed = _make_available(engine, "error IS NOT NULL AND vanished IS NULL")
    held = _make_available(engine, "vanished = 'held'")
    waiting = _make_available(engine, f"error IS NULL AND {_CHECKED} AND due_at <= now()")
    with engine.begin() as connection:
        connection.execute(query("marking/note_retry"), {"subject": CODES})
    codes = format_count(failed + held + waiting, "code")
    return f"{codes} due now: {failed:,} failed, {held:,} held, {waiting:,} waiting."


def approve_vanished_codes(engine: Engine) -> str:
    """Let the held codes be stored as NOT_FOUND, if the registry still says so."""
    return f"{_make_available(engine, 'vanished IS NOT NULL', approve=True):,} held codes are approved, and due now."


def _make_available(engine: Engine, condition: str, *, approve: bool = False) -> int:
    with engine.begin() as connection:
        codes = int(connection.scalar(query("marking/make_available", condition=condition), {"approve": approve}))
    compact_tally(engine)
    return codes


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


class QueuedCodes(NamedTuple):
    code_ids: list[int | None]
    """For each code in turn."""
    untracked: list[int]


class AddedCodes(NamedTuple):
    code_ids: list[int]
    """For each code in turn, new or not."""
    new: int
    untracked: list[int]


def add_codes(connection: Connection, codes: list[str], batch_size: int, *, expect_all_new: bool) -> AddedCodes:
    """Give each code once, and sorted, so that two importers with the same codes cannot deadlock.

    `expect_all_new` saves looking each one up, and wastes the attempt if it is wrong.
    """
    found = QueuedCodes([None] * len(codes), []) if expect_all_new else look_up_codes(connection, codes)
    new_ids: list[int] = []
    while fresh := _list_fresh(codes, found):
        try:
            with connection.begin_nested():
                batches = [fresh[start : start + batch_size] for start in range(0, len(fresh), batch_size)]
                new_ids = _queue(connection, batches)
            break
        except IntegrityError:
            tried, found = found, look_up_codes(connection, codes)
            if found.code_ids == tried.code_ids:
                raise
    if len(new_ids) == len(codes):
        return AddedCodes(new_ids, len(new_ids), [])
    unused = iter(new_ids)
    return AddedCodes([code_id or next(unused) for code_id in found.code_ids], len(new_ids), found.untracked)


def look_up_codes(connection: Connection, codes: list[str]) -> QueuedCodes:
    code_ids, untracked = connection.execute(query("marking/look_up_codes"), {"codes": "\n".join(codes)}).one()
    return QueuedCodes(msgspec.json.decode(code_ids), untracked)


def _list_fresh(codes: list[str], found: QueuedCodes) -> list[str]:
    if not any(found.code_ids):
        return codes
    return [code for code, code_id in zip(codes, found.code_ids, strict=True) if code_id is None]


def _queue(connection: Connection, batches: list[list[str]]) -> list[int]:
    """Returns the codes' ids."""
    reserved = connection.execute(query("marking/reserve_ids"), {"count": len(batches)}).all()
    code_ids: list[int] = []
    rows: list[str] = []
    for (batch_id, first), batch in zip(reserved, batches, strict=True):
        code_ids += (own_ids := list(range(first, first + len(batch))))
        spelt_ids = to_integer_array(own_ids).strip("{}").split(",")
        # A code's alphabet has nothing that COPY would need escaped.
        parts = ["its id", f"\t{batch_id}\t", "the code", "\n"] * len(batch)
        parts[0::4], parts[2::4] = spelt_ids, batch
        rows.append("".join(parts))
    _copy(connection, query("marking/copy_codes").text, "".join(rows))
    sizes = {"batch_ids": [batch_id for batch_id, _ in reserved], "sizes": list(map(len, batches))}
    connection.execute(query("marking/add_batches"), sizes)
    return code_ids


def _copy(connection: Connection, statement: str, rows: str) -> None:
    """SQLAlchemy has no COPY, but callers expect its errors."""
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    try:
        with driver.cursor() as cursor, cursor.copy(statement.encode()) as copy:
            copy.write(rows)
    except psycopg.Error as error:
        raise DBAPIError.instance(statement, None, error, psycopg.Error) from None


@dataclass(frozen=True)
class Backlog:
    codes: int
    new: int
    due: int
    processing: int
    errors: int
    new_errors: int
    """Of the errors, the codes that have never had an answer."""
    held: int
    untracked: int
    inbox: int
    oldest_due_at: datetime | None
    """Of the codes that are not in ERROR."""
    oldest_arrived_at: datetime | None
    """Of the rows in the inbox."""
    by_status: dict[str, int]


def read_backlog(engine: Engine) -> Backlog:
    with engine.connect() as connection:
        return Backlog(**connection.execute(query("marking/describe_backlog")).one()._asdict())


def note_speed(engine: Engine, run_id: str, codes_per_second: float) -> None:
    with engine.begin() as connection:
        connection.execute(query("marking/note_speed"), {"run_id": run_id, "codes_per_second": codes_per_second})
