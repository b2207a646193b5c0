"""What matching works on: a supplier's products, and the rules from the config."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Self

import msgspec

from ingestion_assets.offers.matching.spelling import ArticleKeys, Brands, is_placeholder, normalize_article
from resources.config.offers import OffersSettings


class MatchRules(msgspec.Struct, frozen=True):
    brand_aliases: dict[str, str] = {}
    same: list[list[str]] = []
    different: list[list[str]] = []

    @classmethod
    def from_config(cls, settings: OffersSettings) -> Self:
        return cls(Brands.from_config(settings.brand_aliases).aliases, settings.same, settings.different)


class Member(NamedTuple):
    """A row of `product_match`."""

    id: int
    source: str
    sku: str
    brand: str | None
    article: str | None
    barcode: str | None
    article_key: str | None
    barcode_key: str | None
    match_id: int
    identified_at: datetime
    reason: str | None
    near_misses: dict[str, str] | None


@dataclass(eq=False, slots=True)
class SupplierSku:
    """One SKU of one source, however many of its credentials see it."""

    source: str
    sku: str
    name: str
    """`source/sku`, as the rules have it."""
    brand: str | None
    brands: tuple[str, ...]
    article: ArticleKeys | None
    article_key: str | None
    barcode: str | None
    members: list[Member] = field(default_factory=list)


def collect_skus(members: Iterable[Member], brands: Brands) -> list[SupplierSku]:
    """In an order that does not depend on the order of the sweeps."""
    products: dict[tuple[str, ...], SupplierSku] = {}
    for member in members:
        key = (member.source, member.sku, member.brand or "", member.article or "", member.barcode or "")
        if key not in products:
            article = normalize_article(member.article or "")
            products[key] = SupplierSku(
                member.source,
                member.sku,
                f"{member.source}/{member.sku}",
                member.brand,
                brands.name(member.brand),
                None if is_placeholder(article) else article,
                member.article_key,
                member.barcode_key,
            )
        products[key].members.append(member)
    return [products[key] for key in sorted(products)]
