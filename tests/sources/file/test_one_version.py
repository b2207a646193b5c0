"""A file is one version: both kinds are read in one pass, and published or held together."""

from collections import Counter

import pytest

from ingestion_assets.sweeps.repairs import reset_sweep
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
    assert {status.state for status in read_statuses(project.engine, project.config).values()} == {"rejected"}
    assert describe(project)[0].startswith("was not read. This version of the file was rejected or undone.")

    if then == "file":
        assert put(project, make_list(NUMBERS, 510)).changed == 56
    else:
        commerce = {"fields": {"sku": "Артикул", "price": "Цена"}, "vat_included": True}
        assert put(project, None, commerce=commerce).records == 56


def test_undo_does_not_refuse_the_good_version_that_was_held_against_the_bad_one(project):
    for price in (500, 360, 510):
        put(project, make_list(NUMBERS, price))
    project.undo()
    assert (project.sweep("commerce").held, set(list_prices(project).values())) == (0, {"510"})


def test_undo_of_a_wrong_mapping_refuses_it_and_not_the_right_one(project):
    wrong = {"commerce": {"fields": {"sku": "Артикул", "price": {"value": 450}}}}
    sweeps = [put(project, make_list(NUMBERS, 500), **settings) for settings in ({}, wrong, {})]
    project.undo(since=sweeps[1].sweep_id)
    assert [put(project, None, **settings).records for settings in (wrong, {})] == [0, 56]


def test_reset_lets_a_refused_version_in_again(project):
    put(project, make_list(NUMBERS)), project.undo(), project.sweep()
    reset_sweep(project.config.get_source("acme"), project.config.partitions[0], project.engine, "test")
    assert project.sweep().added == 56


def test_old_number_does_not_cover_the_ordinary_changes_of_a_newer_version(project):
    put(project, make_list(NUMBERS, 500)), put(project, make_list(NUMBERS, 5))
    (alerted,) = project.column("SELECT max(number) FROM hold")
    put(project, make_list([*NUMBERS, 99], 5))
    with pytest.raises(SweepError, match="has grown since"):
        project.approve(hold=alerted)


def test_row_that_is_approved_during_an_unfinished_sweep_is_missed_by_it(project):
    put(project, make_list(NUMBERS, 500)), put(project, make_list([*NUMBERS, 99], 5))
    declare_file(project, make_list(NUMBERS, 5))
    with pytest.raises(SweepError, match="ZeroDivisionError"):
        project.sweep(on_page=lambda sweep: 1 / 0)
    project.approve()
    assert (project.sweep().retired, len(list_prices(project))) == (1, 56)


def test_sane_file_of_changes_passes_one_that_is_held(project):
    def send(prices, is_change):
        offers = "".join(
            f"<Предложение><Ид>P{number}</Ид><Наименование>Лампа</Наименование><Цены><Цена><ИдТипаЦены>t</ИдТипаЦены>"
            f"<ЦенаЗаЕдиницу>{price}</ЦенаЗаЕдиницу></Цена></Цены></Предложение>"
            for number, price in prices.items()
        )
        package = f'<ПакетПредложений СодержитТолькоИзменения="{is_change}"><Предложения>{offers}</Предложения>'
        content = f"<КоммерческаяИнформация>{package}</ПакетПредложений></КоммерческаяИнформация>"
        put(project, content, url="offers.xml", format="commerceml", catalog={}, commerce={})
        return Counter(list_prices(project).values())

    send(dict.fromkeys(NUMBERS, 500), "false")
    assert send(dict.fromkeys([*range(20), 99], 5), "true") == {"500": 56}
    assert send(dict.fromkeys(range(40, 56), 510), "true") == {"500": 40, "510": 16}
    project.reject()
    assert (Counter(list_prices(project).values()), len(project.active_skus())) == ({"500": 40, "510": 16}, 56)
