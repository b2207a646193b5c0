"""`ingest add` proposes a source that sweeps as it stands."""

import json
import re
import zipfile

import pytest
import yaml

from ingestion_assets.cli.add import add_source
from resources.errors import ConfigError, IngestError
from tests.sources.file.test_formats import IMPORT, YML, make_offers
from tests.support.files import list_prices, make_list
from tests.support.tables import make_workbook

VARIANT = make_offers({"a#38": 5}).replace("<Цены>", "<Наименование>Лампа (38)</Наименование><Цены>")


def add(project, content, name="list.csv", write=True):
    (project.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    assert add_source("new", name, None, write=write)
    return yaml.safe_load(project.config_path.read_text())["sources"].get("new")


def sweep(project):
    return [project.sweep(kind, "new").quarantined for kind in project.config.get_source("new").kinds]


def test_offers_that_are_marked_as_deleted_are_counted(project, capsys):
    add(
        project,
        make_offers({"a": 5, "b": 6}).replace("<Предложение>", '<Предложение Статус="Удален">', 1),
        "offers.xml",
    )
    assert "marked as deleted: 1." in capsys.readouterr().out


def test_table_with_a_title_names_its_columns_currency_and_vat(project, capsys):
    rows = [
        ["Валюта производителя:", 643],
        ["Артикул", "Наименование", "Группа цен", "Базовая цена с НДС", "Розн.", "Ед. Изм.", "Остаток"],
        ["Лампы"],
        ["007", "Лампа", "A1", 5.5, 7, "шт", 3],
    ]
    source = add(project, make_workbook({"Обложка": [["ООО Свет"]], "Лампы": rows}))

    price = {"base": {"title": "Базовая цена с НДС", "vat_included": True}, "retail": "Розн."}
    assert source["commerce"] == {
        "currency": "RUB",
        "fields": {"sku": "Артикул", "price": price, "quantity": "Остаток", "unit": "Ед. Изм."},
    }
    assert sweep(project) == [0, 0]
    assert project.sql("SELECT sku, amount FROM prices ORDER BY 2") == [("007", 5.5), ("007", 7)]
    assert project.column("SELECT attributes FROM products") == [{"Группа цен": "A1"}]
    shown = capsys.readouterr().out
    assert "It would store 1 product, 2 prices (base: 1, retail: 1) and 1 stock row." in shown
    assert [text in shown for text in ("Columns left out: Группа цен.", "Лампа", "5.5")] == [True] * 3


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
        ("В валюте: USD (курс 90)", "Цена", "Щит", "USD"),
        ("Доставка от 5000 руб.", "Цена", "Щит", None),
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
        ("Mfr Part #,Description,Price\nA,Lamp,5\n", {"article": "Mfr Part #"}),
        ("Артикул;Название ${HOME};Цена\nA;x;5\n", {"name": {"column": "B"}}),
        ('Артикул;"Название: [1], #2";Цена\nA;x;5\n', {"name": "Название: [1], #2"}),
        (json.dumps({"tags": [{"id": 1}], "data": {"rows": [{"id": 1, "name": "x", "price": 5}]}}), {"name": "name"}),
        ("<p><c>1</c><c>2</c><l>" + "<i id='1'><name>x</name><price>5</price></i>" * 2 + "</l></p>", {"sku": '"@id"'}),
    ],
    ids=range(10),
)
def test_key_and_columns_are_judged_by_title_and_content(project, content, fields):
    assert add(project, content)["catalog"]["fields"].items() >= fields.items()
    assert sweep(project) == [0, 0]


def test_feed_is_known_by_its_content(project):
    assert add(project, YML, "export.txt") == {"connector": "file", "url": "./export.txt", "format": "yml"}
    assert (sweep(project), list_prices(project)) == ([0, 0], {"1": "5", "2": "7"})


@pytest.mark.parametrize("given", ["export/import.xml", "export/offers.xml", "export/import*.xml", "export", "all.zip"])
def test_whole_exchange_is_found_from_any_part_of_it(project, capsys, given):
    (project.folder / "export").mkdir()
    with zipfile.ZipFile(project.folder / "all.zip", "w") as archive:
        for name, content in (("import.xml", IMPORT), ("offers.xml", VARIANT)):
            (project.folder / "export" / name).write_text(content)
            archive.writestr(name, content)
    assert add_source("new", given, None, write=True)
    assert sweep(project) == [0, 0]
    assert project.sql("SELECT sku, amount FROM products JOIN prices USING (sku)") == [("a#38", 5)]
    assert f"store {len(project.column('SELECT sku FROM products'))} product" in capsys.readouterr().out


@pytest.mark.parametrize("given", ["list-*.csv", "all.zip"])
def test_files_that_share_no_products_are_parts_of_one_list(project, capsys, given):
    with zipfile.ZipFile(project.folder / "all.zip", "w") as archive:
        for name, numbers in (("list-a.csv", [1, 2]), ("list-b.csv", [3])):
            (project.folder / name).write_text(make_list(numbers))
            archive.writestr(name, make_list(numbers))
    assert add_source("new", given, None, write=True)
    assert "It would store 3 products, 3 prices" in capsys.readouterr().out
    assert (sweep(project), len(list_prices(project))) == ([0, 0], 3)


def test_products_without_their_offers_are_a_catalog(project):
    assert "commerce" not in add(project, IMPORT, "import.xml")
    assert (sweep(project), "a" in project.active_skus()) == ([0], True)


def test_other_table_in_a_zip_is_named_and_left_out(project, capsys):
    with zipfile.ZipFile(project.folder / "all.zip", "w") as archive:
        archive.writestr("list.csv", make_list([1, 2]))
        archive.writestr("offices.csv", "Город\nТверь\n")
    assert add_source("new", "all.zip", None, write=True)
    assert "need their own sources: offices.csv" in capsys.readouterr().out
    assert (sweep(project), len(list_prices(project))) == ([0, 0], 2)


def test_files_that_share_their_products_are_versions(project):
    for name, price in (("list-a.csv", 10), ("list-b.csv", 11)):
        (project.folder / name).write_text(make_list([1, 2], price))
    assert add_source("new", "list-*.csv", None, write=True)
    assert (sweep(project), set(list_prices(project).values())) == ([0, 0], {"11"})


@pytest.mark.slow
def test_one_command_goes_from_a_file_to_offers(project):
    (project.folder / "list.csv").write_text("Артикул;Товар;Цена, руб;Остаток\nA;Лампа;5;3\n")
    assert add_source("new", "list.csv", None, sweep=True)
    assert project.sql("SELECT sku, amount, currency, quantity FROM offers") == [("A", 5, "RUB", 3)]


def test_article_under_three_brands_counts_once(project):
    add(project, "Артикул;Бренд;Наименование\nA1;Икс;Лампа\nA1;Игрек;Щит\nA1;Зет;Лоток\nB2;Икс;Кабель\n", "list.csv")
    assert "under more than one brand: 1\n" in project.config_path.read_text()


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
    (project.folder / "odd.csv").write_text("Foo;Bar\n1,5;2\n1,5;3\n")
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
