"""What the file connector needs of a named XML format, and what the formats share.

In a record, any element may be missing, empty or repeated, or have attributes.
"""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import IO, Any, ClassVar, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from resources.errors import BadRecordError, SupplierError
from resources.formats.dates import find_earliest, read_moment
from resources.formats.expressions import compile_expression
from resources.formats.xml import Element, Fragment, Path, as_list, cut_elements, read_elements
from resources.settings.common import Kind
from resources.sources.connector import Catalog
from resources.sources.deferred import DeferredRecord
from resources.sources.file.readers import Clock, Notes, Reader, name_file
from resources.sources.file.settings import FeedCatalogSettings, FeedCommerceSettings, FileBlock
from resources.sources.mapper import CodeMapper, Mapper
from resources.sources.rows import Price, Product, Record, Row, RowRules, Stock, Terms
from resources.sources.values import (
    BadValueError,
    ParsedNumber,
    omit,
    parse_currency,
    parse_identifier,
    parse_price,
    parse_quantity,
    parse_text,
    read_currency,
    split_currency,
)

_FLAGS = {"true": True, "1": True, "истина": True, "да": True, "false": False, "0": False, "ложь": False, "нет": False}

Market = tuple[str | None, ...]
"""What tells apart prices of one type that are not tiers of each other: their currency, unit or territory."""

_Found = TypeVar("_Found", bound=Element | Fragment)

MAX_HEADER_ENTRIES = 500_000
OUTLINE_RECORDS = 1000
RECORDS_PER_LOOKUP = 1000

_NO_DATE = re.compile(r"(\d\d\.\d\d\.)?(000[01]|9999)")
_HAS_TIME = re.compile(r"[T ]\d\d?:\d\d|T\d{4}")

FORMAT_BY_ROOT = {
    "yml_catalog": "yml",
    "КоммерческаяИнформация": "commerceml",
    "BMECAT": "bmecat",
    "rss": "google_merchant",
    "feed": "google_merchant",
}


class FeedError(SupplierError):
    """The file is sound XML, but not what the source says that it is."""


class Outline(NamedTuple):
    """What the start of a file shows of its place among others."""

    has_only_changes: bool
    stated_at: datetime | None
    contents: frozenset[str]
    """Of products, offers, prices and stock. Empty if it has no records."""
    keys: frozenset[str]
    """Of its first rows. Two versions of a list share most, and two parts few."""
    has_declarations: bool = False


