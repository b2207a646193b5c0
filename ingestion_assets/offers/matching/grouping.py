"""Joins listings into matches, by the strongest evidence first. Evidence that is ambiguous joins nothing."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from ingestion_assets.offers.matching.listings import Listing, Rules
from ingestion_assets.offers.matching.spelling import Spellings, are_grouped_alike

MAX_SKUS_WITH_ONE_ARTICLE = 5
"""A catalog that gives more products one article is naming a series."""

_IN_HOUSE_BARCODES = ("02", "002", "004")  # Any shop may print these, so two shops' mean nothing to each other.
_BY_RULE = "offers.same in the config"
_BY_BARCODE = "the same barcode"
_BY_ARTICLE = Spellings(
    as_written="the same brand and article",
    in_any_case="the same brand and article, but for letter case",
    without_punctuation="the same brand and article, but for punctuation",
    without_zeros="the same brand and article, but for leading zeros",
)
_BY_CREDENTIALS = "one product under several credentials"


@dataclass(eq=False, slots=True)
class Match:
    listings: list[Listing]
    evidence: list[str] = field(default_factory=list)

    @property
    def reason(self) -> str | None:
        if self.evidence:
            return "; ".join(dict.fromkeys(self.evidence))
        return _BY_CREDENTIALS if len(self.listings[0].members) > 1 else None


class Refusal(NamedTuple):
    """Listings that have something in common, and were not joined."""

    listings: list[Listing]
    reason: str


class Grouping:
    """The matches among some listings, which must include all that share a key or a `same` rule with any of them."""

    def __init__(self, listings: Sequence[Listing], rules: Rules) -> None:
        self.match_of = {listing: Match([listing]) for listing in listings}
        self.refusals: list[Refusal] = []
        self._yields_to: dict[str, set[str]] = defaultdict(set)
        for rule in rules.different:
            for earlier, later in combinations(rule, 2):
                self._yields_to[later].add(earlier)
        self._join_by_rules(listings, rules.same)
        for neighbours in collect(listings, lambda listing: [listing.article_key] if listing.article else []):
            self._join_by_article(neighbours)
        for sharing in collect(listings, lambda listing: [listing.barcode] if listing.barcode else []):
            self._join_by_barcode(sharing)

    def list_matches(self, listings: Iterable[Listing]) -> list[Match]:
        return list(dict.fromkeys(self.match_of[listing] for listing in listings))

    def must_yield(self, match: Match, other: Match) -> bool:
        """Whether `different` names one of its products after one of the other's."""
        return bool(self._yields_to) and any(
            rival.name in self._yields_to[listing.name]
            for listing in match.listings
            if listing.name in self._yields_to
            for rival in other.listings
        )

    def _join_by_rules(self, listings: Sequence[Listing], same: list[list[str]]) -> None:
        by_name = defaultdict(list)
        for listing in listings if same else ():
            by_name[listing.name].append(listing)
        for rule in same:
            if len(matches := self.list_matches(listing for name in rule for listing in by_name[name])) > 1:
                self._merge(matches, _BY_RULE)

    def _join_by_article(self, neighbours: list[Listing]) -> None:
        for level, evidence in enumerate(_BY_ARTICLE):

            def list_keys(listing: Listing, level: int = level) -> list[Hashable]:
                return [(brand, listing.article[level]) for brand in listing.brands if listing.article]

            if len(self.list_matches(neighbours)) > 1:
                for sharing in collect(neighbours, list_keys):
                    self._join(sharing, evidence, _object_to_article)

    def _join_by_barcode(self, sharing: list[Listing]) -> None:
        # A barcode that one catalog gives to several products identifies none of them.
        repeats = collect(sharing, lambda listing: [listing.source])
        careless = {own[0].source for own in repeats if len({listing.sku for listing in own}) > 1}
        trusted = [listing for listing in sharing if listing.source not in careless]
        if not (sharing[0].barcode or "").startswith(_IN_HOUSE_BARCODES):
            return self._join(trusted, _BY_BARCODE, _object_to_barcode)
        for alike in collect(trusted, lambda listing: [listing.article.without_zeros] if listing.article else []):
            self._join(alike, _BY_BARCODE, _object_to_barcode)
        return None

    def _join(self, sharing: list[Listing], evidence: str, object_to: "Objection") -> None:
        matches = self.list_matches(sharing)
        if self._yields_to:
            matches = [one for one in matches if not any(self.must_yield(one, other) for other in matches)]
        if len(matches) < 2:
            return
        if objection := _find_listed_apart(matches) or object_to(sharing, matches):
            self.refusals.append(Refusal(sharing, f"They have {evidence}. But {objection}."))
        else:
            self._merge(matches, evidence)

    def _merge(self, matches: list[Match], evidence: str) -> None:
        merged = Match(
            [listing for match in matches for listing in match.listings],
            [*(earlier for match in matches for earlier in match.evidence), evidence],
        )
        self.match_of.update(dict.fromkeys(merged.listings, merged))


Objection = Callable[[list[Listing], list[Match]], str | None]


def collect(listings: Iterable[Listing], list_keys: Callable[[Listing], Iterable[Hashable]]) -> list[list[Listing]]:
    """For each key that several listings have, those listings."""
    by_key = defaultdict(list)
    for listing in listings:
        for key in list_keys(listing):
            by_key[key].append(listing)
    return [sharing for sharing in by_key.values() if len(sharing) > 1]


def _find_listed_apart(matches: list[Match]) -> str | None:
    """A supplier knows its own range. What it tells apart stays apart, unless a person has joined it."""
    match_of = {listing: match for match in matches for listing in match.listings}
    for own in collect(match_of, lambda listing: [listing.source]):
        if len({listing.sku for listing in own}) > MAX_SKUS_WITH_ONE_ARTICLE:
            return f"{own[0].source} would have more than {MAX_SKUS_WITH_ONE_ARTICLE} products in the match"
        for first, second in combinations(own, 2):
            if match_of[first] is not match_of[second] and first.sku != second.sku and _differ(first, second):
                return f"{first.source} lists {first.sku} and {second.sku} apart"
    return None


def _differ(first: Listing, second: Listing) -> bool:
    return (
        first.article != second.article
        or (first.barcode != second.barcode and None not in (first.barcode, second.barcode))
        or ("#" in first.sku and first.sku.partition("#")[0] == second.sku.partition("#")[0])  # 1C's variants.
    )


def _object_to_article(sharing: list[Listing], matches: list[Match]) -> str | None:
    for first, second in combinations(dict.fromkeys(listing.article for listing in sharing if listing.article), 2):
        if not are_grouped_alike(first, second):
            return f"the digits of {first.as_written} and {second.as_written} are grouped differently"
    return None


def _object_to_barcode(sharing: list[Listing], matches: list[Match]) -> str | None:
    """One maker does not give two of its articles one barcode, so somebody has mistyped it."""
    for one, other in combinations(matches, 2):
        for first in one.listings:
            for second in other.listings:
                if not (first.article and second.article and set(first.brands) & set(second.brands)):
                    continue
                if first.article.without_zeros != second.article.without_zeros:
                    return f"{first.article.as_written} and {second.article.as_written} are two articles of one brand"
    return None
