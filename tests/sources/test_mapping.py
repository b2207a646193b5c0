from decimal import Decimal

import pytest

from ingestion_assets.sweeps.records import map_records
from resources.errors import BadRecordError, ConfigError
from resources.sources.mapper import CatalogMapper, CommerceMapper
from resources.sources.mapper_settings import CatalogFields, CommerceMappingSettings
from tests.support.changes import CURSOR


def build(fields, **block):
    return CommerceMapper(CommerceMappingSettings.model_validate({"fields": {"sku": "art"} | fields, **block}))


def parse(mapping, record):
    _, batch = map_records(mapping, [{"art": "A"} | record])
    if batch.errors:
        raise batch.errors[0]
    return batch.rows[0]


def test_every_field_reaches_the_views_and_none_the_attributes(project, supplier):
    catalog = {"sku": "art", "brand": "Производитель.Description", "unit": {"value": "м"}, "pack_size": "box"}
    commerce = {"sku": "art", "price": "value", "price_type": "type", "min_quantity": "from", "currency": "cur"}
    commerce |= {"price_per": {"value": 100}, "vat_rate": "tax.rate", "pack_size": "box", "order_multiple": "step"}
    project.declare(
        catalog={"fields": catalog | {"order_multiple": {"value": 2.5}}},
        commerce={"fields": commerce, "price_records": "prices[?value]", "decimal_separator": ","},
    )
    prices = [{"type": "опт", "value": "1 050,5", "from": 10, "cur": "usd"}, {"type": "опт", "value": 1200}]
    record = {"art": "A", "Производитель": {"Description": "IEK"}, "box": "50", "step": 5, "colour": "red"}
    supplier.serve([record | {"prices": prices, "tax": {"rate": "22%"}, "cur": "RUB"}])
    project.sweep(), project.sweep("commerce")

    assert project.sql("SELECT brand, unit, pack_size, order_multiple, attributes FROM products") == [
        ("IEK", "м", 50, Decimal("2.5"), {"colour": "red", "cur": "RUB"})
    ]
    assert project.sql(
        "SELECT price_type, min_quantity, amount, currency, vat_rate, pack_size, order_multiple "
        "FROM price_breaks ORDER BY 2"
    ) == [("опт", 10, Decimal("10.505"), "USD", 22, 50, 5), ("опт", None, 12, "RUB", 22, 50, 5)]


def test_functions_on_decimals_are_stored_exactly(project, supplier):
    project.declare(commerce={"fields": {"sku": "to_string(art)", "price": "min(offers[].p)"}})
    supplier.serve([{"art": 10001.0, "offers": [{"p": 10.5}, {"p": 9.5}]}])
    project.sweep("commerce")
    assert project.sql("SELECT sku, amount FROM prices") == [("10001", Decimal("9.5"))]


@pytest.mark.parametrize(
    ("label", "amount", "selected", "expected"),
    [
        ("id", "n", [{"id": "a", "n": 1}, {"id": "b", "n": 2}], {"a": 1, "b": 2}),
        ("id", "n", {"id": "a", "n": "1"}, {"a": 1}),
        ("id", "value", {"id": "a", "value": "1"}, {"a": 1}),
        ('"@id"', '"#text"', {"@id": "a", "#text": "1"}, {"a": 1}),
        ("key", "value", {"key": "a", "value": "1"}, {"a": 1}),
        ("key", "value", {"a": 1, "value": 2}, {"a": 1, "value": 2}),
        ("key", "value.n", {"a": {"n": 1}}, {"a": 1}),
        ("value.id", "value.n", {"x": {"id": "a", "n": 1}}, {"a": 1}),
        ({"value": "a"}, "@", "1", {"a": 1}),
        ("id", "n", None, {}),
    ],
)
def test_entries_are_a_list_a_lone_one_or_keyed(label, amount, selected, expected):
    stock = parse(build({"warehouse": label, "quantity": amount}, stock_records="x"), {"x": selected})
    prices = parse(build({"price_type": label, "price": amount}, price_records="x"), {"x": selected})
    assert {row.warehouse: row.quantity for row in stock} == expected
    assert {row.price_type: row.amount for row in prices} == expected


