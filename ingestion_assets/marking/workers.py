"""Runs a flow: worker threads claim batches, ask the registry and save its answers, until none is due."""

import logging
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import closing, suppress

from sqlalchemy import Engine, func, select
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from ingestion_assets.marking.answers import count_vanished, is_blind, is_bulk_vanishing, save_answers
from ingestion_assets.marking.deliveries.acceptance import note_acceptances
from ingestion_assets.marking.queue import Flow, Lease, Queue, compact_tally
from ingestion_assets.marking.readings import find_readings, replace_codes
from ingestion_assets.marking.untrack import untrack_long_gone
from ingestion_assets.marking.warnings import close_pass
from resources.database.engine import describe_database_error, limit_idle_transactions
from resources.errors import IngestError, SignInError, SupplierUnavailableError, is_rejection
from resources.registry.answers import NOT_FOUND, SAME, Answers, is_not_found
from resources.registry.client import RegistryClient
from resources.registry.settings import Marking
from resources.threads import run_in_background

OUTAGE_BACKOFF_SECONDS = 10
# With the budget's, as many as the pool keeps. It would close each further one after use.
_CONNECTIONS = 4
_LOGGED_FAILURES = 20
_LOG = logging.getLogger(__name__)


def run_flow(
    engine: Engine,
    marking: Marking,
    flow: Flow,
    *,
    on_progress: Callable[[Counter[str]], None] = lambda counts: None,
    log: logging.Logger = _LOG,
) -> Counter[str]:
    """Returns how many codes were checked, changed, failed, omitted and held. `on_progress` may raise to stop it.

    A failure is raised as an `IngestError` with no secret in it, after what could be done is done.
    """
    # A lease lapses in vain while its frozen holder has the batch's row locked.
    limited = limit_idle_transactions(engine, max(marking.settings.lease_seconds, 10))
    with engine.connect() as connection:
        started_at = connection.scalar(select(func.now()))
    with closing(RegistryClient(marking, engine)) as registry:
        workers = _Workers(Queue(limited, marking.settings), registry, marking, flow, log)
        workers.run(on_progress)
    if workers.failure:
        saved = f"{workers.counts['checked']:,} codes were checked and saved, and the rest stay due."
        failure = SignInError if workers.is_rejected else IngestError
        raise failure(registry.secrets.conceal(f"{workers.failure} {saved}"))
    if untracked := untrack_long_gone(engine, marking.settings, checked_since=started_at):
        log.info("Untracked %d codes, by marking.untrack_after_days.", untracked)
    return workers.counts


class _Workers:
    def __init__(
        self, queue: Queue, registry: RegistryClient, marking: Marking, flow: Flow, log: logging.Logger
    ) -> None:
        self._queue = queue
        self._registry = registry
        self._marking = marking
        self._settings = marking.settings
        self._flow = flow
        self._log = log
        self._lock = threading.Lock()
        self._database = threading.Semaphore(_CONNECTIONS)
        self._stop = threading.Event()
        self._leases: set[Lease] = set()
        self._vanishing: Counter[str] = Counter()
        self._failures_in_a_row = 0
        self.counts = Counter(checked=0, changed=0, failed=0, omitted=0, held=0)
        self.failure: str | None = None
        self.is_rejected = False

    def run(self, on_progress: Callable[[Counter[str]], None]) -> None:
        self._queue.prepare(self._flow)
        running = {run_in_background(self._work) for _ in range(self._settings.workers)}
        extended_at = time.monotonic()
        try:
            while running := wait(running, timeout=min(1, self._settings.lease_seconds / 6)).not_done:
                # Leases are short, so that a dead worker's soon lapses, and are extended while this process lives.
                if time.monotonic() - extended_at > self._settings.lease_seconds / 4:
                    extended_at = time.monotonic()
                    self._queue.extend(self._leases.copy())
                    self._queue.rewind()
                compact_tally(self._queue.engine)
                on_progress(self.counts.copy())
        finally:
            self._stop.set()
            for _ in range(_CONNECTIONS):  # A claim may be under way, and its lease must be released too.
                self._database.acquire()
            self._database.release(_CONNECTIONS)
            with suppress(SQLAlchemyError):
                for lease in self._leases.copy():
                    self._queue.release(lease)
                compact_tally(self._queue.engine)
                close_pass(self._queue.engine, self._settings)
                note_acceptances(self._queue.engine)

    def _work(self) -> None:
        try:
            while lease := self._claim():
                self._check(lease)
                self._leases.discard(lease)
        except Exception as error:
            if not self._stop.is_set():
                self.failure, self.is_rejected = _explain(error), is_rejection(error)
                self._stop.set()
            # The lease stays listed, and is released when the flow ends.

    def _claim(self) -> Lease | None:
        with self._database:
            if lease := None if self._stop.is_set() else self._queue.claim(self._flow):
                self._leases.add(lease)
            return lease

    def _check(self, lease: Lease) -> None:
        final = self._settings.final_statuses
        digests = {cis: code.digest for cis, code in lease.codes.items() if not final or code.status not in final}
        try:
            answers = self._registry.look_up(digests, have_failed=lease.attempts > 0)
            if self._settle(lease, answers):
                return
            hold = is_blind(self._queue.engine, self._registry, lease.codes, answers)
        except SupplierUnavailableError as error:
            self._queue.release(lease, OUTAGE_BACKOFF_SECONDS)
            self._note_failure(str(error))
            return
        vanishing = count_vanished(lease.codes, answers)
        with self._lock:
            self._vanishing += vanishing
            hold |= any(is_bulk_vanishing(c, self._settings.max_vanish_ratio) for c in (vanishing, self._vanishing))
        with self._database:
            counts = save_answers(self._queue.engine, self._marking, lease, answers, hold=hold)
        if counts["failed"]:
            self._log_failures(answers)
        with self._lock:
            self.counts.update(counts)
            self._failures_in_a_row = 0

    def _settle(self, lease: Lease, answers: Answers) -> bool:
        """Replaces the codes that were read the wrong way. That ends the lease, so the rest are asked about again."""
        unknown = [
            cis
            for cis, code in lease.codes.items()
            if (not code.compared or code.compared[0] == NOT_FOUND)
            and ((answer := answers.get(cis)) is SAME or is_not_found(answer))
        ]
        if readings := find_readings(self._registry, self._settings, unknown):
            with self._database:
                replace_codes(self._queue.engine, self._settings, readings)
            self._queue.release(lease)
        return bool(readings)

    def _note_failure(self, message: str) -> None:
        """One batch's failure does not hold up the others. Many in a row are an outage, and end the run."""
        with self._lock:
            self.failure = message
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= max(3, self._settings.workers):
                self._stop.set()

    def _log_failures(self, answers: Answers) -> None:
        failures = [(cis, answer) for cis, answer in answers.items() if isinstance(answer, str)]
        for cis, reason in failures[: max(_LOGGED_FAILURES - self.counts["failed"], 0)]:
            self._log.warning("%s is in ERROR. %s", cis, reason)


def _explain(error: Exception) -> str:
    if isinstance(error, IngestError):
        return str(error)
    if isinstance(error, DBAPIError):
        return f"PostgreSQL failed: {describe_database_error(error)}."
    return "An unexpected error:\n" + "".join(traceback.format_exception(error, chain=False))
