"""The one page loop, for every source and both kinds of sweep."""

import gc
import logging
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from ingestion_assets.sweeps.fetching import FetchedPage, fetch_pages
from ingestion_assets.sweeps.repeats import check_for_repeats, digest_position
from ingestion_assets.sweeps.status import AWAITING_CATALOG
from ingestion_assets.sweeps.storage.ledger import Ledger, Sweep
from ingestion_assets.sweeps.storage.page import PageWriter
from ingestion_assets.sweeps.storage.retirement import retire_missing
from ingestion_assets.sweeps.storage.seen import Seen
from ingestion_assets.sweeps.totals import describe_total_change, estimate_records_left
from resources.connectors import open_connector
from resources.cursors.boundary import PageBoundary
from resources.cursors.store import Cursor, CursorStore, PartitionLock
from resources.database.engine import describe_database_error
from resources.errors import (
    CursorExpiredError,
    CursorLoopError,
    IngestError,
    LockLostError,
    RequestRefusedError,
    SweepError,
    WaitRequiredError,
)
from resources.redaction import Secrets, printable
from resources.settings.source import Partition, Source
from resources.sources.connector import Connector

MAX_EXPIRED_CURSORS_A_DAY = 3

_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunOptions:
    holder: str
    """Who is sweeping: a Dagster run's id."""
    full: bool = False
    stale_threshold_seconds: int | None = None
    on_page: Callable[[Sweep], None] = lambda sweep: None
    """Called after each commit. It may raise to stop the sweep there."""
    on_wait: Callable[[], None] = lambda: None
    """Called every second while a page is awaited. It too may raise."""
    log: logging.Logger = _LOG


def run_sweep(source: Source, partition: Partition, engine: Engine, cursors: CursorStore, options: RunOptions) -> Sweep:
    """Start or resume the partition's sweep, and return it once it is complete or has to pause.

    Any failure is recorded and raised as an `IngestError` with no secret in it and nothing chained to it.
    """
    gc.freeze()  # Or the pages' records would set off a walk through all of Dagster's objects every second.
    with (
        open_connector(source, partition, engine) as connector,
        cursors.lock(partition, options.holder) as lock,
    ):
        run = _SweepRun(connector, cursors, lock, options)
        try:
            return run.sweep()
        except Exception as error:
            failure = _explain(error, f"{partition}, page {run.page}", connector.credential.secrets)
        with suppress(LockLostError, SQLAlchemyError), lock.transaction():
            Ledger(cursors, lock).stop("failed", str(failure))
    raise failure


