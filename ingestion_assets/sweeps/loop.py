"""The one page loop, for every source and both kinds of sweep."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from ingestion_assets.sweeps.completeness import Certainty, judge
from ingestion_assets.sweeps.demand import note_look
from ingestion_assets.sweeps.fetcher import FetchedPage, Fetcher, read_repeat_past_end
from ingestion_assets.sweeps.status import AWAITING_CATALOG
from ingestion_assets.sweeps.storage.ledger import (
    Ledger,
    Sweep,
    is_refused,
    may_be_cut,
    note_file,
    note_progress,
    read_progress,
)
from ingestion_assets.sweeps.storage.publisher import Batch, Publisher, SweepOutcome
from ingestion_assets.sweeps.storage.record_cache import cut_into_chunks
from ingestion_assets.sweeps.storage.stage import Landing, Stage
from ingestion_assets.sweeps.summary import explain_failure, make_safe
from resources.connectors import DryRunMemory, open_connector
from resources.cursors.boundary import CursorAge, PageBoundary, explain_expiry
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
from resources.settings.source import Partition, Source
from resources.sources.connector import Connector
from resources.threads import tune_for_pages

MAX_EXPIRED_CURSORS_A_DAY = 3
MAX_WARNINGS = 20
SLOW_PAGE_SECONDS = 10
REFUSED = (
    "This version of the file was rejected or undone. "
    "It is not taken until it or its mapping changes, or you run `ingest reset`."
)

_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunOptions:
    holder: str
    """Who is sweeping: a Dagster run's id."""
    full: bool = False
    stale_threshold_seconds: int | None = None
    on_page: Callable[[Sweep], None] = lambda sweep: None
    """Called as each page has landed. It may raise to stop the sweep there."""
    on_wait: Callable[[], None] = lambda: None
    """Called every second while a page is awaited. It too may raise."""
    log: logging.Logger = _LOG


class DryRun(NamedTuple):
    """What a dry run found for one partition."""

    partition: Partition
    sweep: Sweep
    outcome: SweepOutcome


def run_sweep(source: Source, partition: Partition, engine: Engine, cursors: CursorStore, options: RunOptions) -> Sweep:
    """Start or resume the partition's sweep, with its twin's, and return it once it is complete or has to wait.

    If files of changes wait, each gets a sweep in turn, and the last is returned.
    Any failure is recorded and raised as an `IngestError` with no secret in it and nothing chained to it.
    """
    with _open_run(source, partition, engine, cursors, options) as run:
        return run.sweep()


def dry_run_sweep(source: Source, partition: Partition, engine: Engine, options: RunOptions) -> list[DryRun]:
    """Land and audit a sweep from its first page, in one transaction that is never committed."""
    with _open_run(source, partition, engine, CursorStore(engine), options, DryRunMemory(engine, partition)) as run:
        run.sweep()
        return run.dry_runs


@contextmanager
def _open_run(
    source: Source,
    partition: Partition,
    engine: Engine,
    cursors: CursorStore,
    options: RunOptions,
    dry_run_memory: DryRunMemory | None = None,
) -> Iterator["_SweepRun"]:
    partitions = source.list_twins(partition)
    with tune_for_pages(), ExitStack() as stack:
        connectors = [stack.enter_context(open_connector(source, each, engine, dry_run_memory)) for each in partitions]
        locks = stack.enter_context(cursors.lock_all(partitions, options.holder, is_dry_run=bool(dry_run_memory)))
        kinds = [
            _Kind(connector, lock, Ledger(cursors, lock), source.fingerprint_settings(connector.kind))
            for connector, lock in zip(connectors, locks, strict=True)
        ]
        yield _SweepRun(kinds, partitions.index(partition), engine, cursors, options, dry_run_memory)


class _Kind(NamedTuple):
    connector: Connector
    lock: PartitionLock
    ledger: Ledger
    settings: dict[str, str]


