"""Google Merchant Center's product feed, in RSS 2.0 or Atom."""

import re
from collections.abc import Iterator
from datetime import UTC

from msgspec.structs import replace

from resources.formats.dates import find_earliest
from resources.sources.file.feeds.feed import (
    Feed,
    FeedError,
    find_only_text,
    find_quantity,
    find_text,
    find_texts,
    get_text,
    is_within,
    read_period,
)
from resources.sources.rows import Price, Product, Record, RowRules, Stock, Terms
from resources.sources.values import BadValueError, parse_currency, parse_price

_ITEMS = {("rss", "channel", "item"), ("feed", "entry")}
_DATES = {("rss", "channel", "lastBuildDate"), ("rss", "channel", "pubDate"), ("feed", "updated")}

_ALWAYS = Terms()
_MAPPED = {"id", "title", "brand", "mpn", "gtin"}
_COMMERCE = re.compile(
    r"price|^availability|quantity|^(shipping|tax|installment|subscription_cost|cost_of_goods_sold|loyalty_program"
    r"|inventory|expiration_date|pubDate|updated)$"
)
_ATOM_ID = re.compile(r"https?://|tag:|urn:")
_CURRENCY = r"[A-Za-z]{3}|[€₽₴₸]|руб\.?|грн\.?"
_MONEY = re.compile(rf"(?:(?P<before>{_CURRENCY}) ?)?(?P<amount>-?\d[\d.,' ]*?) ?(?P<after>{_CURRENCY})?")
_COMMA_AND_THREE_DIGITS = re.compile(r"[1-9]\d{0,2},\d{3}")


class GoogleMerchantFeed(Feed):
    name = "google_merchant"
    row_rules = RowRules(whole=(Price, Stock))
    serves_both_kinds = True

    def _read_records(self) -> Iterator[Record]:
        has_list = has_products = has_news = False
        dates = {}
        for path, element in self._read_elements(_ITEMS | _DATES):
            has_list = has_list or path in (("rss", "channel"), ("feed",))
            if path in _ITEMS:
                has_products = has_products or "price" in element or "availability" in element
                has_news = not has_products
                if "sale_price" in element:
                    self._note_period(period := _read_sale_period(element))
                    if period.doubt or not is_within(period, self._clock.now):
                        del element["sale_price"]
                yield element
            elif path in _DATES:
                dates[path[-1]] = get_text(element)
        self._note_date(dates.get("lastBuildDate") or dates.get("pubDate") or dates.get("updated"))
        if not has_list or has_news:
            raise FeedError("The file is a feed, but not of products: no item has a price. Check the address.")

    @classmethod
    def read_sku(cls, record: Record) -> str | None:
        """An Atom entry may have its own `id`, an address, beside Google's."""
        return min(find_texts(record, "id"), key=lambda text: bool(_ATOM_ID.match(text)), default=None)

    @classmethod
    def _parse_product(cls, sku: str, record: Record) -> Product:
        return Product(
            sku=sku,
            name=find_text(record, "title"),
            brand=find_text(record, "brand"),
            article=find_text(record, "mpn"),
            barcode=find_text(record, "gtin"),
            attributes={
                name: value for name, value in record.items() if not (name in _MAPPED or _COMMERCE.search(name))
            },
        )

    @classmethod
    def _parse_commerce(cls, sku: str, record: Record) -> Iterator[Price | Stock]:
        listed = read_period(None, find_text(record, "expiration_date"), UTC)
        yield _parse_price(sku, "base", record, "price", listed)
        period = _read_sale_period(record)
        if listed.ends_at:
            period = replace(period, ends_at=find_earliest(period.ends_at, listed.ends_at))
        if (sale := _parse_price(sku, "sale", record, "sale_price", period)).amount:
            yield sale
        quantity, words = find_quantity(record, "quantity")
        availability = find_text(record, "availability")
        if availability:
            words = "_".join(availability.lower().split())
        if words or quantity is not None:
            yield Stock(sku=sku, quantity=quantity, quantity_text=words if quantity is None else None)


def _read_sale_period(record: Record) -> Terms:
    """Google takes a time with no zone for UTC."""
    start, _, end = (find_text(record, "sale_price_effective_date") or "").partition("/")
    return read_period(start.strip(), end.strip(), UTC)


def _parse_price(sku: str, price_type: str, record: Record, field: str, period: Terms) -> Price:
    amount, currency = " ".join((find_only_text(record, field) or "").split()), None
    if money := _MONEY.fullmatch(amount):
        amount, currency = money["amount"], money["after"] or money["before"]
    if _COMMA_AND_THREE_DIGITS.fullmatch(amount):
        problem = "is ambiguous: the comma may mark decimals or thousands. Ask the supplier for a decimal point."
        raise BadValueError(field, amount, problem)
    return Price.read(
        sku,
        price_type,
        parse_price(amount, field),
        parse_currency(currency),
        terms=None if period == _ALWAYS else period,
    )
