"""Files of changes are applied once each, in order."""

import re

import pytest

from ingestion_assets.sweeps.repairs import reset_sweep
from resources.errors import SweepError
from tests.sources.file.feeds import test_bmecat as bmecat
from tests.sources.file.test_parts import forget_new_state, stop_at_page
from tests.sources.file.test_versions import make_zip
from tests.support.exchange import TYPES, catalog, changes, declare_export, offer, offers, price, product, put, stock
from tests.support.files import list_prices

METRE = '<БазоваяЕдиница Код="006"/>'


def whole(skus="CD", amount=10, date=None):
    return offers((offer(sku, METRE + price(amount), name="Кабель") for sku in skus), header=TYPES, date=date)


def change(date=None, **amounts):
    return changes((offer(sku, price(amount)) for sku, amount in amounts.items()), date)


def list_history(project, sku="C"):
    return project.column("SELECT amount FROM price_history WHERE sku = :sku ORDER BY valid_from", sku=sku)


@pytest.mark.parametrize("is_swept_first", [True, False])
def test_changes_that_arrive_between_sweeps_are_each_applied_once(project, is_swept_first):
    declare_export(project, "offers*.xml", {"offers_1.xml": whole()})
    if is_swept_first:
        project.sweep()
    put(project, {"offers_2.xml": change(C=99), "offers_3.xml": change(D=77), "offers_4.xml": change(C=98)})
    project.sweep()
    project.sweep(), project.sweep(full=True), project.age("8 days"), project.sweep()

    assert (list_prices(project), list_history(project)) == ({"C": "98", "D": "77"}, [10, 99, 98])
    assert project.column("SELECT DISTINCT name FROM product_history") == ["Кабель"]


def test_their_own_dates_give_the_order_and_a_late_one_undoes_no_later_one(project):
    files = {"c.xml": change("2026-03-04T10:00:00", C=13), "a.xml": whole(date="2026-03-02T10:00:00")}
    declare_export(project, "*.xml", files | {"old.xml": change("2026-03-01T10:00:00", D=5)})
    project.sweep()
    assert list_prices(project) == {"C": "13", "D": "10"}
    put(project, {"b.xml": change("2026-03-03T10:00:00", C=12, D=12)})
    project.sweep()
    assert list_prices(project) == {"C": "13", "D": "12"}


def test_export_of_nothing_but_changes_is_read_once_with_its_classifier(project):
    files = {
        "priceLists.xml": offers([], header=TYPES, is_change=True),
        "goods.xml": catalog([product("C", vat=22)], is_change=True),
        "prices.xml": change(C=5),
        "orders.xml": "<КоммерческаяИнформация><Документ/></КоммерческаяИнформация>",
    }
    declare_export(project, "*.xml", files)
    project.sweep()
    assert project.sql("SELECT name, price_type, vat_rate FROM products JOIN prices USING (sku)") == [
        ("Лампа C", "Оптовая", 22)
    ]
    assert (project.sweep("commerce").records, project.column("SELECT unread_files FROM files")) == (0, [1, 1])


@pytest.mark.slow
def test_command_reports_each_file_and_what_it_left_out(project):
    files = {"old.xml": whole(amount=9), "offers_1.xml": whole(), "offers_2.xml": change(C=11)}
    declare_export(project, "*.xml", files)
    result = project.run("sweep", "acme")
    assert re.findall(r"prices: \d added, \d changed", result.stdout) == [
        "prices: 2 added, 0 changed",
        "prices: 0 added, 1 changed",
    ]
    assert "Other files not read: 1." in result.stdout
    events = project.column("SELECT event FROM dagster.event_logs WHERE dagster_event_type = 'ASSET_MATERIALIZATION'")
    assert ["Other files not read: 1." in event for event in events] == [True, True]


@pytest.mark.parametrize("inside", ["<Статус>Удален</Статус>", price(5) + stock(1)])
def test_change_that_came_before_the_whole_list_is_left_out(project, inside):
    files = {"offers_1.xml": changes([offer("C", inside)]), "offers_2.xml": offers([offer("C", price(10))])}
    declare_export(project, "offers*.xml", files)
    project.sweep()
    assert (list_prices(project), project.sql("SELECT FROM stock")) == ({"C": "10"}, [])