class _SweepRun:
    """One run's share of a sweep. A file's two kinds each have a sweep and a cursor, which always move together."""

    _stages: list[Stage]
    _boundary: PageBoundary
    _cursor_age: CursorAge

    def __init__(
        self,
        kinds: Sequence[_Kind],
        asked: int,
        engine: Engine,
        cursors: CursorStore,
        options: RunOptions,
        dry_run_memory: DryRunMemory | None,
    ) -> None:
        """`asked` is the place in `kinds` of the one that was asked for. The first one's connector fetches."""
        self._kinds = kinds
        self._asked = asked
        self._connector, self._lock = kinds[0].connector, kinds[0].lock
        self._engine = engine
        self._cursors = cursors
        self._options = options
        self._dry_run_memory = dry_run_memory
        self._make_safe = partial(make_safe, self._connector.credential)
        self._warnings: set[str] = set()
        self._publisher: Publisher | None = None
        self._is_refused = False
        self._page = 1
        self.dry_runs: list[DryRun] = []

    @property
    def _sweep(self) -> Sweep:
        return self._stages[self._asked].sweep

    def sweep(self) -> Sweep:
        try:
            return self._sweep_until_stopped()
        except Exception as error:
            partition = self._kinds[self._asked].lock.partition
            failure = explain_failure(error, partition, self._page, self._connector.credential, self._lock.is_dry_run)
            if isinstance(error, SweepError) and not isinstance(error, LockLostError):
                error.is_in_file = self._connector.has_file
                self._connector.note_failure()
        finally:
            with suppress(LockLostError, SQLAlchemyError):
                self._catch_up()
        with suppress(LockLostError, SQLAlchemyError), self._lock.transaction():
            for kind in self._kinds:
                kind.ledger.stop("failed", str(failure))
        raise failure

    def _sweep_until_stopped(self) -> Sweep:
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
                self._start_over(str(replaced), boundary=replaced.restart_from)
            except CursorExpiredError as expiry:
                self._restart(expiry)
            except CursorSpoiltError as error:
                self._start_over(str(error))
                raise
            except (RequestRefusedError, CursorLoopError) as error:
                if not (reason := explain_expiry(self._boundary, self._cursor_age, error)):
                    raise
                self._restart(CursorExpiredError(reason))
        return self._sweep

    def _sweep_pages(self) -> None:
        self._catch_up()
        if self._page == 1 and self._connector.reads_versions:
            note_look(self._connector.source, [kind.lock for kind in self._kinds])
        fetcher = Fetcher(self._connector, self._stages[0].policy.concurrency, self._note_wait)
        while not (self._boundary.done or self._is_refused):
            self._sweep_page(fetcher)
            self._keep_up()
            self._options.on_page(self._sweep)

    def _sweep_page(self, fetcher: Fetcher) -> None:
        """The page is freed on return, before the reading of a further one begins."""
        page = fetcher.take(self._boundary)
        try:
            self._land(page)
        except CursorLoopError:
            if not page.boundary.is_past_end:
                raise
            self._land(fetcher.replace_result(page.boundary, read_repeat_past_end(page.boundary)))

    def _land(self, page: FetchedPage) -> None:
        """The rows, the quarantine and the next cursor: all of them, or none."""
        stages = [stage for stage in self._stages if stage.connector.is_for_own_kind(page.boundary.listing)]
        with self._lock.transaction():
            if self._page == 1 and (file := self._connector.describe_file(page.following)):
                self._is_refused = is_refused([(kind.lock, kind.settings) for kind in self._kinds], file.digest)
            if not self._is_refused:
                landings = [Landing(stage, page) for stage in stages]
                mappers = [stage.connector.get_mapper(page.boundary.listing) for stage in stages]
                unread = set.intersection(*(set(mapper.unread_paths) for mapper in mappers))
                for chunk in cut_into_chunks(page.result.records, list(unread)):
                    for landing in landings:
                        landing.add(chunk)
                for landing in landings:
                    landing.finish()
                for stage in self._stages:
                    self._cursors.save(stage.lock, Cursor(stage.sweep.sweep_id, page.following))
        if self._dry_run_memory:
            self._dry_run_memory.remember(page.boundary.listing, page.result.memory_entries)
        self._boundary, self._cursor_age = page.following, CursorAge.THIS_RUN
        self._page += 1
        self._warn(finding.text for finding in judge(page.result.marker))

    def _complete(self) -> None:
        assert self._publisher
        self._publisher.wait()
        files = [kind.connector.describe_file(self._boundary) for kind in self._kinds]
        is_read = not (self._is_refused or (files[0] and files[0].skipped is None))
        with self._lock.transaction() as connection:
            batch = Batch(connection)
            if is_read:
                is_cut = any(file and may_be_cut(k.lock, file) for k, file in zip(self._kinds, files, strict=True))
                outcomes = self._publisher.finish(batch, self._boundary, files[0], may_be_cut=is_cut)
            else:
                outcomes = self._publisher.finish_unread(is_confirmed=not self._is_refused)
            for kind, stage, file, outcome in zip(self._kinds, self._stages, files, outcomes, strict=True):
                if file and not self._is_refused:
                    note_file(kind.lock, stage.sweep.sweep_id, file, self._connector.credential.secrets)
                if file:
                    note_progress(kind.lock, file)
                self._close(kind, stage, outcome, file.ends_line if file and is_read else None)
            if not self._lock.is_dry_run:
                batch.tell_feed()
        self._publisher = None
        if file := files[self._asked]:
            self._options.log.info(REFUSED if self._is_refused else self._make_safe(file.describe()))
            if file.has_more:
                self._go_on()

    def _go_on(self) -> None:
        """Each file of changes has a sweep of its own."""
        if self._lock.is_dry_run:
            self._options.log.warning("Files of changes follow this one. A dry run stops before them.")
            return
        self._is_refused = False
        with self._lock.transaction():
            self._start(self._find_seed())

    def _close(self, kind: _Kind, stage: Stage, outcome: SweepOutcome, ends_line: bool | None) -> None:
        sweep, evidence = stage.sweep, stage.evidence.rewrite(self._make_safe)
        # What was missed will not be listed as a change again, so the next sweep must be a full one.
        may_go_on = evidence.certainty < Certainty.DOUBTFUL and not (sweep.skipped_parents or outcome.has_dropped)
        watermark = self._connector.strategy.compute_watermark(self._boundary, sweep.started_at) if may_go_on else None
        kind.ledger.complete(
            sweep.sweep_id,
            watermark=watermark,
            shortfall=evidence.shortfall,
            caveat=evidence.caveat,
            missing=outcome.missing,
            ends_line=ends_line,
            is_refused=self._is_refused,
            message=REFUSED if self._is_refused else None,
        )
        stage.sweep = kind.ledger.get(sweep.sweep_id)
        self.dry_runs.append(DryRun(kind.lock.partition, stage.sweep, outcome))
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
        cursors = [self._cursors.get(kind.lock.partition) for kind in self._kinds]
        with self._lock.transaction():
            saved = {place: self._kinds[place].ledger.get(c.sweep_id) for place, c in enumerate(cursors) if c}
            if not saved:
                return self._start(None if self._options.full else self._find_seed())
            cursor, first = next(filter(None, cursors)), next(iter(saved.values()))
            is_waiting = first.not_before and first.not_before > datetime.now(UTC)
            reason = self._find_reason_to_restart(saved, cursor.boundary)
            if reason and (self._lock.is_dry_run or len(saved) < len(cursors) or not is_waiting):
                for place, sweep in saved.items():
                    self._kinds[place].ledger.give_up(sweep.sweep_id, reason)
                return self._start(None, reason)
            if not is_waiting:
                for place, sweep in saved.items():
                    self._kinds[place].ledger.resume(sweep.sweep_id, self._choose_threshold(place))
            self._take_up([sweep.sweep_id for sweep in saved.values()], cursor.boundary)
        if not is_waiting:
            self._options.log.info(f"Resuming at page {self._page}.")
        return None

    def _find_seed(self) -> str | None:
        policies = (kind.connector.source.get_policy(kind.connector.kind) for kind in self._kinds)
        seeds = {k.ledger.find_seed(k.settings, p.full_every_days) for k, p in zip(self._kinds, policies, strict=True)}
        return seeds.pop() if len(seeds) == 1 else None

    def _find_reason_to_restart(self, saved: dict[int, Sweep], boundary: PageBoundary) -> str | None:
        if self._lock.is_dry_run:
            return "A dry run does not resume a sweep."
        pairs = [self._kinds[place].settings.items() ^ sweep.settings.items() for place, sweep in saved.items()]
        if changed := sorted({key for differing in pairs for key, _ in differing}):
            return f"{', '.join(changed)} changed in the config while the sweep was unfinished."
        if len(saved) < len(self._kinds) or len({sweep.started_at for sweep in saved.values()}) > 1:
            return "It had begun on one kind alone, and both kinds of a file are read together."
        if boundary.is_scroll and not boundary.done:
            return "It is a scroll (same_token), which cannot be resumed."
        is_full = any(sweep.is_full for sweep in saved.values())
        return "A full sweep was asked for." if self._options.full and not is_full else None

    def _choose_threshold(self, place: int) -> int:
        connector = self._kinds[place].connector
        given = self._options.stale_threshold_seconds if place == self._asked else None
        return given or connector.source.get_policy(connector.kind).stale_threshold_seconds

    def _start(self, watermark: str | None, reason: str | None = None, boundary: PageBoundary | None = None) -> None:
        boundary, sweep_ids = boundary or self._connector.strategy.initial(watermark), []
        for place, (_, lock, ledger, settings) in enumerate(self._kinds):
            threshold = self._choose_threshold(place)
            sweep_ids.append(
                ledger.start(
                    is_full=watermark is None, settings=settings, stale_threshold_seconds=threshold, reason=reason
                )
            )
            ledger.forget_details(is_forced=self._options.full)
            self._cursors.save(lock, Cursor(sweep_ids[-1], boundary))
        self._take_up(sweep_ids, boundary)
        if reason:
            self._options.log.warning(f"Restarting from page 1: {reason}")

    def _start_over(self, reason: str, state: str = "abandoned", boundary: PageBoundary | None = None) -> None:
        reason = self._make_safe(reason)
        self._catch_up()
        with self._lock.transaction():
            if state == "expired" and self._kinds[0].ledger.count_expired() >= MAX_EXPIRED_CURSORS_A_DAY:
                raise SweepError(
                    f"{reason} The cursor has expired {MAX_EXPIRED_CURSORS_A_DAY} times in a day, so the sweep "
                    "does not restart by itself until tomorrow. `ingest reset` restarts it now."
                )
            for kind, stage in zip(self._kinds, self._stages, strict=True):
                kind.ledger.give_up(stage.sweep.sweep_id, reason, state)
            self._start(None, reason, boundary)

    def _restart(self, expiry: CursorExpiredError) -> None:
        self._start_over(str(expiry), "expired", expiry.restart_from)
        if not expiry.restart_now:
            raise expiry

    def _take_up(self, sweep_ids: list[int], boundary: PageBoundary) -> None:
        if self._connector.reads_versions:
            stored = [read_progress(kind.lock, kind.settings) for kind in self._kinds]
            is_outdated = any(is_outdated for _, is_outdated in stored)
            self._connector.recall(stored[0][0], is_outdated=is_outdated, is_forced=self._options.full)
        self._stages = [
            Stage(kind.connector, kind.lock, kind.ledger.get(sweep_id), boundary)
            for kind, sweep_id in zip(self._kinds, sweep_ids, strict=True)
        ]
        self._publisher = Publisher(self._engine, self._stages)
        pages = max(stage.sweep.pages for stage in self._stages)
        self._boundary, self._cursor_age, self._page = boundary, CursorAge.of(boundary, pages), pages + 1

    def _stop_to_wait(self, reason: str, not_before: datetime | None) -> None:
        if self._lock.is_dry_run and not_before:  # Nothing would resume it.
            self._options.log.warning(self._make_safe(reason))
            return time.sleep(max((not_before - datetime.now(UTC)).total_seconds(), 0))
        if self._lock.is_dry_run:
            raise SweepError(reason)
        self._catch_up()
        with self._lock.transaction():
            for kind, stage in zip(self._kinds, self._stages, strict=True):
                kind.ledger.stop("paused", self._make_safe(reason), not_before)
                stage.sweep = kind.ledger.get(stage.sweep.sweep_id)
        return None

    def _note_wait(self, seconds: float) -> None:
        is_slow = seconds >= SLOW_PAGE_SECONDS
        reason = self._connector.http.pacer.waiting_for or ("The supplier has not answered yet." if is_slow else None)
        with self._lock.transaction():
            for kind in self._kinds:
                kind.ledger.note_wait(reason and self._make_safe(reason))
        self._keep_up()
        self._options.on_wait()

    def _keep_up(self) -> None:
        if self._publisher:
            self._publisher.keep_up()

    def _catch_up(self) -> None:
        if self._publisher:
            self._publisher.catch_up()

    def _warn(self, texts: Iterable[str]) -> None:
        for text in map(self._make_safe, texts):
            if text not in self._warnings and len(self._warnings) < MAX_WARNINGS:
                self._warnings.add(text)
                self._options.log.warning(text)
