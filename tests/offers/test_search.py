import pytest

from ingestion_assets.offers import search
from ingestion_assets.offers.search import search_products
from tests.support.shops import refresh, stock_shop

LAMP = {"title": "Лампа настольная 40 Вт", "brand": "Lumo", "article": "LP-0140", "ean": "4600000000015"}
FILLERS = [{"title": f"Кабель силовой {size}х2,5"} for size in range(1, 30)]


def find(project, text, **options):
    return [product.sku for product in search_products(project.engine, text, **options)]


def test_product_is_found_by_any_code_or_by_words(project):
    stock_shop(project, "a", LAMP, *FILLERS)
    for text in ("lp 0140", "04600000000015", "a0", "a/a0", "LP-01", "LP-0410", "наст. лампы 40Вт", "ЛЮМО лампа"):
        assert find(project, text) == ["a0"], text
    for text in ("", " ", "\0", "трансформатор", "'; DROP %s :a \\", "я" * 100_000):
        assert find(project, text) == [], text
    assert find(project, "кабель 17х2,5", limit=3)[0] == "a17"
    assert len(find(project, "кабель", limit=7)) == 7


def test_search_follows_the_sweeps_and_the_config(project):
    stock_shop(project, "a", LAMP, *FILLERS)
    stock_shop(project, "b", {"title": "Лампа уличная"})
    assert sorted(find(project, "лампа")) == ["a0", "b0"]

    stock_shop(project, "a", LAMP | {"title": "Светильник настольный"}, *FILLERS, {"title": "Лампа паяльная"})
    assert project.column("SELECT count(*) > 0 FROM search_backlog") == [True]
    assert (sorted(find(project, "лампа")), find(project, "светильник")) == (["a30", "b0"], ["a0"])

    project.sql("UPDATE product_row SET is_active = false WHERE sku = 'a30'")
    del project.sources["b"]
    project.save()
    refresh(project)
    assert find(project, "лампа") == []


def test_index_is_made_anew_once_much_has_changed(project):
    stock_shop(project, "a", *FILLERS)
    assert find(project, "кабель")
    project.sql("UPDATE product_row SET name = 'Провод'")
    assert len(find(project, "провод")) == len(FILLERS)
    assert project.column("SELECT term FROM search_term WHERE term IN ('kab', 'pro')") == ["pro"]


@pytest.mark.parametrize("most_weighed", [5, 10_000])
def test_best_of_many_alike_is_first(project, monkeypatch, most_weighed):
    monkeypatch.setattr(search, "_MOST_WEIGHED", most_weighed)
    sizes = [(poles, amperes, curve) for poles in range(1, 5) for amperes in range(6, 26) for curve in "BCD"]
    stock_shop(project, "a", *({"title": "Выключатель {}P {}А ({})".format(*size)} for size in sizes))
    assert find(project, "Выкл. 3п 16A хар. D")[0] == f"a{sizes.index((3, 16, 'D'))}"
