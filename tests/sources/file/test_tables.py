"""Price lists as people lay them out."""

from datetime import date
from decimal import Decimal

import pytest

from resources.errors import ConfigError, SweepError
from tests.support.files import declare_file, list_prices, sweep_both
from tests.support.tables import make_ods, make_workbook, make_xls

HEADER = ["Артикул", "Наименование", "Цена"]
PRODUCTS = [["007", "Лампа", 25.900000000000002], [7000005986, "Изолента", "2\xa0376-15"], ["b-1", "Щит", "по запросу"]]
PRICES = {"007": "25.9", "7000005986": "2376.15", "b-1": None}
LAYOUTS = {
    "plain": [HEADER, *PRODUCTS],
    "titles above": [["Прайс-лист"], [], ["Цена", "на 1 марта"], HEADER, *PRODUCTS],
    "columns moved": [["", *reversed(row)] for row in (HEADER, *PRODUCTS)],
    "titles respelt": [[" АРТИКУЛ ", "Наиме\nнование", "цена\xa0"], *PRODUCTS],
    "headings": [HEADER, ["Лампы и ленты"], PRODUCTS[0], ["", "ВА 47"], [], *PRODUCTS[1:], ["", "* Цены с НДС"]],
    "header repeated": [HEADER, PRODUCTS[0], HEADER, PRODUCTS[1], ["Артикул", "", "Опт"], PRODUCTS[2]],
    "columns moved halfway": [HEADER, PRODUCTS[0], *(list(reversed(row)) for row in (HEADER, *PRODUCTS[1:]))],
    "second header row": [HEADER, ["", "", "(без учета НДС)"], *PRODUCTS],
    "header of two rows": [["Артикул", "Наименование", "Розница"], ["", "", "Цена"], *PRODUCTS],
    "numbered columns": [["№", *HEADER], [1, 2, 3, 4], *([n, *row] for n, row in enumerate(PRODUCTS)), [9, "Прочее"]],
    "totals": [
        HEADER,
        *PRODUCTS,
        ["Итого:", "", 2402.05],
        ["", "Всего по складу", 2402.05],
        ["Всего позиций: 3", "", 9],
        ["Разом", "", 2402.05],
        ["Total amount", "", 2402.05],
        ["", "Total", "2402.05 руб."],
        ["", "Total", "500 CHF", "3 items", "incl. VAT", "m2"],
    ],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_does_not_change_the_result(project, layout):
    declare_file(project, make_workbook({"Обложка": [["ООО Свет"]], "Прайс": LAYOUTS[layout]}))
    assert [sweep.quarantined for sweep in sweep_both(project)] == [0, 0]
    assert project.sql("SELECT sku, name, attributes FROM products ORDER BY 1") == [
        ("007", "Лампа", {}),
        ("7000005986", "Изолента", {}),
        ("b-1", "Щит", {}),
    ]
    assert list_prices(project) == PRICES
    assert project.column("SELECT sku FROM prices WHERE on_request") == ["b-1"]


@pytest.mark.slow
def test_same_list_in_another_format_changes_nothing(project):
    rows = [[*HEADER, "Вес"], ["007", "Лампа", 25.9, 2], [15, "Щит", 100, 0.5]]
    declare_file(project, make_workbook({"a": rows}))
    sweep_both(project)
    for content in (make_xls({"a": rows}), make_ods({"a": rows}), "\n".join(",".join(map(str, row)) for row in rows)):
        declare_file(project, content)
        assert [(sweep.records, sweep.added, sweep.changed) for sweep in sweep_both(project)] == [(2, 0, 0)] * 2


def test_skipped_rows_are_counted(project):
    declare_file(project, make_workbook({"a": [*LAYOUTS["headings"], HEADER]}))
    project.sweep()
    assert project.sql("SELECT skipped_rows, skipped FROM files WHERE kind = 'catalog'") == [
        (5, {"blank": 1, "heading or note": 3, "repeated header": 1})
    ]


def test_brand_total_is_no_total(project):
    content = "Артикул;Бренд;Наименование;Цена\n5W30;TOTAL;Масло;5\n;TOTAL;Смазка;7\n5W30;Total;;5\n;Total;;12\n"
    commerce = {"max_bad_ratio": 1, "fields": {"sku": ["Артикул", "Бренд"], "price": "Цена"}}
    declare_file(project, content, catalog=None, commerce=commerce)
    project.sweep("commerce")
    assert list_prices(project) == {"5W30|TOTAL": "5", "|TOTAL": "7"}


def test_sku_that_starts_like_a_total_is_a_product(project):
    declare_file(project, "Артикул;Наименование;Цена\nTOTAL LINES 5;Масло;5\nSubtotal A;Смазка;7\nSubtotal;;12\n")
    project.sweep("commerce")
    assert list_prices(project) == {"TOTAL LINES 5": "5", "Subtotal A": "7"}


def test_product_of_the_brand_total_that_has_no_sku_is_quarantined(project):
    content = "Артикул;Бренд;Наименование;Цена\nTOTAL 5W30;TOTAL;Масло;5\n;TOTAL;Смазка;7\n"
    commerce = {"max_bad_ratio": 1, "fields": {"sku": "Артикул", "price": "Цена"}}
    declare_file(project, content, catalog=None, commerce=commerce)
    assert (project.sweep("commerce").quarantined, list_prices(project)) == (1, {"TOTAL 5W30": "5"})


def test_cells_as_people_type_them(project):
    cells = {"a": "1 200,50 руб.", "b": "$12.5", "c": "0,00", "d": "", "e": "Звоните!!!", '="01"': "15=00"}
    declare_file(project, "Артикул;Наименование;Цена\n" + "".join(f"{sku};x;{cell}\n" for sku, cell in cells.items()))
    project.sweep("commerce")
    assert project.sql("SELECT sku, amount, currency, on_request FROM prices ORDER BY 1") == [
        ("01", 15, None, False),
        ("a", Decimal("1200.5"), "RUB", False),
        ("b", Decimal("12.5"), "USD", False),
        ("c", None, None, False),
        ("d", None, None, False),
        ("e", None, None, True),
    ]


def test_binary_noise_that_was_saved_as_text_is_lost_too(project):
    declare_file(project, "Артикул;Наименование;Цена\na;x;96.09999999999999\nb;x;1200,0000000000002\nc;x;0.0625\n")
    project.sweep("commerce")
    assert list_prices(project) == {"a": "96.1", "b": "1200", "c": "0.0625"}


def test_empty_cells_at_the_end_of_a_row_may_be_left_out(project):
    declare_file(project, "Артикул;Наименование;Цена;Остаток\nA;Лампа;5;1\nB;47;7\nC;Лоток\n")
    project.sweep("commerce")
    assert list_prices(project) == {"A": "5", "B": "7", "C": None}


def test_what_a_spreadsheet_has_spoilt_is_unknown(project):
    catalog = {"fields": {"sku": "Артикул", "barcode": "EAN"}}
    declare_file(project, "Артикул;EAN;Цена\nA;4,60123E+12;#DIV/0!\nB;4601234567893;150,-\n", catalog=catalog)
    sweep_both(project)
    assert project.column("SELECT barcode FROM products ORDER BY sku") == [None, "4601234567893"]
    assert list_prices(project) == {"A": None, "B": "150"}


def test_bare_list_keeps_a_product_whose_price_is_empty(project):
    declare_file(project, "Артикул;Цена\nЛампы\nA-1;5\nA-2;\nЦены с НДС\n", catalog=None)
    project.sweep("commerce")
    assert list_prices(project) == {"A-1": "5", "A-2": None}


def test_name_can_be_the_key(project):
    fields = {"sku": "Товар", "name": "Товар", "unit": {"column": "c"}, "brand": {"value": "Свет"}}
    commerce = {"fields": {"sku": "Товар", "price": "Цена"}}
    content = "Товар;Цена;\nК155;;\nРазъём 1;180;шт\nРазъём 1;260;шт\n"
    declare_file(project, content, catalog={"fields": fields}, commerce=commerce)
    assert [sweep.duplicates for sweep in sweep_both(project)] == [1, 1]
    assert project.sql("SELECT sku, unit, brand FROM products") == [("Разъём 1", "шт", "Свет")]
    assert list_prices(project) == {"Разъём 1": "180"}


def test_joined_key_price_types_warehouses_and_terms(project):
    rows = [
        ["Бренд", "Артикул", "Опт", "Розница", "Вал.", "Мск", "Спб", "НДС", "За"],
        ["ABB", 13175, 100, 120, "руб.", 5, "Много", 0.2, 100],
        ["SE", 13175, 7, 8, "eur", "", 0, "без НДС", 1],
    ]
    fields = {
        "sku": ["Бренд", "Артикул"],
        "price": {"trade": "Опт", "retail": {"column": "D"}},
        "quantity": {"msk": "Мск", "spb": "Спб"},
        "currency": "Вал.",
        "vat_rate": "НДС",
        "price_per": "За",
    }
    declare_file(project, make_workbook({"a": rows}), catalog=None, commerce={"fields": fields, "vat_included": True})
    project.sweep("commerce")
    assert project.sql("SELECT sku, price_type, amount, currency, vat_rate FROM prices ORDER BY 1, 2") == [
        ("ABB|13175", "retail", Decimal("1.2"), "RUB", 20),
        ("ABB|13175", "trade", 1, "RUB", 20),
        ("SE|13175", "retail", 8, "EUR", 0),
        ("SE|13175", "trade", 7, "EUR", 0),
    ]
    assert project.sql("SELECT sku, warehouse, quantity, quantity_text FROM stock ORDER BY 1, 2") == [
        ("ABB|13175", "msk", 5, None),
        ("ABB|13175", "spb", None, "Много"),
        ("SE|13175", "msk", None, None),
        ("SE|13175", "spb", 0, None),
    ]


def test_constants_are_no_attributes_and_have_a_decimal_point(project):
    catalog = {"fields": {"sku": "Артикул", "brand": {"value": "EKF"}, "pack_size": {"value": 2.5}}}
    fields = {"sku": "Артикул", "quantity": {"key": "Остаток", "virtual": {"value": 1.5}}}
    commerce = {"fields": fields, "decimal_separator": ","}
    declare_file(project, "Артикул;Остаток;Цвет\nA;0,5;белый\n", catalog=catalog, commerce=commerce)
    project.sweep(), project.sweep("commerce")
    assert project.sql("SELECT brand, pack_size, attributes FROM products") == [("EKF", 2.5, {"Цвет": "белый"})]
    assert project.sql("SELECT warehouse, quantity FROM stock ORDER BY 1") == [("key", 0.5), ("virtual", 1.5)]


def test_other_columns_are_attributes_unless_ignored(project):
    content = "№ п/п;Артикул;Наименование;Цена;Срок;Дата выгрузки\n1;A;Лампа;5;7 дней;сегодня\n"
    declare_file(project, content, catalog={"fields": {"sku": "Артикул"}, "ignore": ["дата выгрузки"]})
    project.sweep()
    assert project.column("SELECT attributes FROM products") == [{"Наименование": "Лампа", "Срок": "7 дней"}]


@pytest.mark.parametrize(("above", "header_row"), [("", None), ("Прайс\nКод;Цена\n", None), ("К;Ц\n", 1), ("", 0)])
def test_columns_by_letter_alone(project, above, header_row):
    commerce = {"fields": {"sku": {"column": "A"}, "price": {"column": "B"}}}
    declare_file(project, f"{above}A1;5\nA2;6\n", catalog=None, commerce=commerce, header_row=header_row)
    project.sweep("commerce")
    assert list_prices(project) == {"A1": "5", "A2": "6"}


def test_visible_sheets_are_read_unless_others_are_named(project):
    sheets = {
        "Old": [HEADER, ["x", "x", 1]],
        "Lamps": [HEADER, ["a", "a", 1]],
        "UPS": [["", *HEADER], ["", "b", "b", 2]],
    }
    declare_file(project, make_workbook(sheets, hidden=["Old"]))
    project.sweep()
    assert project.active_skus() == ["a", "b"]
    declare_file(project, sheet=["lamps", "UPS", "old"])
    project.sweep()
    assert project.active_skus() == ["a", "b", "x"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("Артикул;Наименование;Цена\nA;Лампа;5\n;Щит;7\n", "sku is missing"),
        ("Артикул;Наименование;Цена\nA;Лампа;5\nB;Щит 2;3;7\n", "more cells than the header"),
        ("Артикул;Наименование;Цена;Остаток\nA;Лампа;5;1\nB;50;7\n", "fewer cells than the header"),
        ("Артикул;Наименование;Цена;Остаток\nA;Лампа;5;\nB;Щит;7\n", "fewer cells than the header"),
        ("Артикул;Наименование;Цена\nA;Лампа;5\n4,60123E+12;Щит;7\n", "has lost its digits"),
        ("Артикул;Наименование;Цена\nA;Лампа;5,00\nB;Щит;1.234\n", "ambiguous"),
        ("Артикул;Наименование;Цена\nA;Лампа;5\nB;Щит;1,234\n", "ambiguous"),
        (make_workbook({"a": [HEADER, ["A", "Лампа", 5], [date(2026, 12, 3), "Щит", 7]]}), "sku is a date"),
    ],
    ids=range(8),
)
def test_doubtful_row_is_quarantined_with_its_number(project, content, reason):
    declare_file(project, content)
    project.sweep("commerce")
    assert list_prices(project) == {"A": "5"}
    ((found, payload),) = project.sql("SELECT reason, payload FROM quarantine WHERE kind = 'commerce'")
    assert (reason in found, payload["#row"]) == (True, 3)


