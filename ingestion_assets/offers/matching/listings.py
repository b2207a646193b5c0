"""What matching works on: a supplier's listings, and the rules from the config."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Self

import msgspec

from ingestion_assets.offers.matching.spelling import Brands, Spellings, is_placeholder, spell_article
from resources.config.offers import OffersSettings


class Rules(msgspec.Struct, frozen=True):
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
class Listing:
    """One SKU of one source, however many of its credentials see it."""

    source: str
    sku: str
    name: str
    """`source/sku`, as the rules have it."""
    brand: str | None
    brands: tuple[str, ...]
    article: Spellings | None
    article_key: str | None
    barcode: str | None
    members: list[Member] = field(default_factory=list)


def make_listings(members: Iterable[Member], brands: Brands) -> list[Listing]:
    """In an order that does not depend on the order of the sweeps."""
    listings: dict[tuple[str, ...], Listing] = {}
    for member in members:
        key = (member.source, member.sku, member.brand or "", member.article or "", member.barcode or "")
        if key not in listings:
            article = spell_article(member.article or "")
            listings[key] = Listing(
                member.source,
                member.sku,
                f"{member.source}/{member.sku}",
                member.brand,
                brands.name(member.brand),
                None if is_placeholder(article) else article,
                member.article_key,
                member.barcode_key,
            )
        listings[key].members.append(member)
    return [listings[key] for key in sorted(listings)]
