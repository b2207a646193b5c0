"""Finds the product that a line means, or says why there is none. A wrong product is worse than none."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from ingestion_assets.offers.descriptions import disagree, is_labelled, list_mentions, share_a_word
from ingestion_assets.offers.matching.articles import Brands, are_grouped_alike, is_placeholder, normalize_article
from ingestion_assets.offers.quotes.buyer_list import BuyerLine, RequestedItem
from ingestion_assets.offers.quotes.status import NotQuotedError, Status
from ingestion_assets.offers.search import Product, find_by_codes
from resources.redaction import shorten
from resources.text import format_first_few

_AS_WRITTEN, _IN_ANY_CASE, _WITHOUT_PUNCTUATION, _WITHOUT_ZEROS = range(4)

_AROUND_A_MAKER = re.compile(
    r"""[,;/()«»"“”]|\b(?:[озп]?ао|ооо|н[пв][опф]|гк|тд|тм|фирма|компания|inc|ltd|llc|corp|co|gmbh|ag)\b""",
    re.IGNORECASE,
)
_LONGEST_ARTICLE = 100


class LookupResult(NamedTuple):
    item: RequestedItem
    product: Product
    doubt: str = ""
    is_contradicted: bool = False
    """The buyer's own text is of something else."""


class AmbiguousError(NotQuotedError):
    def __init__(self, products: Sequence[Product], remedy: str) -> None:
        super().__init__(Status.AMBIGUOUS, f"It is ambiguous: it may be {_describe_several(products)}. {remedy}")
        self.products = products