@pytest.mark.parametrize("is_full", [False, True])
def test_upgrade_takes_back_no_change(project, is_full):
    declare_export(project, "offers*.xml", {"offers_1.xml": whole(), "offers_2.xml": change(C=11)})
    project.sweep()
    forget_new_state(project)
    project.sweep(full=is_full), project.sweep()
    assert list_history(project) == [10, 11]


def test_later_whole_stock_leaves_the_prices_of_a_change(project):
    files = {
        "offers_1.xml": whole("C", date="2026-03-01"),
        "offers_2.xml": changes([offer("C", price(11) + stock(5))], "2026-03-02"),
        "rests.xml": offers([offer("C", stock(3))], date="2026-03-03"),
    }
    declare_export(project, "offers*.xml", files)
    project.sweep()
    assert project.sql("SELECT amount, quantity FROM prices JOIN stock USING (sku)") == [(11, 3)]


def export_in_parts(project, skus="CD"):
    files = {
        "import.xml": catalog(map(product, skus), "2026-03-01"),
        "offers.xml": offers((offer(sku, name="Кабель") for sku in skus), TYPES, "2026-03-01"),
        "prices.xml": offers((offer(sku, price(10)) for sku in skus), date="2026-03-01"),
        "rests.xml": offers((offer(sku, stock(1)) for sku in skus), date="2026-03-01"),
    }
    declare_export(project, "*.xml", files)
    project.sweep()


@pytest.mark.parametrize("are_removed", [False, True])
@pytest.mark.parametrize(
    ("name", "content", "quantities", "names"),
    [
        ("rests.xml", offers([offer("C", stock(3))], date="2026-03-04"), [3], ["Лампа C", "Лампа D"]),
        (
            "import.xml",
            catalog([product("C").replace("Лампа", "Свет"), product("D")], "2026-03-04"),
            [5, 1],
            ["Свет C", "Лампа D"],
        ),
    ],
    ids=["stock", "catalog"],
)
def test_part_that_is_renewed_alone_takes_back_no_change(project, are_removed, name, content, quantities, names):
    export_in_parts(project)
    files = {
        "a.xml": changes([offer("C", price(11) + stock(5), name="Кабель"), offer("E", price(7))], "2026-03-02"),
        "b.xml": change("2026-03-03", C=12),
    }
    put(project, files)
    project.sweep()
    for file in files if are_removed else ():
        (project.folder / file).unlink()
    put(project, {name: content})
    project.sweep(), project.sweep(), project.age("8 days"), project.sweep()

    assert (list_history(project), list_history(project, "E")) == ([10, 11, 12], [7])
    assert project.column("SELECT amount FROM prices WHERE sku = 'C'") == [12]
    assert project.column("SELECT quantity FROM stock WHERE quantity > 0 ORDER BY sku") == quantities
    assert project.column("SELECT name FROM products WHERE sku <> 'E' ORDER BY sku") == names

    put(project, {"prices.xml": offers([offer("C", price(10))], date="2026-03-05")})
    project.sweep()
    assert (list_prices(project), list_history(project)) == ({"C": "10"}, [10, 11, 12, 10])


def test_renewed_offers_leave_changed_products_alone(project):
    files = {"import.xml": catalog(map(product, "CD"), "2026-03-01"), "offers.xml": whole(date="2026-03-01")}
    declare_export(project, "*.xml", files)
    project.sweep()
    changed = [product("C").replace("Лампа", "Свет"), product("D", "<Статус>Удален</Статус>"), product("E")]
    put(project, {"goods.xml": catalog(changed, "2026-03-02", is_change=True)})
    project.sweep()
    history = project.sql("SELECT * FROM product_history ORDER BY sku, valid_from")
    put(project, {"offers.xml": whole("CDE", 11, "2026-03-03")})
    project.sweep()

    assert project.sql("SELECT * FROM product_history ORDER BY sku, valid_from") == history
    assert list_prices(project) == {"C": "11", "E": "11"}


def test_renewed_stock_leaves_a_change_of_prices_held(project):
    export_in_parts(project, "ABCDEF")
    put(project, {"a.xml": change("2026-03-02", **dict.fromkeys("ABCDE", 1000))})
    project.sweep()
    put(project, {"rests.xml": offers((offer(sku, stock(2)) for sku in "ABCDEF"), date="2026-03-03")})
    project.sweep()
    assert (project.count_held(), project.column("SELECT DISTINCT quantity FROM stock")) == (5, [2])
    project.approve()
    assert list_prices(project) == dict.fromkeys("ABCDE", "1000") | {"F": "10"}