def test_price_named_value_is_not_a_constant():
    (named,) = parse(build({"price": {"value": "cost"}}), {"cost": 3})
    (constant,) = parse(build({"price": {"value": "1.250"}}, decimal_separator=","), {})
    assert [(row.price_type, row.amount) for row in (named, constant)] == [("value", 3), ("base", Decimal("1.25"))]


@pytest.mark.parametrize(
    ("price", "per", "expected"),
    [
        ("12345678901234567890.1234567891", 100, "123456789012345678.901234567891"),
        (100, 3, "33.333333333333333333"),
        (5, None, "5"),
    ],
)
def test_price_per_divides_exactly(price, per, expected):
    (row,) = parse(build({"price": "p", "price_per": "per"}), {"p": price, "per": per})
    assert row.amount == Decimal(expected)


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [("pack_size", 0, None), ("pack_size", "—", None), ("vat_rate", "Без НДС", 0), ("vat_rate", "20 %", 20)],
)
def test_spellings_of_a_detail(field, value, expected):
    (row,) = parse(build({"price": "p", field: "x"}), {"p": 1, "x": value})
    assert getattr(row, field) == expected


@pytest.mark.parametrize(
    ("field", "value"),
    [("price_per", 0), ("min_quantity", "от 10"), ("pack_size", -1), ("vat_rate", "0.2"), ("price_type", None)],
)
def test_detail_that_cannot_be_read_is_refused(field, value):
    with pytest.raises(BadRecordError, match=field):
        list(parse(build({"price": "p", field: "x"}), {"p": 1, "x": value}))


@pytest.mark.parametrize(
    ("fields", "block", "message"),
    [
        ({"price": "p", "warehouse": "w"}, {}, "`warehouse` but no `quantity`"),
        ({"quantity": "q", "vat_rate": "v"}, {}, "`vat_rate` but no `price`"),
        ({"price": {"a": "a"}, "price_type": "t"}, {}, "Keep one of the two"),
        ({"quantity": "q"}, {"price_records": "x"}, "needs `price`"),
        ({"price": "p"}, {"duplicates": "sum"}, "needs `quantity`"),
        ({"quantity": "q"}, {"duplicates": "sum", "cursor": CURSOR}, "lists only changes"),
        ({"price": "p", "price_per": {"value": 0}}, {}, "price_per has a `value` that it cannot take"),
        ({"price": "p", "unit": {"valu": "m"}}, {}, "Did you mean `value`"),
        ({"price": "p", "unit": "a["}, {}, "unit is not a JMESPath expression"),
        ({"price": "p", "unit": "a" + "|a" * 5000}, {}, "unit is not a JMESPath expression"),
    ],
)
def test_key_that_cannot_take_effect_is_refused(project, fields, block, message):
    project.declare(commerce={"fields": {"sku": "art"} | fields, **block})
    with pytest.raises(ConfigError, match=message):
        project.config.get_source("acme")


def test_expressions_that_match_nothing_are_named():
    fields = {"price": {"net": "net", "gross": "gros"}, "unit": {"value": "m"}, "quantity": "n", "warehouse": "id"}
    commerce = build(fields | {"currency": "cur"}, price_records="prices", stock_records="stok")
    catalog = CatalogMapper(CatalogFields(sku="art", name="titel", brand="min(art)"))
    sample = [None, {"art": "A"}, {"art": "B", "cur": "RUB", "prices": [{"net": 0, "gross": 1}]}]
    named = [line.partition(":")[0] for mapping in (commerce, catalog) for line in mapping.review(sample)]
    assert named == ["stock_records", "fields.price.gross", "fields.name", "fields.brand"]
    assert commerce.review([]) == []
    assert "no effect" in build({"quantity": "n"}, currency="RUB").review([])[0]


def test_what_commerce_reads_is_spelt_as_it_was_released():
    prices = CommerceMappingSettings(fields={"sku": "a", "price": "min(p)", "currency": "c"})
    stock = CommerceMappingSettings(fields={"sku": "a", "quantity": "q", "warehouse": "w"}, stock_records="s")
    assert (prices.list_read_expressions(), stock.list_read_expressions()) == (["min(p)", None], ["s"])
