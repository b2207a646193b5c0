"""The one way in which products, prices and stock change: a `Batch` of them is audited, written and told to the feed.

The `Publisher` does that for what a sweep has landed: as it goes, on a second connection, and then at its end. Replays,
approvals and undos fill a batch of their own.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

from sqlalchemy import Connection, CursorResult, Engine
from sqlalchemy.exc import IntegrityError

from ingestion_assets.sweeps.completeness import Certainty
from ingestion_assets.sweeps.storage.audit import EXAMPLES_SHOWN, Audit, Extent, doubt_rows, list_entities
from ingestion_assets.sweeps.storage.entities import ENTITIES, ENTITIES_BY_KIND, PRICE, Entity
from ingestion_assets.sweeps.storage.ledger import add_counts
from ingestion_assets.sweeps.storage.quarantine import Quarantine
from ingestion_assets.sweeps.storage.stage import BAD_RECORDS_ALWAYS_ALLOWED, SeenRows, Stage
from ingestion_assets.sweeps.summary import AuditFinding, make_safe
from resources.cursors.boundary import PageBoundary
from resources.cursors.store import PartitionLock
from resources.database.arrays import read_array, to_array, to_integer_array
from resources.database.queries import query
from resources.errors import CursorSpoiltError
from resources.redaction import printable, shorten
from resources.sources.connector import SweptFile
from resources.threads import run_in_background

ROWS_IN_A_BATCH = 20_000
SECONDS_BETWEEN_BATCHES = 5
_MAX_BATCHES_BEHIND = 3
MAX_REPEATS_RATIO = 1 / 3
"""Of the records. That is what it comes to if half of the SKUs are listed twice."""


Counts = dict[str, dict[str, int]]
"""By entity: the rows added, changed and retired."""


class Effect(NamedTuple):
    entity: str
    action: str
    """added, changed or removed."""
    rows: int
    examples: list[str]

    def describe(self) -> str:
        noun = ENTITIES[self.entity].noun + "s" * (self.rows != 1)
        examples = "; ".join(shorten(example, 120) for example in self.examples)
        return f"{self.rows:,} {noun} {self.action}{', such as' if self.rows > len(self.examples) else ':'} {examples}"


class Batch:
    """The changes that one transaction means to publish, in a temporary table. Fill it, `write` it and `tell_feed`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._partition_ids: set[int] = set()
        self._loaded: dict[tuple[int, str], int] = {}
        connection.execute(query("publish/begin"))

    def take_landed(
        self, lock: PartitionLock, last_page: int, sweep_id: int | None, seen: SeenRows, *, is_first_load: bool = False
    ) -> int:
        """Returns how many of the landed rows had a key that the sweep had met before."""
        values, duplicates = {"page": last_page, "sweep_id": sweep_id}, 0
        for name, has_rows, has_changes in self.execute("publish/list_landed", lock, **values).all():
            entity = ENTITIES[name]
            if not has_rows:
                if self.execute("publish/take_closings", lock, entity, **values).rowcount and entity is PRICE:
                    self.execute("publish/replace_tiers", lock, cause="withdrawn", is_whole=True, **values)
                continue
            loaded = (
                self._load(lock, entity, values) if is_first_load and not (has_changes or seen.has_repeats) else None
            )
            landed, packed_ids = loaded or self.execute("publish/take_rows", lock, entity, **values).one()
            ids = read_array(packed_ids)
            if again := seen.add(ids):
                self.execute("publish/drop_repeats", lock, ids=to_integer_array(list(again)), **values)
            if loaded:
                self._loaded[lock.partition_id, name] = len(ids)
            elif sweep_id:
                self.execute("publish/note_seen", lock, entity, **values)
            duplicates += landed - len(ids) + len(again)
        return duplicates

    def _load(self, lock: PartitionLock, entity: Entity, values: dict[str, Any]) -> Any:
        """None if a key repeats."""
        with suppress(IntegrityError), self.connection.begin_nested():
            return self.execute("publish/load_rows", lock, entity, **values).one()
        return None

    def take_staged(self, lock: PartitionLock, sweep_id: int | None, *, is_held: bool) -> None:
        self.execute("publish/take_staged", lock, sweep_id=sweep_id, is_held=is_held)

    def list_rows(self, lock: PartitionLock, entity: Entity, skus: Iterable[str]) -> Sequence[Any]:
        """The stored rows of these SKUs, closed ones included."""
        return self.execute("publish/list_rows", lock, entity, skus=to_array(list(skus))).all()

    def withdraw(
        self, lock: PartitionLock, entity: Entity, ids: Iterable[int], cause: str, spared_skus: Iterable[str] = ()
    ) -> int:
        """Close stored rows, or set them to 0 in a complete stock list. Returns how many that would change."""
        if not (listed := list(ids)):
            return 0
        values = {"ids": to_integer_array(listed), "cause": cause, "spared_skus": to_array(list(spared_skus))}
        return self.execute("publish/withdraw", lock, entity, **values).rowcount

    def summarize(self, lock: PartitionLock) -> list[Effect]:
        return [Effect(*row) for row in self.execute("publish/summarize", lock, examples=EXAMPLES_SHOWN)]

    def write(self, lock: PartitionLock, sweep_id: int | None) -> Counts:
        """The rows and their history. `sweep_id` is None for what a person does."""
        counts = {
            entity.name: {"added": 0, "changed": 0, "retired": 0} for entity in ENTITIES_BY_KIND[lock.partition.kind]
        }
        for entity in list_entities(self.connection, lock):
            counts[entity.name] = self.execute("publish/write", lock, entity, sweep_id=sweep_id).one()._asdict()
        for name, counted in counts.items():
            counted["added"] += self._loaded.get((lock.partition_id, name), 0)
        return counts

    def tell_feed(self) -> None:
        """Call it last, since every other source waits for the feed until this transaction ends."""
        if self.connection.scalar(query("publish/has_changes")):
            self.connection.execute(query("publish/copy_first_values"))
            last_id = self.connection.scalar(query("changes/lock"))
            if self._loaded:
                self.connection.execute(query("publish/add_loaded"))
            self.connection.execute(query("publish/add_neighbours"), {"partition_ids": list(self._partition_ids)})
            self.connection.execute(query("publish/tell_feed"), {"last_id": last_id})

    def execute(
        self, name: str, lock: PartitionLock, entity: Entity | None = None, /, **values: Any
    ) -> CursorResult[Any]:
        self._partition_ids.add(lock.partition_id)
        statement = entity.query(name) if entity else query(name)
        return self.connection.execute(statement, {"partition_id": lock.partition_id, **values})