class ProductLookup:
    def __init__(
        self, connection: Connection, lines: Sequence[BuyerLine], brands: Brands, own_sources: Collection[str]
    ) -> None:
        self._brands, self._own_sources = brands, own_sources
        codes = {text for line in lines for item in line.items for text in (item.article, item.barcode) if text}
        self._candidates = find_by_codes(connection, codes)
        unread = (item for line in lines if not self._list_readings(line) for item in _list_described(line))
        if mentions := {text for item in unread for text in _list_mentions(item)} - codes:
            self._candidates |= find_by_codes(connection, mentions)

    def find(self, line: BuyerLine) -> LookupResult:
        if line.is_left_out:
            raise NotQuotedError(Status.LEFT_OUT, "The list marks it as not fitted (DNP), so it is left out.")
        if line.fault:
            raise NotQuotedError(Status.UNREADABLE, line.fault)
        if not (readings := self._list_readings(line)):
            return self._find_mentioned(line)
        item, products = readings[0][0], [product for _, found in readings for product in found]
        if len({(item.quantity, product.match_id) for item, found in readings for product in found}) > 1:
            remedy = "Give the brand and the exact article." if len(readings) == 1 else "Give the columns titles."
            raise AmbiguousError(products, remedy)
        return _compare_names(LookupResult(item, products[0], _find_doubt(item, products[0])), products)

    def _find_mentioned(self, line: BuyerLine) -> LookupResult:
        """By an article in the description. Many a type or a size is also someone's article, so the names must meet."""
        for item in _list_described(line):
            found = {text: products for text in _list_mentions(item) if (products := self._list_mentioned(item, text))}
            longest = [text for text in found if not any(text != other and text in other for other in found)]
            products = [product for text in longest for product in found[text]]
            if len({product.match_id for product in products}) > 1:
                raise AmbiguousError(products, "Give the brand and the exact article.")
            if products:
                doubt = _doubt_mention(item, longest[0], products)
                if not item.quantity and len(line.items) > 1:
                    doubt = f"{doubt} No quantity can be told from its text, so this is for 1.".strip()
                result = LookupResult(item._replace(article=item.article or longest[0]), products[0], doubt)
                return result if longest[0] == item.name else _compare_names(result, products, is_strict=True)
        if not (line.items[0].article or line.items[0].barcode):
            raise NotQuotedError(Status.UNKNOWN, "It is unknown: no supplier lists it, or an article in it.")
        near = (candidate for item in line.items for candidate in self._candidates[item.article])
        hint = _describe_several(candidate for candidate in near if candidate.way != "source/sku")
        note = "It is unknown: no supplier lists it."
        raise NotQuotedError(Status.UNKNOWN, f"{note} Did you mean {hint}?" if hint else note)

    def _list_mentioned(self, item: RequestedItem, text: str) -> list[Product]:
        products = self._read_article(item._replace(article=text))
        if _is_distinctive(text):
            return [product for product in products if product.way != "sku" or _is_borne_out(item, text, product)]
        met = {product.match_id for product in products if _is_borne_out(item, text, product)}
        return [product for product in products if product.match_id in met]

    def _list_readings(self, line: BuyerLine) -> list[tuple[RequestedItem, list[Product]]]:
        """The ways to read the line that lead to a product."""
        readings = [(item, products) for item in line.items if (products := self._list_products(item))]
        if any(not item.name for item, _ in readings):  # What fits as a brand is no description.
            readings = [(item, products) for item, products in readings if not item.name]
        if any(item.brand for item, _ in readings):  # In `A-1 5 ABB`, that is no unit.
            readings = [(item, products) for item, products in readings if item.brand or not item.unit]
        sure = [(item, products) for item, products in readings if not _find_doubt(item, products[0])]
        # `A-1 5` is five of A-1, even if there is none, and no loose spelling of A-15.
        counted = {item.brand for item in line.items if item.quantity and any(map(str.isdigit, item.article))}
        return sure or [(item, products) for item, products in readings if item.quantity or item.brand not in counted]

    def _list_products(self, item: RequestedItem) -> list[Product]:
        """If a line's article and barcode disagree, that is both their products."""
        by_article = self._read_article(item) if item.article else []
        by_barcode = self._list(item.barcode, "barcode")
        shared = {product.match_id for product in by_barcode}
        return [product for product in by_article if product.match_id in shared] or by_article + by_barcode

    def _read_article(self, item: RequestedItem) -> list[Product]:
        if named := self._list(item.article, "source/sku"):
            return named
        by_sku, by_article = self._list(item.article, "sku"), self._list(item.article, "article")
        own = [product for product in by_sku if product.source in self._own_sources]
        # A supplier's own code is no maker's article, and stands in only where the supplier gives none.
        by_sku = [product for product in by_sku if product.article is None]
        if self._brands.name(item.brand):
            own = [p for p in own if not self._brands.name(p.brand) or self._keep_brand(item.brand, [p])]
            by_sku, by_article = self._keep_brand(item.brand, by_sku), self._keep_brand(item.brand, by_article)
        if own:  # Only an article that is spelt just so can rival the user's own SKU.
            by_article = [product for product in by_article if _grade(item.article, product) == _AS_WRITTEN]
        found = self._keep_closest(item.article, by_article) + self._list(item.article, "barcode")
        # An own product that is matched with no supplier's must not hide the supplier's.
        return own + ([product for product in found if product.source not in self._own_sources] or found) or by_sku

    def _keep_brand(self, brand: str, products: list[Product]) -> list[Product]:
        """A supplier with no column of brands has them in its names."""
        names = set(self._brands.name(brand))
        for wanted in (names, {name for part in _split_maker(brand) for name in self._brands.name(part)}):
            found = [
                product
                for product in products
                if wanted.intersection(self._brands.name(product.brand))
                or (not self._brands.name(product.brand) and wanted & self._brands.find_in(product.name))
            ]
            if found:
                return found
        return []

    def _keep_closest(self, article: str, products: list[Product]) -> list[Product]:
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

    def _list(self, text: str, way: str) -> list[Product]:
        return [candidate for candidate in self._candidates[text] if candidate.way == way]


def _list_described(line: BuyerLine) -> list[RequestedItem]:
    """Without titles, a line's other readings are mere cuts of its words."""
    return [item for item in line.items if item.name or len(line.items) == 1]


