import pytest

from resources.errors import BadRecordError
from tests.support.feeds import parse_feed


def parse(kind, inside, attributes=""):
    return parse_feed(
        "yml",
        kind,
        f"""<yml_catalog date="2026-03-01 09:30"><shop>
          <currencies><currency id="USD" rate="90"/><currency id="RUR" rate="1"/></currencies>
          <categories>
            <category id="2" parentId="1">Лампы</category><category id="1" parentId="1">Свет</category>
          </categories>
          <offers><offer id="007" {attributes}>{inside}</offer></offers>
        </shop></yml_catalog>""",
    )


def test_a_product_has_its_category_and_neither_price_nor_stock():
    parsed = parse(
        "catalog",
        """<name>Лампа</name><vendor>Луч</vendor><vendorCode>0042</vendorCode><categoryId>2</categoryId>
        <barcode>4601</barcode><barcode>4602</barcode><param name="Цоколь">E27</param><step-quantity>5</step-quantity>
        <country_of_origin>Китай</country_of_origin><price>1</price><oldprice>2</oldprice><price_opt>1</price_opt>
        <count>3</count><currencyId>RUR</currencyId>""",
        'available="true"',
    )

    assert parsed.products("sku", "name", "brand", "article", "barcode", "order_multiple") == [
        ("007", "Лампа", "Луч", "0042", "4601", "5")
    ]
    assert parsed.rows[0].attributes == {
        "categoryId": "2",
        "category_path": ["Свет", "Лампы"],
        "barcode": ["4601", "4602"],
        "param": [{"@name": "Цоколь", "#text": "E27"}],
        "country_of_origin": "Китай",
    }
    assert not parsed.notes.has_only_changes


@pytest.mark.parametrize(
    ("model", "name"), [("A60", "Лампа Луч A60"), ("ЛУЧ A60", "Лампа ЛУЧ A60"), ("Луч\xa0A60", "Лампа Луч\xa0A60")]
)
def test_a_name_is_built_from_its_parts_without_repeating_them(model, name):
    parsed = parse("catalog", f"<typePrefix>Лампа</typePrefix><vendor>Луч</vendor><model>{model}</model>")

    assert parsed.products("name") == [(name,)]


@pytest.mark.parametrize(
    ("inside", "prices"),
    [
        ("<price>10.50</price>", [("base", "10.5", "RUB", None)]),
        ("<price>1 200,500</price><currencyId>usd</currencyId>", [("base", "1200.5", "USD", None)]),
        ("<price>0</price><oldprice>12</oldprice>", [("base", None, "RUB", None)]),
        ("<price>10</price><oldprice>9</oldprice>", [("base", "10", "RUB", None)]),
        ("<price>10</price><oldprice>12</oldprice>", [("base", "10", "RUB", None), ("old", "12", "RUB", None)]),
        (
            "<price>10</price><min-quantity>4</min-quantity>"
            "<prices><price><value>9</value><quantity>50</quantity></price></prices>",
            [("base", "10", "RUB", "4"), ("base", "9", "RUB", "50")],
        ),
    ],
)
def test_prices(inside, prices):
    assert parse("commerce", inside).prices("price_type", "amount", "currency", "min_quantity") == prices


def test_a_starting_price_says_so():
    assert parse("commerce", '<price from="true">10</price>').prices("amount", "amount_text") == [("10", "from 10")]


@pytest.mark.parametrize(
    ("vat", "expected"),
    [("VAT_20", ("20", True)), ("VAT_10_110", ("10", True)), ("NO_VAT", ("0", True)), ("7", (None, None))],
)
def test_vat(vat, expected):
    assert parse("commerce", f"<price>1</price><vat>{vat}</vat>").prices("vat_rate", "vat_included") == [expected]


@pytest.mark.parametrize(
    ("inside", "attributes", "stock"),
    [
        ("", "", []),
        ("", 'available="true"', [("", None, "in_stock")]),
        ("<count/>", 'available="false"', [("", None, "out_of_stock")]),
        ("<count>0</count>", 'available="true"', [("", "0", None)]),
        ("<stock_quantity>&gt;10</stock_quantity>", "", [("", None, ">10")]),
        (
            '<count>5</count><outlets><outlet id="1" instock="2"/><outlet id="2" instock="3"/></outlets>',
            "",
            [("1", "2", None), ("2", "3", None)],
        ),
    ],
)
def test_stock(inside, attributes, stock):
    assert parse("commerce", inside, attributes).stock("warehouse", "quantity", "quantity_text") == stock


@pytest.mark.parametrize(
    ("inside", "reason"),
    [
        ("<price>1</price><price>2</price>", "more than once"),
        ("<price><retail>1</retail></price>", "holds elements"),
        ("<price>-1</price>", "negative"),
        ("<price>1</price><step-quantity>box</step-quantity>", "not a positive number"),
    ],
)
def test_a_doubtful_offer_is_quarantined(inside, reason):
    with pytest.raises(BadRecordError, match=reason):
        parse("commerce", inside)
