from decimal import Decimal

import pytest

from tests.support.shops import list_cheapest, open_shop, refresh, stock_shop

GOOD = {"brand": "IEK", "article": "MVA20"}
TYPED = {"sku": "art", "price": "amount", "price_type": "type"}


def offer(project, name, price, unit="шт", pack=None, stock=None, **commerce):
    stock_shop(project, name, GOOD | {"price": price, "unit": unit, "pack": pack, "stock": stock}, **commerce)


def offer_types(project, name, prices, **commerce):
    entries = [{"type": price_type, "amount": amount} for price_type, amount in prices.items()]
    stock_shop(project, name, GOOD | {"prices": entries}, price_records="prices", fields=TYPED, **commerce)


def list_reasons(project):
    return set(project.column("SELECT not_compared FROM offers"))


def list_unit_prices(project):
    return project.column("SELECT unit_price FROM offers ORDER BY source")


def test_nobody_is_cheapest_beside_a_rival_with_no_unit(project):
    offer(project, "a", 100), offer(project, "b", 120)
    assert (list_cheapest(project), list_reasons(project)) == (["a0"], {None})
    offer(project, "c", 60, unit=None)
    assert (list_cheapest(project), list_reasons(project)) == ([], {"c/c0: its price has no unit."})


def test_packs_are_compared_only_by_their_size(project):
    offer(project, "a", 50, "уп"), offer(project, "b", 400, "уп")
    assert list_cheapest(project) == []
    assert list_reasons(project) == {'a/a0: it is not known how much one "уп" holds (pack_size).'}
    offer(project, "a", 50, "уп", 10)
    assert list_cheapest(project) == []
    offer(project, "b", 400, "упак.", 100)
    assert (list_cheapest(project), list_unit_prices(project)) == (["b0"], [5, 4])


def test_spellings_of_a_unit_and_a_currency_are_compared(project):
    offer(project, "a", 80, "м"), offer(project, "b", 60000, "км", currency="руб")
    assert project.sql("SELECT sku, unit_price, base_unit, unit_currency FROM offers WHERE is_cheapest") == [
        ("b0", 60, "metre", "RUB")
    ]
    offer(project, "a", 80, "шт")
    assert list_reasons(project) == {"The offers are in different units: metre, piece."}
    offer(project, "b", 90, "796", currency="RUR")
    assert list_cheapest(project) == ["a0"]


def test_what_one_unit_holds(project):
    expected = {
        # The price's unit and pack size, then the product's.
        ("C62", None, None, None): ["piece", 1],
        ("ШТ.", None, "уп", 10): ["piece", 1],
        (None, None, "тыс. шт", None): ["piece", 1000],
        ("006", None, None, None): ["metre", 1],
        ("пог. м", None, None, None): ["metre", 1],
        ("008", 1, None, None): ["metre", 1000],
        ("км", 1000, None, None): ["metre", 1000],
        ("км", 5, None, None): None,
        ("TNE", None, None, None): ["kilogram", 1000],
        ("м²", None, None, None): ["square metre", 1],
        ("778", None, "упак", 20): ["piece", 20],
        ("бухта", 100, "м", None): ["metre", 100],
        ("бухта", None, "бухта", None): None,
        ("кор", 12, "уп", 10): None,
        ("кор", None, "уп", 10): None,
        (None, 10, None, None): ["piece", 10],
    }
    statement = "SELECT measure_unit(:a, CAST(:b AS numeric), :c, CAST(:d AS numeric))"
    assert {case: project.column(statement, **dict(zip("abcd", case, strict=True)))[0] for case in expected} == expected


def test_vat_is_added_only_at_a_rate_that_was_given(project):
    offer(project, "a", 100, vat_included=False), offer(project, "b", 115)
    assert (list_cheapest(project), list_unit_prices(project)) == ([], [None, 115])
    assert list_reasons(project) == {"a/a0: its price is without VAT, and no vat_rate is given."}
    refresh(project, vat_rate=22)
    assert (list_cheapest(project), list_unit_prices(project)) == (["b0"], [122, 115])
    offer(project, "a", 100, vat_included=False, settings={"vat_rate": 10})
    assert (list_cheapest(project), list_unit_prices(project)) == (["a0"], [110, 115])
    fields = {"sku": "art", "price": "price", "vat_rate": {"value": "20%"}}
    offer(project, "a", 100, vat_included=False, settings={"vat_rate": 10}, fields=fields)
    assert (list_cheapest(project), list_unit_prices(project)) == (["a0"], [110, 115])
    offer(project, "a", 100, vat_included=False, fields=fields)
    assert (list_cheapest(project), list_unit_prices(project)) == (["b0"], [120, 115])


