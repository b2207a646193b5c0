"""The named formats, and XML and JSON by `records`, through the page loop."""

import json

import pytest
import yaml

from ingestion_assets.demo.goods import Shop
from ingestion_assets.demo.simulator import serve
from ingestion_assets.demo.suppliers import build_spreadsheet_shop
from ingestion_assets.sweeps.repairs import replay_quarantine
from resources.errors import SweepError
from resources.packaged import PACKAGED_FILES
from tests.sources.file.test_versions import make_zip
from tests.support.files import declare_file, list_prices, sweep_both

FEED = {"url": "feed.xml", "catalog": None, "commerce": None}
YML = """<!DOCTYPE yml_catalog SYSTEM "shops.dtd"><yml_catalog><shop><offers>
<offer id="1"><name>Лампа</name><url>u</url><price>5</price><currencyId>RUR</currencyId></offer>
<offer id="2"><name>Щит</name><price>7</price></offer>
</offers></shop></yml_catalog>"""
IMPORT = (
    "<КоммерческаяИнформация><Каталог><Товары><Товар><Ид>a</Ид><Наименование>Лампа</Наименование></Товар>"
    "</Товары></Каталог></КоммерческаяИнформация>"
)


def make_offers(prices, only_changes="false"):
    offers = "".join(
        f"<Предложение><Ид>{sku}</Ид><Цены><Цена><ИдТипаЦены>t</ИдТипаЦены><ЦенаЗаЕдиницу>{price}</ЦенаЗаЕдиницу>"
        "</Цена></Цены></Предложение>"
        for sku, price in prices.items()
    )
    return (
        f'<КоммерческаяИнформация><ПакетПредложений СодержитТолькоИзменения="{only_changes}"><ТипыЦен><ТипЦены>'
        f"<Ид>t</Ид><Наименование>Опт</Наименование></ТипЦены></ТипыЦен><Предложения>{offers}</Предложения>"
        "</ПакетПредложений></КоммерческаяИнформация>"
    )


@pytest.mark.slow
def test_named_format_has_both_kinds_without_their_blocks(project):
    declare_file(project, YML, format="YML", **FEED)
    project.sweep(), project.sweep("commerce")
    assert (project.active_skus(), list_prices(project)) == (["1", "2"], {"1": "5", "2": "7"})


def test_config_fills_in_what_a_feed_does_not_say(project):
    blocks = {"catalog": {"ignore": ["url"]}, "commerce": {"currency": "EUR", "vat_included": True}}
    declare_file(project, YML, format="yml", **FEED | blocks)
    project.sweep(), project.sweep("commerce")
    assert project.column("SELECT attributes FROM products") == [{}, {}]
    assert project.sql("SELECT currency, vat_included FROM prices ORDER BY sku") == [("RUB", True), ("EUR", True)]


def test_malformed_feed_is_refused_with_its_file_and_line(project):
    declare_file(project, YML.replace("Щит", "A & B"), format="yml", **FEED)
    with pytest.raises(SweepError, match=r"feed\.xml: The XML is malformed at line 3"):
        project.sweep()


@pytest.mark.slow
def test_each_kind_finds_its_own_member_of_an_exchange(project):
    declare_file(project, make_zip(import_xml=IMPORT, offers_xml=make_offers({"a": 5})), format="commerceml", **FEED)
    project.sweep(), project.sweep("commerce")
    assert (project.active_skus(), list_prices(project)) == (["a"], {"a": "5"})


@pytest.mark.slow
def test_file_of_changes_deletes_nothing_even_in_a_full_sweep(project):
    declare_file(project, make_offers({"a": 5, "b": 6}), format="commerceml", **FEED)
    project.sweep("commerce")
    for prices in ({"a": 7}, {"a": 8}, {}):
        declare_file(project, make_offers(prices, "true"), format="commerceml", **FEED)
        assert not project.sweep("commerce", full=True).is_full
    assert list_prices(project) == {"a": "8", "b": "6"}


def declare_records(project, content, format, records, sku="code"):
    commerce = {"records": records, "fields": {"sku": sku, "price": "price"}}
    declare_file(project, content, format=format, **FEED | {"commerce": commerce})


JSON = json.dumps({"data": {"items": [{"code": "007", "price": 1.10}, {"code": 8, "price": 2}]}})
LINES = '{"code": "007", "price": 1.10, "tags": [1]}\r\n\r\n{"code": 8, "price": 2}\r\n'
XML = '<list><item code="007"><price>1.10</price></item><item code="8"><price>2</price></item></list>'


@pytest.mark.parametrize(
    ("content", "format", "records", "sku"),
    [
        (JSON, "json", "data.items", "code"),
        (JSON, "json", "data.items[?price]", "code"),
        (json.dumps(json.loads(JSON)["data"]["items"]).encode("utf-16"), "json", "@", "code"),
        (XML, "xml", "list.item", '"@code"'),
        (XML, "xml", "list.item[?price]", '"@code"'),
        (LINES, "json", "@", "code"),
    ],
    ids=range(6),
)
def test_any_xml_or_json_by_records_and_fields(project, content, format, records, sku):
    declare_records(project, content, format, records, sku)
    project.sweep("commerce")
    assert list_prices(project) == {"007": "1.1", "8": "2"}


@pytest.mark.parametrize(
    ("content", "format", "records", "cause"),
    [
        (JSON, "json", "items", "no list at `items`. It has data"),
        (JSON[:-3], "json", "data.items", "cut off"),
        ("<html><body>Вход", "json", "data.items", "it is a web page"),
        (XML, "xml", "list.row", "It has list.item"),
        (XML[:-3], "xml", "list.item", "cut off"),
        (LINES[:-5], "json", "@", r"cut off \(line 3"),
        (LINES, "json", "items", 'is JSON Lines.* Set `records: "@"`'),
        ('{"code": 401}\n', "json", "@", "no list at `@`"),
    ],
    ids=range(8),
)
def test_wrong_path_or_broken_document_fails(project, content, format, records, cause):
    declare_records(project, content, format, records)
    with pytest.raises(SweepError, match=cause):
        project.sweep("commerce")


def test_quarantined_row_is_replayed_without_its_file(project):
    declare_file(project, "Артикул;Наименование;Цена\nA;Лампа;1,234\n")
    project.sweep("commerce")
    (project.folder / "list.csv").unlink()
    declare_file(project, commerce={"fields": {"sku": "Артикул", "price": "Цена"}, "decimal_separator": ","})
    source = project.config.get_source("acme")
    replay_quarantine(source, source.list_partitions("commerce")[0], project.engine, "test")
    assert list_prices(project) == {"A": "1.234"}


@pytest.mark.slow
def test_demos_workbook_gives_its_shops_goods(project):
    shop = Shop("sheet", range(1, 201), clock=lambda: 1e9)
    demo = yaml.safe_load((PACKAGED_FILES / "ingestion_assets/demo/ingest.yaml").read_text())["sources"]["demo_sheet"]
    with serve(build_spreadsheet_shop(shop)) as url:
        project.declare_exactly("acme", **demo | {"url": f"{url}/price.xlsx"})
        sweeps = [*sweep_both(project), project.sweep("commerce")]
    goods = shop.list_goods()
    assert [(sweep.records, sweep.quarantined) for sweep in sweeps] == [(len(goods), 0), (len(goods), 0), (0, 0)]
    assert dict(project.sql("SELECT sku, amount FROM prices")) == {good.article: good.price for good in goods}