class Feed(Reader):
    """A named format. An instance reads one file, and the class parses the records.

    A record is JSON-like. What the file's header or the stored catalog says of it is joined in, so it can be parsed
    without them, and the record cache sees a change in them as a change in the record.
    """

    name: ClassVar[str]
    row_rules: ClassVar[RowRules]
    serves_both_kinds: ClassVar[bool] = False
    """Whether its records are the same for the catalog and for commerce."""
    attributes_read_back: ClassVar[tuple[str, ...]] = ()
    """What it reads from stored products. If `catalog.ignore` touches any, it is given no catalog."""
    usual_members: ClassVar[dict[Kind, list[str]]] = {}
    """Each kind's file in a ZIP."""
    any_members = ("*.xml", "*.yml", "*")
    has_files_of_changes: ClassVar[bool] = False
    """If so, it can `outline` a file."""

    def __init__(self, kind: Kind, encoding: str | None, catalog: Catalog | None, clock: Clock | None = None) -> None:
        self._clock = clock or Clock(datetime.now(UTC))
        self._kind = kind
        self._encoding = encoding
        self._catalog = catalog
        self._header_entries = 0
        self.member_patterns = [*self.usual_members.get(kind, ()), *self.any_members]

    def read(self, name: str, file: IO[bytes], notes: Notes) -> Iterator[Record | DeferredRecord]:
        self._name, self._file, self._notes = name, file, notes
        with name_file(name):
            yield from self._read_records()

    def outline(self, name: str, file: IO[bytes]) -> Outline:
        self._file, self._notes = file, Notes()
        with name_file(name):
            return self._read_outline()

    @classmethod
    def build_mapper(cls, block: FileBlock) -> Mapper:
        """The block says what to ignore in a product, and what a price is when the file does not say."""
        if isinstance(block, FeedCatalogSettings):
            ignored = [compile_expression(path).keys or () for path in block.ignore]

            def parse(sku: str, record: Record) -> Iterator[Row]:
                if product := cls._parse_product(sku, record):
                    if "'" in f"{product.barcode}{product.article}":
                        barcode, article = (
                            parse_text(product.barcode, "barcode"),
                            parse_text(product.article, "article"),
                        )
                        product = replace(product, barcode=barcode, article=article)
                    yield replace(product, attributes=omit(product.attributes, ignored)) if ignored else product

        else:

            def parse(sku: str, record: Record) -> Iterator[Row]:
                for row in cls._parse_commerce(sku, record):
                    yield _fill_in(row, block) if isinstance(row, Price) else row

        return CodeMapper(cls.read_sku, parse, cls.row_rules)

    @abstractmethod
    def _read_records(self) -> Iterator[Record | DeferredRecord]:
        """Raises a `SupplierError` for a file that is malformed, cut off or of another format."""

    def _read_outline(self) -> Outline:
        raise NotImplementedError

    @classmethod
    @abstractmethod
    def read_sku(cls, record: Record) -> str | None: ...

    @classmethod
    @abstractmethod
    def _parse_product(cls, sku: str, record: Record) -> Product | None:
        """None if the record leaves the stored product as it is."""

    @classmethod
    @abstractmethod
    def _parse_commerce(cls, sku: str, record: Record) -> Iterable[Price | Stock]: ...

    def _read_elements(self, paths: Collection[Path]) -> Iterator[Element]:
        """As `read_elements`, once the root has shown the file to be of this format."""
        return self._check_root(read_elements(self._file, paths, self._encoding))

    def _cut_elements(self, paths: Collection[Path]) -> Iterator[Element | Fragment]:
        """The same, but with fragments if records may be deferred."""
        read = cut_elements if self.may_defer else read_elements
        return self._check_root(read(self._file, paths, self._encoding))

    def _check_root(self, elements: Iterator[_Found]) -> Iterator[_Found]:
        root = next(elements)
        found = FORMAT_BY_ROOT.get(root.path[0])
        if found != self.name:
            remedy = f"Set `format: {found}`." if found else "Use `format: xml`, with `records` and `fields`."
            raise FeedError(f"The file is not {self.name}: its root element is <{root.path[0][:100]}>. {remedy}")
        yield root
        yield from elements

    def _remember(self, lookup: dict[str, Any], key: str | None, entry: Any) -> None:
        """Keeps an entry of the header, such as a category, for the records that point to it."""
        self._header_entries += 1
        if self._header_entries > MAX_HEADER_ENTRIES:
            raise FeedError(
                f"The file declares more than the limit of {MAX_HEADER_ENTRIES:,} categories, properties and the like. "
                "Use `format: xml`, which does not keep them."
            )
        if key:
            lookup[key] = entry

    def _note_date(self, text: str | None) -> None:
        """A list in parts is as old as its oldest."""
        self._notes.stated_at = find_earliest(self._notes.stated_at, read_moment(text, self._clock.timezone))

    def _note_period(self, period: Terms) -> None:
        coming = (moment for moment in (period.starts_at, period.ends_at) if moment and moment > self._clock.now)
        self._notes.changes_at = find_earliest(self._notes.changes_at, *coming)

    def _note_deleted(self, record: Record) -> bool:
        """False for a record without a key, which is left to be quarantined."""
        sku = self.read_sku(record)
        if sku:
            self._notes.deleted_skus.append(sku)
        return bool(sku)


def _fill_in(price: Price, block: FeedCommerceSettings) -> Price:
    if price.currency is None:
        price = replace(price, currency=parse_currency(block.currency))
    return replace(price, vat_included=block.vat_included) if price.vat_included is None else price


@lru_cache(maxsize=1000)
def read_period(start: str | None, end: str | None, timezone: tzinfo) -> Terms:
    """An end with no time is good through its day. Exports write the years 0, 1 and 9999 where they have no date."""
    start, end = (None if not text or _NO_DATE.match(text) else text for text in (start, end))
    starts_at, ends_at = read_moment(start, timezone), read_moment(end, timezone)
    if end and ends_at and not _HAS_TIME.search(end):
        ends_at = (ends_at.astimezone(timezone) + timedelta(days=1)).astimezone(UTC)
    is_unreadable = (start and not starts_at) or (end and not ends_at)
    return Terms(starts_at=starts_at, ends_at=ends_at, doubt="its dates cannot be read" if is_unreadable else None)


def is_within(period: Terms, moment: datetime) -> bool:
    return (period.starts_at or moment) <= moment and not (period.ends_at and period.ends_at <= moment)


