"""`ingest sources rename` and `remove`."""

from contextlib import suppress

import pytest
from typer.testing import CliRunner

from ingestion_assets.cli.main import app
from resources.errors import ConfigError, PartitionBusyError
from resources.settings.source import Partition
from tests.support.mirror import Mirror, summarize
from tests.support.shops import list_cheapest, list_matches, refresh, stock_shop

pytestmark = pytest.mark.slow

LAMP = {"brand": "Acme", "article": "L-1", "stock": 5}


def run(*arguments, answer=None):
    return CliRunner().invoke(app, ["sources", *arguments], input=answer, catch_exceptions=False).output


def die(sweep):
    raise SystemExit


@pytest.fixture
def mirror(project):
    """Two shops have one lamp, and `alpha` has lowered its price below that of `rival`."""
    stock_shop(project, "rival", LAMP | {"price": 20})
    for price in (30, 10):
        stock_shop(project, "alpha", LAMP | {"price": price})
    mirror = Mirror(project)
    mirror.catch_up()
    return mirror


def test_renamed_source_keeps_its_history_its_match_and_its_place_in_a_sweep(project, mirror):
    project.supplier.serve([LAMP | {"art": "alpha0", "unit": "шт"}], ["later"])
    with suppress(SystemExit):
        project.sweep("catalog", "alpha", on_page=die)
    before, match_ids = project.snapshot("alpha"), project.column("SELECT match_id FROM offers")

    assert "still has alpha" in run("rename", "alpha", "beta")
    project.sources["beta"] = project.sources.pop("alpha")
    project.save()
    refresh(project)

    assert project.snapshot("beta") == before
    assert not any(project.snapshot("alpha").values())
    assert project.column("SELECT match_id FROM offers") == match_ids
    assert project.column("SELECT source FROM offers WHERE is_cheapest") == ["beta"]
    told = {(change["source"], change["action"]) for change in mirror.catch_up()}
    assert told == {("alpha", "removed"), ("beta", "added")}
    sweep = project.sweep("catalog", "beta")
    assert (sweep.state, sweep.resumed_from, sweep.restart_reason) == ("complete", 2, None)
    assert summarize(mirror.catch_up(), "source") == [("product", "added", "later", "beta")]
    assert Mirror(project).catch_up() == mirror.received


def test_source_that_was_renamed_in_the_config_first_competes_again(project, mirror):
    project.sources["beta"] = project.sources.pop("alpha")
    project.save()
    refresh(project)
    assert list_cheapest(project) == []

    run("rename", "alpha", "beta")

    assert list_cheapest(project) == ["alpha0"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rename", "alpha", "rival"], "rival already has 1 product"),
        (["rename", "alpha", "alpha"], "already called alpha"),
        (["rename", "alpha", "a/b"], "cannot name a source"),
        (["rename", "alfa", "beta"], "Nothing is stored under the name `alfa`.*alpha"),
        (["remove", "alpha", "--purge"], "Nothing was deleted"),
    ],
)
def test_refusal_changes_nothing(project, mirror, arguments, cause):
    before = project.dump()
    with pytest.raises(ConfigError, match=cause):
        run(*arguments, answer="n\n")
    assert project.dump() == before


@pytest.mark.parametrize("arguments", ["rename alpha beta", "remove alpha", "remove alpha --purge --yes"])
def test_source_that_is_being_swept_is_left_alone(project, mirror, arguments):
    sweeping = project.cursors.lock(Partition("alpha", "commerce", "default"), "run 7")
    with sweeping, pytest.raises(PartitionBusyError, match="run 7"):
        run(*arguments.split())
    assert mirror.catch_up() == []


def test_removed_source_retires_with_its_history_and_can_come_back(project, mirror):
    assert "Retired 1 product, 1 price and 1 stock row of alpha" in run("remove", "alpha")

    assert project.sql("SELECT source, not_compared FROM offers") == [("rival", "No other offer has a price.")]
    assert project.column("SELECT amount FROM price_history WHERE source = 'alpha' ORDER BY valid_from") == [30, 10]
    assert [change["action"] for change in mirror.catch_up()] == ["removed"] * 3

    stock_shop(project, "alpha", LAMP | {"price": 10})
    assert [change["action"] for change in mirror.catch_up()] == ["added"] * 3
    assert list_cheapest(project) == ["alpha0"]


def test_purge_says_what_will_go_and_leaves_only_the_removals(project, mirror):
    rival = project.snapshot("rival")
    del project.sources["alpha"]
    project.save()

    said = run("remove", "alpha", "--purge", answer="y\n")

    assert "deletes alpha for good: 1 product, 1 price, 1 stock row, 1 history row and 4 sweep records" in said
    assert "alpha" not in project.dump(but="change_entry")
    assert project.column("SELECT DISTINCT action FROM changes WHERE source = 'alpha'") == ["removed"]
    assert [change["action"] for change in mirror.catch_up()] == ["removed"] * 3
    assert (project.snapshot("rival"), list_matches(project)) == (rival, [])
