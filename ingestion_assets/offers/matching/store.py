"""Keeps `product_match` equal to what matching from scratch would give, by redoing only what a change can reach."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain, starmap
from typing import Any

import msgspec
from sqlalchemy import Connection, CursorResult, Engine
from sqlalchemy.exc import SQLAlchemyError

from ingestion_assets.offers.matching.articles import Brands
from ingestion_assets.offers.matching.groups import Grouping, Match, MatchRules, Member, collect_skus, find_near_misses
from resources.database.arrays import to_array, to_integer_array
from resources.database.engine import limit_idle_transactions
from resources.database.queries import query
from resources.threads import run_in_background

SEEDS_PER_BATCH = 2000
_CROWD = 5
PRODUCTS_WORTH_MATCHING_MEANWHILE = 10_000
_SECONDS_BETWEEN_LOOKS = 1
SECONDS_TO_WAIT_FOR_A_FROZEN_RUN = 60

Keys = tuple[str | None, str | None, int | None]
"""An article key, a barcode key and a match's id. Each leads to the products that have it."""


class Outcome(msgspec.Struct, gc=False):
    """What matching decides of a row of `product_match`."""

    id: int
    match_id: int | None
    reason: str | None
    near_misses: dict[str, str] | None
    doubt: str | None
    rests_on_name: bool


def update_matches(engine: Engine, rules: MatchRules | None = None) -> None:
    """Take in the backlog, and new rules if any are given. It is one transaction, so a kill leaves all as it was."""
    with limit_idle_transactions(engine, SECONDS_TO_WAIT_FOR_A_FROZEN_RUN).begin() as connection:
        connection.execute(query("matching/lock"))
        stored = read_rules(connection)
        matcher = Matcher(connection, rules or stored)
        has_new_rules = rules is not None and rules != stored
        if has_new_rules or connection.scalar(query("matching/has_backlog")):
            matcher.take_in()
        if has_new_rules:
            matcher.replace(stored)


@contextmanager
def match_meanwhile(engine: Engine) -> Iterator[None]:
    """Takes a long load's products in while it runs, so that little is left to match at its end."""
    stop = threading.Event()

    def match() -> None:
        with suppress(SQLAlchemyError):  # The backlog stays, for whoever matches next.
            while not stop.wait(_SECONDS_BETWEEN_LOOKS):
                with engine.connect() as connection:
                    waiting = connection.scalar(query("matching/count_backlog"))
                if waiting >= PRODUCTS_WORTH_MATCHING_MEANWHILE:
                    update_matches(engine)

    run_in_background(match)
    try:
        yield
    finally:
        stop.set()


def finish_upgrade(engine: Engine) -> None:
    """Match the products that were stored before matches were. A migration cannot, as the rules are not in SQL."""
    with engine.connect() as connection:
        is_due = connection.scalar(query("matching/awaits_first_match"))
    if is_due:
        update_matches(engine)


def read_rules(connection: Connection) -> MatchRules:
    return msgspec.convert(connection.scalar(query("matching/get_rules")), MatchRules)


