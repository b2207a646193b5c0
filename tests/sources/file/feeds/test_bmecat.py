import pytest

from resources.errors import BadRecordError
from tests.support.feeds import parse_feed
from tests.support.files import declare_file, list_prices, sweep_both

HEADER = """<HEADER><CATALOG>
  <LANGUAGE>deu</LANGUAGE><LANGUAGE default="true">eng</LANGUAGE><CURRENCY>EUR</CURRENCY>
  <DATETIME type="generation_date"><DATE>2026-03-01</DATE></DATETIME>
</CATALOG></HEADER>"""
ORDER = """<ORDER_UNIT>PK</ORDER_UNIT><CONTENT_UNIT>C62</CONTENT_UNIT><NO_CU_PER_OU>6</NO_CU_PER_OU>
  <PRICE_QUANTITY>100</PRICE_QUANTITY><QUANTITY_INTERVAL>5</QUANTITY_INTERVAL>"""


def write(products, transaction="T_NEW_CATALOG"):
    return (
        f'<BMECAT xmlns="http://www.bmecat.org/bmecat/2005">{HEADER}<{transaction}>{products}</{transaction}></BMECAT>'
    )


def product(inside, order="", sku="007"):
    order = order and f"<PRODUCT_ORDER_DETAILS>{order}</PRODUCT_ORDER_DETAILS>"
    return f"<PRODUCT><SUPPLIER_PID>{sku}</SUPPLIER_PID>{order}{inside}</PRODUCT>"


def period(*prices, start="", end=""):
    dates = f"<VALID_START_DATE>{start}</VALID_START_DATE><VALID_END_DATE>{end}</VALID_END_DATE>"
    return f"<PRODUCT_PRICE_DETAILS>{dates}{''.join(prices)}</PRODUCT_PRICE_DETAILS>"


def price(amount, price_type="net_list", **more):
    inside = "".join(f"<{name.upper()}>{value}</{name.upper()}>" for name, value in more.items())
    return f'<PRODUCT_PRICE price_type="{price_type}"><PRICE_AMOUNT>{amount}</PRICE_AMOUNT>{inside}</PRODUCT_PRICE>'


def parse_prices(periods, order=""):
    return parse_feed("bmecat", "commerce", write(product(periods, order)))


@pytest.fixture(params=["2005", "1.2"])
def in_version(request):
    if request.param == "2005":
        return lambda content: content
    return lambda content: content.replace("PRODUCT", "ARTICLE").replace("R_PID", "R_AID")


def test_a_product_is_named_in_the_default_language(in_version):
    details = """<PRODUCT_DETAILS>
      <DESCRIPTION_SHORT lang="deu">Klemme</DESCRIPTION_SHORT><DESCRIPTION_SHORT lang="eng">Clamp</DESCRIPTION_SHORT>
      <INTERNATIONAL_PID type="other">x</INTERNATIONAL_PID><INTERNATIONAL_PID type="gtin">04001</INTERNATIONAL_PID>
      <MANUFACTURER_PID>042</MANUFACTURER_PID><MANUFACTURER_NAME>Ray</MANUFACTURER_NAME>
    </PRODUCT_DETAILS>"""

    parsed = parse_feed("bmecat", "catalog", in_version(write(product(details + period(price("42.17")), ORDER))))

    assert parsed.products("sku", "name", "brand", "article", "barcode", "unit", "pack_size", "order_multiple") == [
        ("007", "Clamp", "Ray", "042", "04001", "PK", "6", "5")
    ]
    assert "42.17" not in str(parsed.rows[0].attributes)
    assert not parsed.notes.has_only_changes


def test_an_amount_is_for_one_order_unit(in_version):
    prices = period(
        price("42.00", tax="0.19", lower_bound=1),
        price("42,00", tax="19", lower_bound=500, price_factor=",5"),
        price("50", "gros_list", tax_details="<TAX_TYPE>vat</TAX_TYPE><TAX>0.07</TAX>"),
        price("", "nrp"),
    )

    parsed = parse_feed("bmecat", "commerce", in_version(write(product(prices, ORDER))))

    assert parsed.prices("price_type", "amount", "min_quantity", "vat_included", "vat_rate") == [
        ("net_list", "0.42", "1", False, "19"),
        ("net_list", "0.21", "500", False, "19"),
        ("gros_list", "0.5", None, True, "7"),
        ("nrp", None, None, None, None),
    ]
    assert set(parsed.prices("currency", "unit", "pack_size", "order_multiple")) == {("EUR", "PK", "6", "5")}


def test_tiers_below_the_least_order_cannot_be_bought():
    tiers = period(price(3, lower_bound=1), price(2, lower_bound=10), price(1, lower_bound=100))

    parsed = parse_prices(tiers, "<QUANTITY_MIN>20</QUANTITY_MIN>")

    assert parsed.prices("amount", "min_quantity") == [("2", "20"), ("1", "100")]


def test_other_currencies_and_territories_are_other_types():
    prices = period(price(3, price_currency="CHF", territory="DE"), price(1, territory="DE"), price(2, territory="AT"))

    assert parse_prices(prices).prices("price_type", "amount") == [
        ("net_list", "1"),
        ("net_list/AT", "2"),
        ("net_list/CHF", "3"),
    ]


