"""Commits a sweep's pages, one transaction each."""

from functools import partial

import msgspec

from ingestion_assets.sweeps.completeness import Evidence
from ingestion_assets.sweeps.fetching import FetchedPage
from ingestion_assets.sweeps.messages import make_safe
from ingestion_assets.sweeps.repeats import EarlierPages, digest_position
from ingestion_assets.sweeps.storage.knowledge import Knowledge
from ingestion_assets.sweeps.storage.ledger import Ledger, Sweep
from ingestion_assets.sweeps.storage.page import PageWriter
from ingestion_assets.sweeps.tally import estimate_records_left
from resources.cursors.boundary import PageBoundary
from resources.cursors.findings import Certainty
from resources.cursors.store import PartitionLock
from resources.sources.connector import Connector
from resources.stored_memory import set_aside


class Committer:
    """Takes the sweep up at `boundary`. Make it while the lock's transaction is open."""

    def __init__(
        self, connector: Connector, lock: PartitionLock, ledger: Ledger, sweep: Sweep, boundary: PageBoundary
    ) -> None:
        self._connector = connector
        self._lock = lock
        self._ledger = ledger
        self._make_safe = partial(make_safe, connector.credential)
        self._max_bad_ratio = connector.source.get_policy(connector.kind).max_bad_ratio
        self._earlier_pages = EarlierPages(lock.connection, sweep.sweep_id)
        self.knowledge = Knowledge.load(lock, sweep.sweep_id, boundary.listing)
        self.evidence = Evidence.load(sweep, boundary)

    def commit(self, sweep: Sweep, page: FetchedPage) -> Sweep:
        """The rows, the history, the quarantine and the next cursor: all of them, or none."""
        boundary, marker = page.boundary, page.result.marker
        is_full = (sweep.is_full or marker.is_snapshot) and not marker.has_only_changes
        with self._lock.transaction() as connection:
            writer = PageWriter(
                self._lock,
                sweep,
                boundary.listing,
                self.knowledge,
                self._connector.get_row_rules(boundary.listing),
                last_wins=boundary.is_feed or not is_full,
                record_count=marker.record_count,
                max_bad_ratio=self._max_bad_ratio,
            )
            writer.write(page.chunks, page.result.removed)
            writer.check_bad_ratio()
            digests, repeated, relisted = writer.digests, writer.repeated, writer.relisted
            if page.result.asides:
                digest, repeated = set_aside(connection, sweep.sweep_id, boundary.listing, page.result.asides)
                digests, relisted = dict.fromkeys(digests, digest), repeated
            if self._connector.may_go_round:
                self._earlier_pages.check(page, sweep.pages + 1, digests, relisted)
            evidence = self.evidence.add_page(page, repeated, relisted, is_full=sweep.is_full)
            # A sum that may lack a lot is wrong, so the last good one stays.
            if page.following.done and self._connector.kind == "commerce" and evidence.certainty < Certainty.DOUBTFUL:
                writer.store_sums()
            if page.following.done:
                self.knowledge.shortcut.save_learnt()
            sweep = self._ledger.record_page(
                sweep,
                page.following,
                position_digest=digest_position(boundary),
                is_full=is_full,
                records_left=estimate_records_left(page.following) if page.following.is_last_listing else None,
                evidence=msgspec.json.encode(evidence.rewrite(self._make_safe)).decode(),
                total_change=evidence.total_change,
                counts=sweep.spell_counts_with(writer.counts_by_entity),
                skipped_parents=page.result.skipped_parents,
                **digests,
                **writer.counts,
            )
        writer.note_committed()
        self.evidence = evidence
        return sweep
