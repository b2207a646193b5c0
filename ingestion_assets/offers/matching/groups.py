"""Joins suppliers' products into matches, by the strongest evidence first. It does no I/O.

Evidence that is ambiguous joins nothing. Products with evidence that is too weak to join them are near misses.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import combinations, filterfalse, permutations
from typing import NamedTuple, Self

import msgspec

from ingestion_assets.offers.matching.articles import (
    ArticleKeys,
    Brands,
    are_grouped_alike,
    is_placeholder,
    name_two_things,
    names_disagree,
    normalize_article,
    sound_alike,
)
from resources.config.settings import OffersSettings

MAX_SKUS_WITH_ONE_ARTICLE = 5
"""A catalog that gives more products one article is naming a series."""

# Any shop may print these, so two shops' mean nothing to each other. The last two are of EAN-8.
_IN_HOUSE_BARCODES = ("02", "002", "004", "0000000", "0000002")
_BY_RULE = "offers.same in the config"
_BY_BARCODE = "the same barcode"
_BY_ARTICLE = ArticleKeys(
    as_written="the same brand and article",
    in_any_case="the same brand and article, but for letter case",
    without_punctuation="the same brand and article, but for punctuation",
    without_zeros="the same brand and article, but for leading zeros",
)
_BY_CREDENTIALS = "one product under several credentials"

MAX_CANDIDATES = 50
"""An article that more products share, such as `1`, suggests nothing."""

_LEAST_PREFIX = 3


class MatchRules(msgspec.Struct, frozen=True):
    brand_aliases: dict[str, str] = {}
    same: list[list[str]] = []
    different: list[list[str]] = []

    @classmethod
    def from_config(cls, settings: OffersSettings) -> Self:
        return cls(Brands.from_config(settings.brand_aliases).aliases, settings.same, settings.different)


class Member(msgspec.Struct, gc=False):
    """A row of `product_match`, or one that waits to be stored there."""

    id: int
    source: str
    sku: str
    brand: str | None
    article: str | None
    barcode: str | None
    article_key: str | None
    barcode_key: str | None
    match_id: int | None
    identified_at: datetime
    reason: str | None
    near_misses: dict[str, str] | None
    doubt: str | None = None
    rests_on_name: bool = False
    name: str | None = None
    is_stored: bool = True


class SupplierSku(msgspec.Struct, eq=False, gc=False):
    """One SKU of one source, however many of its credentials see it."""

    source: str
    sku: str
    brand: str | None
    brands: tuple[str, ...]
    article: ArticleKeys | None
    article_key: str | None
    barcode: str | None
    members: list[Member]
    doubt: str | None = None
    rests_on_name: bool = False

    @property
    def name(self) -> str:
        """As the rules have it."""
        return f"{self.source}/{self.sku}"

    @property
    def first_id(self) -> int:
        return min(member.id for member in self.members)

    def read_title(self) -> str | None:
        """Its name. Having asked, the match must be made again if that changes."""
        self.rests_on_name = True
        return min(filter(None, (member.name for member in self.members)), default=None)


def collect_skus(members: Iterable[Member], brands: Brands) -> list[SupplierSku]:
    """In an order that does not depend on the order of the sweeps."""
    products: dict[tuple[str, ...], SupplierSku] = {}
    read_article = cache(_read_article)
    for member in members:
        key = (member.source, member.sku, member.brand or "", member.article or "", member.barcode or "")
        if key in products:
            products[key].members.append(member)
        else:
            names, article = brands.name(member.brand), read_article(member.article)
            products[key] = SupplierSku(
                member.source,
                member.sku,
                member.brand,
                names,
                article,
                member.article_key,
                member.barcode_key,
                [member],
            )
    return [products[key] for key in sorted(products)]


def _read_article(text: str | None) -> ArticleKeys | None:
    article = normalize_article(text or "")
    return None if is_placeholder(article) else article


class Match(msgspec.Struct, eq=False, gc=False):
    products: list[SupplierSku]
    evidence: list[str] = []

    @property
    def reason(self) -> str | None:
        if self.evidence:
            return "; ".join(dict.fromkeys(self.evidence))
        return _BY_CREDENTIALS if len(self.products[0].members) > 1 else None


class RefusedMatch(NamedTuple):
    """Products that have something in common, and were not joined."""

    products: list[SupplierSku]
    reason: str


class Grouping:
    """The matches among some products, which must include all that share a key or a `same` rule with any of them."""

    def __init__(self, products: Sequence[SupplierSku], rules: MatchRules) -> None:
        self.match_of = {product: Match([product]) for product in products}
        self.refusals: list[RefusedMatch] = []
        self._brands = Brands(rules.brand_aliases)
        self._yields_to: dict[str, set[str]] = defaultdict(set)
        for rule in rules.different:
            for earlier, later in combinations(rule, 2):
                self._yields_to[later].add(earlier)
        self._join_by_rules(products, rules.same)
        self.neighbourhoods = collect((product.article_key, product) for product in products if product.article)
        for neighbours in self.neighbourhoods:
            self._find_brands(neighbours)
            self._join_by_article(neighbours)
        for sharing in collect((product.barcode, product) for product in products if product.barcode):
            if not self.are_joined(sharing):
                self._join_by_barcode(sharing)

    def list_matches(self, products: Iterable[SupplierSku]) -> list[Match]:
        return list(dict.fromkeys(map(self.match_of.__getitem__, products)))

    def are_joined(self, products: Iterable[SupplierSku]) -> bool:
        return len(set(map(self.match_of.__getitem__, products))) == 1

    def must_yield(self, match: Match, other: Match) -> bool:
        """Whether `different` names one of its products after one of the other's."""
        return bool(self._yields_to) and any(
            rival.name in self._yields_to[product.name]
            for product in match.products
            if product.name in self._yields_to
            for rival in other.products
        )

    def _join_by_rules(self, products: Sequence[SupplierSku], same: list[list[str]]) -> None:
        by_name = defaultdict(list)
        for product in products if same else ():
            by_name[product.name].append(product)
        for rule in same:
            if len(matches := self.list_matches(product for name in rule for product in by_name[name])) > 1:
                self._merge(matches, _BY_RULE)

    def _find_brands(self, neighbours: list[SupplierSku]) -> None:
        """A product with no brand takes a rival's, if its name holds that one and no other rival's."""
        known = {product.brands for product in neighbours if product.brands}
        for product in neighbours if known and len(neighbours) <= MAX_CANDIDATES else ():
            if not product.brands:
                in_name = self._brands.find_in(product.read_title())
                held = [set(brands) for brands in known if in_name.intersection(brands)]
                if held and (common := set.intersection(*held)):
                    product.brands = tuple(sorted(common))

    def _join_by_article(self, neighbours: list[SupplierSku]) -> None:
        for level, evidence in enumerate(_BY_ARTICLE):
            if self.are_joined(neighbours):
                break
            keyed = [((brand, one.article[level]), one) for one in neighbours if one.article for brand in one.brands]
            for sharing in collect(keyed):
                self._join(sharing, evidence, _object_to_article)

    def _join_by_barcode(self, sharing: list[SupplierSku]) -> None:
        # A barcode that one catalog gives to several products identifies none of them.
        repeats = collect((product.source, product) for product in sharing)
        careless = {own[0].source for own in repeats if len({product.sku for product in own}) > 1}
        trusted = [product for product in sharing if product.source not in careless]
        if not (sharing[0].barcode or "").startswith(_IN_HOUSE_BARCODES):
            matches = self.list_matches(trusted)
            self._join(trusted, _BY_BARCODE, _object_to_barcode)
            return self._doubt_joined(matches)
        for alike in collect((product.article.without_zeros, product) for product in trusted if product.article):
            self._join(alike, _BY_BARCODE, _object_to_barcode)
        return None

    def _doubt_joined(self, parts: list[Match]) -> None:
        """Where only a barcode has joined them, against a brand or a name, the smaller part is in doubt."""
        for one, other in permutations(parts, 2):
            is_joined = self.match_of[one.products[0]] is self.match_of[other.products[0]]
            if not is_joined or len(one.products) > len(other.products):
                continue
            if conflicts := [what for what in _list_conflicts(one, other) if what != "articles"]:
                for product in one.products:
                    product.doubt = f"only a barcode joins it to {other.products[0].name}: their {conflicts[0]} differ"

    def _join(self, sharing: list[SupplierSku], evidence: str, object_to: "Objection") -> None:
        matches = self.list_matches(sharing)
        if self._yields_to:
            matches = [one for one in matches if not any(self.must_yield(one, other) for other in matches)]
        if len(matches) < 2:
            return
        if objection := _find_listed_apart(matches) or object_to(sharing, matches):
            self.refusals.append(RefusedMatch(sharing, f"They have {evidence}. But {objection}."))
        else:
            self._merge(matches, evidence)

    def _merge(self, matches: list[Match], evidence: str) -> None:
        merged = Match([], [])
        for match in matches:
            merged.products += match.products
            merged.evidence += match.evidence
        merged.evidence.append(evidence)
        for product in merged.products:
            self.match_of[product] = merged