def _list_mentions(item: RequestedItem) -> list[str]:
    """A column of names may hold bare articles, and a column of types `Valena 774420`."""
    whole = [item.name] if item.name and not item.article and len(item.name) <= _LONGEST_ARTICLE else []
    return [*list_mentions(item.name), *(text for text in list_mentions(item.article) if text != item.article), *whole]


def _is_borne_out(item: RequestedItem, mention: str, product: Product) -> bool:
    """Whether anything but the mention itself points to the product."""
    if mention == item.name or is_labelled(item.name, mention) or product.way in ("barcode", "source/sku"):
        return True
    if item.brand and product.way == "article":
        return True
    rest = f"{item.name} {item.article}".replace(mention, " ")
    return share_a_word(rest, f"{product.brand or ''} {product.name or ''}")


def _doubt_mention(item: RequestedItem, mention: str, products: Sequence[Product]) -> str:
    taken, given = f"It was taken for {_describe(products[0])}", item.article or item.barcode
    if given and mention not in given:
        return f"{taken}, from its description, as no supplier lists {given}."
    if given or not any(_is_borne_out(item, mention, product) for product in products):
        return f"{taken}."
    return _find_doubt(item._replace(article=mention), products[0])


def _split_maker(maker: str) -> list[str]:
    """A specification gives a firm in full: `НПП «Гамма», Тверь`. With a number in it, it is a line misread."""
    return [] if any(map(str.isdigit, maker)) else _AROUND_A_MAKER.split(maker[:300])


def _is_distinctive(article: str) -> bool:
    """Too particular to be in a text by chance."""
    return len(article) >= 7 and " " not in article and any(map(str.isalpha, article))


def _compare_names(found: LookupResult, products: Sequence[Product], *, is_strict: bool = False) -> LookupResult:
    """One supplier's wording may be odd, so it takes all of them to contradict the buyer. `source/sku` is a choice."""
    asked, names = found.item.name, [product.name for product in products if product.name]
    if (
        found.product.way == "source/sku"
        or not names
        or not all(disagree(asked, name, is_strict=is_strict) for name in names)
    ):
        return found
    doubt = f'The list says "{shorten(asked)}", but the product is "{shorten(names[0])}". {found.doubt}'
    return found._replace(doubt=doubt.strip(), is_contradicted=True)


def _grade(article: str, product: Product) -> int | None:
    """The strictest spelling in which the two are equal."""
    wanted, listed = normalize_article(article), normalize_article(product.article or "")
    if is_placeholder(wanted) or not are_grouped_alike(wanted, listed):
        return None
    return next((grade for grade, spelling in enumerate(wanted) if spelling == listed[grade]), None)


def _find_doubt(item: RequestedItem, product: Product) -> str:
    if not item.article or not product.article:
        return ""
    grade = _grade(item.article, product)
    is_by_other_barcode = product.way == "barcode" and item.barcode not in ("", item.article) and grade is None
    is_loose = product.way == "article" and grade in (_WITHOUT_PUNCTUATION, _WITHOUT_ZEROS)
    has_only_lost_zeros = product.article.lstrip("0") == item.article and item.brand
    if is_by_other_barcode or (is_loose and not has_only_lost_zeros):
        return f"It was taken for {_describe(product)}."
    return ""


def _describe(product: Product) -> str:
    is_branded = product.brand and product.article and product.way != "sku"
    known_as = f"{product.brand} {product.article}" if is_branded else f"{product.source}/{product.sku}"
    return f"{known_as} ({shorten(product.name, 40)})" if product.name else known_as


def _describe_several(products: Iterable[Product]) -> str:
    by_match = {product.match_id: product for product in sorted(products, key=lambda product: product.way != "sku")}
    names = [_describe(product) for product in by_match.values()]
    if len(set(names)) < len(names):
        names = [f"{product.source}/{product.sku}" for product in by_match.values()]
    return format_first_few(sorted(names), " or ")
