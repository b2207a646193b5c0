"""YML, the XML of Yandex Market, with the stock and wholesale elements that other marketplaces have added to it."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any

from resources.formats.xml import Fragment, as_list, parse_elements
from resources.sources.deferred import DeferredRecord
from resources.sources.file.feeds.feed import (
    Feed,
    FeedError,
    apply_least_order,
    find_all,
    find_factor,
    find_flag,
    find_money,
    find_quantity,
    find_text,
    get_text,
    name_apart,
)
from resources.sources.rows import Price, Product, Record, RowRules, Stock, Terms
from resources.sources.values import ParsedNumber, parse_currency, parse_identifier

_LISTS = (("offers", "offer"), ("categories", "category"), ("currencies", "currency"))
_PATHS = frozenset((*parent, *path) for parent in (("yml_catalog", "shop"), ("yml_catalog",)) for path in _LISTS)
_UNREAD_LISTS = ("promos", "gifts")
_MAX_CATEGORY_DEPTH = 20

_QUANTITIES = ("count", "quantity_in_stock", "stock_quantity", "quantity", "stock", "amount")
_WITHDRAWALS = ("disabled", "archived", "@disabled", "@archived")
_UNITS = ("unit", "measure_unit", "measure")
_MAPPED = {"@id", "name", "vendor", "vendorCode", "step-quantity", *_UNITS}
_COMMERCE = re.compile(
    r"price|stock|quantity|available|currency|discount|outlets|ostatok|^(count|amount|qty|vat|@c?bid|@fee)$",
    re.IGNORECASE,
)
_CATEGORY = re.compile(rb"categoryId(?:>([\w.-]+)</categoryId>)?")
_VAT = re.compile(r"VAT_(\d\d?)(?:_1\d\d)?|(\d\d?) ?%", re.IGNORECASE | re.ASCII)


class YmlFeed(Feed):
    name = "yml"
    row_rules = RowRules(whole=(Price, Stock))
    serves_both_kinds = True

    def _read_records(self) -> Iterator[Record | DeferredRecord]:
        categories: dict[str, tuple[str | None, str | None]] = {}
        main_currency = None
        has_offers = False
        for found in self._cut_elements(_PATHS):
            if isinstance(found, Fragment) and found.path[-1] == "offer" and (key := _peek_category(found)) is not None:
                yield DeferredRecord(
                    self._name, found, _complete, (main_currency, key, _name_category(categories, key))
                )
                continue
            [(path, element)] = parse_elements([found])
            if len(path) == 1:
                self._note_date(element.get("@date"))
            elif path not in _PATHS:
                if path[-1] in _UNREAD_LISTS:
                    self._notes.skipped[f"list of {path[-1]}"] += 1
                has_offers = has_offers or path[-1] == "offers"
                if path[-2:-1] == ("offers",):
                    raise FeedError(f"The file lists <{path[-1][:100]}> in place of <offer>. Use `format: xml`.")
            elif path[-1] == "category":
                self._remember(categories, find_text(element, "@id"), (get_text(element), element.get("@parentId")))
            elif path[-1] == "currency":
                if re.fullmatch(r"1([.,]0*)?", element.get("@rate", "")):
                    main_currency = main_currency or element.get("@id")
            else:
                key = find_text(element, "categoryId")
                yield _complete(element, main_currency, key, _name_category(categories, key))
        if not has_offers:
            raise FeedError("The file has no <offers>. If its products are elsewhere, use `format: xml`.")

    @classmethod
    def read_sku(cls, record: Record) -> str | None:
        return find_text(record, "@id")

    @classmethod
    def _parse_product(cls, sku: str, record: Record) -> Product:
        attributes = {name: value for name, value in record.items() if _is_attribute(name)}
        for name in attributes.keys() & {"barcode", "param", "picture"}:
            attributes[name] = as_list(attributes[name])
        barcodes = find_text(record, "barcode")
        return Product(
            sku=sku,
            name=find_text(record, "name") or _build_name(record),
            brand=find_text(record, "vendor"),
            article=find_text(record, "vendorCode"),
            barcode=barcodes and barcodes.partition(",")[0].strip(),
            unit=find_text(record, *_UNITS),
            order_multiple=find_factor(record, "step-quantity"),
            attributes=attributes,
        )

    @classmethod
    def _parse_commerce(cls, sku: str, record: Record) -> Iterator[Price | Stock]:
        unit = find_text(record, *_UNITS)
        yield from _parse_prices(sku, record, unit)
        for warehouse, (quantity, words) in _read_stock(record).items():
            yield Stock(sku=sku, warehouse=warehouse, quantity=quantity, quantity_text=words, unit=unit)


@lru_cache(maxsize=1000)
def _is_attribute(name: str) -> bool:
    return name not in _MAPPED and not _COMMERCE.search(name)


def _complete(offer: Record, main_currency: str | None, category: str | None, names: list[str | None]) -> Record:
    offer["currencyId"] = find_text(offer, "currencyId", "currency") or main_currency
    if names and find_text(offer, "categoryId") == category:  # What was peeked at may be deeper, or mere text.
        offer["category_path"] = names
    return offer


def _peek_category(offer: Fragment) -> str | None:
    """The only id that can be its category's, or an empty text. None if only parsing can tell."""
    keys = _CATEGORY.findall(offer.content)
    return b"".join(keys).decode() if len(keys) < 2 and all(keys) else None