@pytest.mark.parametrize(
    ("sheets", "settings", "cause"),
    [
        (
            {"a": [["Прайс"], ["Артикул", "Имя", "Опт"], ["A", "x", 1]]},
            {},
            "lacks `Наименование`, `Цена`; its row 2 has .*`Имя`, `Опт`",
        ),
        ({"a": [HEADER, *PRODUCTS], "b": []}, {"sheet": "c"}, "no sheet `c`. It has `a`, `b`"),
        ({"a": [HEADER, *PRODUCTS * 400], "b": [["Код"]]}, {"sheet": ["a", "b"]}, "sheet `b` lacks `Артикул`"),
        ({"a": [[*HEADER, "цена"], ["A", "x", 1, 2]]}, {}, "both column C and column D"),
        ({"a": [HEADER, *PRODUCTS]}, {"header_row": 2}, "its row 2 has `007`"),
        ({"a": [HEADER, ["Лампы"]]}, {}, "lists no products"),
        ({"a": []}, {}, "is empty"),
        (
            {"a": [HEADER, *PRODUCTS]},
            {"commerce": {"fields": {"sku": "Артикул", "price": {"column": "Z"}}}},
            "last is C",
        ),
    ],
)
def test_missing_column_or_sheet_stores_nothing_and_says_what_is_there(project, sheets, settings, cause):
    declare_file(project, make_workbook(sheets), **settings)
    with pytest.raises(SweepError, match=cause):
        project.sweep("commerce")
    assert list_prices(project) == {}


