"""Several files, or a ZIP of them, as one list."""

import zipfile
from contextlib import nullcontext
from io import BytesIO

import pytest

from resources.errors import SweepError
from resources.sources.file import connector
from tests.sources.file.test_versions import StoppedError, lose_copies, make_zip
from tests.support.exchange import TYPES, catalog, changes, declare_export, offer, offers, price, product, put, stock
from tests.support.files import declare_file, list_prices, make_list
from tests.support.servers import Vsftpd
from tests.support.supplier import Answer
from tests.support.tables import make_workbook

THREE = {
    "price-1.csv": make_list(range(9)),
    "price-2.csv": make_list(range(9, 17)),
    "price-10.csv": make_list(range(17, 27)),
}


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(connector, "PAGE_RECORDS", 10)
    monkeypatch.setattr(connector, "LIGHT_PAGE_RECORDS", 10)


def stop_at_page(project, number):
    pages = iter(range(1, number + 1))

    def stop(sweep):
        if next(pages) == number:
            raise StoppedError

    with pytest.raises(StoppedError):
        project.sweep(on_page=stop)


def list_read(project, kind="commerce"):
    ((parts, unread),) = project.sql("SELECT parts, unread_files FROM files WHERE kind = :kind", kind=kind)
    return [name.rpartition("/")[2] for name in parts], unread


def test_matches_that_share_no_sku_ask_whether_they_are_parts(project):
    put(project, THREE)
    declare_file(project, url="price-*.csv")
    with pytest.raises(SweepError, match=r"share no SKUs\. Set `files: all`"):
        project.sweep()
    assert project.active_skus() == []

    declare_file(project, url="price-*.csv", files="all")
    project.sweep()
    assert (len(project.active_skus()), len(list_prices(project)), list_read(project)) == (27, 27, (list(THREE), 0))
    assert project.sweep().records == 0

    put(project, {"price-2.csv": make_list(range(9, 16), 11)})
    assert (project.sweep("commerce").changed, len(project.active_skus())) == (7, 26)


@pytest.mark.parametrize("older", [make_list(range(12)), make_list(range(3000, -1, -1)), "<html>Вход"], ids=range(3))
def test_matches_that_share_their_skus_are_versions(project, older):
    put(project, {"price-b.csv": older, "price-a.csv": make_list(range(2, 14), 11)})
    declare_file(project, url="price-*.csv")
    project.sweep()
    assert (list(list_prices(project).values()), list_read(project)) == (["11"] * 12, (["price-a.csv"], 1))


def test_zip_of_parts_is_one_list_and_what_it_leaves_unread_is_shown(project, caplog):
    declare_file(project, make_zip(a_csv=make_list([1]), b_csv=make_list([2]), terms_pdf="%PDF"), files="all")
    with caplog.at_level("INFO"):
        project.sweep()
    assert (project.active_skus(), list_read(project)) == (["P0001", "P0002"], (["a.csv", "b.csv"], 1))
    assert "Not read: terms.pdf." in caplog.text


def test_empty_part_fails_the_whole_list(project):
    put(project, THREE | {"price-2.csv": make_list([])})
    declare_file(project, url="price-*.csv", files="all")
    with pytest.raises(SweepError, match=r"price-2\.csv lists no products"):
        project.sweep()


@pytest.mark.parametrize("is_lost", [False, True])
def test_sweep_of_parts_resumes_on_the_same_bytes_or_starts_again(project, small_pages, is_lost):
    put(project, THREE)
    declare_file(project, url="price-*.csv", files="all")
    stop_at_page(project, 1)
    put(project, {"price-10.csv": make_list(range(17, 27), 11)})
    if is_lost:
        lose_copies(project)
    sweep = project.sweep()
    assert (sweep.records, bool(sweep.restart_reason), list_prices(project)["P0026"]) == (
        27,
        is_lost,
        str(10 + is_lost),
    )


def test_version_that_fails_halfway_does_not_hold_up_the_next(project, small_pages):
    put(project, {"price-1.csv": make_list(range(25)) + "B;x;-5\n"})
    declare_file(project, url="price-*.csv", max_bad_ratio=0)
    with pytest.raises(SweepError, match="max_bad_ratio"):
        project.sweep()
    put(project, {"price-2.csv": make_list(range(26))})
    assert project.sweep().records == 26


def forget_new_state(project):
    """As an earlier release left it."""
    project.sql("UPDATE incremental_sync_cursor SET boundary = boundary #- '{extra,reading}' #- '{extra,found}'")
    project.sql("UPDATE swept_file SET progress = NULL")


@pytest.mark.parametrize("page", [1, 2])
def test_sweep_that_an_earlier_release_began_skips_no_record(project, small_pages, page):
    declare_file(project, make_list(range(25)))
    stop_at_page(project, page)
    forget_new_state(project)
    project.sql("UPDATE incremental_sync_cursor SET boundary = boundary || '{\"offset\": 23}'")
    sweep = project.sweep("commerce")
    assert (sweep.records, sweep.duplicates, len(list_prices(project))) == (25, 0, 25)
    assert (project.sweep().records, project.column("SELECT count(*) FROM price_history")) == (0, [25])


