"""A table's price columns have their own terms, and its key may have a stand-in."""

import pytest

from resources.errors import ConfigError
from tests.support.files import list_prices
from tests.support.tables import make_workbook


def declare(project, content, **block):
    (project.folder / "list.csv").write_text(content)
    project.declare_exactly("acme", connector="file", url="list.csv", commerce=block)


def test_own_terms_of_a_column_overrule_the_shared_ones(project):
    price = {
        "base": "Цена",
        "export": {"title": "USD", "currency": {"value": "USD"}, "vat_included": False, "price_per": {"value": 100}},
        "box": {"column": "E", "unit": {"value": "упак"}, "pack_size": "В упаковке"},
    }
    fields = {"sku": "Код", "unit": "Ед", "price": price}
    content = "Код;Ед;Цена;USD;Коробка;В упаковке\nA;шт;122;150;1200;10\n"
    declare(project, content, fields=fields, currency="RUB", vat_included=True)
    project.sweep("commerce")
    stored = project.sql("SELECT price_type, amount, currency, vat_included, unit, pack_size FROM prices ORDER BY 1")
    assert stored == [
        ("base", 122, "RUB", True, "шт", None),
        ("box", 1200, "RUB", True, "упак", 10),
        ("export", 1.5, "USD", False, "шт", None),
    ]


def test_list_of_columns_is_quantity_breaks_and_an_empty_cell_is_none(project):
    breaks = ["Цена", {"title": "от 10", "min_quantity": {"value": 10}}]
    declare(project, "Код;Цена;от 10\nA;100;90\nB;50;\n", fields={"sku": "Код", "price": breaks})
    project.sweep("commerce")
    stored = project.sql("SELECT sku, min_quantity, amount FROM price_breaks ORDER BY sku, amount DESC")
    assert stored == [("A", None, 100), ("A", 10, 90), ("B", None, 50)]


@pytest.mark.parametrize(
    ("price", "cause"),
    [(["A", "B"], "its own `min_quantity`"), ({"title": "A", "price_per": {"value": "ten"}}, "Write a number")],
)
def test_terms_that_cannot_hold_are_refused(project, price, cause):
    declare(project, "", fields={"sku": "Код", "price": price})
    with pytest.raises(ConfigError, match=cause):
        project.config.get_source("acme")


def test_row_without_an_article_is_keyed_by_its_name(project):
    sku = {"title": "Артикул", "otherwise": "Товар"}
    declare(project, "Артикул;Товар;Цена\n;Лампы;\nA;Лампа;5\n;Щит;7\n", fields={"sku": sku, "price": "Цена"})
    assert (project.sweep("commerce").quarantined, list_prices(project)) == (0, {"A": "5", "Щит": "7"})


def test_sheets_may_title_a_column_differently_or_lack_it(project):
    sheets = {"Лампы": [["Код", "Цена", "Остаток"], ["A", 5, 3]], "Щиты": [["Стоимость", "Код"], [7, "B"]]}
    price, quantity = {"title": "Цена", "also": "Стоимость"}, {"title": "Остаток", "optional": True}
    declare(project, "", fields={"sku": "Код", "price": price, "quantity": quantity})
    (project.folder / "list.csv").write_bytes(make_workbook(sheets))
    assert (project.sweep("commerce").quarantined, list_prices(project)) == (0, {"A": "5", "B": "7"})
    assert project.sql("SELECT sku, quantity FROM stock ORDER BY sku") == [("A", 3), ("B", None)]
