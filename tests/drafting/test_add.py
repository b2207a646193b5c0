"""`ingest add` proposes a source that sweeps as it stands."""

import json
import re

import pytest
import yaml

from ingestion_assets.cli.add import add_source
from resources.errors import ConfigError, IngestError
from tests.sources.file.test_formats import IMPORT, YML, make_offers
from tests.support.files import list_prices, make_list
from tests.support.servers import Vsftpd
from tests.support.supplier import Answer
from tests.support.tables import make_workbook

VARIANT = make_offers({"a#38": 5}).replace("<Цены>", "<Наименование>Лампа (38)</Наименование><Цены>")


def add(project, content, name="list.csv", write=True):
    (project.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    assert add_source("new", name, None, write=write)
    return yaml.safe_load(project.config_path.read_text())["sources"].get("new")


def sweep(project):
    return [project.sweep(kind, "new").quarantined for kind in project.config.get_source("new").kinds]


def test_table_with_a_title_names_its_columns_currency_and_vat(project, capsys):
    rows = [
        ["Валюта производителя:", 643],
        ["Артикул", "Наименование", "Группа цен", "Базовая цена с НДС", "Розн.", "Ед. Изм.", "Остаток"],
        ["Лампы"],
        ["007", "Лампа", "A1", 5.5, 7, "шт", 3],
    ]
    source = add(project, make_workbook({"Обложка": [["ООО Свет"]], "Лампы": rows, "Щиты": rows}))

    assert source["commerce"] == {
        "currency": "RUB",
        "vat_included": True,
        "fields": {"sku": "Артикул", "price": "Базовая цена с НДС", "quantity": "Остаток", "unit": "Ед. Изм."},
    }
    assert (sweep(project), list_prices(project)) == ([0, 0], {"007": "5.5"})
    assert project.column("SELECT attributes FROM products") == [{"Группа цен": "A1"}]
    shown = capsys.readouterr().out
    assert [text in shown for text in ("# sheet: [Лампы, Щиты]", "розн: Розн.", "Лампа", "5.5")] == [True] * 4


def test_what_the_file_does_not_say_is_a_commented_choice(project):
    assert add(project, make_list([1]))["commerce"].keys() == {"fields"}
    assert "# currency: RUB" in project.config_path.read_text()


@pytest.mark.parametrize(
    ("above", "title", "name", "currency"),
    [
        ("", "Цена", "Труба ПВХ", None),
        ("", "Цена", "Розетка, евро", None),
        ("ООО Трубопласт, Евро-Рубильник", "Цена", "Щит", None),
        ("Цены в USD", "Цена", "Рубильник за 5 руб", "USD"),
        ("Цены в рублях", "Цена", "Щит", "RUB"),
        ("Цены в евро", "Цена", "Щит", "EUR"),
        ("Цены в долларах, оплата в рублях", "Цена", "Щит", None),
        ("Цены в у.е., оплата в рублях", "Цена", "Щит", None),
        ("Цены в бел. руб.", "Цена", "Щит", None),
        ("Курс USD", "Цена,руб.", "Щит", "RUB"),
    ],
)
def test_currency_is_taken_only_from_a_plain_statement(project, above, title, name, currency):
    source = add(project, f"{above}\nАртикул;Наименование;{title}\nA1;{name};10\nA2;Лампа;20\n")
    assert source["commerce"].get("currency") == currency


@pytest.mark.parametrize(
    ("title", "unit", "price"),
    [("Цена за 1000 шт", "шт", "0.1"), ("Цена/100 м", "м", "1"), ("Цена за 1000 шт", "тыс. шт", "100")],
)
def test_price_for_a_lot_is_divided(project, title, unit, price):
    add(project, f"Артикул;Ед. изм.;{title}\nA;{unit};100\n")
    assert (sweep(project), list_prices(project)) == ([0, 0], {"A": price})


@pytest.mark.parametrize("titles", ["Остаток Москва;Остаток СПб;Остаток всего", "Остаток Москва;Вес;Общий остаток"])
def test_total_of_the_warehouses_is_not_counted_with_them(project, titles):
    add(project, f"Артикул;Наименование;{titles}\nA;Лампа;1;2;3\n")
    sweep(project)
    assert project.column("SELECT sum(quantity) FROM stock") == [3]
    assert project.column("SELECT attributes - 'Вес' FROM products") == [{}]


def test_totals_of_brands_are_not_taken_for_a_shared_article(project):
    source = add(project, "Бренд;Артикул;Цена\nABB;A1;5\nABB;Итого;5\nTOTAL;5W30;7\nTOTAL;Итого;7\n")
    assert source["commerce"]["fields"]["sku"] == "Артикул"
    assert (sweep(project), list_prices(project)) == ([0, 0], {"A1": "5", "5W30": "7"})


def test_table_beside_another_does_not_give_it_articles(project):
    source = add(project, "Артикул;Наименование;Цена;;Артикул;Наименование;Цена\nA;Лампа;5;;B;Щит;7\n")
    assert source["catalog"]["fields"]["article"] == source["catalog"]["fields"]["sku"] == {"column": "A"}
    assert "side by side" in project.config_path.read_text()


@pytest.mark.parametrize(
    ("header", "choices"),
    [("Код;Товар", ["Код"]), ("Артикул;Товар", []), ("Наименование;Цвет", [])],
    ids=["code", "article", "name"],
)
def test_key_that_may_be_the_article_is_offered_as_one(project, header, choices):
    add(project, f"{header};Цена\nA1;x;5\n")
    assert re.findall(r"# article: (\w+)", project.config_path.read_text()) == choices


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("Part Number,Description,DDP\nA,Lamp,5\n", {"sku": "Part Number", "name": "Description"}),
        ("Код;Артикул;Товар;Цена\n1;A;x;5\n2;A;y;5\n", {"sku": "Код", "article": "Артикул"}),
        ("Producer;Article;Name;1-day\nABB;1;x;5\nSE;1;y;6\n", {"sku": ["Producer", "Article"]}),
        ("Наименование;Цена;\nЛампа 9 Вт;5;шт\n", {"sku": "Наименование", "unit": {"column": "C"}}),
        ("Наименование;;Цена\n07;Лампа на 9 Вт;5\n", {"sku": "Наименование", "name": {"column": "B"}}),
        ("Артикул;Название ${HOME};Цена\nA;x;5\n", {"name": {"column": "B"}}),
        ('Артикул;"Название: [1], #2";Цена\nA;x;5\n', {"name": "Название: [1], #2"}),
        (json.dumps({"tags": [{"id": 1}], "data": {"rows": [{"id": 1, "name": "x", "price": 5}]}}), {"name": "name"}),
        ("<p><c>1</c><c>2</c><l>" + "<i id='1'><name>x</name><price>5</price></i>" * 2 + "</l></p>", {"sku": '"@id"'}),
    ],
    ids=range(9),
)
def test_key_and_columns_are_judged_by_title_and_content(project, content, fields):
    assert add(project, content)["catalog"]["fields"].items() >= fields.items()
    assert sweep(project) == [0, 0]