def test_changes_that_an_earlier_release_began_are_finished_though_overwritten(project, small_pages):
    declare_export(project, "offers.xml", {"offers.xml": changes(offer(sku, price(5)) for sku in range(25))})
    stop_at_page(project, 1)
    forget_new_state(project)
    put(project, {"offers.xml": changes([offer(0, price(6))])})
    project.sweep()
    assert list_prices(project) == {str(sku): "5" for sku in range(25)} | {"0": "6"}


def test_file_that_an_earlier_release_read_is_read_once_more(project):
    declare_file(project, make_list(range(3)))
    project.sweep()
    forget_new_state(project)
    assert [(sweep.records, sweep.changed) for sweep in (project.sweep(), project.sweep())] == [(3, 0), (0, 0)]


@pytest.mark.parametrize(
    ("older", "newer", "are_versions"),
    [
        ("price-2026-09-30.csv", "price-2026-10-01.csv", True),
        ("price 30.09.26.csv", "price 01.10.26.csv", True),
        ("price_20260930_1015.csv", "price_20261001_0900.csv", True),
        ("price_2026-09.csv", "price_2026-10.csv", True),
        ("price_20261001_101501.csv", "price_20261001_101502.csv", False),
        ("price-cable-2026-09-30.csv", "price-lamps-2026-10-01.csv", False),
        ("price_2026-09-30_2.csv", "price_2026-10-01_1.csv", False),
        ("price_2026_1.csv", "price_2026_2.csv", False),
    ],
)
def test_names_that_differ_only_by_their_day_are_versions_whatever_they_list(project, older, newer, are_versions):
    put(project, {older: make_list([1]), newer: make_list([2])})
    declare_file(project, url="price*.csv")
    with nullcontext() if are_versions else pytest.raises(SweepError, match="Set `files: all`"):
        project.sweep()
    assert project.active_skus() == ["P0002"] * are_versions


def split_export(name):
    """60 products in two parts, with their prices and stock in files of their own."""
    files = {}
    for number, skus in enumerate([range(30), range(30, 60)]):
        files |= {
            name("import", number): catalog(product(sku, vat=22) for sku in skus),
            name("offers", number): offers((offer(sku, name="Лампа") for sku in skus), header=TYPES * (number == 0)),
            name("prices", number): offers(offer(sku, price(100 + sku)) for sku in skus),
            name("rests", number): offers(offer(sku, stock(2)) for sku in skus),
        }
    return files


NUMBERED = split_export("{}{}_1.xml".format)
WHOLE_EXPORT = """SELECT (SELECT count(name) FROM products), count(*), sum(amount), min(price_type), min(vat_rate),
    (SELECT sum(quantity) FROM stock), (SELECT count(*) FROM quarantine) FROM prices"""


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        (NUMBERED, {"url": "import*.xml"}),
        (NUMBERED, {"url": "import0_1.xml"}),
        (NUMBERED, {"url": None, "catalog": {"url": "import*.xml"}, "commerce": {"url": "offers*.xml"}}),
        (split_export("{}_{}.xml".format), {"url": "offers*.xml"}),
        (split_export("1c/goods/{1}/{0}___0a1b2c3d-0000-1111-2222-33334444555{1}.xml".format), {"url": "1c/**/*.xml"}),
        (NUMBERED, {"url": "1c.zip"}),
    ],
    ids=["pattern", "one part", "each kind", "plain numbers", "folders", "zip"],
)
def test_1c_export_is_read_whole(project, files, settings):
    if settings["url"] == "1c.zip":
        with zipfile.ZipFile(project.folder / "1c.zip", "w") as archive:
            for name, text in (files | {"import_files/1.jpg": "x", "notes.xml": "<notes/>"}).items():
                archive.writestr(name, text)
    declare_export(project, contents={} if settings["url"] == "1c.zip" else files, **settings)
    project.sweep(), project.sweep("commerce")
    assert project.sql(WHOLE_EXPORT) == [(60, 60, 7770, "Оптовая", 22, 120, 0)]
    assert list_read(project)[1] == (2 if settings["url"] == "1c.zip" else 0)
    assert project.sweep("commerce").records == 0