def _name_category(categories: dict[str, tuple[str | None, str | None]], key: str | None) -> list[str | None]:
    names: list[str | None] = []
    while key in categories and len(names) < _MAX_CATEGORY_DEPTH:
        name, parent = categories[key]
        names.insert(0, name)
        key = None if parent == key else parent
    return names


def _build_name(record: Record) -> str | None:
    """Type, vendor and model, without the parts that the model repeats."""
    model = find_text(record, "model", "title") or ""
    parts = [find_text(record, "typePrefix"), find_text(record, "vendor", "artist")]
    unsaid = [part for part in parts if part and _normalize_words(part) not in _normalize_words(model)]
    return " ".join([*unsaid, model]).strip() or None


def _normalize_words(text: str) -> str:
    """With one plain space around each."""
    return f" {' '.join(text.casefold().split())} "


def _parse_prices(sku: str, record: Record, unit: str | None) -> list[Price]:
    currency = parse_currency(find_text(record, "currencyId"))
    vat_rate = _parse_vat_rate(find_text(record, "vat") or "")
    is_from = find_flag(record, "price/@from")
    is_withdrawn = any(find_flag(record, name) for name in _WITHDRAWALS if name in record)
    doubt = "it is a “from” price" if is_from else None
    shared: dict[str, Any] = {
        "terms": Terms(is_on_sale=not is_withdrawn, doubt=doubt) if is_from or is_withdrawn else None,
        "unit": unit,
        "vat_rate": vat_rate,
        "vat_included": None if vat_rate is None else True,  # `vat` is the rate for the buyer's receipt.
        "order_multiple": find_factor(record, "step-quantity"),
    }
    current, currency = find_money(record, "price", currency)
    if current.number and is_from:
        current = ParsedNumber(current.number, f"from {current.number}")
    prices = [Price.read(sku, "base", current, currency, **shared)]
    for tier in find_all(record, "prices/price"):
        if least := find_factor(tier, "quantity"):
            prices.append(Price.read(sku, "base", *find_money(tier, "value", currency), min_quantity=least, **shared))
    # Only above the current price, so that it can never pass for the best offer.
    old, old_currency = find_money(record, "oldprice" if "oldprice" in record else "price_old", currency)
    if old.number and current.number and old.number > current.number and old_currency == currency:
        prices.append(Price.read(sku, "old", old, currency, **shared))
    if len(prices) > 1:
        prices = name_apart((price, ()) for price in prices)
    return apply_least_order(prices, find_factor(record, "min-quantity"))


def _parse_vat_rate(text: str) -> Decimal | None:
    """A bare number stays unknown: Yandex also numbers its rates, and 7 is 20%."""
    if text.upper() == "NO_VAT":
        return Decimal(0)
    match = _VAT.fullmatch(text)
    return Decimal(match[1] or match[2]) if match else None


def _read_stock(record: Record) -> dict[str, ParsedNumber]:
    """By outlet, or else in total, or else as a flag."""
    by_outlet = {
        parse_identifier(find_text(outlet, "@id", "@warehouse_name"), "The outlet's id"): find_quantity(
            outlet, "@instock"
        )
        for outlet in find_all(record, "outlets/outlet")
        if find_text(outlet, "@instock")
    }
    if by_outlet:
        return by_outlet
    for name in _QUANTITIES:
        if name in record and find_text(record, name):
            return {"": find_quantity(record, name)}
    is_available = find_flag(record, "@available", "available")
    return {} if is_available is None else {"": ParsedNumber(words="in_stock" if is_available else "out_of_stock")}