@pytest.mark.parametrize(
    ("years", "chosen"),
    [
        ([(2001, 2002), (2003, 2997), (2998, 2999)], "2003"),
        ([(2001, 2002), (2003, 2004), (2998, 2999)], "2003"),
        ([(2998, 2999), (2996, 2997)], "2996"),
    ],
)
def test_prices_are_todays_or_else_the_nearest(years, chosen):
    periods = "".join(period(price(start), start=f"{start}-01-01", end=f"{end}-12-31") for start, end in years)

    assert parse_prices(periods).prices("amount") == [(chosen,)]


def test_a_price_in_another_unit_is_quarantined():
    with pytest.raises(BadRecordError, match="another unit"):
        parse_prices(period(price(1, price_base="<PRICE_UNIT>KGM</PRICE_UNIT>")), ORDER)


def test_an_update_deletes_only_what_it_says():
    products = product("", sku="gone").replace("<PRODUCT>", '<PRODUCT mode="delete">') + product("", sku="new")

    parsed = parse_feed("bmecat", "catalog", write(products, "T_UPDATE_PRODUCTS"))

    assert (parsed.notes.has_only_changes, parsed.notes.deleted_skus) == (True, ["gone"])
    assert parsed.products("sku") == [("new",)]


BY_THE_PACK = ORDER.replace("<PRICE_QUANTITY>100</PRICE_QUANTITY>", "<QUANTITY_MIN>10</QUANTITY_MIN>")


def sweep(project, content, **options):
    declare_file(project, content, format="bmecat", url="feed.xml", catalog=None, commerce=None)
    return sweep_both(project, **options)


def write_update(amount, sku="007"):
    return write(product(period(price(amount)), sku=sku), "T_UPDATE_PRICES")


def test_a_price_update_changes_its_prices_and_nothing_else(project):
    catalog = write(product(period(price(4)), BY_THE_PACK) + product(period(price(9)), sku="008"))
    terms = "SELECT sku, unit, pack_size, order_multiple, min_quantity FROM price_breaks ORDER BY sku"
    sweep(project, catalog)
    products = project.sql("SELECT sku, unit, attributes, is_active, changed_at FROM products ORDER BY sku")

    for amount in (5, 6):  # Twice, as a row may be closed only at its second absence.
        sweep(project, write_update(amount), full=True)
        assert list_prices(project) == {"007": str(amount), "008": "9"}

    assert project.sql(terms) == [("007", "PK", 6, 5, 10), ("008", None, None, None, None)]
    assert project.sql("SELECT sku, unit, attributes, is_active, changed_at FROM products ORDER BY sku") == products
    assert project.sql("SELECT sku FROM quarantine") == []
    sweep(project, catalog)
    assert list_prices(project) == {"007": "4", "008": "9"}


@pytest.mark.parametrize(
    ("earlier", "prices"),
    [
        (write(product(period(price(4)), sku="008")), {"008": "4"}),
        (write_update(4), {}),
    ],
    ids=["not in the catalog", "no catalog"],
)
def test_a_price_update_that_may_be_for_many_units_is_quarantined(project, earlier, prices):
    sweep(project, earlier)
    sweep(project, write_update(5))

    assert list_prices(project) == prices
    assert project.column("SELECT DISTINCT sku FROM quarantine WHERE reason LIKE '%how many units%'") == ["007"]


def test_a_price_update_is_for_as_many_units_as_the_last_catalog_said(project):
    for lot, amounts in [(100, (400, 410, 420)), (10, (43, 44))]:
        sweep(project, write(product(period(price(amounts[0])), ORDER.replace(">100<", f">{lot}<"))))
        for amount in amounts[1:]:
            sweep(project, write_update(amount))
    assert project.column("SELECT amount * 10 FROM price_history ORDER BY valid_from") == [40, 41, 42, 43, 44]


@pytest.mark.parametrize("ignored", ["priced_as", "PRODUCT_ORDER_DETAILS.ORDER_UNIT"])
def test_a_price_update_does_not_trust_a_catalog_whose_terms_are_ignored(project, ignored):
    for content in (write(product(period(price(400)), ORDER)), write_update(410)):
        declare_file(project, content, format="bmecat", url="feed.xml", catalog={"ignore": [ignored]}, commerce=None)
        sweep_both(project)

    assert list_prices(project) == {"007": "4"}


@pytest.mark.slow
def test_sweep_command_with_full_ends_on_a_file_of_changes(project):
    sweep(project, write(product(period(price(4)))))
    declare_file(project, write_update(5), format="bmecat", url="feed.xml", catalog=None, commerce=None)

    assert project.run("sweep", "acme", "--full").returncode == 0
    assert project.column("SELECT count(*) FROM sweeps WHERE kind = 'commerce'") == [2]


def test_the_same_update_follows_the_catalog_that_is_stored_now(project):
    (project.folder / "prices.xml").write_text(write_update(5))
    settings = {"format": "bmecat", "url": "feed.xml", "catalog": None, "commerce": {"url": "prices.xml"}}
    for order, stored in [(ORDER, []), (BY_THE_PACK, [(5, 6)]), (BY_THE_PACK.replace(">6<", ">8<"), [(5, 8)])]:
        declare_file(project, write(product("", order)), **settings)
        project.sweep(), project.sweep("commerce", full=True)
        assert project.sql("SELECT amount, pack_size FROM price_breaks") == stored


def test_an_unchanged_product_follows_a_changed_header(project):
    catalog = write(product(period(price(4))))
    for currency in ("EUR", "CHF"):
        sweep(project, catalog.replace("EUR", currency))
        assert project.column("SELECT currency FROM prices") == [currency]