def test_1c_export_is_read_whole_from_a_server(project):
    with Vsftpd.run() as ftp:
        for name, text in NUMBERED.items():
            (ftp.root / name).write_text(text)
        declare_export(project, f"ftp://127.0.0.1:{ftp.port}/import*.xml", credentials=ftp.account)
        project.sweep()
    assert project.sql(WHOLE_EXPORT) == [(60, 60, 7770, "Оптовая", 22, 120, 0)]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (["offers0_1.xml", "offers0_2.xml", "offers0_3.xml"], ["offers0_1.xml", "offers0_2.xml"]),
        (["offers0_1.xml", "offers1_1.xml", "offers2_1.xml"], ["offers0_1.xml", "offers1_1.xml"]),
        (["offers_a.xml", "offers_b.xml", "offers_c.xml"], ["offers_d.xml", "offers_e.xml"]),
    ],
)
def test_parts_left_from_an_earlier_export_are_not_read(project, earlier, later):
    for day, names in enumerate([earlier, later], 1):
        parts = {name: [offer(f"{part}-{n}", price(day)) for n in range(3)] for part, name in enumerate(names)}
        put(project, {name: offers(listed, date=f"2026-03-0{day}T10:00:00") for name, listed in parts.items()})
    declare_export(project, "offers*.xml")
    project.sweep()
    assert (list(list_prices(project).values()), list_read(project)[0]) == (["2"] * 6, later)


@pytest.mark.parametrize(
    ("inside", "days", "prices", "quantities", "unread"),
    [
        (price(7) + stock(1), (3, 1, 1), {"a": "7", "c": "7"}, [1, 1], 2),
        (price(7) + stock(1), (1, 3, 1), {"a": "5", "b": "5"}, [1, 1, 9], 0),
        (price(7) + stock(1), (2, 1, 3), {"a": "7", "c": "7"}, [9], 1),
        ("<Цены/>", (3, 1, 2), {"a": "5", "b": "5"}, [9], 0),
    ],
)
def test_prices_and_stock_come_from_the_last_export_that_has_them(project, inside, days, prices, quantities, unread):
    listed = {
        "offers.xml": [offer(sku, inside, name="Лампа") for sku in "ac"],
        "prices.xml": [offer(sku, price(5)) for sku in "ab"],
        "rests.xml": [offer("b", stock(9))],
    }
    files = {name: offers(listed[name], date=f"2026-03-0{day}") for name, day in zip(listed, days, strict=True)}
    declare_export(project, "offers.xml", files)
    assert project.sweep("commerce").quarantined == 0
    assert (list_prices(project), project.column("SELECT quantity FROM stock ORDER BY 1")) == (prices, quantities)
    assert list_read(project)[1] == unread


@pytest.mark.parametrize(
    ("other", "settings"),
    [("offers2.xml", {}), ("prices-other.xml", {}), ("prices1.xml", {"files": "newest"})],
)
def test_files_of_another_list_are_left_alone(project, other, settings):
    files = {"offers1.xml": offers([offer("a", price(1))]), other: offers([offer("b", price(2))])}
    declare_export(project, "offers1.xml", files, **settings)
    project.sweep()
    assert list_prices(project) == {"a": "1"}


def test_deleted_product_has_no_price_and_no_variant(project):
    products = catalog([product("a"), product("b", "<Статус>Удален</Статус>")])
    listed = offers(offer(sku, price(1), name="Лампа") for sku in ("a", "b", "b#1"))
    declare_export(project, "import.xml", {"import.xml": products, "offers.xml": listed})
    project.sweep()
    assert (project.active_skus(), list_prices(project)) == (["a"], {"a": "1"})


def test_cut_part_fails_the_export(project):
    declare_export(project, "import*.xml", NUMBERED | {"prices0_1.xml": NUMBERED["prices0_1.xml"][:-40]})
    with pytest.raises(SweepError, match=r"prices0_1\.xml: The XML is cut off"):
        project.sweep()


@pytest.mark.parametrize("packing", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_cut_zip_of_workbooks_does_not_pass_for_the_last_whole_one(project, packing):
    with zipfile.ZipFile(packed := BytesIO(), "w", packing, compresslevel=0) as archive:
        for sku in "ABC":
            sheet = [["Артикул", "Наименование", "Цена"], [sku, "Лампа", 10]]
            archive.writestr(f"{sku}.xlsx", make_workbook({"Прайс": sheet}))
    declare_file(project, packed.getvalue()[:-2000], url="parts.zip", files="all")
    with pytest.raises(SweepError, match=r"parts\.zip is damaged or cut off"):
        project.sweep()
    assert project.active_skus() == []


def test_variants_are_products_and_take_the_rest_from_their_parent_even_by_http(project, supplier):
    files = {
        "/import.xml": catalog([product("a", "<Артикул>A-1</Артикул><ТорговаяМарка>Луч</ТорговаяМарка>", vat=10)]),
        "/offers.xml": offers([offer("a#red", price(5), name="Лампа (красная)")], header=TYPES),
    }
    supplier.answer = lambda request: Answer(files[request.path])
    urls = {"catalog": {"url": f"{supplier.url}/import.xml"}, "commerce": {"url": f"{supplier.url}/offers.xml"}}
    declare_export(project, None, **urls)
    project.sweep("commerce"), project.sweep()
    assert project.sql("SELECT name, brand, article, amount, vat_rate FROM products JOIN prices USING (sku)") == [
        ("Лампа (красная)", "Луч", "A-1", 5, 10)
    ]
