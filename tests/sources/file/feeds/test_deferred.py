"""A known offer is not parsed, and that never hides a change to what its rows are made of."""

from io import BytesIO
from zipfile import ZipFile

import pytest

from resources.errors import SweepError
from resources.formats import xml
from resources.sources import deferred
from resources.sources.file.feeds import commerceml
from resources.sources.file.feeds.feed import Feed
from tests.support.exchange import TYPES, catalog, offer, offers, price, product, put, stock

NUMBERS = range(20)
PERIOD = "<ДействительноДо>2099-01-01</ДействительноДо>"
STORES = "<Склады><Склад><Ид>w</Ид><Наименование>Тверь</Наименование></Склад></Склады>"
IN_STORE = '<БазоваяЕдиница Код="900"/><Склад ИдСклада="w" КоличествоНаСкладе="4"/>'
UNIT = "<ЕдиницаИзмерения><Код>900</Код><НаименованиеКраткое>бухта</НаименованиеКраткое></ЕдиницаИзмерения>"
HEADER = f"{PERIOD}{TYPES}{STORES}<ЕдиницыИзмерения>{UNIT}</ЕдиницыИзмерения>"
PRODUCTS = [product(f"P{number}", vat=20) for number in NUMBERS]
OFFERS = [offer(f"P{number}", price(100 + number) + IN_STORE) for number in NUMBERS]

SHOP = {
    "feed.xml": '<yml_catalog><shop><currencies><currency id="RUB" rate="1"/></currencies><categories>'
    '<category id="1">Свет</category><category id="2" parentId="1">Лампы</category></categories><offers>\n'
    + "".join(
        f'<offer id="P{number}"><name>Лампа</name><price>{100 + number}</price><categoryId>{key}</categoryId></offer>\n'
        for number, key in zip(NUMBERS, ["2", "2", "&#50;", "<![CDATA[2]]>", "<!-- 1 -->2"] * 4, strict=True)
    )
    + "</offers></shop></yml_catalog>"
}
EXPORT = {
    "import.xml": catalog(PRODUCTS),
    "offers.xml": offers([*OFFERS, offer("P15#red", price(7) + stock(1))], HEADER),
}


@pytest.fixture(autouse=True)
def parsed(monkeypatch):
    """The bytes of the records that were put off and then parsed. A file's first read is never cut, so it is short."""
    contents = []

    def parse(fragments):
        contents.extend(fragment.content for fragment in fragments)
        return xml.parse_elements(fragments)

    monkeypatch.setattr(xml, "_READ_BYTES", 300)
    monkeypatch.setattr(commerceml, "RECORDS_PER_LOOKUP", 3)
    monkeypatch.setattr(deferred, "parse_elements", parse)
    return contents


def sweep(project, files, source="acme"):
    put(project, {f"{source}/{name}": content for name, content in files.items()})
    name, url = ("yml", "feed.xml") if "feed.xml" in files else ("commerceml", "*.xml" if len(files) > 1 else "1c.zip")
    project.declare_exactly(source, connector="file", format=name, url=f"{source}/{url}")
    project.sweep(source=source)


def change(files, old, new):
    return {name: content.replace(old, new) for name, content in files.items()}


@pytest.mark.parametrize("files", [SHOP, EXPORT], ids=["yml", "commerceml"])
def test_only_the_changed_offer_is_parsed(project, parsed, files):
    sweep(project, files)
    parsed.clear()

    sweep(project, change(files, ">115<", ">116<"))

    assert [b"P15" in content for content in parsed] == [True]
    assert project.column("SELECT amount FROM prices WHERE sku = 'P15'") == [116]


@pytest.mark.parametrize(
    ("files", "changes"),
    [
        (SHOP, [("Лампы", "Люстры"), ("Свет", "Дом"), (' parentId="1"', ""), ("RUB", "USD")]),
        (
            EXPORT,
            [
                ("Оптовая", "Дилерская"),
                ("RUB", "USD"),
                ("Тверь", "Тула"),
                ("бухта", "моток"),
                ("<Ставка>20", "<Ставка>10"),
                ("2099", "2098"),
                ("Лампа P15", "Люстра"),
                ("<Ид>P16</Ид><Наим", "<Ид>P16</Ид><ПометкаУдаления>true</ПометкаУдаления><Наим"),
                ("<Ид>P17</Ид><Цены>", "<Ид>P17</Ид><Статус>Удален</Статус><Цены>"),
                ("<Ид>P18</Ид><Цены>", "<Ид>P18</Ид><ИдХарактеристики>big</ИдХарактеристики><Цены>"),
            ],
        ),
    ],
    ids=["yml", "commerceml"],
)
def test_a_change_outside_an_offer_is_stored_as_if_every_offer_were_parsed(project, monkeypatch, files, changes):
    earlier = None
    for old, new in [("", ""), *changes]:
        files, stored = change(files, old, new), {}
        for source in ("acme", "plain"):
            with monkeypatch.context() as patch:
                if source == "plain":
                    patch.setattr(Feed, "_cut_elements", Feed._read_elements)
                sweep(project, files, source)
            if project.count_held():
                project.approve(source=source)
            terms = "SELECT sku, terms FROM price_row JOIN partition USING (partition_id) WHERE source = :source"
            stored[source] = project.snapshot(source), project.sql(f"{terms} ORDER BY id", source=source)
        assert stored["acme"] == stored["plain"] != earlier, new
        earlier = stored["acme"]


def test_each_kind_takes_the_products_of_its_own_file_in_an_archive(project):
    taxed = "".join(product(f"P{number}", vat=10) for number in NUMBERS)
    with ZipFile(archive := BytesIO(), "w") as packed:
        packed.writestr("import.xml", catalog(PRODUCTS[:5]))
        packed.writestr(
            "offers.xml", offers(OFFERS, HEADER).replace("<Пакет", f"<Каталог><Товары>{taxed}</Товары></Каталог><Пакет")
        )

    sweep(project, {"1c.zip": archive.getvalue()})

    assert project.column("SELECT DISTINCT vat_rate FROM prices") == [10]


@pytest.mark.parametrize(("files", "place"), [(SHOP, "feed.xml: .* line 17"), (EXPORT, "offers.xml: .* line 1")])
def test_a_malformed_offer_fails_the_version_whole(project, files, place):
    sweep(project, files)
    before = project.snapshot("acme")

    with pytest.raises(SweepError, match=place):
        sweep(project, change(change(files, ">110<", ">111<"), ">115<", ">1 & 5<"))

    assert project.snapshot("acme") == before
