"""Finds the near misses: products that may be one article, on evidence that is too weak to join them."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from ingestion_assets.offers.matching.grouping import Grouping, Match, collect
from ingestion_assets.offers.matching.listings import SupplierSku
from ingestion_assets.offers.matching.spelling import sound_alike

MAX_CANDIDATES = 50
"""An article that more products share, such as `1`, suggests nothing."""

_LEAST_PREFIX = 3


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
    for neighbours in collect(grouping.match_of, lambda product: [product.article_key] if product.article else []):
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
    shorter, longer = sorted((first.brands[0], second.brands[0]), key=len)
    if (len(shorter) >= _LEAST_PREFIX and shorter in longer) or sound_alike(first.brand or "", second.brand or ""):
        return "They have the same article, and their brands are alike. offers.brand_aliases can join those."
    return None
