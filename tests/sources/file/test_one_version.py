"""A file is one version: both kinds are read in one pass, and published or held together."""

import pytest

from ingestion_assets.sweeps.status import read_statuses
from resources.errors import SweepError
from tests.support.files import declare_file, list_prices, make_list
from tests.support.mirror import Mirror

NUMBERS = range(56)


def put(project, content, kind="commerce", **settings):
    declare_file(project, content, **settings)
    return project.sweep(kind)


def describe(project):
    statuses = read_statuses(project.engine, project.config)
    return [status.completed.describe_result() for status in statuses.values()]


@pytest.mark.parametrize("kind", ["catalog", "commerce"])
def test_either_kind_sweeps_both_so_a_unit_and_its_price_change_together(project, kind):
    catalog = {"fields": {"sku": "Артикул", "name": "Имя", "unit": "Ед"}}
    for line in ("1;CAB;км;50000", "1;CAB;м;50"):
        put(project, f"Артикул;Имя;Ед;Цена\n{line}\n", kind, catalog=catalog)
        assert project.sql("SELECT p.unit, amount FROM products p JOIN prices USING (sku)") == [
            (line.split(";")[2], int(line.split(";")[3]))
        ]


def test_held_version_publishes_nothing_of_either_kind_and_either_kind_approves_it(project, page_by_page):
    put(project, make_list(NUMBERS, 500))
    before, mirror = project.snapshot("acme"), Mirror(project)
    mirror.catch_up()

    put(project, make_list(range(1, 58), 5).replace("Лампа 7;", "Лампа белая 7;"))

    assert (project.snapshot("acme"), mirror.catch_up()) == (before, [])
    assert project.sql("SELECT kind, reason, count(*) FROM held_changes GROUP BY 1, 2 ORDER BY 1, 2") == [
        ("catalog", "held with its file", 4),
        ("commerce", "fell", 55),
        ("commerce", "held with its file", 3),
    ]
    project.approve("catalog")
    assert list_prices(project) == {f"P{number:04}": "5" for number in range(1, 58)}
    assert (project.active_skus(), project.count_held()) == (sorted(list_prices(project)), 0)
    assert len(mirror.catch_up()) == 62


def test_held_version_stays_held_unread_and_a_sane_one_replaces_it(project):
    put(project, make_list(NUMBERS, 500))
    put(project, make_list([*NUMBERS, 99], 5))
    assert (project.sweep("commerce").records, project.count_held()) == (0, 58)
    assert describe(project)[1] == "is unchanged; prices: 0 confirmed; stock: 0 confirmed; 57 still held."
    sweep = put(project, make_list(NUMBERS, 500))
    assert (project.count_held(), len(project.active_skus()), set(list_prices(project).values())) == (0, 56, {"500"})
    assert project.column("SELECT min(confirmed_at) FROM prices") == [sweep.started_at]


def test_renamed_price_column_fails_the_version_whole(project):
    put(project, make_list(NUMBERS))
    before = project.snapshot("acme")
    for kind in ("catalog", "commerce"):
        with pytest.raises(SweepError, match="Цена"):
            put(project, make_list(NUMBERS).replace("Цена", "Цена, руб."), kind)
    assert project.snapshot("acme") == before


def test_version_that_fails_late_publishes_none_of_its_early_pages(project, page_by_page):
    put(project, make_list(range(30_000)))
    with pytest.raises(SweepError, match="records are bad"):
        put(project, make_list(range(25_000), 11) + make_list(range(25_000, 30_000), "1.2.3").partition("\n")[2])
    assert project.column("SELECT DISTINCT amount FROM prices") == [10]


def test_dropped_product_is_gone_at_once(project):
    put(project, make_list(NUMBERS))
    put(project, make_list(NUMBERS[1:]))
    assert project.active_skus() == sorted(list_prices(project)) == [f"P{number:04}" for number in NUMBERS[1:]]


@pytest.mark.parametrize(
    ("first", "second", "price", "held"),
    [
        ("A2;b;12500\n", "A2;b;12", "12500", True),
        ("A2;b;12500\nA3;c;1\n", "A2;b;12500", "12500", True),
        ("A2;b;12500\n", "A2;b;12500", "12500", False),
        ("A2;b;12500\n", "A2;b;12\n", "12", False),
        ("A2;b;12500", "A2;b;12", "12", False),
    ],
)
def test_csv_that_stops_in_mid_line_is_held_if_the_last_version_did_not(project, first, second, price, held):
    for lines in (first, second):
        put(project, f"Артикул;Наименование;Цена\nA1;a;5\n{lines}")
    assert (list_prices(project)["A2"], bool(project.count_held())) == (price, held)


def test_unchanged_file_says_how_much_it_confirms(project):
    put(project, make_list(range(38)))
    project.sweep("catalog")
    assert describe(project) == [
        "is unchanged; 38 confirmed.",
        "is unchanged; prices: 38 confirmed; stock: 0 confirmed.",
    ]


@pytest.mark.parametrize(("repair", "price"), [("reject", 5), ("undo", 550)])
@pytest.mark.parametrize("then", ["file", "mapping"])
def test_refused_version_is_not_taken_again_until_it_or_its_mapping_changes(project, repair, price, then):
    put(project, make_list(NUMBERS, 500))
    put(project, make_list(NUMBERS, price))
    getattr(project, repair)()
    for full in (False, True, False):
        assert project.sweep("commerce", full=full).records == 0
        assert (set(list_prices(project).values()), project.count_held()) == ({"500"}, 0)
    assert describe(project)[0].startswith("was not read. This version of the file was rejected or undone.")

    if then == "file":
        assert put(project, make_list(NUMBERS, 510)).changed == 56
    else:
        commerce = {"fields": {"sku": "Артикул", "price": "Цена"}, "vat_included": True}
        assert put(project, None, commerce=commerce).records == 56
