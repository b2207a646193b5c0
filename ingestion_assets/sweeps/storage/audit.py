"""Compares a batch with what is published, and holds the changes that are more likely a fault than news."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection

from ingestion_assets.sweeps.storage.entities import ENTITIES, ENTITIES_BY_KIND, PRICE, PRODUCT, STOCK, Entity
from ingestion_assets.sweeps.summary import AuditFinding
from resources.cursors.store import PartitionLock
from resources.database.queries import query
from resources.redaction import shorten
from resources.settings.source import Source

EXAMPLES_SHOWN = 3
EVERY_ROW = 2**63 - 1
"""An id above all others."""


class Extent(Enum):
    """Which of a batch's changes are held, as SQL."""

    SUSPECTS = "reason IS NOT NULL"
    VERSION = "old_values IS DISTINCT FROM new_values"
    EARLIER_VERSION = "is_leftover"
    """For a sane file of changes, which passes one that is held."""


class Symptom(NamedTuple):
    """What makes one change suspicious. In the SQL, `was.` is the published row and `now.` is what it would become."""

    reason: str
    field: str | None
    sql: str


@dataclass(frozen=True, kw_only=True)
class AuditRule:
    """Its suspicious changes are held if they are more than `allowed`, and than `ratio` of the rows it applies to."""

    sort: str
    entity: Entity
    noun: str
    applies: str = "true"
    signs: Sequence[Symptom]
    allowed: int = 10
    ratio: float | str = 0.5
    """A number, or the name of the setting that gives it."""
    causes: str = "'sent', 'withdrawn'"
    subject: str = "''"
    """Rows are counted apart for each value of this, which the noun may name."""
    factor: str = "0"
    is_unmended: str = "false"
    """More than `allowed` of these stay held, however small a share they have become."""

    @property
    def is_suspicious(self) -> str:
        signs = " OR ".join(f"({sign.sql})" for sign in self.signs)
        return f"(entity = '{self.entity.name}' AND cause IN ({self.causes}) AND ({signs}) AND {self.applies})"

    def choose(self, word: str) -> str:
        """The reason or the field of a change's first sign."""
        words = [(sign.sql, f"'{text}'" if (text := getattr(sign, word)) else "NULL") for sign in self.signs]
        return f"CASE {' '.join(f'WHEN {sql} THEN {text}' for sql, text in words)} END"


def _differs(field: str, reason: str, read: str = "{}") -> Symptom:
    """To fill in what was unknown contradicts nothing, and neither does another spelling."""
    was, now = f"was.{field}", f"now.{field}"
    is_other = f"{read.format(was)} IS DISTINCT FROM {read.format(now)}"
    return Symptom(reason, field, f"{was} IS NOT NULL AND {was} IS DISTINCT FROM {now} AND {is_other}")


def _shares_no_word(field: str) -> Symptom:
    """Most edits keep the first word, which is far cheaper to compare than all of them."""
    was, now = f"was.{field}", f"now.{field}"
    starts_anew = f"(split_part({was}, ' ', 1) <> split_part({now}, ' ', 1) OR ascii({was}) < ascii('A'))"
    shares_none = f"NOT ingest.list_words({was}) && ingest.list_words({now}) AND ingest.list_words({was}) <> '{{}}'"
    return Symptom("replaced", field, f"{was} <> {now} AND {starts_anew} AND {shares_none}")


def _watch_field(is_replaced: Symptom) -> AuditRule:
    field = is_replaced.field
    applies = f"was.{field} IS NOT NULL AND was.is_active"
    signs = [Symptom("blanked", field, f"now.{field} IS NULL"), is_replaced]
    return AuditRule(sort="product", entity=PRODUCT, noun=f"{field}s", applies=applies, signs=signs)


def _guard_absences(entity: Entity, applies: str = "true") -> AuditRule:
    return AuditRule(
        sort="absence",
        entity=entity,
        noun=f"{entity.noun}s",
        applies=applies,
        signs=[Symptom("missing", None, "true")],
        ratio="max_retire_ratio",
        causes="'absent'",
        is_unmended="held_reason = 'missing' AND :max_retire_ratio < 1",
    )


_WAS_IN_STOCK = "coalesce(was.quantity > 0, ingest.read_availability(was.quantity_text))"
_IS_IN_STOCK = _WAS_IN_STOCK.replace("was.", "now.")
_IS_SHOWN = "NOT ingest.is_retired(partition_id, sku)"