Objection = Callable[[list[SupplierSku], list[Match]], str | None]


def collect(keyed: Iterable[tuple[Hashable, SupplierSku]]) -> list[list[SupplierSku]]:
    """For each key that several products have, those products."""
    by_key: dict[Hashable, list[SupplierSku]] = {}
    for key, product in keyed:
        by_key.setdefault(key, []).append(product)
    return [sharing for sharing in by_key.values() if len(sharing) > 1]


def _find_listed_apart(matches: list[Match]) -> str | None:
    """A supplier knows its own range. What it tells apart stays apart, unless a person has joined it."""
    match_of = {product: match for match in matches for product in match.products}
    for own in collect([(product.source, product) for product in match_of]):
        if len({product.sku for product in own}) > MAX_SKUS_WITH_ONE_ARTICLE:
            return f"{own[0].source} would have more than {MAX_SKUS_WITH_ONE_ARTICLE} products in the match"
        for first, second in combinations(own, 2):
            if match_of[first] is not match_of[second] and first.sku != second.sku and _differ(first, second):
                return f"{first.source} lists {first.sku} and {second.sku} apart"
    return None


def _differ(first: SupplierSku, second: SupplierSku) -> bool:
    return (
        first.article != second.article
        or (first.barcode != second.barcode and None not in (first.barcode, second.barcode))
        or ("#" in first.sku and first.sku.partition("#")[0] == second.sku.partition("#")[0])  # 1C's variants.
        or name_two_things(first.read_title(), second.read_title())
    )


