import pytest

from ingestion_assets.cli import repairs
from resources.errors import ConfigError, DatabaseError, SweepError
from tests.support.changes import ChangeFeed
from tests.support.mirror import Mirror, summarize
from tests.support.supplier import Answer


def send(project, prices, kind="commerce"):
    project.supplier.serve([{"art": sku, "title": f"At {price}", "price": price} for sku, price in prices.items()])
    return project.sweep(kind)


def list_prices(project):
    return dict(project.sql("SELECT sku, amount FROM prices"))


def read_history(project):
    views = ("product_history", "price_history", "stock_history", "price_changes")
    return [sorted(project.column(f"SELECT CAST(v AS text) FROM {view} v")) for view in views]


def test_undo_restores_values_and_history_and_the_feed_carries_the_corrections(project):
    send(project, {"A": 10, "B": 20, "C": 30})
    send(project, {"A": 11, "B": 20})
    before, mirror = read_history(project), Mirror(project)
    bad = send(project, {"A": 12, "B": 20, "D": 40})
    send(project, {"A": 12, "B": 20, "D": 40})  # It changes nothing, so it is not the one meant.
    mirror.catch_up()
    plans = []

    project.undo(confirm=lambda plan: plans.append(plan) or True)

    assert (list_prices(project), read_history(project)) == ({"A": 11, "B": 20, "C": 30}, before)
    assert f"undoing sweep {bad.sweep_id}" in plans[0]
    assert "1 price changed: A base: amount 12 → 11." in plans[0]
    assert [change for change in summarize(mirror.catch_up(), "amount") if change[0] == "price"] == [
        ("price", "changed", "A", 11),
        ("price", "added", "C", 30),
        ("price", "removed", "D", None),
    ]
    assert Mirror(project).catch_up() == mirror.received


def test_declined_undo_changes_nothing(project):
    send(project, {"A": 10}), send(project, {"A": 11})
    before = project.dump()
    assert (project.undo(confirm=lambda plan: False), project.dump()) == (None, before)


def test_each_undo_takes_back_one_more_sweep_down_to_the_first_load(project):
    for price in (10, 11, 12):
        send(project, {"A": price})
    mirror = Mirror(project)
    for expected in ({"A": 11}, {"A": 10}, {}):
        project.undo(), mirror.catch_up()
        assert list_prices(project) == expected
    with pytest.raises(ConfigError, match="changed anything and is not undone yet"):
        project.undo()
    assert send(project, {"A": 12}).added == 2


def test_since_takes_back_a_week_of_both_kinds_and_leaves_other_sources(project):
    project.declare("other")
    send(project, {"A": 10}, "catalog"), send(project, {"A": 10})
    before = read_history(project)
    first = send(project, {"A": 11}, "catalog")
    for price in (11, 12, 13):
        send(project, {"A": price}), send(project, {"A": price}, "catalog")
    project.undo(since=first.sweep_id)
    assert read_history(project) == before
    other = project.sweep("commerce", "other")
    with pytest.raises(ConfigError, match=f"has the number {other.sweep_id}"):
        project.undo(since=other.sweep_id)


def test_same_data_after_an_undo_is_read_again_in_a_full_sweep(project):
    feed = ChangeFeed(project)
    feed.sweep([{"art": "A", "price": 10}]), feed.sweep([{"art": "A", "price": 11}])
    project.undo()
    sweep = feed.sweep()
    assert (sweep.is_full, sweep.changed, list_prices(project)) == (True, 1, {"A": 11})


def test_unfinished_sweep_is_undone_and_does_not_resume(project, supplier):
    send(project, {"A": 10})
    supplier.serve([{"art": "A", "price": 11}], Answer(status=503))
    with pytest.raises(SweepError):
        project.sweep("commerce")
    project.undo()
    assert (list_prices(project), project.cursor("commerce")) == ({"A": 10}, None)


def test_approval_is_undone_with_its_sweep(project):
    send(project, dict.fromkeys("ABCD", 500))
    before = read_history(project)
    send(project, dict.fromkeys("ABCD", 5))
    project.approve(), project.undo()
    assert read_history(project) == before


def test_undo_refuses_where_retention_has_deleted_the_earlier_values(project):
    send(project, {"A": 10}), send(project, {"A": 11})
    project.sql("DELETE FROM price_version")
    with pytest.raises(SweepError, match="Retention has deleted"):
        project.undo()
    assert list_prices(project) == {"A": 11}


def test_undo_that_loses_postgresql_after_its_commit_names_a_command_that_undoes_no_more(project, monkeypatch):
    send(project, {"A": 10}), send(project, {"A": 11})
    last = send(project, {"A": 12})
    with monkeypatch.context() as patch:
        patch.setattr(
            repairs, "keep_few_offers", lambda _: project.sql("SELECT pg_terminate_backend(pg_backend_pid())")
        )
        with pytest.raises(DatabaseError, match="again with --since"):
            repairs.undo("acme", is_confirmed=True)
    repairs.undo("acme", since=last.sweep_id, is_confirmed=True)
    assert list_prices(project) == {"A": 11}
