"""Saves the registry's answers for one leased batch in one transaction: the codes' states, and their goods."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime, time, timedelta, tzinfo
from typing import Any

import msgspec
from sqlalchemy import Connection, Engine

from ingestion_assets.marking.codes import canonicalize_if_known
from ingestion_assets.marking.memo import Code, save_memo
from ingestion_assets.marking.queue import Lease
from ingestion_assets.marking.warnings import save_warnings
from resources.database.queries import query
from resources.registry.answers import NOT_FOUND, SAME, Answers, Facts, Goods, State, is_found, is_not_found
from resources.registry.client import RegistryClient
from resources.registry.settings import CodeRules, Marking
from resources.retries import compute_backoff

VANISHED_ALWAYS_ALLOWED = 10
OMISSIONS_BEFORE_ERROR = 3
FIRST_BACKOFF_SECONDS = 60
HELD_BACKOFF_SECONDS = 3600
LONGEST_BACKOFF_SECONDS = 86400

OMITTED = "The registry left it out of its answers."
VANISHED = "Held: the registry does not find it, but nor does it find codes that it should."


class Descriptions:
    """The facts that may differ from those that are stored."""

    def __init__(self, rules: CodeRules) -> None:
        self._rules = rules
        self._goods: dict[int, Goods] = {}
        self._rows: list[dict[str, Any]] = []

    def add(self, code: Code, facts: Facts) -> None:
        if facts.digest == code.facts_digest:
            return
        goods = facts.goods
        if goods:
            self._goods[goods.goods_id] = goods
        if code.compared or facts.expires_at or facts.contents:  # Otherwise its first state says it all.
            self._rows.append(
                {
                    "code_id": code.code_id,
                    "goods_id": goods and goods.goods_id,
                    "expires_at": facts.expires_at,
                    "contents": list_contents(facts, self._rules) or None,
                }
            )

    def save(self, connection: Connection) -> None:
        """Call once the codes' new states are stored."""
        if self._goods:
            goods = msgspec.json.encode(list(self._goods.values())).decode()
            connection.execute(query("marking/add_goods"), {"goods": goods})
        if self._rows:
            connection.execute(query("marking/save_facts"), {"facts": msgspec.json.encode(self._rows).decode()})


def list_contents(facts: Facts, rules: CodeRules) -> list[str]:
    """Spelt as they would be if they were imported. The registry may give a pack with its price, or brackets."""
    return sorted({canonicalize_if_known(text, rules) or text for text in facts.contents})


@dataclass(frozen=True)
class _Destination:
    """A batch for the codes that cannot stay in theirs. Times that are None are inherited."""

    final_status: str | None = None
    checked_at: datetime | None = None
    due_at: datetime | None = None
    attempts: int = 0
    backoff_seconds: float = 0
    error: str | None = None
    vanished: str | None = None


