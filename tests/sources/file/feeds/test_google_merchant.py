import pytest

from resources.errors import BadRecordError
from tests.support.feeds import parse_feed


def parse(kind, inside):
    return parse_feed(
        "google_merchant",
        kind,
        f"""<rss xmlns:g="http://base.google.com/ns/1.0"><channel><title>Shop</title>
          <lastBuildDate>Sun, 01 Mar 2026 09:30:00 +0100</lastBuildDate>
          <item><g:id>lamp</g:id><g:shipping><g:price>4.99 EUR</g:price></g:shipping>{inside}</item>
        </channel></rss>""",
    )


def test_a_product_has_neither_price_nor_stock():
    parsed = parse(
        "catalog",
        """<title>Lamp</title><g:title>Lamp</g:title><g:brand>Ray</g:brand><g:mpn>042</g:mpn><g:gtin>04601</g:gtin>
        <g:item_group_id>lamps</g:item_group_id><g:price>1 EUR</g:price><g:availability>in_stock</g:availability>""",
    )

    assert parsed.products("sku", "name", "brand", "article", "barcode", "attributes") == [
        ("lamp", "Lamp", "Ray", "042", "04601", {"item_group_id": "lamps"})
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("24.99 EUR", ("24.99", "EUR")),
        ("24,99EUR", ("24.99", "EUR")),
        ("USD 1,299.00", ("1299", "USD")),
        ("1\u00a0299 RUR", ("1299", "RUB")),
        ("15", ("15", None)),
        ("0.00 EUR", (None, "EUR")),
        ("", (None, None)),
    ],
)
def test_the_price_is_the_items_own(text, expected):
    assert parse("commerce", f"<g:price>{text}</g:price>").prices("amount", "currency") == [expected]


@pytest.mark.parametrize("text", ["1,299 USD", "10 EUR - 20 EUR", "-1 EUR"])
def test_a_doubtful_price_is_quarantined(text):
    with pytest.raises(BadRecordError):
        parse("commerce", f"<g:price>{text}</g:price>")


@pytest.mark.parametrize(
    ("period", "is_on"),
    [
        ("", True),
        ("2001-01-01T00:00+0100/2999-01-01T00:00+0100", True),
        ("2001-01-01/2002-01-01", False),
        ("2998-01-01/2999-01-01", False),
        ("soon", False),
    ],
)
def test_a_sale_counts_only_while_it_is_on(period, is_on):
    parsed = parse(
        "commerce",
        f"""<g:price>10 EUR</g:price><g:sale_price>8 EUR</g:sale_price>
        <g:sale_price_effective_date>{period}</g:sale_price_effective_date>""",
    )

    assert parsed.prices("price_type", "amount") == [("base", "10"), *[("sale", "8")] * is_on]


def test_an_atom_entry_is_keyed_by_googles_id():
    parsed = parse_feed(
        "google_merchant",
        "commerce",
        """<feed xmlns="http://www.w3.org/2005/Atom"><updated>2026-03-01T09:30:00Z</updated><entry>
          <id>tag:shop.example,2026:1</id><g:id>lamp</g:id><g:availability>Out of stock</g:availability>
        </entry></feed>""",
    )

    assert parsed.stock("sku", "quantity", "quantity_text") == [("lamp", None, "out_of_stock")]