@pytest.mark.parametrize(
    ("settings", "mistake"),
    [
        ({"url": None}, "has no `url`"),
        ({"url": "gopher://host/list"}, "unknown scheme"),
        ({"url": "https://me:secret@host.example/list"}, "Move that to `credentials`"),
        ({"catalog": None, "commerce": None}, "nothing to sweep"),
        ({"catalog": {"fields": {"sku": {"column": "Б"}}}}, "not a column's letter"),
        ({"catalog": {"fields": {"sku": "a", "nmae": "b"}}}, "Did you mean `name`"),
        ({"commerce": {"fields": {"sku": "a"}}}, "neither `price` nor `quantity`"),
        ({"commerce": {"fields": {"sku": "a", "price": "b", "price_per": {"value": "x"}}}}, "cannot take"),
        ({"encoding": "russian"}, "not an encoding"),
        ({"format": "yml"}, "fields"),
        ({"format": "yml", "catalog": None, "commerce": None, "sheet": "a"}, "only a table has"),
        ({"format": "yaml"}, "yml"),
        ({"proxy": "http://127.0.0.1:1"}, "only for http"),
    ],
)
def test_mistake_in_the_config_is_named(project, settings, mistake):
    declare_file(project, **settings)
    with pytest.raises(ConfigError, match=mistake):
        project.config  # noqa: B018