class RepeatedKeysError(CursorSpoiltError):
    """So many records contradict others that `sku` cannot be their key. Nothing more of the sweep may be published."""


class SweepOutcome(NamedTuple):
    """Of one partition's sweep."""

    missing: int = 0
    findings: Sequence[AuditFinding] = ()
    effects: Sequence[Effect] = ()
    """Only a dry run has these."""
    has_dropped: bool = False
    """Whether a hold has ended without the supplier's word on some of its rows."""


class Publisher:
    """Serves the stages of one sweep: one, or both kinds of a file. Make it while the lock's transaction is open."""

    def __init__(self, engine: Engine, stages: Sequence[Stage]) -> None:
        self._engine = engine
        self._stages = stages
        self._lock = stages[0].lock
        # A first load has nothing to contradict.
        self._is_first_load = not any(map(_has_older_rows, stages))
        self._is_one_unit = stages[0].connector.reads_versions and not self._is_first_load
        self._waits_for_end = self._is_one_unit or self._lock.is_dry_run
        self._running: Future[None] | None = None
        # A killed run may have left some.
        self._published_rows = -1 if any(stage.sweep.pages for stage in stages) else 0
        self._published_at = monotonic()

    def keep_up(self) -> None:
        """Call it between pages. It starts a batch if one is due, and waits if publishing is far behind."""
        waiting = self._count_landed() - self._published_rows
        if self._running and (self._running.done() or waiting > _MAX_BATCHES_BEHIND * ROWS_IN_A_BATCH):
            self.wait()
        is_due = waiting >= ROWS_IN_A_BATCH or (waiting and monotonic() - self._published_at > SECONDS_BETWEEN_BATCHES)
        if is_due and not (self._running or self._waits_for_end):
            self._running = run_in_background(partial(self._publish_as_deputy, self._note_published()))

    def wait(self) -> None:
        running, self._running = self._running, None
        if running:
            running.result()

    def catch_up(self) -> None:
        """Publish what has landed, as when a run stops or has just resumed."""
        try:
            self.wait()
        except Exception:  # What it failed to publish is still there.
            self._published_rows = -1
        if not self._waits_for_end and self._published_rows < self._count_landed():
            with suppress(RepeatedKeysError), self._lock.transaction() as connection:  # `finish` raises it again.
                self._publish(connection, self._note_published())

    def finish(
        self, batch: Batch, final: PageBoundary, file: SweptFile | None, *, may_be_cut: bool
    ) -> list[SweepOutcome]:
        """Audit all that the sweep has left, and write it or hold it. `wait` first, and tell the feed afterwards.

        The sweep has no word on the stored or held rows that its `file` says are kept.
        """
        kept = [ENTITIES[name] for name in file.kept_entities] if file else []
        audits, findings, repeats, quarantined = {}, {}, {}, {}
        for stage in self._stages:
            lock, sweep = stage.lock, stage.sweep
            repeats[stage] = self._take_landed(batch, stage, sweep.pages, is_last=True)
            batch.take_staged(lock, sweep.sweep_id, is_held=False)
            quarantined[stage] = {entity: bad for entity, bad in _list_quarantined(stage).items() if entity not in kept}
            for entity in kept:
                batch.execute("publish/keep_stored", lock, entity)
            if sweep.is_full:
                _add_absences(batch, stage, final, quarantined[stage], kept)
                if file and file.keeps_variants:
                    batch.execute("publish/keep_variants", lock)
                _doubt_absences(batch, stage)
            if not (sweep.is_full and self._is_one_unit):
                _add_leftovers(batch, stage, quarantined[stage])
            elif kept:  # Otherwise a whole version replaces the one that was held.
                batch.take_staged(lock, sweep.sweep_id, is_held=True)
                batch.execute("publish/drop_other_leftovers", lock, entities=[entity.name for entity in kept])
            audits[stage] = self._audit(batch, stage)
            conceal = partial(make_safe, stage.connector.credential)
            findings[stage] = audits[stage].examine(conceal, sweep.records if may_be_cut else None)
        extent = Extent.SUSPECTS
        if self._is_one_unit and any(findings.values()):
            is_fresh = batch.execute("audit/has_fresh_suspects", self._lock).scalar()
            extent = Extent.VERSION if is_fresh else Extent.EARLIER_VERSION
        outcomes = []
        for stage in self._stages:
            lock, sweep = stage.lock, stage.sweep
            missing = _settle_absences(batch, stage) if sweep.is_full else 0
            effects = batch.summarize(lock) if lock.is_dry_run else []
            has_dropped = audits[stage].hold(sweep.sweep_id, findings[stage], extent)
            if not lock.is_dry_run:
                add_counts(batch.connection, sweep.sweep_id, batch.write(lock, sweep.sweep_id), *repeats[stage])
                _spare(batch, stage, quarantined[stage])
            outcomes.append(SweepOutcome(missing, findings[stage], effects, has_dropped))
        return outcomes

    def finish_unread(self, *, is_confirmed: bool) -> list[SweepOutcome]:
        """For a file that was not read. Whatever was held stays held."""
        for stage in self._stages if is_confirmed else ():
            values, connection = {"partition_id": stage.lock.partition_id}, stage.lock.connection
            counts = {
                entity.name: {"confirmed": connection.scalar(entity.query("sweeps/count_confirmed"), values)}
                for entity in ENTITIES_BY_KIND[stage.connector.kind]
            }
            add_counts(connection, stage.sweep.sweep_id, counts)
        return [SweepOutcome() for _ in self._stages]

    def _note_published(self) -> list[int]:
        """Returns each stage's last page."""
        self._published_rows, self._published_at = self._count_landed(), monotonic()
        return [stage.sweep.pages for stage in self._stages]

    def _publish_as_deputy(self, last_pages: list[int]) -> None:
        with self._lock.deputize(self._engine) as connection:
            self._publish(connection, last_pages)

    def _publish(self, connection: Connection, last_pages: list[int]) -> None:
        batch, counts = Batch(connection), []
        for stage, last_page in zip(self._stages, last_pages, strict=True):
            sweep_id = stage.sweep.sweep_id
            repeats = self._take_landed(batch, stage, last_page, is_last=False)
            self._audit(batch, stage).defer_suspicious()
            counts.append((sweep_id, batch.write(stage.lock, sweep_id), *repeats))
        for each in counts:  # Landing waits for these rows, so they are locked late.
            add_counts(connection, *each)
        batch.tell_feed()

    def _take_landed(self, batch: Batch, stage: Stage, last_page: int, *, is_last: bool) -> tuple[int, int]:
        """Returns how many rows repeated a key, and how many records were quarantined for contradicting its values."""
        lock, sweep = stage.lock, stage.sweep
        is_first_load = self._is_first_load and not is_last
        duplicates = batch.take_landed(lock, last_page, sweep.sweep_id, stage.seen, is_first_load=is_first_load)
        if is_last and stage.seen.has_repeats:
            for entity in ENTITIES_BY_KIND[stage.connector.kind]:
                batch.execute("publish/take_overruled_known", lock, entity, sweep_id=sweep.sweep_id)
        elif not duplicates:
            return 0, 0
        added, earlier, example = batch.execute("publish/quarantine_overruled", lock, sweep_id=sweep.sweep_id).one()
        allowed = max(MAX_REPEATS_RATIO, stage.policy.max_bad_ratio) * sweep.records
        if added + earlier > max(allowed, BAD_RECORDS_ALWAYS_ALLOWED):
            self._waits_for_end = True
            raise RepeatedKeysError(
                f"{added + earlier:,} of {sweep.records:,} records repeat a SKU with other values, so `sku` does not "
                f"tell them apart. For example: {printable(example or '')} Give `sku` a field that does, or several. "
                "If a workbook's sheets repeat each other, as a promotion's does, name those to read in `sheet`. "
                "For lots of stock, set `duplicates: sum`. To keep the first of each, raise max_bad_ratio."
            )
        return duplicates, added

    def _audit(self, batch: Batch, stage: Stage) -> Audit:
        return Audit(
            batch.connection, stage.lock, stage.connector.source, stage.sweep.sweep_id, stage.sweep.first_row_id
        )

    def _count_landed(self) -> int:
        return sum(stage.landed_rows for stage in self._stages)


