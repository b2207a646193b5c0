"""BMEcat 1.2 and 2005. The first says ARTICLE and AID where the second says PRODUCT and PID, and files mix them."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Context, Decimal
from itertools import islice
from typing import Any

import msgspec

from resources.errors import BadRecordError
from resources.sources.file.feeds.feed import (
    MAX_HEADER_ENTRIES,
    OUTLINE_RECORDS,
    RECORDS_PER_LOOKUP,
    Feed,
    FeedError,
    Market,
    Outline,
    apply_least_order,
    find_all,
    find_factor,
    find_flag,
    find_money,
    find_quantity,
    find_text,
    get_text,
    load_terms,
    name_apart,
    read_period,
)
from resources.sources.rows import Price, Product, Record, RowRules, Terms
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
# UN/ECE codes. A ring of cable is priced by the metre that it holds, but a can of paint is one piece.
_COUNTED_CONTENTS = {"MMT", "CMT", "DMT", "MTR", "KMT", "MTK", "PR", "SET"}
_BULK_CONTENTS = {"MGM", "GRM", "KGM", "TNE", "MLT", "CLT", "DLT", "LTR", "HLT", "CMQ", "DMQ", "MTQ"}
_PIECES = {"C62", "H87", "PCE", "EA"}
_ARITHMETIC = Context(prec=60)


class BmecatFeed(Feed):
    name = "bmecat"
    row_rules = RowRules(whole=(Price,))
    attributes_read_back = (_LOT, "PRODUCT_ORDER_DETAILS")
    has_files_of_changes = True
    _is_price_update = False

    def _read_records(self) -> Iterator[Record]:
        records = self._read_products()
        for first in records:
            if self._is_price_update:
                yield from self._join_order_details([first, *islice(records, RECORDS_PER_LOOKUP)])
            else:
                self._note_lot(first)
                yield first

    @property
    def _lots(self) -> dict[str, str]:
        """By SKU, each PRICE_QUANTITY that is not 1."""
        return self._notes.declarations.setdefault("lots", {})

    def _note_lot(self, record: Record) -> None:
        sku, lot = self.read_sku(record) or "", find_text(record.get("PRODUCT_ORDER_DETAILS"), "PRICE_QUANTITY")
        self._lots.pop(sku, None)
        if lot and lot != "1" and len(self._lots) < MAX_HEADER_ENTRIES:
            self._lots[sku] = lot

    def _read_outline(self) -> Outline:
        skus = frozenset(self.read_sku(record) or "" for record in islice(self._read_products(), OUTLINE_RECORDS))
        return Outline(self._notes.has_only_changes, self._notes.stated_at, frozenset({"products", "prices"}), skus)

    def _join_order_details(self, updates: list[Record]) -> Iterator[Record]:
        """A price update does not say what its price buys: the unit, the pack or the least order. The catalog does.

        Stored products only mark a PRICE_QUANTITY, so a price for 100 pieces needs the one that their file declared.
        """
        skus = [self.read_sku(update) or "" for update in updates]
        stored = self._catalog.find_attributes(skus) if self._catalog else {}
        for sku, update in zip(skus, updates, strict=True):
            if "PRODUCT_ORDER_DETAILS" in update:
                yield update
            elif sku in stored and _LOT not in stored[sku]:
                yield update | {"PRODUCT_ORDER_DETAILS": stored[sku].get("PRODUCT_ORDER_DETAILS")}
            elif sku in stored and sku in self._lots:
                order = _find_one(stored[sku], "PRODUCT_ORDER_DETAILS") or {}
                yield update | {"PRODUCT_ORDER_DETAILS": order | {"PRICE_QUANTITY": self._lots[sku]}}
            else:
                yield update | {"lacks_price_quantity": True}

    def _read_products(self) -> Iterator[Record]:
        header: Record = {}
        has_transaction = False
        for path, element in self._read_elements({_HEADER, *_PRODUCTS}):
            if path == _HEADER:
                header = _read_header(element)
                self._note_date(_find_date(element, "generation_date"))
            elif len(path) == 2 and path[1] in _TRANSACTIONS:
                has_transaction = True
                self._notes.has_only_changes |= path[1] != "T_NEW_CATALOG"
                self._is_price_update = path[1] == "T_UPDATE_PRICES"
            elif path in _PRODUCTS:
                record = {_NAMES_IN_2005.get(name, name): value for name, value in element.items()}
                if record.get("@mode") == "delete" and self._note_deleted(record):
                    continue
                if not (self._keep_current_prices(record) if self._kind == "commerce" else self._wants_products):
                    continue
                yield record | {"header": header}
        if not has_transaction:
            raise FeedError(f"The file has none of {', '.join(_TRANSACTIONS)}. Ask the supplier for the catalog.")

    @property
    def _wants_products(self) -> bool:
        return not (self._is_price_update or self._clock.since)

    def _keep_current_prices(self, record: Record) -> bool:
        """Failing those, the last to have ended, or else the first to start. Returns whether the record is wanted."""
        lists, (now, timezone, since) = find_all(record, "PRODUCT_PRICE_DETAILS"), self._clock
        periods = [
            read_period(_find_date(prices, "valid_start_date"), _find_date(prices, "valid_end_date"), timezone)
            for prices in lists
        ]
        for period in periods:
            self._note_period(period)
        distances = [_measure_distance(period, now) for period in periods]
        record["PRODUCT_PRICE_DETAILS"] = [
            prices | {"terms": msgspec.to_builtins(period)}
            for prices, period, distance in zip(lists, periods, distances, strict=True)
            if distance == min(distances) and isinstance(prices, dict)
        ]
        return not since or any(since <= at <= now for p in periods for at in (p.starts_at, p.ends_at) if at)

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
        base_unit, pack_size = _read_contents(order)
        return Product(
            sku=sku,
            name=next(filter(None, map(get_text, names)), None),
            brand=find_text(details, "MANUFACTURER_NAME"),
            article=find_text(details, "MANUFACTURER_PID", "MANUFACTURER_AID"),
            barcode=find_text(details, "EAN") or next(filter(None, barcodes), None),
            unit=base_unit or find_text(order, "ORDER_UNIT"),
            pack_size=None if base_unit else pack_size,
            order_multiple=None if base_unit else find_factor(order, "QUANTITY_INTERVAL"),
            attributes=attributes,
        )

    @classmethod
    def _parse_commerce(cls, sku: str, record: Record) -> list[Price]:
        header, order = _find_one(record, "header"), _find_one(record, "PRODUCT_ORDER_DETAILS")
        if record.get("lacks_price_quantity"):
            raise BadRecordError(
                "A price update does not say how many units a price buys, and no catalog has told. Sweep one that has "
                "the product from the same `url`, and then this file with --full. `ignore` must not name "
                "PRODUCT_ORDER_DETAILS or priced_as."
            )
        prices = [
            _parse_price(sku, price, order, header, load_terms(period.get("terms")))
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


def _find_date(element: Any, name: str) -> str | None:
    """2005 has an element for each date, and 1.2 a `DATETIME` with a type."""
    for moment in find_all(element, "DATETIME"):
        if find_text(moment, "@type") == name and (day := find_text(moment, "DATE")):
            time, zone = find_text(moment, "TIME"), find_text(moment, "TIMEZONE") or ""
            return f"{day}T{time}{zone.removeprefix('GMT').removeprefix('UTC')}" if time else day
    return find_text(element, name.upper())


def _measure_distance(period: Terms, now: datetime) -> tuple[int, timedelta]:
    if period.starts_at and period.starts_at > now:
        return 2, period.starts_at - now
    return (1, now - period.ends_at) if period.ends_at and period.ends_at <= now else (0, timedelta())


def _read_contents(order: Any) -> tuple[str | None, Decimal | None]:
    """The unit in which an order unit's content is counted, if that is not the piece, and how many it holds."""
    unit, content = ((find_text(order, name) or "").upper() for name in ("ORDER_UNIT", "CONTENT_UNIT"))
    count = find_factor(order, "NO_CU_PER_OU")
    if count is None or content in ("", unit):
        return None, count
    if unit in _COUNTED_CONTENTS | _BULK_CONTENTS:  # It is a base unit itself.
        return None, None
    if content in _BULK_CONTENTS:
        return None, Decimal(1)
    return content if content in _COUNTED_CONTENTS and not (count == 1 and unit in _PIECES) else None, count


def _parse_price(sku: str, price: Any, order: Any, header: Any, terms: Terms | None) -> tuple[Price, Market]:
    price_type = find_text(price, "@price_type") or "base"
    currency = parse_currency(find_text(price, "PRICE_CURRENCY") or find_text(header, "currency"))
    order_unit = find_text(order, "ORDER_UNIT")
    unit = find_text(price, "PRICE_BASE/PRICE_UNIT") or order_unit
    amount, currency = find_money(price, "PRICE_AMOUNT", currency)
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
        terms=terms,
        pack_size=_read_contents(order)[1],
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