RULES = (
    AuditRule(
        sort="price",
        entity=PRICE,
        noun="{} prices",
        subject="part",
        applies="was.amount > 0 AND was.is_active",
        signs=[
            Symptom("lost amount", "amount", "now.amount IS NULL OR NOT now.is_active"),
            _differs("currency", "other currency", "ingest.read_currency({})"),
            _differs("unit", "other unit", "ingest.read_unit({})"),
            _differs("vat_included", "other VAT basis"),
            Symptom("fell", "amount", "was.amount - now.amount > :price_jump_ratio * was.amount"),
            Symptom("rose", "amount", "now.amount - was.amount > :price_jump_ratio * was.amount"),
        ],
        allowed=2,
        ratio="max_jumped_ratio",
        factor="now.amount / nullif(was.amount, 0)",
        is_unmended="now.amount = held_amount AND now.amount NOT BETWEEN was.amount / 9.99 AND was.amount * 9.99 "
        "AND :max_jumped_ratio < 1",
    ),
    AuditRule(
        sort="stock",
        entity=STOCK,
        noun="rows in stock",
        applies=f"{_WAS_IN_STOCK} AND was.is_active",
        signs=[
            Symptom("sold out", "quantity", f"now.is_active AND NOT {_IS_IN_STOCK}"),
            Symptom("lost quantity", "quantity", f"NOT now.is_active OR {_IS_IN_STOCK} IS NULL"),
            Symptom("lost quantity", "quantity", "was.quantity > 0 AND now.quantity IS NULL"),
            Symptom("rose", "quantity", "now.quantity >= was.quantity * 10"),
        ],
        factor="now.quantity / nullif(was.quantity, 0)",
    ),
    _watch_field(_shares_no_word("name")),
    _watch_field(_shares_no_word("brand")),
    _watch_field(_differs("article", "replaced", "ingest.make_article_key({})")),
    _watch_field(_differs("barcode", "replaced", "ltrim({}, '0')")),
    _watch_field(_differs("unit", "replaced", "ingest.read_unit({})")),
    _guard_absences(PRODUCT),
    _guard_absences(PRICE, _IS_SHOWN),
    # Stock that is already 0 is expected to be absent from a complete list.
    _guard_absences(STOCK, f"ingest.withdraw('stock', old_values, :complete_stock) <> old_values AND {_IS_SHOWN}"),
)


def _guard_cut(entity: Entity) -> AuditRule:
    """For a CSV that does not end its last line, as the last version did."""
    sign = Symptom("in or after a cut line", None, "old_values IS DISTINCT FROM new_values")
    applies, causes = "coalesce(place = :last_place, true)", "'sent', 'absent'"
    return AuditRule(sort="cut", entity=entity, noun=f"{entity.noun}s", applies=applies, signs=[sign], causes=causes)