def test_feed_is_known_by_its_content(project):
    assert add(project, YML, "export.txt") == {"connector": "file", "url": "./export.txt", "format": "yml"}
    assert (sweep(project), list_prices(project)) == ([0, 0], {"1": "5", "2": "7"})


def test_both_files_of_an_exchange_are_found_from_one(project):
    (project.folder / "offers.xml").write_text(make_offers({"a": 5}))
    source = add(project, IMPORT, "import.xml")
    assert (source["catalog"], source["commerce"]) == ({"url": "./import.xml"}, {"url": "./offers.xml"})
    assert "product#variant" not in project.config_path.read_text()


def test_catalog_that_lacks_the_variants_is_remarked_on(project):
    (project.folder / "offers.xml").write_text(VARIANT)
    assert add(project, IMPORT, "import.xml")["catalog"] == {"url": "./import.xml"}
    assert "those prices will have no product" in project.config_path.read_text()


@pytest.mark.parametrize(("product", "catalog"), [("a", "./offers.xml"), ("a#38", "./import.xml")])
def test_catalog_is_the_file_that_has_the_variants(project, product, catalog):
    (project.folder / "import.xml").write_text(IMPORT.replace(">a<", f">{product}<"))
    assert add(project, VARIANT, "offers.xml")["catalog"] == {"url": catalog}
    assert sweep(project) == [0, 0]
    assert project.sql("SELECT sku, amount FROM products JOIN prices USING (sku)") == [("a#38", 5)]


def test_article_under_three_brands_counts_once(project):
    add(project, "Артикул;Бренд;Наименование\nA1;Икс;Лампа\nA1;Игрек;Щит\nA1;Зет;Лоток\nB2;Икс;Кабель\n", "list.csv")
    assert "under more than one brand: 1\n" in project.config_path.read_text()


def test_address_is_fetched_and_a_password_stays_out_of_the_config(project, supplier, capsys):
    supplier.answer = lambda request: Answer(make_list([1]))
    assert add_source("web", f"{supplier.url}/list", None, write=True)
    with Vsftpd.run() as ftp:
        (ftp.root / "list.csv").write_text(make_list([1]))
        assert add_source("new", f"ftp://anonymous:s3cret-word@127.0.0.1:{ftp.port}/list.csv", None, write=True)
        assert "s3cret-word" not in project.config_path.read_text() + capsys.readouterr().out
        (project.folder / ".env").write_text("NEW_PASSWORD=s3cret-word")
        assert (project.sweep(source="web").added, project.sweep(source="new").added) == (1, 1)


OLD = "    old: {connector: iek}   # kept\n"


@pytest.mark.parametrize(
    "config",
    [
        "",
        "timezone: UTC  # kept",
        "sources: {}  # kept\n",
        "sources:\n  # kept\n\n# Alerts.\ntimezone: UTC\n",
        f"\ufeffsources:\n{OLD}\n# Alerts.\ntimezone: UTC\n".replace("\n", "\r\n"),
    ],
)
def test_writing_keeps_every_line_of_the_config(project, config):
    project.config_path.write_bytes(config.encode())
    add(project, make_list([1]))
    written = iter(project.config_path.read_bytes().decode().split("\n"))
    assert all(line in written for line in config.replace(" {}", "").split("\n") if line)
    assert "new" in project.config.sources


def test_missing_config_is_created(project):
    project.config_path.unlink()
    add(project, make_list([1]))
    assert list(project.config.sources) == ["new"]


def test_nothing_is_written_unasked_or_when_it_would_not_work(project, capsys):
    before = project.config_path.read_text()
    add(project, make_list([1]), write=False)
    (project.folder / "odd.csv").write_text("Foo;Bar\n1;2\n")
    assert not add_source("new", "odd.csv", None, write=True)
    assert "A: Foo, B: Bar" in capsys.readouterr().out
    for name, url, cause in [
        ("acme", "list.csv", "already"),
        ("a b", "list.csv", "cannot name"),
        ("a", "no.csv", "No file"),
    ]:
        with pytest.raises(IngestError, match=cause):
            add_source(name, url, None, write=True)
    assert project.config_path.read_text() == before


def test_sources_on_one_line_are_left_alone(project):
    project.config_path.write_text("sources: {old: {connector: iek}}\n")
    with pytest.raises(ConfigError, match="left as it is"):
        add(project, make_list([1]))
    assert list(project.config.sources) == ["old"]
