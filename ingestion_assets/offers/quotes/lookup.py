"""Finds the product that a line means, or says why there is none. A wrong product is worse than none."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from ingestion_assets.offers.matching.articles import Brands, are_grouped_alike, is_placeholder, normalize_article
from ingestion_assets.offers.quotes.buyer_list import BuyerLine, RequestedItem
from ingestion_assets.offers.quotes.status import NotQuotedError, Status
from resources.database.queries import query
from resources.redaction import shorten
from resources.text import format_first_few

_AS_WRITTEN, _IN_ANY_CASE, _WITHOUT_PUNCTUATION, _WITHOUT_ZEROS = range(4)


class Candidate(NamedTuple):
    way: Literal["article", "barcode", "sku", "source/sku"]
    match_id: int
    source: str
    sku: str
    name: str | None
    brand: str | None
    article: str | None

    def describe(self) -> str:
        is_branded = self.brand and self.article and self.way != "sku"
        known_as = f"{self.brand} {self.article}" if is_branded else f"{self.source}/{self.sku}"
        return f"{known_as} ({shorten(self.name, 40)})" if self.name else known_as


class LookupResult(NamedTuple):
    item: RequestedItem
    product: Candidate
    doubt: str = ""


class ProductLookup:
    def __init__(self, connection: Connection, lines: Sequence[BuyerLine], brands: Brands) -> None:
        self._brands = brands
        self._candidates: dict[str, list[Candidate]] = defaultdict(list)
        texts = {text for line in lines for item in line.items for text in (item.article, item.barcode) if text}
        for text, *candidate in connection.execute(query("quotes/find_products"), {"texts": list(texts)}):
            self._candidates[text].append(Candidate(*candidate))

    def find(self, line: BuyerLine) -> LookupResult:
        if line.fault:
            raise NotQuotedError(Status.UNREADABLE, line.fault)
        readings = self._list_readings(line)
        if not readings:
            near = (candidate for item in line.items for candidate in self._candidates[item.article])
            hint = _describe(candidate for candidate in near if candidate.way != "source/sku")
            note = "It is unknown: no supplier lists it."
            raise NotQuotedError(Status.UNKNOWN, f"{note} Did you mean {hint}?" if hint else note)
        products = [product for _, found in readings for product in found]
        if len({(item.quantity, product.match_id) for item, found in readings for product in found}) > 1:
            remedy = "Give the brand and the exact article." if len(readings) == 1 else "Give the columns titles."
            raise NotQuotedError(Status.AMBIGUOUS, f"It is ambiguous: it may be {_describe(products)}. {remedy}")
        item = readings[0][0]
        return LookupResult(item, products[0], _find_doubt(item, products[0]))

    def _list_readings(self, line: BuyerLine) -> list[tuple[RequestedItem, list[Candidate]]]:
        """The ways to read the line that lead to a product."""
        readings = [(item, products) for item in line.items if (products := self._list_products(item))]
        if any(item.brand for item, _ in readings):  # In `A-1 5 ABB`, that is no unit.
            readings = [(item, products) for item, products in readings if item.brand or not item.unit]
        sure = [(item, products) for item, products in readings if not _find_doubt(item, products[0])]
        # `A-1 5` is five of A-1, even if there is none, and no loose spelling of A-15.
        counted = {item.brand for item in line.items if item.quantity and any(map(str.isdigit, item.article))}
        return sure or [(item, products) for item, products in readings if item.quantity or item.brand not in counted]

    def _list_products(self, item: RequestedItem) -> list[Candidate]:
        """If a line's article and barcode disagree, that is both their products."""
        by_article = self._read_article(item) if item.article else []
        by_barcode = self._list(item.barcode, "barcode")
        shared = {product.match_id for product in by_barcode}
        return [product for product in by_article if product.match_id in shared] or by_article + by_barcode

    def _read_article(self, item: RequestedItem) -> list[Candidate]:
        if named := self._list(item.article, "source/sku"):
            return named
        # A supplier's own code is no maker's article, and stands in only where the supplier gives none.
        by_sku = [product for product in self._list(item.article, "sku") if product.article is None]
        by_article = self._list(item.article, "article")
        if names := set(self._brands.name(item.brand)):
            by_sku, by_article = (
                [product for product in products if names.intersection(self._brands.name(product.brand))]
                for products in (by_sku, by_article)
            )
        return self._keep_closest(item.article, by_article) + self._list(item.article, "barcode") or by_sku

    def _keep_closest(self, article: str, products: list[Candidate]) -> list[Candidate]:
        """One brand's closest spelling wins. Between brands, letter case and lost zeros are too little to go by."""
        graded = [(grade, product) for product in products if (grade := _grade(article, product)) is not None]
        best = min((grade for grade, _ in graded), default=None)
        closest = [product for grade, product in graded if grade == best]
        names = {name for product in closest for name in self._brands.name(product.brand)}
        too_close = {_IN_ANY_CASE} if article.startswith("0") else {_IN_ANY_CASE, _WITHOUT_ZEROS}
        return closest + [
            product
            for grade, product in graded
            if grade != best and grade in too_close and names.isdisjoint(self._brands.name(product.brand))
        ]

    def _list(self, text: str, way: str) -> list[Candidate]:
        return [candidate for candidate in self._candidates[text] if candidate.way == way]


def _grade(article: str, product: Candidate) -> int | None:
    """The strictest spelling in which the two are equal."""
    wanted, listed = normalize_article(article), normalize_article(product.article or "")
    if is_placeholder(wanted) or not are_grouped_alike(wanted, listed):
        return None
    return next((grade for grade, spelling in enumerate(wanted) if spelling == listed[grade]), None)


def _find_doubt(item: RequestedItem, product: Candidate) -> str:
    if not item.article or not product.article:
        return ""
    grade = _grade(item.article, product)
    is_by_other_barcode = product.way == "barcode" and item.barcode not in ("", item.article) and grade is None
    is_loose = product.way == "article" and grade in (_WITHOUT_PUNCTUATION, _WITHOUT_ZEROS)
    has_only_lost_zeros = product.article.lstrip("0") == item.article and item.brand
    if is_by_other_barcode or (is_loose and not has_only_lost_zeros):
        return f"It was taken for {product.describe()}."
    return ""


def _describe(products: Iterable[Candidate]) -> str:
    by_match = {product.match_id: product for product in sorted(products, key=lambda product: product.way != "sku")}
    names = [product.describe() for product in by_match.values()]
    if len(set(names)) < len(names):
        names = [f"{product.source}/{product.sku}" for product in by_match.values()]
    return format_first_few(sorted(names), " or ")