Quarantined = dict[Entity, dict[str, tuple[int, list[str]]]]
"""By entity and SKU, the weightiest bad record that may have such rows: its precedence, and what is outdated in it."""


def _list_quarantined(stage: Stage) -> Quarantined:
    quarantined: Quarantined = defaultdict(dict)
    records = Quarantine(stage.lock).list_in_sweep(stage.sweep.sweep_id) if stage.sweep.quarantined else ()
    for sku, listing, precedence, outdated in sorted(records, key=lambda record: record.precedence):
        only = stage.connector.get_mapper(listing).rules.only
        for entity in ENTITIES_BY_KIND[stage.connector.kind]:
            if only is None or entity.row_type in only:
                quarantined[entity][sku] = precedence, outdated
    return quarantined


def _spare(batch: Batch, stage: Stage, quarantined: Quarantined) -> None:
    """The rows of a bad record keep their values. They are not missing, but neither are they confirmed."""
    for entity, records in quarantined.items():
        ids = []
        for row in batch.list_rows(stage.lock, entity, records):
            precedence, outdated = records[row.sku]
            names = {entity.name, entity.name_row(row.sku, row.part, row.min_quantity)}
            if names.isdisjoint(outdated) if precedence > 0 else row.id not in stage.seen.ids:
                ids.append(row.id)
        if ids:
            values = {"partition_id": stage.lock.partition_id, "ids": to_integer_array(ids), "misses": None}
            batch.connection.execute(entity.query("publish/doubt", ids="CAST(:ids AS bigint[])"), values)