class _NewState(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What `add_states` stores for a set of codes."""

    code_ids: list[int]
    status: str
    status_ex: str | None = None
    owner_inn: str | None = None
    parent: str | None = None
    withdraw_reason: str | None = None
    mark_withdraw: bool | None = None
    blocked_by: str | None = None
    owner_name: str | None = None
    goods_id: int | None = None
    old_status: str | None = None


def find_next_due_time(checked_at: datetime, recheck_days: int, timezone: tzinfo) -> datetime:
    return datetime.combine(checked_at.astimezone(timezone).date() + timedelta(days=recheck_days), time.min, timezone)


def count_vanished(codes: Mapping[str, Code], answers: Answers) -> Counter[str]:
    """Of the answered codes that the registry used to know: how many, and how many it no longer does."""
    known = vanished = 0
    for cis, answer in answers.items():
        before = codes[cis].compared
        if before and before[0] != NOT_FOUND and not isinstance(answer, str):
            known += 1
            vanished += answer is not SAME and answer.status == NOT_FOUND
    return Counter(known=known, vanished=vanished)


def is_bulk_vanishing(counts: Counter[str], max_vanish_ratio: float) -> bool:
    return counts["vanished"] > max(VANISHED_ALWAYS_ALLOWED, max_vanish_ratio * counts["known"])


def is_blind(engine: Engine, registry: RegistryClient, codes: Mapping[str, Code], answers: Answers) -> bool:
    """Whether a reply that finds nothing is the registry's fault, as under a wrong `pg`. Other codes tell."""
    missing = []
    for cis, code in codes.items():
        answer = answers.get(cis)
        if is_found(answer) or (answer is SAME and code.status != NOT_FOUND):
            return False
        if is_not_found(answer) and code.status != NOT_FOUND:
            missing.append(cis)
    if not missing:
        return False
    with engine.connect() as connection:
        known = connection.execute(query("marking/sample_known_codes"), {"others": list(codes)}).all()
    if any(held for _, held in known):
        return True
    if known and not any(map(is_found, registry.look_up({cis: None for cis, _ in known}).values())):
        return True
    return registry.finds_in_another_group(missing)


def is_held(code: Code, lease: Lease, *, hold: bool) -> bool:
    """Of a code that is not found. One that was known stays held until it is approved, and a new one while in doubt."""
    if code.status == NOT_FOUND or lease.vanished == "approved":
        return False
    return hold or (lease.vanished == "held" and code.status is not None)


def save_answers(engine: Engine, marking: Marking, lease: Lease, answers: Answers, *, hold: bool) -> Counter[str]:
    """Returns what became of the codes. If the lease has lapsed, nothing does."""
    plan = _Plan(marking, lease, hold=hold)
    plan.place_all(answers)
    batch = {"batch_id": lease.batch_id}
    with engine.begin() as connection:
        if not connection.scalar(query("marking/lock_lease"), batch | {"lease_id": lease.lease_id}):
            return Counter(late=len(lease.codes))
        if plan.states:
            states = [_NewState(code_ids, *state) for state, code_ids in plan.states.items()]
            connection.execute(query("marking/add_states"), {"states": msgspec.json.encode(states).decode()})
        plan.descriptions.save(connection)
        if marking.settings.own_inns:
            save_warnings(connection, marking.settings, plan.list_answered())
        for destination, code_ids in plan.moves.items():
            connection.execute(query("marking/split_off"), batch | asdict(destination) | {"code_ids": code_ids})
        size = len(plan.staying)
        if size and plan.staying != list(lease.codes.values()):
            save_memo(connection, lease.batch_id, plan.staying)
        connection.execute(
            query("marking/finish_batch"), batch | {"size": size, "checked_at": lease.claimed_at, "due_at": plan.due_at}
        )
    return plan.counts + Counter(checked=size)


class _Plan:
    """What to write. `counts` leaves out the checks of the codes that are `staying` in the batch."""

    def __init__(self, marking: Marking, lease: Lease, *, hold: bool) -> None:
        self._final_statuses = marking.settings.final_statuses
        self._lease = lease
        self._hold = hold
        self.due_at = find_next_due_time(lease.claimed_at, marking.settings.recheck_days, marking.timezone)
        self.states: dict[Any, list[int]] = defaultdict(list)
        """By the other fields of a `_NewState`."""
        self.descriptions = Descriptions(marking.settings)
        self._finished: list[Code] = []
        self.staying: list[Code] = []
        self.moves: dict[_Destination, list[int]] = defaultdict(list)
        self.counts: Counter[str] = Counter()

    def place_all(self, answers: Answers) -> None:
        for cis, code in self._lease.codes.items():
            if (answer := answers.get(cis)) is SAME:
                self.staying.append(code)
            else:
                self._place(code, answer)

    def list_answered(self) -> list[tuple[Code, Code]]:
        """Each as it was and as it is."""
        before = {code.code_id: code for code in self._lease.codes.values()}
        return [(before[code.code_id], code) for code in self.staying + self._finished]

    def _place(self, code: Code, answer: State | str | None) -> None:
        if isinstance(answer, State):
            if answer.status == NOT_FOUND and is_held(code, self._lease, hold=self._hold):
                self._retry(code, "held", VANISHED)
            else:
                self._accept(code, answer)
        elif answer is None and code.status in self._final_statuses:
            self.moves[_Destination(final_status=code.status)].append(code.code_id)
        elif answer is None:
            self._retry(code, "omitted", OMITTED if self._lease.attempts + 1 >= OMISSIONS_BEFORE_ERROR else None)
        else:
            self._retry(code, "failed", answer)

    def _retry(self, code: Code, outcome: str, error: str | None) -> None:
        first = HELD_BACKOFF_SECONDS if outcome == "held" else FIRST_BACKOFF_SECONDS
        # An approved code that fails is a failed code like any other, to be counted and retried with them.
        vanished = None if error and self._lease.vanished == "approved" else self._lease.vanished
        destination = _Destination(
            attempts=self._lease.attempts + 1,
            backoff_seconds=compute_backoff(self._lease.attempts + 1, first, LONGEST_BACKOFF_SECONDS),
            error=error,
            vanished="held" if outcome == "held" else vanished,
        )
        self.moves[destination].append(code.code_id)
        self.counts[outcome] += 1

    def _accept(self, code: Code, state: State) -> None:
        compared = state.compared
        if compared != code.compared:
            goods_id = state.facts.goods and state.facts.goods.goods_id
            stored = (*compared[:5], state.mark_withdraw, state.blocked_by, state.owner_name, goods_id, code.status)
            self.states[stored].append(code.code_id)
            if code.compared:
                self.counts["changed"] += 1
        self.descriptions.add(code, state.facts)
        answered = Code(code.code_id, compared, state.digest, state.facts.digest)
        if state.status in self._final_statuses:
            self.moves[_Destination(state.status, self._lease.claimed_at, self.due_at)].append(code.code_id)
            self.counts["checked"] += 1
            self._finished.append(answered)
        else:
            self.staying.append(answered)
