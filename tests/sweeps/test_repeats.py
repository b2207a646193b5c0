"""A SKU that one sweep lists twice, with different values."""

import pytest

from ingestion_assets.sweeps.storage import publisher
from resources.errors import SweepError
from tests.support.files import declare_file, list_prices, sweep_both

HEADER = "Артикул;Наименование;Цена\n"


def list_current_quarantine(project):
    return project.sql("SELECT sku, reason FROM quarantine WHERE sweep_id = (SELECT max(sweep_id) FROM sweeps)")


def send(project, *pages):
    project.supplier.serve(*([{"art": sku, "price": price} for sku, price in page] for page in pages))
    return project.sweep("commerce")


@pytest.mark.parametrize("rows_in_a_batch", [1, 1000])
@pytest.mark.parametrize("stored", [None, 50, 55, 52])
@pytest.mark.parametrize("are_apart", [False, True])
def test_first_price_stands_and_the_other_is_quarantined(project, monkeypatch, rows_in_a_batch, stored, are_apart):
    monkeypatch.setattr(publisher, "ROWS_IN_A_BATCH", rows_in_a_batch)
    if stored:
        send(project, [("D1", stored), ("E", 1), ("F", 1)])
    first, second = [("D1", 50), ("E", 1)], [("D1", 55), ("F", 1)]

    for _ in range(2):
        sweep = send(project, *([first, second] if are_apart else [first + second]))

        assert (list_prices(project)["D1"], sweep.quarantined) == ("50", 1)
        reason = "The SKU is listed twice, with a different amount: 50 is kept, and not 55."
        assert list_current_quarantine(project) == [("D1", reason)]
    assert (send(project, [*first, ("F", 1)]).quarantined, list_current_quarantine(project)) == (0, [])


def test_same_values_under_two_headings_are_no_contradiction(project):
    declare_file(project, "Артикул;Наименование;Цена;Раздел\nD1;Реле;50;Новинки\nD1;Реле;50.00;Реле\n")
    assert [(sweep.duplicates, sweep.quarantined) for sweep in sweep_both(project)] == [(1, 0), (1, 0)]


@pytest.mark.parametrize("rows", [30, 30_000])
def test_sweep_in_which_most_keys_repeat_fails_and_publishes_nothing(project, rows):
    declare_file(project, HEADER + "".join(f"Brand {n % 3};Реле {n};{n + 1}\n" for n in range(rows)))

    with pytest.raises(SweepError, match=r"with other values, so `sku` does not tell them apart.* in `sheet`"):
        project.sweep()

    assert (project.active_skus(), list_prices(project)) == ([], {})
    declare_file(project, HEADER + "A;Реле;5\n")
    assert (project.sweep().state, list_prices(project)) == ("complete", {"A": "5"})


def test_raising_max_bad_ratio_keeps_the_first_of_each(project):
    declare_file(project, HEADER + "".join(f"A;Реле;{n + 1}\n" for n in range(30)), max_bad_ratio=1)
    assert ([sweep.quarantined for sweep in sweep_both(project)], list_prices(project)) == ([0, 29], {"A": "1"})