def _add_absences(
    batch: Batch, stage: Stage, final: PageBoundary, quarantined: Quarantined, kept: Sequence[Entity]
) -> None:
    lock, sweep, certainty = stage.lock, stage.sweep, stage.evidence.certainty
    # `offers` reads a product with no stock row as 0 in these warehouses, which takes the same proof as a zero.
    proof = {"is_whole": certainty is Certainty.WHOLE, "counts_misses": certainty <= Certainty.UNPROVEN}
    warehouses = stage.connector.list_complete_stock(final)
    batch.execute("sweeps/note_complete_stock", lock, warehouses=warehouses, **proof)
    for entity, unseen in stage.list_unseen().items():
        if entity in kept:
            continue
        if batch.withdraw(lock, entity, unseen, "absent", quarantined.get(entity, ())) and entity is PRICE:
            values = {"sweep_id": sweep.sweep_id, "is_whole": stage.evidence.has_whole_prices}
            batch.execute("publish/replace_tiers", lock, cause="absent", **values)


def _doubt_absences(batch: Batch, stage: Stage) -> None:
    counts_misses = stage.evidence.certainty <= Certainty.UNPROVEN
    doubt_rows(batch.connection, stage.lock, "cause = 'absent'", misses=int(counts_misses))
    if not counts_misses:
        batch.execute("audit/keep_absent", stage.lock, misses_to_zero=None, misses_to_close=None)


def _add_leftovers(batch: Batch, stage: Stage, quarantined: Quarantined) -> None:
    """What earlier sweeps left held is judged again, unless this one has a newer word on it."""
    batch.take_staged(stage.lock, stage.sweep.sweep_id, is_held=True)
    for entity in ENTITIES_BY_KIND[stage.connector.kind]:
        values = {"entity": entity.name, "quarantined": to_array(list(quarantined.get(entity, ())))}
        batch.execute("audit/drop_outdated", stage.lock, is_full=stage.sweep.is_full, **values)


def _settle_absences(batch: Batch, stage: Stage) -> int:
    """Returns how many rows were missed for the first time, and stay as they are."""
    is_whole = stage.evidence.certainty is Certainty.WHOLE
    values = {
        "misses_to_zero": 1 if is_whole else 2,
        "misses_to_close": 1 if is_whole and stage.connector.reads_versions else 2,
    }
    return int(batch.execute("audit/keep_absent", stage.lock, **values).scalar_one())


def _has_older_rows(stage: Stage) -> bool:
    values = {"partition_id": stage.lock.partition_id, "first_row_id": stage.sweep.first_row_id}
    statements = (entity.query("sweeps/has_older_rows") for entity in ENTITIES_BY_KIND[stage.connector.kind])
    return any(stage.lock.connection.scalar(statement, values) for statement in statements)