def test_new_whole_file_replaces_all_before_it(project):
    declare_export(project, "offers*.xml", {"offers_1.xml": whole(), "offers_2.xml": change(C=11)})
    project.sweep()
    put(project, {"offers_3.xml": change(D=13), "offers_4.xml": whole("CE", 12), "offers_5.xml": change(E=14)})
    project.sweep()
    assert (list_prices(project), list_history(project, "D")) == ({"C": "12", "E": "14"}, [10])


def test_change_stands_when_its_file_is_overwritten_or_removed(project):
    declare_export(project, "offers*.xml", {"offers_1.xml": whole()})
    for amounts in ({"C": 11}, {"D": 12}):
        put(project, {"offers_2.xml": change(**amounts)})
        project.sweep()
    (project.folder / "offers_2.xml").unlink()
    project.sweep(), project.age("8 days"), project.sweep()
    assert list_prices(project) == {"C": "11", "D": "12"}


@pytest.mark.parametrize("page", range(1, 7))
def test_kill_at_any_page_loses_and_repeats_nothing(project, page):
    files = {"offers_1.xml": whole(), "offers_2.xml": change(C=11), "offers_3.xml": change(C=12, D=13)}
    declare_export(project, "offers*.xml", files)
    stop_at_page(project, page)
    project.sweep()
    assert (list_prices(project), list_history(project)) == ({"C": "12", "D": "13"}, [10, 11, 12])


def test_broken_change_stops_those_after_it_until_it_is_mended(project):
    declare_export(project, "offers*.xml", {"offers_1.xml": whole()})
    project.sweep()
    later = change("2099-01-02", C=12)
    put(project, {"offers_2.xml": change("2099-01-01", C=11, D=11)[:-50], "offers_3.xml": later})
    with pytest.raises(SweepError, match=r"offers_2\.xml: The XML is cut off"):
        project.sweep()
    put(project, {"offers_2.xml": change("2099-01-01", C=11, D=11)})
    project.sweep()
    assert list_prices(project) == {"C": "12", "D": "11"}


@pytest.mark.parametrize(("verdict", "amount"), [("approve", "1"), ("reject", "100")])
def test_held_change_lets_a_sane_one_pass_and_is_judged_once(project, verdict, amount):
    declare_export(project, "offers*.xml", {"offers_1.xml": whole("ABCDEF", 100)})
    project.sweep()
    put(project, {"offers_2.xml": change(**dict.fromkeys("ABCDE", 1)), "offers_3.xml": change(E=101, F=102)})
    project.sweep()
    assert (list_prices(project), project.count_held()) == (dict.fromkeys("ABCD", "100") | {"E": "101", "F": "102"}, 4)

    getattr(project, verdict)()
    put(project, {"offers_4.xml": change(F=103)})
    project.sweep()
    assert (list_prices(project), project.count_held()) == (dict.fromkeys("ABCD", amount) | {"E": "101", "F": "103"}, 0)


def test_undone_change_holds_up_no_other_and_a_reset_takes_it_again(project):
    declare_export(project, "offers*.xml", {"offers_1.xml": whole(), "offers_2.xml": change(C=11)})
    project.sweep(), project.undo(), project.sweep()
    put(project, {"offers_3.xml": change(D=12)})
    project.sweep()
    assert list_prices(project) == {"C": "10", "D": "12"}
    reset_sweep(project.config.get_source("acme"), project.config.partitions[0], project.engine, "test")
    project.sweep()
    assert list_prices(project) == {"C": "11", "D": "12"}


@pytest.mark.parametrize(("code", "unit"), [("", "м"), ("<КодЕдиницыИзмерения>796</КодЕдиницыИзмерения>", "шт")])
def test_change_names_its_type_by_id_and_keeps_what_it_leaves_unsaid(project, code, unit):
    first = make_zip(import_xml=catalog([product("C", vat=22)]), offers_xml=whole("C", 100))
    for content in (first, changes([offer("C", code + price(130))])):
        declare_export(project, "1c", {"1c": content})
        project.sweep()
    assert project.sql("SELECT price_type, amount, currency, unit, vat_rate FROM prices") == [
        ("Оптовая", 130, "RUB", unit, 22)
    ]
    assert project.column("SELECT name FROM product_history") == ["Лампа C"]