def load_terms(written: Any) -> Terms | None:
    """From what `msgspec.to_builtins` made of them for a record."""
    return msgspec.convert(written, Terms) if written else None


def find_all(element: Any, path: str) -> list[Any]:
    """Everything at a path such as `Цены/Цена`."""
    found = [element]
    for name in path.split("/"):
        found = [child for parent in found if isinstance(parent, dict) for child in as_list(parent.get(name))]
    return found


def get_text(element: Any) -> str | None:
    text = element.get("#text") if isinstance(element, dict) else element
    return (text.strip() or None) if isinstance(text, str) else None


def find_texts(element: Any, path: str) -> list[str]:
    return [text for found in find_all(element, path) if (text := get_text(found))]


def find_text(element: Any, *paths: str) -> str | None:
    """The first text at any of the paths."""
    if not isinstance(element, dict):
        return None
    for path in paths:
        found = element.get(path)
        if isinstance(found, str):  # As nearly all are.
            if text := found.strip():
                return text
        elif (found or "/" in path) and (texts := find_texts(element, path)):
            return texts[0]
    return None


def find_only_text(element: Any, path: str) -> str | None:
    """For a value where picking one of several would be a guess."""
    found = element.get(path) if isinstance(element, dict) else None
    if isinstance(found, str):
        return found.strip() or None
    if any(isinstance(one, dict) and "#text" not in one and _has_children(one) for one in as_list(found)):
        raise BadRecordError(f"{path} holds elements, not a value. Use `format: xml` to map them.")
    texts = set(find_texts(element, path)) if found else set()
    if len(texts) > 1:
        raise BadRecordError(f"{path} is given more than once, with different values. Use `format: xml` to choose.")
    return texts.pop() if texts else None


def find_flag(element: Any, *paths: str) -> bool | None:
    return _FLAGS.get((find_text(element, *paths) or "").lower())


def find_money(element: Any, path: str, currency: str | None) -> tuple[ParsedNumber, str | None]:
    """A price and its currency: the one that is typed beside it, as in `6,85 €`, or else `currency`."""
    text, sign = split_currency(find_only_text(element, path))
    return parse_price(text, path, _choose_separator(text)), read_currency(sign, currency) if sign else currency


def find_quantity(element: Any, path: str) -> ParsedNumber:
    text = find_only_text(element, path)
    return parse_quantity(text, path, _choose_separator(text))


def find_factor(element: Any, path: str) -> Decimal | None:
    """A pack size, a least order or the like. Exports write 0 where they have none."""
    number, words = find_quantity(element, path)
    if words or (number and number < 0):
        raise BadValueError(path, words or number, "is not a positive number.")
    return number or None


def _has_children(element: dict[str, Any]) -> bool:
    return any(not name.startswith("@") for name in element)


def _choose_separator(text: str | None) -> str | None:
    """These formats never group thousands by commas alone, so `2,500` is two and a half."""
    return "," if text and "," in text and "." not in text else None


def name_apart(prices: Iterable[tuple[Price, Market]]) -> list[Price]:
    """A type's first market keeps its name. Any other gains what sets it apart, as in `net_list/CHF`."""
    first_markets: dict[str, Market] = {}
    tiers: dict[tuple[str, Decimal], Price] = {}
    for price, market in prices:
        first = first_markets.setdefault(price.price_type, market)
        differences = [part or "-" for part, usual in zip(market, first, strict=True) if part != usual]
        name = parse_identifier("/".join([price.price_type, *differences]), "The price type")
        named = replace(price, price_type=name)
        if tiers.setdefault((name, price.min_quantity or Decimal(1)), named).amount != price.amount:
            raise BadRecordError(f"There are two {name} prices for the same quantity. Ask the supplier which holds.")
    return list(tiers.values())


def apply_least_order(prices: list[Price], least: Decimal | None) -> list[Price]:
    """Of each type's tiers that start at or below the least order, only the last can be bought, and only from there.

    The steps of an order count from it too.
    """
    if least is None:
        return prices
    prices = [
        replace(price, terms=replace(price.terms or Terms(), steps_from=least))
        if Fraction(least) % Fraction(price.order_multiple or least)
        else price
        for price in prices
    ]
    ascending = sorted(prices, key=lambda price: price.min_quantity or 0)
    lowest = {price.price_type: price for price in ascending if (price.min_quantity or 0) <= least}
    higher = [price for price in ascending if (price.min_quantity or 0) > least]
    return [*(replace(price, min_quantity=least) for price in lowest.values()), *higher]
