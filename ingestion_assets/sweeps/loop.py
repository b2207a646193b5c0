"""The one page loop, for every source and both kinds of sweep."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from ingestion_assets.sweeps.committing import Committer
from ingestion_assets.sweeps.fetching import FetchedPage, Fetcher
from ingestion_assets.sweeps.messages import explain_failure, make_safe
from ingestion_assets.sweeps.past_end import read_repeat_past_end
from ingestion_assets.sweeps.status import AWAITING_CATALOG
from ingestion_assets.sweeps.storage.files import note_file
from ingestion_assets.sweeps.storage.ledger import Absences, Ledger, Sweep
from ingestion_assets.sweeps.storage.retirement import settle_absences
from resources.connectors import open_connector
from resources.cursors.boundary import PageBoundary
from resources.cursors.expiry import Age, explain_expiry
from resources.cursors.findings import Certainty
from resources.cursors.store import Cursor, CursorStore, PartitionLock
from resources.errors import (
    CursorExpiredError,
    CursorLoopError,
    CursorSpoiltError,
    FileReplacedError,
    LockLostError,
    RequestRefusedError,
    SweepError,
    WaitRequiredError,
)
from resources.interpreter import tune_for_pages
from resources.settings.source import Partition, Source
from resources.sources.connector import Connector

MAX_EXPIRED_CURSORS_A_DAY = 3
MAX_WARNINGS = 20
SLOW_PAGE_SECONDS = 10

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
    """Start or resume the partition's sweep, and return it once it is complete or has to wait.

    Any failure is recorded and raised as an `IngestError` with no secret in it and nothing chained to it.
    """
    with (
        tune_for_pages(),
        open_connector(source, partition, engine) as connector,
        cursors.lock(partition, options.holder) as lock,
    ):
        run = _SweepRun(connector, cursors, lock, options)
        try:
            return run.sweep()
        except Exception as error:
            failure = explain_failure(error, partition, run.page, connector.credential)
            if isinstance(error, SweepError):
                connector.note_failure()
        with suppress(LockLostError, SQLAlchemyError), lock.transaction():
            Ledger(cursors, lock).stop("failed", str(failure))
    raise failure


class _SweepRun:
    """One run's share of a sweep."""

    _sweep: Sweep
    _boundary: PageBoundary
    _committer: Committer
    _cursor_age: Age

    def __init__(self, connector: Connector, cursors: CursorStore, lock: PartitionLock, options: RunOptions) -> None:
        self._connector = connector
        self._cursors = cursors
        self._lock = lock
        self._options = options
        self._ledger = Ledger(cursors, lock)
        self._policy = connector.source.get_policy(connector.kind)
        self._settings = connector.source.fingerprint_settings(connector.kind)
        self._threshold = options.stale_threshold_seconds or self._policy.stale_threshold_seconds
        self._make_safe = partial(make_safe, connector.credential)
        self._warnings: set[str] = set()
        self.page = 1

    def sweep(self) -> Sweep:
        self._open()
        if self._awaits_catalog():
            self._stop_to_wait(AWAITING_CATALOG, None)
        while self._sweep.state == "running":
            try:
                self._sweep_pages()
                self._complete()
            except WaitRequiredError as wait:
                self._stop_to_wait(str(wait), wait.not_before)
            except FileReplacedError as replaced:  # It cannot recur within the run, so it is not rationed.
                with self._lock.transaction():
                    self._start_over(str(replaced))
            except CursorExpiredError as expiry:
                self._restart(expiry)
            except CursorSpoiltError as error:
                with self._lock.transaction():
                    self._start_over(str(error))
                raise
            except (RequestRefusedError, CursorLoopError) as error:
                if not (reason := explain_expiry(self._boundary, self._cursor_age, error)):
                    raise
                self._restart(CursorExpiredError(reason))
        return self._sweep

    def _sweep_pages(self) -> None:
        read_ahead = self._committer.knowledge.shortcut.read_ahead
        fetcher = Fetcher(self._connector, self._policy.concurrency, read_ahead, self._note_wait)
        while not self._boundary.done:
            self._sweep_page(fetcher)
            self._options.on_page(self._sweep)

    def _sweep_page(self, fetcher: Fetcher) -> None:
        """The page is freed on return, before the reading of a further one begins."""
        page = fetcher.take(self._boundary)
        try:
            self._commit(page)
        except CursorLoopError:
            if not page.boundary.is_past_end:
                raise
            self._commit(fetcher.replace_result(page.boundary, read_repeat_past_end(page.boundary)))

    def _commit(self, page: FetchedPage) -> None:
        self._sweep = self._committer.commit(self._sweep, page)
        self._boundary, self._cursor_age = page.following, Age.THIS_RUN
        self.page += 1
        self._warn(finding.text for finding in page.result.marker.findings)

    def _complete(self) -> None:
        sweep, evidence = self._sweep, self._committer.evidence.rewrite(self._make_safe)
        # What was missed will not be listed as a change again, so the next sweep must be a full one.
        may_go_on = evidence.certainty < Certainty.DOUBTFUL and not sweep.skipped_parents
        watermark = self._connector.strategy.compute_watermark(self._boundary, sweep.started_at) if may_go_on else None
        with self._lock.transaction():
            absences = Absences()
            if sweep.is_full:
                complete_stock = self._connector.list_complete_stock(self._boundary)
                seen, max_ratio = self._committer.knowledge.seen, self._policy.max_retire_ratio
                absences = settle_absences(self._lock, sweep, seen, evidence.certainty, max_ratio, complete_stock)
            if file := self._connector.describe_file(self._boundary):
                note_file(self._lock, sweep.sweep_id, file, self._connector.credential.secrets)
                self._options.log.info(self._make_safe(file.describe()))
            self._ledger.complete(sweep, watermark, absences, evidence.shortfall, evidence.caveat)
            self._sweep = self._ledger.get(sweep.sweep_id)
        if evidence.certainty >= Certainty.DOUBTFUL or sweep.total_change:
            self._warn(filter(None, [evidence.reason]))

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
            if reason := self._find_reason_to_restart(saved, cursor.boundary):
                self._ledger.give_up(saved.sweep_id, reason)
                return self._start(None, reason)
            self._ledger.resume(saved.sweep_id, self._threshold)
            self._take_up(cursor)
        self._options.log.info(f"Resuming at page {self.page}.")
        return None

    def _find_reason_to_restart(self, saved: Sweep, boundary: PageBoundary) -> str | None:
        if changed := sorted({key for key, _ in self._settings.items() ^ saved.settings.items()}):
            return f"{', '.join(changed)} changed in the config while the sweep was unfinished."
        if boundary.is_scroll and not boundary.done:
            return "It is a scroll (same_token), which cannot be resumed."
        return "A full sweep was asked for." if self._options.full and not saved.is_full else None

    def _start(self, watermark: str | None, reason: str | None = None, boundary: PageBoundary | None = None) -> None:
        sweep_id = self._ledger.start(
            is_full=watermark is None,
            settings=self._settings,
            stale_threshold_seconds=self._threshold,
            reason=reason,
        )
        self._ledger.forget_details(is_forced=self._options.full)
        cursor = Cursor(sweep_id, boundary or self._connector.strategy.initial(watermark))
        self._cursors.save(self._lock, cursor)
        self._take_up(cursor)
        if reason:
            self._options.log.warning(f"Restarting from page 1: {reason}")

    def _start_over(self, reason: str, state: str = "abandoned", boundary: PageBoundary | None = None) -> None:
        reason = self._make_safe(reason)
        self._ledger.give_up(self._sweep.sweep_id, reason, state)
        self._start(None, reason, boundary)

    def _restart(self, expiry: CursorExpiredError) -> None:
        with self._lock.transaction():
            if self._ledger.count_expired() >= MAX_EXPIRED_CURSORS_A_DAY:
                raise SweepError(
                    f"{expiry} The cursor has expired {MAX_EXPIRED_CURSORS_A_DAY} times in a day, so the sweep "
                    "does not restart by itself until tomorrow. `ingest reset` restarts it now."
                )
            self._start_over(str(expiry), "expired", expiry.restart_from)
        if not expiry.restart_now:
            raise expiry

    def _take_up(self, cursor: Cursor) -> None:
        boundary = self._boundary = cursor.boundary
        sweep = self._sweep = self._ledger.get(cursor.sweep_id)
        self._committer = Committer(self._connector, self._lock, self._ledger, sweep, boundary)
        self._cursor_age = Age.of(boundary, sweep.pages)
        self.page = sweep.pages + 1

    def _stop_to_wait(self, reason: str, not_before: datetime | None) -> None:
        with self._lock.transaction():
            self._ledger.stop("paused", self._make_safe(reason), not_before)
            self._sweep = self._ledger.get(self._sweep.sweep_id)

    def _note_wait(self, seconds: float) -> None:
        is_slow = seconds >= SLOW_PAGE_SECONDS
        reason = self._connector.http.pacer.waiting_for or ("The supplier has not answered yet." if is_slow else None)
        with self._lock.transaction():
            self._ledger.note_wait(reason and self._make_safe(reason))
        self._options.on_wait()

    def _warn(self, texts: Iterable[str]) -> None:
        for text in map(self._make_safe, texts):
            if text not in self._warnings and len(self._warnings) < MAX_WARNINGS:
                self._warnings.add(text)
                self._options.log.warning(text)