class Audit:
    """Of one partition's changes in a batch. Rows that the sweep itself added contradict nothing."""

    def __init__(
        self,
        connection: Connection,
        lock: PartitionLock,
        source: Source,
        sweep_id: int | None,
        first_row_id: int = EVERY_ROW,
    ) -> None:
        self._connection = connection
        self._lock = lock
        self._entities = ENTITIES_BY_KIND[lock.partition.kind]
        self._rules = [rule for rule in RULES if rule.entity in self._entities]
        self._is_suspicious = " OR ".join(rule.is_suspicious for rule in self._rules)
        self._values: dict[str, Any] = {
            "sweep_id": sweep_id,
            "first_row_id": first_row_id,
            "price_jump_ratio": Decimal(str(source.price_jump_ratio)),
            "max_jumped_ratio": source.max_jumped_ratio,
            "max_retire_ratio": source.get_policy(lock.partition.kind).max_retire_ratio,
            "complete_stock": None,
        }

    def defer_suspicious(self) -> None:
        """In mid-sweep. They wait for its end, and the rest of the batch may be written."""
        self._execute("audit/find_bases")
        self._execute("audit/defer", is_suspicious=self._is_suspicious)
        self._execute("audit/supersede")

    def examine(self, make_safe: Callable[[str], str], cut_at: int | None = None) -> list[AuditFinding]:
        """Flag the changes to be held. `cut_at` is the place of a record whose line may have been cut off."""
        self._values["complete_stock"] = self._execute("audit/get_complete_stock").scalar()
        self._execute("audit/find_bases")
        self._execute("audit/recall_held")
        findings = [finding for rule in self._rules for finding in self._apply(rule, make_safe)]
        if cut_at is not None and not findings:
            self._values |= {"last_place": cut_at, "first_row_id": EVERY_ROW}
            findings += [finding for each in self._entities for finding in self._apply(_guard_cut(each), make_safe)]
        return findings

    def hold(self, sweep_id: int, findings: list[AuditFinding], extent: Extent = Extent.SUSPECTS) -> bool:
        """Move changes from the batch to the partition's hold.

        Returns whether it dropped changes that an earlier sweep had left there.
        """
        lock, is_held = self._lock, extent.value
        has_dropped = bool(self._execute("audit/drop_leftovers", is_suspicious=self._is_suspicious).rowcount)
        if not findings and extent is Extent.SUSPECTS:
            self._execute("audit/unstage")
            self._execute("audit/end_hold", {"verdict": None})
            return has_dropped
        news = self._execute("audit/count_news", vars(lock.partition), is_held=is_held).one()._asdict()
        self._execute("audit/unstage")
        doubt_rows(self._connection, lock, f"{is_held} AND cause <> 'absent'")
        hold = {
            "rows": self._execute("audit/hold", is_held=is_held).rowcount,
            "suspicious": sum(finding.rows for finding in findings),
            "findings": msgspec.json.encode(findings).decode(),
        }
        self._execute("audit/save_hold", hold | news | {"sweep_id": sweep_id, "source": lock.partition.source})
        return has_dropped

    def _apply(self, rule: AuditRule, make_safe: Callable[[str], str]) -> Iterator[AuditFinding]:
        fragments = {"is_suspicious": rule.is_suspicious, "subject": rule.subject, "reason": rule.choose("reason")}
        found = self._execute(
            "audit/find_suspicious", factor=rule.factor, is_unmended=rule.is_unmended, **fragments
        ).all()
        for subject, grouped in groupby(found, attrgetter("subject")):
            groups, values = list(grouped), {"subject": subject, "examples": EXAMPLES_SHOWN}
            rows = of = sum(group.rows for group in groups)
            if rule.sort != "cut":
                if rows <= rule.allowed:
                    continue
                ratio = self._values.get(str(rule.ratio), rule.ratio)
                is_unmended = sum(group.unmended for group in groups) > rule.allowed
                enough = None if is_unmended or not ratio else int(rows / ratio) + 1
                counting = {"entity": rule.entity.name, "subject": rule.subject, "applies": rule.applies}
                values |= {"enough": enough, "is_absence": rule.sort == "absence"}
                of = max(rows, self._execute("audit/count_published", values, **counting).scalar_one())
                if rows <= ratio * of and not is_unmended:
                    continue
            examples = self._execute("audit/flag", values, field=rule.choose("field"), **fragments).scalars()
            yield AuditFinding(
                rule.sort,
                rule.noun.format(shorten(make_safe(subject), 60)),
                rows,
                of,
                {group.reason: group.rows for group in groups},
                [shorten(make_safe(example), 120) for example in examples],
                {group.reason: float(group.factor or 0) for group in groups if group.reason in ("fell", "rose")},
            )

    def _execute(self, name: str, values: dict[str, Any] | None = None, /, **fragments: str) -> Any:
        filled = {
            key: sql.replace("was.", "(coalesce(base_values, old_values)).").replace("now.", "(new_values).")
            for key, sql in fragments.items()
        }
        values = self._values | {"partition_id": self._lock.partition_id} | (values or {})
        return self._connection.execute(query(name, **filled), values)


def doubt_rows(connection: Connection, lock: PartitionLock, condition: str, misses: int | None = None) -> None:
    """Leave the stored rows unconfirmed, where the batch has a change that meets the condition."""
    ids = f"ARRAY(SELECT id FROM pg_temp.batch WHERE partition_id = :partition_id AND {condition})"
    for entity in list_entities(connection, lock):
        connection.execute(
            entity.query("publish/doubt", ids=ids), {"partition_id": lock.partition_id, "misses": misses}
        )


def list_entities(connection: Connection, lock: PartitionLock) -> list[Entity]:
    """Those of which the batch has a change for this partition."""
    names = connection.scalars(query("publish/list_entities"), {"partition_id": lock.partition_id})
    return [ENTITIES[name] for name in names]