class _SweepRun:
    """One run's share of a sweep."""

    _sweep: Sweep
    _boundary: PageBoundary
    _seen: Seen

    def __init__(self, connector: Connector, cursors: CursorStore, lock: PartitionLock, options: RunOptions) -> None:
        self._connector = connector
        self._cursors = cursors
        self._lock = lock
        self._options = options
        self._ledger = Ledger(cursors, lock)
        self._policy = connector.source.get_policy(connector.kind)
        self._settings = connector.source.fingerprint_settings(connector.kind)
        self._threshold = options.stale_threshold_seconds or self._policy.stale_threshold_seconds
        self.page = 1

    def sweep(self) -> Sweep:
        self._open()
        if self._awaits_catalog():
            self._pause(AWAITING_CATALOG, None)
        while self._sweep.state == "running":
            try:
                for page in fetch_pages(self._connector, self._boundary, self._policy.concurrency, self._wait):
                    self._commit(page)
                    self._options.on_page(self._sweep)
                self._complete()
            except WaitRequiredError as wait:
                self._pause(str(wait), wait.not_before)
            except CursorExpiredError as expiry:
                self._restart(expiry)
            except (RequestRefusedError, CursorLoopError) as error:
                if not (reason := self._find_expiry(error)):
                    raise
                self._restart(CursorExpiredError(reason))
        return self._sweep

    def _awaits_catalog(self) -> bool:
        connector = self._connector
        return (
            connector.kind == "commerce"
            and connector.source.commerce_needs_catalog
            and not connector.catalog.is_complete()
        )

    def _open(self) -> None:
        cursor = self._cursors.get(self._lock.partition)
        with self._lock.transaction():
            if cursor is None:
                seed = self._ledger.find_seed(self._settings, self._policy.full_every_days)
                return self._start(None if self._options.full else seed)
            saved = self._ledger.get(cursor.sweep_id)
            if saved.not_before and saved.not_before > datetime.now(UTC):
                return self._take_up(cursor)
            if reason := self._find_reason_to_restart(saved):
                self._ledger.give_up(saved.sweep_id, reason)
                return self._start(None, reason)
            self._ledger.resume(saved.sweep_id, self._threshold)
            self._take_up(cursor)
        self._options.log.info(f"Resuming at page {self.page}.")
        return None

    def _find_reason_to_restart(self, saved: Sweep) -> str | None:
        if changed := sorted({key for key, _ in self._settings.items() ^ saved.settings.items()}):
            return f"{', '.join(changed)} changed in the config while the sweep was unfinished."
        return "A full sweep was asked for." if self._options.full and not saved.is_full else None

    def _start(self, watermark: str | None, reason: str | None = None, boundary: PageBoundary | None = None) -> None:
        sweep_id = self._ledger.start(
            is_full=watermark is None,
            settings=self._settings,
            stale_threshold_seconds=self._threshold,
            reason=reason,
        )
        cursor = Cursor(sweep_id, boundary or self._connector.strategy.initial(watermark))
        self._cursors.save(self._lock, cursor)
        self._take_up(cursor)
        if reason:
            self._options.log.warning(f"Restarting from page 1: {reason}")

    def _take_up(self, cursor: Cursor) -> None:
        self._sweep = self._ledger.get(cursor.sweep_id)
        self._seen = Seen.load(self._lock, cursor.sweep_id, cursor.boundary.listing)
        self._boundary = cursor.boundary
        self._inherited_position = cursor.boundary.position if self._sweep.resumed_from else None
        self.page = self._sweep.pages + 1

    def _wait(self) -> None:
        with self._lock.transaction():
            self._ledger.note_wait(self._make_safe(self._connector.http.pacer.waiting_for))
        self._options.on_wait()

    def _make_safe(self, text: str) -> str:
        return printable(self._connector.credential.secrets.conceal(text))

    def _commit(self, page: FetchedPage) -> None:
        """The rows, the history, the quarantine and the next cursor: all of them, or none."""
        # The later pages of a revision feed are changes to its earlier ones, even in a full sweep.
        last_wins = not self._sweep.is_full or page.boundary.kind == "revision"
        with self._lock.transaction() as connection:
            listing = page.boundary.listing
            writer = PageWriter(
                self._lock,
                self._sweep,
                listing,
                self._seen,
                self._connector.get_row_rules(listing),
                last_wins=last_wins,
            )
            writer.write(page.records, page.result.removed)
            writer.check_bad_ratio(self._policy.max_bad_ratio)
            check_for_repeats(connection, self._sweep, writer.digests, page.boundary, page.following)
            self._ledger.record_page(
                Cursor(self._sweep.sweep_id, page.following),
                position_digest=digest_position(page.boundary),
                is_snapshot=page.result.marker.is_snapshot,
                records_left=estimate_records_left(page),
                total_change=describe_total_change(page),
                **writer.digests,
                **writer.counts,
            )
            self._sweep = self._ledger.get(self._sweep.sweep_id)
        writer.note_committed()
        self._boundary = page.following
        self.page += 1

    def _complete(self) -> None:
        sweep = self._sweep
        watermark = self._connector.strategy.compute_watermark(self._boundary, sweep.started_at)
        with self._lock.transaction():
            counts: Counter[str] = Counter()
            if sweep.is_full:
                complete_stock = self._connector.list_complete_stock(self._boundary)
                counts = retire_missing(self._lock, sweep, self._policy.max_retire_ratio, complete_stock)
            self._ledger.complete(sweep.sweep_id, watermark, retired=counts["retired"], changed=counts["changed"])
            self._sweep = self._ledger.get(sweep.sweep_id)
        if sweep.total_change:
            self._options.log.warning(f"{sweep.total_change} The list moved, so a record may have been skipped.")
        if self._boundary.kind == "iso_date" and watermark is None and sweep.records:
            self._options.log.warning("No record had an ISO 8601 date, so every sweep is full. Check cursor.field.")

    def _pause(self, reason: str, not_before: datetime | None) -> None:
        with self._lock.transaction():
            self._ledger.stop("paused", self._make_safe(reason), not_before)
            self._sweep = self._ledger.get(self._sweep.sweep_id)

    def _find_expiry(self, error: RequestRefusedError | CursorLoopError) -> str | None:
        """Why the error is down to the cursor's age, if it is."""
        boundary = self._boundary
        is_inherited = boundary.position == self._inherited_position and boundary.page_number > 1
        is_numbered = boundary.kind == "page_offset" or not (boundary.token or boundary.revision)
        if isinstance(error, CursorLoopError):
            # The list may have moved by a page while the sweep was stopped.
            return f"The saved cursor met a repeat. {error}" if is_inherited and is_numbered else None
        statuses: tuple[int, ...] = ()
        if not is_numbered:  # A token that was issued a moment ago has not expired, unless the answer is 410 Gone.
            statuses = (400, 404, 410) if is_inherited or self.page == 1 else (410,)
        elif is_inherited and boundary.token is None:  # The list may have shrunk.
            statuses = (404, 410)
        return (
            f"The saved cursor has expired: page {self.page} answered {error.status}."
            if error.status in statuses
            else None
        )

    def _restart(self, expiry: CursorExpiredError) -> None:
        with self._lock.transaction():
            if self._ledger.count_expired() >= MAX_EXPIRED_CURSORS_A_DAY:
                raise SweepError(
                    f"{expiry} The cursor has expired {MAX_EXPIRED_CURSORS_A_DAY} times in a day, so the sweep "
                    "does not restart by itself until tomorrow. `ingest reset` restarts it now."
                )
            self._ledger.give_up(self._sweep.sweep_id, str(expiry), state="expired")
            self._start(None, str(expiry), expiry.restart_from)
        if not expiry.restart_now:
            raise expiry


def _explain(error: Exception, where: str, secrets: Secrets) -> IngestError:
    if isinstance(error, IngestError):
        cause = printable(str(error))
    elif isinstance(error, DBAPIError):
        cause = f"PostgreSQL could not save it: {describe_database_error(error)}."
    else:
        cause = "An unexpected error:\n" + "".join(traceback.format_exception(error, chain=False))
    # The error is reused for its type. Its traceback is dropped, as the frames hold secrets.
    failure = error if isinstance(error, IngestError) else SweepError()
    failure.args = (secrets.conceal(f"{where}: {cause} Earlier pages are saved, and the next run resumes here."),)
    failure.__cause__ = failure.__context__ = failure.__traceback__ = None
    return failure
