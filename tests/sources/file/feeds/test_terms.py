"""When a feed's price holds, what it buys, and how old the feed is."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from resources.sources.file import connector
from tests.sources.file.feeds.test_bmecat import period, price, product, write, write_update
from tests.support import exchange
from tests.support.exchange import declare_export, put
from tests.support.files import list_prices

TURN = period(price(40), end="2020-12-31") + period(price(400), start="2021-01-01")


@pytest.fixture
def sweep_at(project, monkeypatch):
    def sweep(moment):
        class Stopped(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.fromisoformat(moment)

        with monkeypatch.context() as patch:
            patch.setattr(connector, "datetime", Stopped)
            return project.sweep("commerce")

    return sweep


def declare(project, format, content, **settings):
    declare_export(project, "feed.xml", {"feed.xml": content}, format=format, **settings)


def write_yml(inside, date=""):
    return f'<yml_catalog date="{date}"><shop><offers><offer id="1">{inside}</offer></offers></shop></yml_catalog>'


def write_rss(inside, head=""):
    return f"<rss><channel>{head}<item><id>1</id><price>10 EUR</price>{inside}</item></channel></rss>"


def test_dated_price_takes_effect_at_the_configs_midnight_though_the_file_is_unchanged(project, sweep_at):
    project.configure(timezone="Europe/Moscow")
    declare(project, "bmecat", write(product(TURN)))
    seen = [
        (sweep_at(moment).records, list_prices(project)["007"])
        for moment in ("2020-12-01T00:00Z", "2020-12-31T20:59Z", "2020-12-31T21:00Z", "2021-02-01T00:00Z")
    ]
    assert seen == [(1, "40"), (0, "40"), (1, "400"), (0, "400")]


def test_date_that_passes_undoes_no_update_whose_file_is_gone(project, sweep_at):
    declare_export(project, "*.xml", format="bmecat")
    put(project, {"all.xml": write(product(TURN) + "".join(product(period(price(4)), sku=sku) for sku in "ab"))})
    for sku in "ab":
        put(project, {"update.xml": write_update(5, sku)})
        sweep_at("2020-12-01T00:00Z")
    project.sweep()
    assert list_prices(project) == {"007": "400", "a": "5", "b": "5"}


@pytest.mark.slow
def test_watched_file_is_swept_when_its_date_passes(project, dagster, sweep_at):
    declare(project, "bmecat", write(product(TURN)), settle_seconds=0)
    sweep_at("2020-12-01T00:00Z")
    project.age("10 years")
    assert dagster.sense() == ["acme/catalog/default"]
    project.sweep()
    assert (list_prices(project), dagster.sense()) == ({"007": "400"}, [])


def test_googles_sale_keeps_its_hours_and_its_zone(project, sweep_at):
    dates = "<sale_price_effective_date>2020-02-24T13:00-0800/2020-02-29T15:30-0800</sale_price_effective_date>"
    declare(project, "google_merchant", write_rss(f"<sale_price>8 EUR</sale_price>{dates}"))
    lowest = []
    for moment in ("2020-02-24T20:59Z", "2020-02-24T21:00Z", "2020-02-29T23:29Z", "2020-02-29T23:30Z"):
        sweep_at(moment)
        lowest += project.column("SELECT min(amount) FROM prices")
    assert lowest == [10, 8, 8, 10]


IN_1_2 = (
    '<DATETIME type="valid_end_date"><DATE>2019-06-30</DATE><TIME>18:00:00</TIME><TIMEZONE>+02:00</TIMEZONE></DATETIME>'
)
STEPS = "<QUANTITY_MIN>{}</QUANTITY_MIN><QUANTITY_INTERVAL>2</QUANTITY_INTERVAL>"
TERMS = {
    "past": ("bmecat", write(product(period(price(1), end="2019-12-31"))), {"ends_at": "2020-01-01T00:00:00Z"}),
    "future": ("bmecat", write(product(period(price(1), start="2930-01-01"))), {"starts_at": "2930-01-01T00:00:00Z"}),
    "hour": ("bmecat", write(product(period(IN_1_2, price(1)))), {"ends_at": "2019-06-30T16:00:00Z"}),
    "for ever": ("bmecat", write(product(period(price(1), start="0001-01-01", end="9999-12-31"))), None),
    "no date": ("bmecat", write(product(period(price(1), end="soon"))), {"doubt": "its dates cannot be read"}),
    "odd steps": ("bmecat", write(product(period(price(1)), STEPS.format(5))), {"steps_from": 5}),
    "even steps": ("bmecat", write(product(period(price(1)), STEPS.format(6))), None),
    "disabled": ("yml", write_yml("<price>1</price><count>5</count><disabled>true</disabled>"), {"is_on_sale": False}),
    "archived": ("yml", write_yml("<price>1</price><archived>1</archived>"), {"is_on_sale": False}),
    "enabled": ("yml", write_yml("<price>1</price><disabled>false</disabled>"), None),
    "from": ("yml", write_yml('<price from="true">10</price>'), {"doubt": "it is a “from” price"}),
    "expired": (
        "google_merchant",
        write_rss("<expiration_date>2019-07-11T11:07+0100</expiration_date>"),
        {"ends_at": "2019-07-11T10:07:00Z"},
    ),
    "package": (
        "commerceml",
        exchange.offers(
            [exchange.offer("a", exchange.price(1))], header="<ДействительноДо>2019-12-31</ДействительноДо>"
        ),
        {"ends_at": "2020-01-01T00:00:00Z"},
    ),
}


@pytest.mark.parametrize("name", TERMS)
def test_price_is_stored_with_its_terms(project, name):
    format, content, terms = TERMS[name]
    declare(project, format, content)
    project.sweep()
    assert project.column("SELECT terms FROM price_row") == [terms]


def write_contents(unit, count, content, amount):
    order = f"<ORDER_UNIT>{unit}</ORDER_UNIT><CONTENT_UNIT>{content}</CONTENT_UNIT><NO_CU_PER_OU>{count}</NO_CU_PER_OU>"
    return "bmecat", write(product(period(price(amount, "gros_list")), order))


def write_pieces_of_three_metres():
    pieces = exchange.price(300, "<Единица>шт</Единица><Коэффициент>3</Коэффициент>")
    return "commerceml", exchange.offers([exchange.offer("a", f'<БазоваяЕдиница Код="006"/>{pieces}', name="Лоток")])


@pytest.mark.parametrize(
    ("feed", "each", "unit"),
    [
        (write_contents("TN", 400, "MLT", "8.00"), 8, "piece"),
        (write_contents("C62", 25, "KGM", 8), 8, "piece"),
        (write_contents("RG", 100, "MTR", 50), Decimal("0.5"), "metre"),
        (write_contents("C62", 2000, "MMT", 50), 25, "metre"),
        (write_contents("PK", 10, "C62", 50), 5, "piece"),
        (write_contents("BX", 10, "PR", 50), 5, "pair"),
        (write_contents("KGM", 80, "C62", 50), 50, "kilogram"),
        (write_pieces_of_three_metres(), 100, "metre"),
    ],
    ids=["can", "sack", "ring", "length", "pack", "pairs", "by weight", "1C"],
)
def test_price_is_for_what_its_unit_holds(project, feed, each, unit):
    declare(project, *feed)
    project.sweep()
    assert project.sql("SELECT amount / base_units, base_unit FROM unit_prices") == [(each, unit)]


@pytest.mark.parametrize(
    ("format", "content"),
    [
        ("yml", write_yml("<price>1</price>", "2026-03-01 0:00")),
        ("yml", write_yml("<price>1</price>", "2026-02-28T23:00:00+02:00")),
        ("commerceml", exchange.offers([exchange.offer("a", exchange.price(1))], date="2026-03-01T00:00:00")),
        ("bmecat", write(product(period(price(1))))),
        (
            "bmecat",
            write(product(period(price(1))))
            .replace("<CURRENCY>", "<GENERATION_DATE>2026-03-01</GENERATION_DATE><CURRENCY>")
            .replace("generation_date", ""),
        ),
        (
            "google_merchant",
            write_rss(
                "",
                "<pubDate>1 Jan 2020 00:00 GMT</pubDate><lastBuildDate>Sat, 28 Feb 2026 22:00:00 +0100</lastBuildDate>",
            ),
        ),
        (
            "google_merchant",
            "<feed><updated>2026-02-28T21:00:00Z</updated><entry><id>1</id><price>1</price></entry></feed>",
        ),
    ],
    ids=range(7),
)
def test_date_that_a_feed_gives_itself_is_kept(project, format, content):
    project.configure(timezone="Europe/Moscow")
    declare(project, format, content)
    project.sweep(), project.sweep()
    assert project.column("SELECT stated_at FROM files") == [datetime(2026, 2, 28, 21, tzinfo=UTC)] * 2


def test_decorated_values_are_read_as_from_any_source(project):
    declare(project, "yml", write_yml("<price>6,85 €</price><barcode>'4609990000012</barcode>"))
    project.sweep()
    assert project.sql("SELECT barcode, amount, currency FROM products JOIN prices USING (sku)") == [
        ("4609990000012", Decimal("6.85"), "EUR")
    ]