@pytest.mark.parametrize(("price", "cheapest"), [(99, []), (101, ["a0"])])
def test_rival_of_unknown_vat_matters_only_if_it_may_be_cheaper(project, price, cheapest):
    project.configure(offers={"vat_rate": 22})
    offer(project, "a", 100), offer(project, "b", price, vat_included=None)
    assert (list_cheapest(project), list_unit_prices(project)) == (cheapest, [100, None])


def test_rate_that_would_apply_to_all_alike_is_not_needed(project):
    project.configure(offers={"currency": "RUB"})
    for name, price in (("a", 10), ("b", 9)):
        offer(project, name, price, currency="EUR", vat_included=False)
    assert (list_cheapest(project), list_unit_prices(project)) == (["b0"], [None, None])


def test_currencies_are_compared_only_at_a_rate_that_was_given(project):
    offer(project, "a", 100), offer(project, "b", 1, currency="EUR")
    assert list_reasons(project) == {"No exchange rate is given between the currencies: EUR, RUB."}
    refresh(project, currency="rub", exchange_rates={"eur": 98.5})
    assert (list_cheapest(project), list_unit_prices(project)) == (["b0"], [100, Decimal("98.5")])


def test_cheapest_may_be_out_of_stock_and_says_so(project):
    offer(project, "a", 900, stock=0), offer(project, "b", 950, stock=40)
    assert project.sql("SELECT is_cheapest, in_stock, quantity_min FROM offers ORDER BY sku") == [
        (True, False, 0),
        (False, True, 40),
    ]


def test_words_for_stock(project):
    expected = {
        ">100": (True, 100),
        "> 1 000 шт.": (True, 1000),
        "Более 10": (True, 10),
        "50+": (True, 50),
        "10-50": (True, 10),
        "Много": (True, None),
        "В наличии": (True, None),
        "in_stock": (True, None),
        "Нет в наличии": (False, None),
        "out_of_stock": (False, None),
        "3-5 дней": (None, None),
        "2027-01": (None, None),
        "<10": (None, None),
        "-4": (False, 0),
    }
    stock_shop(project, "a", *({"art": words, "stock": words} for words in expected))
    assert {row[0]: row[1:] for row in project.sql("SELECT sku, in_stock, quantity_min FROM offers")} == expected


def test_stock_is_also_given_in_base_units(project):
    offer(project, "a", 50, "уп", 10, stock=">3"), offer(project, "b", 50, "км", stock=2)
    assert project.column("SELECT base_quantity_min FROM offers ORDER BY sku") == [30, 2000]


def test_source_that_left_the_config_does_not_compete(project):
    offer(project, "alpha", 90), offer(project, "beta", 100)
    del project.sources["alpha"]
    offer(project, "gamma", 110)
    assert project.sql("SELECT source, is_cheapest, suppliers, not_compared FROM offers ORDER BY source") == [
        ("alpha", None, 2, "Its source or credential has left the config."),
        ("beta", True, 2, None),
        ("gamma", False, 2, None),
    ]


@pytest.mark.parametrize("price_type", ["nrp", "Розничная", "old", "РРЦ", "Цена РОЗНИЦА", "base/CHF"])
def test_price_that_is_not_for_buying_gives_way_to_one_that_is(project, price_type):
    offer_types(project, "a", {price_type: 50, "base": 120}), offer(project, "b", 100)
    assert project.sql("SELECT amount, is_cheapest FROM offers ORDER BY sku") == [(120, False), (100, True)]


@pytest.mark.parametrize(("price", "cheapest"), [(50, []), (150, ["b0"])])
def test_advice_alone_never_wins(project, price, cheapest):
    offer_types(project, "a", {"nrp": price}), offer(project, "b", 100)
    assert list_cheapest(project) == cheapest
    assert 'a/a0: "nrp" is no purchase price.' in list_reasons(project)


def test_product_with_and_without_vat_competes_once(project):
    open_shop(
        project,
        "a",
        GOOD | {"net": 100, "gross": 122},
        fields={"sku": "art", "price": {"personal": "net", "personal_with_vat": "gross"}},
    )
    project.sql("UPDATE price_row SET vat_included = false WHERE price_type = 'personal'")
    offer(project, "b", 125)
    assert project.sql("SELECT amount, is_cheapest FROM offers ORDER BY amount") == [
        (100, None),
        (122, True),
        (125, False),
    ]


def test_offer_is_for_the_smallest_order_and_each_break_has_its_unit_price(project):
    tiers = [{"from": 1, "amount": 1000}, {"from": 10, "amount": 800}]
    fields = {"sku": "art", "price": "amount", "min_quantity": "from", "price_per": {"value": 100}}
    stock_shop(project, "a", GOOD | {"tiers": tiers}, price_records="tiers", fields=fields)
    assert list_unit_prices(project) == [10]
    assert project.sql("SELECT min_quantity, unit_price FROM unit_prices ORDER BY 1") == [(1, 10), (10, 8)]