def test_id_that_only_an_earlier_release_saw_declared_makes_no_second_price(project):
    declare_export(project, "offers.xml", {"offers.xml": whole("C")})
    project.sweep()
    project.sql("UPDATE swept_file SET progress = NULL")
    put(project, {"offers.xml": change(C=11)})
    assert (project.sweep("commerce").quarantined, project.column("SELECT amount FROM prices")) == (1, [10])


def test_total_in_a_change_replaces_the_stock_by_warehouse(project):
    for content in (
        offers([offer("C", '<Склад ИдСклада="w" КоличествоНаСкладе="5"/>')]),
        changes([offer("C", stock(3))]),
    ):
        declare_export(project, "offers.xml", {"offers.xml": content})
        project.sweep()
    assert project.column("SELECT sum(quantity) FROM stock") == [3]


def test_variants_outlast_an_overwritten_file_but_not_their_product(project):
    variants = offers(offer(f"{sku}#1", price(10), name="Красная") for sku in "ab")
    declare_export(project, "import.xml", {"import.xml": catalog(map(product, "ab")), "offers.xml": variants})
    project.sweep()
    put(project, {"offers.xml": changes([offer("a#1", price(11))]), "import.xml": catalog(map(product, "abc"))})
    project.sweep()
    assert (project.active_skus(), list_prices(project)) == (["a", "a#1", "b", "b#1", "c"], {"a#1": "11", "b#1": "10"})
    put(project, {"import.xml": catalog([product("b", "<Статус>Удален</Статус>")], is_change=True)})
    project.sweep()
    assert (project.active_skus(), list_prices(project)) == (["a", "a#1", "c"], {"a#1": "11"})


@pytest.mark.parametrize("are_removed", [False, True])
def test_catalog_that_is_renewed_alone_takes_back_no_change_to_variants(project, are_removed):
    def renew(date, article, b=""):
        put(project, {"import.xml": catalog([product("a", f"<Артикул>{article}</Артикул>"), product("b", b)], date)})
        project.sweep(), project.sweep()

    def list_variants():
        rows = project.sql("SELECT sku, name, article FROM products WHERE is_active AND sku LIKE '%#%' ORDER BY sku")
        return [" ".join(filter(None, row)) for row in rows]

    first = [offer(sku, price(10), name="Красная") for sku in ("a#1", "a#2", "a#3", "b#1")]
    declare_export(project, "*.xml", {"offers.xml": offers(first, TYPES, "2026-03-01")})
    renew("2026-03-01", "X")
    changed = [offer(sku, price(11), name="Синяя") for sku in ("a#1", "a#4", "b#1")]
    files = {
        "a.xml": changes([*changed, offer("a#3", "<Статус>Удален</Статус>")], "2026-03-02"),
        "b.xml": change("2026-03-03", **{"a#1": 12}),
    }
    put(project, files)
    project.sweep()
    for file in files if are_removed else ():
        (project.folder / file).unlink()

    renew("2026-03-04", "Y")
    assert list_variants() == ["a#1 Синяя X", "a#2 Красная Y", "a#4 Синяя X", "b#1 Синяя"]
    renew("2026-03-05", "Y", b="<Статус>Удален</Статус>")
    assert list_variants() == ["a#1 Синяя X", "a#2 Красная Y", "a#4 Синяя X"]
    assert [list_history(project, sku) for sku in ("a#1", "a#3", "a#4")] == [[10, 11, 12], [10], [11]]
    assert project.column("SELECT name FROM product_history WHERE sku = 'a#4'") == ["Синяя"]
    assert project.column("SELECT doubt FROM offers WHERE sku = 'a#4'") == ["its price list is old, from 2026-03-01"]

    put(project, {"offers.xml": offers(first[:3], TYPES, "2026-03-06")})
    project.sweep()
    assert list_variants() == ["a#1 Красная Y", "a#2 Красная Y", "a#3 Красная Y"]


def test_bmecat_updates_follow_their_catalog(project):
    products = "".join(bmecat.product(bmecat.period(bmecat.price(4)), bmecat.BY_THE_PACK, sku) for sku in "CD")
    files = {
        "1.xml": bmecat.write(products),
        "2.xml": bmecat.write_update(5, "C"),
        "3.xml": bmecat.write_update(6, "D"),
    }
    declare_export(project, "*.xml", files, format="bmecat")
    project.sweep()
    assert project.sql("SELECT sku, amount, pack_size FROM prices ORDER BY sku") == [("C", 5, 6), ("D", 6, 6)]
