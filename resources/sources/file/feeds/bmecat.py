"""BMEcat 1.2 and 2005. The first says ARTICLE and AID where the second says PRODUCT and PID, and files mix them."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from decimal import Context, Decimal
from itertools import islice
from typing import Any

from resources.errors import BadRecordError
from resources.formats.dates import read_day
from resources.sources.file.feeds.feed import (
    Feed,
    FeedError,
    Market,
    apply_least_order,
    find_all,
    find_factor,
    find_flag,
    find_price,
    find_quantity,
    find_text,
    get_text,
    name_apart,
)
from resources.sources.rows import Price, Product, Record, RowRules
from resources.sources.values import ParsedNumber, omit, parse_currency, parse_quantity

_HEADER = ("BMECAT", "HEADER", "CATALOG")
_TRANSACTIONS = ("T_NEW_CATALOG", "T_UPDATE_PRODUCTS", "T_UPDATE_PRICES")
_PRODUCTS = {("BMECAT", transaction, name) for transaction in _TRANSACTIONS for name in ("PRODUCT", "ARTICLE")}

_NAMES_IN_2005 = {
    "SUPPLIER_AID": "SUPPLIER_PID",
    "ARTICLE_DETAILS": "PRODUCT_DETAILS",
    "ARTICLE_FEATURES": "PRODUCT_FEATURES",
    "ARTICLE_ORDER_DETAILS": "PRODUCT_ORDER_DETAILS",
    "ARTICLE_PRICE_DETAILS": "PRODUCT_PRICE_DETAILS",
}
_NOT_ATTRIBUTES = [
    *((name,) for name in ("@mode", "header", "SUPPLIER_PID", "PRODUCT_PRICE_DETAILS")),
    *(("PRODUCT_DETAILS", name) for name in ("MANUFACTURER_NAME", "MANUFACTURER_PID", "MANUFACTURER_AID", "EAN")),
    ("PRODUCT_ORDER_DETAILS", "PRICE_QUANTITY"),
]
_VAT_INCLUDED = {"net_list": False, "net_customer": False, "net_customer_exp": False, "gros_list": True}
_LOT = "priced_as"
"""The attribute that marks a stored product whose PRICE_QUANTITY is not 1."""
_UPDATES_PER_LOOKUP = 1000
_ARITHMETIC = Context(prec=60)


class BmecatFeed(Feed):
    name = "bmecat"
    row_rules = RowRules(whole=(Price,))
    attributes_read_back = (_LOT, "PRODUCT_ORDER_DETAILS")
    _is_price_update = False

    def _read_records(self) -> Iterator[Record]:
        records = self._read_products()
        for first in records:
            if self._is_price_update:
                yield from self._join_order_details([first, *islice(records, _UPDATES_PER_LOOKUP)])
            else:
                yield first

    def _join_order_details(self, updates: list[Record]) -> Iterator[Record]:
        """A price update does not say what its price buys: the unit, the pack or the least order. The catalog does.

        The catalog does not keep PRICE_QUANTITY, so a price for 100 pieces must not pass for the price of one.
        """
        skus = [self.read_sku(update) or "" for update in updates]
        stored = self._catalog.find_attributes(skus) if self._catalog else {}
        for sku, update in zip(skus, updates, strict=True):
            if "PRODUCT_ORDER_DETAILS" in update:
                yield update
            elif sku in stored and _LOT not in stored[sku]:
                yield update | {"PRODUCT_ORDER_DETAILS": stored[sku].get("PRODUCT_ORDER_DETAILS")}
            else:
                yield update | {"lacks_price_quantity": True}

    def _read_products(self) -> Iterator[Record]:
        header: Record = {}
        has_transaction = False
        for path, element in self._read_elements({_HEADER, *_PRODUCTS}):
            if path == _HEADER:
                header = _read_header(element)
            elif len(path) == 2 and path[1] in _TRANSACTIONS:
                has_transaction = True
                self._notes.has_only_changes = path[1] != "T_NEW_CATALOG"
                self._is_price_update = path[1] == "T_UPDATE_PRICES"
            elif path in _PRODUCTS:
                record = {_NAMES_IN_2005.get(name, name): value for name, value in element.items()}
                if record.get("@mode") == "delete" and self._note_deleted(record):
                    continue
                if self._kind == "commerce":
                    periods = _choose_periods(find_all(record, "PRODUCT_PRICE_DETAILS"), datetime.now(UTC).date())
                    record["PRODUCT_PRICE_DETAILS"] = periods
                elif self._is_price_update:
                    continue
                yield record | {"header": header}
        if not has_transaction:
            raise FeedError(f"The file has none of {', '.join(_TRANSACTIONS)}. Ask the supplier for the catalog.")

    @classmethod
    def read_sku(cls, record: Record) -> str | None:
        return find_text(record, "SUPPLIER_PID")

    @classmethod
    def _parse_product(cls, sku: str, record: Record) -> Product:
        details, order = _find_one(record, "PRODUCT_DETAILS"), _find_one(record, "PRODUCT_ORDER_DETAILS")
        language = find_text(record, "header/language")
        names = find_all(details, "DESCRIPTION_SHORT")
        names.sort(key=lambda name: (find_text(name, "@lang") or language or "").lower() != language)
        barcodes = [
            get_text(key)
            for key in find_all(details, "INTERNATIONAL_PID")
            if (find_text(key, "@type") or "gtin").lower() in ("gtin", "ean", "upc")
        ]
        attributes = omit(record, _NOT_ATTRIBUTES)
        if find_factor(order, "PRICE_QUANTITY") not in (None, 1):
            attributes[_LOT] = f"a lot of {sku}"
        return Product(
            sku=sku,
            name=next(filter(None, map(get_text, names)), None),
            brand=find_text(details, "MANUFACTURER_NAME"),
            article=find_text(details, "MANUFACTURER_PID", "MANUFACTURER_AID"),
            barcode=find_text(details, "EAN") or next(filter(None, barcodes), None),
            unit=find_text(order, "ORDER_UNIT"),
            pack_size=find_factor(order, "NO_CU_PER_OU"),
            order_multiple=find_factor(order, "QUANTITY_INTERVAL"),
            attributes=attributes,
        )

    @classmethod
    def _parse_commerce(cls, sku: str, record: Record) -> list[Price]:
        header, order = _find_one(record, "header"), _find_one(record, "PRODUCT_ORDER_DETAILS")
        if record.get("lacks_price_quantity"):
            raise BadRecordError(
                "A price update does not say how many units a price buys, and the stored catalog does not show it "
                "to be one. Sweep a catalog that has the product, and then this file with --full. `ignore` must not "
                "name PRODUCT_ORDER_DETAILS or priced_as. If its PRICE_QUANTITY is not 1, ask the supplier for "
                "T_UPDATE_PRODUCTS or a whole catalog."
            )
        prices = [
            _parse_price(sku, price, order, header)
            for period in find_all(record, "PRODUCT_PRICE_DETAILS")
            for price in find_all(period, "PRODUCT_PRICE") + find_all(period, "ARTICLE_PRICE")
        ]
        usual_currency = parse_currency(find_text(header, "currency"))
        prices.sort(key=lambda pair: pair[0].currency != usual_currency)
        return apply_least_order(name_apart(prices), find_factor(order, "QUANTITY_MIN"))


def _read_header(catalog: Record) -> Record:
    languages = sorted(find_all(catalog, "LANGUAGE"), key=lambda language: not find_flag(language, "@default"))
    return {
        "language": (get_text(languages[0]) or "").lower() if languages else None,
        "currency": find_text(catalog, "CURRENCY"),
        "PRICE_FACTOR": find_text(catalog, "PRICE_FACTOR"),
    }


def _find_one(record: Record, name: str) -> Any:
    return next(iter(find_all(record, name)), None)


def _find_date(element: Any, name: str) -> date | None:
    """2005 has an element for each date, and 1.2 a `DATETIME` with a type."""
    stated = [
        find_text(moment, "DATE") for moment in find_all(element, "DATETIME") if find_text(moment, "@type") == name
    ]
    return read_day(find_text(element, name.upper()) or next(iter(stated), None))


def _choose_periods(periods: list[Any], today: date) -> list[Any]:
    """The lists of prices that are valid today. Failing those, the last to have ended, or else the first to start."""

    def measure_distance(period: Any) -> tuple[bool, int]:
        start, end = _find_date(period, "valid_start_date"), _find_date(period, "valid_end_date")
        if start and start > today:
            return True, (start - today).days
        return False, max((today - end).days, 0) if end else 0

    if len(periods) < 2:
        return periods
    nearest = min(map(measure_distance, periods))
    return [period for period in periods if measure_distance(period) == nearest]


def _parse_price(sku: str, price: Any, order: Any, header: Any) -> tuple[Price, Market]:
    price_type = find_text(price, "@price_type") or "base"
    currency = parse_currency(find_text(price, "PRICE_CURRENCY") or find_text(header, "currency"))
    order_unit = find_text(order, "ORDER_UNIT")
    unit = find_text(price, "PRICE_BASE/PRICE_UNIT") or order_unit
    amount = find_price(price, "PRICE_AMOUNT")
    if amount.number:
        if unit != order_unit or find_factor(_find_one(price, "PRICE_BASE"), "PRICE_UNIT_FACTOR") not in (None, 1):
            raise BadRecordError("PRICE_BASE gives the price in another unit than ORDER_UNIT, which is not supported.")
        factor = find_factor(price, "PRICE_FACTOR") or find_factor(header, "PRICE_FACTOR") or 1
        each = _ARITHMETIC.divide(
            _ARITHMETIC.multiply(amount.number, factor), find_factor(order, "PRICE_QUANTITY") or 1
        )
        amount = parse_quantity(each, "PRICE_AMOUNT")
    elif price_type == "on_request":
        amount = ParsedNumber(words="on request")
    territories = ",".join(
        sorted(filter(None, map(get_text, find_all(price, "TERRITORY") + find_all(price, "AREA_REFS/AREA_IDREF"))))
    )
    row = Price.read(
        sku,
        price_type,
        amount,
        currency,
        unit=order_unit,
        vat_included=_VAT_INCLUDED.get(price_type),
        vat_rate=_parse_vat_rate(price),
        min_quantity=find_factor(price, "LOWER_BOUND"),
        pack_size=find_factor(order, "NO_CU_PER_OU"),
        order_multiple=find_factor(order, "QUANTITY_INTERVAL"),
    )
    return row, (currency, territories)


def _parse_vat_rate(price: Any) -> Decimal | None:
    """`TAX` is a fraction, but version 1.01 and many later exports write a percentage. No rate is 100% or more."""
    details = [tax for tax in find_all(price, "TAX_DETAILS") if (find_text(tax, "TAX_TYPE") or "vat").lower() == "vat"]
    rate = find_quantity(details[0] if details else price, "TAX").number
    if rate is None or not 0 <= rate < 100:
        return None
    return rate * 100 if rate < 1 else rate