class Matcher:
    """Works on the tables of one schema: the real ones, or a temporary copy."""

    def __init__(self, connection: Connection, rules: MatchRules, schema: str = "ingest") -> None:
        self._connection = connection
        self._rules = rules
        self._brands = Brands(rules.brand_aliases)
        self._schema = schema
        self._partners: dict[str, list[list[str]]] = defaultdict(list)
        for rule in rules.same:
            for name in rule:
                self._partners[name].append(rule)
        # The keys of each batch that grew far beyond its seeds, as one barcode on a whole catalog makes it.
        self._settled: list[set[Any]] = [{None}, {None}, {None}]

    def take_in(self) -> None:
        """The schema's backlog."""
        self._execute("matching/take_backlog")
        self._execute("matching/store_arrivals")
        self._execute("matching/allow_scans", setting="off")
        self._match_in_batches("matching/list_arrivals_keys")
        self._execute("matching/allow_scans", setting=None)

    def replace(self, earlier: MatchRules) -> None:
        """Apply the rules to what the earlier ones matched. Call `take_in` first."""
        self._execute("matching/save_rules", rules=msgspec.json.encode(self._rules).decode())
        if earlier.brand_aliases != self._rules.brand_aliases:
            self._match_in_batches("matching/list_shared_keys")
        self._match(self._find_named(earlier.same + earlier.different + self._rules.same + self._rules.different))

    def _match_in_batches(self, seeds: str) -> None:
        statement = query(seeds, schema=self._schema).execution_options(yield_per=SEEDS_PER_BATCH)
        with self._connection.execute(statement) as result:
            for batch in result.tuples().partitions(SEEDS_PER_BATCH):
                self._match(batch)
        # No key leads to a new product that `same` names.
        self._match(self._find_named(self._rules.same))

    def _find_named(self, rules: list[list[str]]) -> Sequence[Keys]:
        return self._execute("matching/find_named", names=list(chain(*rules))).tuples().all() if rules else []

    def _match(self, seeds: Iterable[Keys]) -> None:
        grouping = Grouping(collect_skus(self._load_neighbours(seeds), self._brands), self._rules)
        near_misses: dict[int, dict[str, str]] = defaultdict(dict)
        for miss in find_near_misses(grouping):
            near_misses[miss.product.first_id][str(miss.other.first_id)] = miss.reason
        outcomes: dict[bool, list[Outcome]] = defaultdict(list)
        for match, match_id in self._number(grouping.list_matches(grouping.match_of)).items():
            for member, outcome in _list_changes(match, match_id, near_misses):
                outcomes[member.is_stored].append(outcome)
        for is_stored, listed in outcomes.items():
            statement = "matching/save_matches" if is_stored else "matching/store_matched"
            self._execute(statement, outcomes=msgspec.json.encode(listed).decode())

    def _load_neighbours(self, seeds: Iterable[Sequence[Any]]) -> Iterable[Member]:
        """Every product that the seeds lead to, directly or through others."""
        members: dict[int, Member] = {}
        asked: list[set[Any]] = [{None}, {None}, {None}]
        # Only seeds are passed over: a match that is loaded without its neighbours would lose them.
        wanted = [set(keys) - done for keys, done in zip(zip(*seeds, strict=True), self._settled, strict=False)]
        while any(fresh := [keys - old for keys, old in zip(wanted, asked, strict=False)]):
            asked = [old | new for old, new in zip(asked, fresh, strict=True)]
            articles, barcodes, matches = (to_array(list(keys)) for keys in fresh)
            values = {"articles": articles, "barcodes": barcodes, "matches": matches}
            rows = self._execute("matching/find_members", known=to_integer_array(list(members)), **values)
            found = list(starmap(Member, rows.all()))
            members.update({member.id: member for member in found})
            seeds = [(member.article_key, member.barcode_key, member.match_id) for member in found]
            if self._partners:
                rules = [rule for member in found for rule in self._partners.get(f"{member.source}/{member.sku}", ())]
                seeds = [*seeds, *self._find_named(rules)]
            wanted = [set(keys) for keys in zip(*seeds, strict=True)]
        if len(members) > _CROWD * SEEDS_PER_BATCH:
            self._settled = [old | new for old, new in zip(self._settled, asked, strict=True)]
        return members.values()

    def _number(self, matches: list[Match]) -> dict[Match, int]:
        """An id stays with most of the products that had it. Of equals, with those that are unchanged for longest."""
        holders: dict[tuple[Match, int], list[tuple[datetime, int]]] = defaultdict(list)
        for match in matches:
            for product in match.products:
                for member in product.members:
                    if member.match_id is not None:
                        holders[match, member.match_id].append((member.identified_at, member.id))
        ids: dict[Match, int] = {}
        taken = set()
        for (match, match_id), _ in sorted(holders.items(), key=lambda claim: (-len(claim[1]), min(claim[1]))):
            if match not in ids and match_id not in taken:
                ids[match] = match_id
                taken.add(match_id)
        if others := [match for match in matches if match not in ids]:
            ids.update(zip(others, self._execute("matching/reserve_ids", count=len(others)).scalars(), strict=True))
        return ids

    def _execute(self, name: str, **values: Any) -> CursorResult[Any]:
        return self._connection.execute(query(name, schema=self._schema), values)


def _list_changes(match: Match, match_id: int, near_misses: dict[int, dict[str, str]]) -> list[tuple[Member, Outcome]]:
    """One row is enough to hold a match's reason, so a product is not written again just because a rival has come."""
    reason, is_reason_stored, changes = match.reason, False, []
    for product in match.products:
        for member in product.members:
            misses = near_misses.get(member.id)
            new = Outcome(member.id, match_id, reason, misses, product.doubt, product.rests_on_name)
            held = member.reason or reason
            old = Outcome(member.id, member.match_id, held, member.near_misses, member.doubt, member.rests_on_name)
            if new != old or not member.is_stored:
                changes.append((member, new))
            is_reason_stored |= member.reason == reason
    return changes if changes or is_reason_stored else [(member, new)]