def _object_to_article(sharing: list[SupplierSku], matches: list[Match]) -> str | None:
    for first, second in combinations({product.article: None for product in sharing if product.article}, 2):
        if not are_grouped_alike(first, second):
            return f"the digits of {first.as_written} and {second.as_written} are grouped differently"
    return None


def _object_to_barcode(sharing: list[SupplierSku], matches: list[Match]) -> str | None:
    """Somebody has mistyped it, if all else disagrees or one maker would have given it to two articles."""
    for one, other in combinations(matches, 2):
        if "names" in (conflicts := _list_conflicts(one, other)) and len(conflicts) > 1:
            return f"their {' and '.join(conflicts)} differ"
        for first in one.products:
            for second in other.products:
                if not (first.article and second.article and set(first.brands) & set(second.brands)):
                    continue
                if first.article.without_zeros != second.article.without_zeros:
                    return f"{first.article.as_written} and {second.article.as_written} are two articles of one brand"
    return None


def _list_conflicts(one: Match, other: Match) -> list[str]:
    """What both state, and no two of their products agree on. A common article outweighs the rest."""
    pairs = [(first, second) for first in one.products for second in other.products]
    articles = [a.article.without_zeros == b.article.without_zeros for a, b in pairs if a.article and b.article]
    if any(articles):
        return []
    brands = [bool(set(a.brands) & set(b.brands)) or _have_like_brands(a, b) for a, b in pairs if a.brands and b.brands]
    names = [not names_disagree(a.read_title(), b.read_title()) for a, b in pairs]
    agreements = {"brands": brands, "articles": articles, "names": names}
    return [what for what, agreed in agreements.items() if agreed and not any(agreed)]


def _have_like_brands(first: SupplierSku, second: SupplierSku) -> bool:
    shorter, longer = sorted((first.brands[0], second.brands[0]), key=len)
    return (len(shorter) >= _LEAST_PREFIX and shorter in longer) or sound_alike(first.brand or "", second.brand or "")


class NearMiss(NamedTuple):
    product: SupplierSku
    other: SupplierSku
    reason: str


def find_near_misses(grouping: Grouping) -> list[NearMiss]:
    """At most one for each pair of matches, and none that `different` has settled."""
    found: dict[frozenset[Match], NearMiss] = {}
    for miss in _list_candidates(grouping):
        one, other = grouping.match_of[miss.product], grouping.match_of[miss.other]
        if one is not other and not (grouping.must_yield(one, other) or grouping.must_yield(other, one)):
            found.setdefault(frozenset((one, other)), miss)
    return list(found.values())


def _list_candidates(grouping: Grouping) -> Iterator[NearMiss]:
    for refusal in grouping.refusals:
        for first, second in _pair(grouping, refusal.products):
            if (first.barcode and first.barcode == second.barcode) or not _share_source(grouping, first, second):
                yield NearMiss(first, second, refusal.reason)
    for neighbours in filterfalse(grouping.are_joined, grouping.neighbourhoods):
        for first, second in _pair(grouping, neighbours):
            if not _share_source(grouping, first, second) and (reason := _compare_brands(first, second)):
                yield NearMiss(first, second, reason)


def _pair(grouping: Grouping, products: list[SupplierSku]) -> Iterator[tuple[SupplierSku, SupplierSku]]:
    for first, second in combinations(products if len(products) <= MAX_CANDIDATES else [], 2):
        if first.source != second.source and grouping.match_of[first] is not grouping.match_of[second]:
            yield first, second


def _share_source(grouping: Grouping, first: SupplierSku, second: SupplierSku) -> bool:
    """Then that supplier lists the two apart, which settles it."""
    sources = {product.source for product in grouping.match_of[first].products}
    return any(product.source in sources for product in grouping.match_of[second].products)


def _compare_brands(first: SupplierSku, second: SupplierSku) -> str | None:
    if set(first.brands) & set(second.brands):
        return "They have the same brand. But their articles, though alike, are not the same."
    if not (first.article and second.article and first.article.without_zeros == second.article.without_zeros):
        return None
    if not (first.brands and second.brands):
        return "They have the same article. But an article without its brand is no match."
    if _have_like_brands(first, second):
        return "They have the same article, and their brands are alike. offers.brand_aliases can join those."
    return None
