"""`ingest changes`, and readers that fall behind."""

import json
import os
import subprocess
import sys
from contextlib import redirect_stdout
from decimal import Decimal
from pathlib import Path

import pytest

from ingestion_assets.cli.changes import acknowledge, print_changes
from ingestion_assets.offers.change_feed import hold_consumer
from ingestion_assets.operations.retention import prune_tables
from resources.config.settings import RetentionSettings
from resources.database import copying
from resources.database.embedded import find_binaries
from resources.database.engine import open_database
from resources.errors import ConfigError
from resources.settings.environment import Environment
from tests.support.mirror import Mirror


@pytest.fixture
def pull(capfd):
    def pull(consumer=None, after=None, snapshot=False, **options):
        capfd.readouterr()
        print_changes(consumer, after, snapshot=snapshot, **options)
        return [json.loads(line, parse_float=Decimal) for line in capfd.readouterr().out.splitlines()]

    return pull


def list_skus(changes):
    return [change["sku"] for change in changes]


def sweep(project, *skus):
    project.supplier.serve(list(skus))
    project.sweep()


def expire_all(project):
    for table in ("change_load", "change_entry"):
        project.sql(f"UPDATE {table} SET changed_at = changed_at - interval '31 days'")
    return prune_tables(project.engine, RetentionSettings())["changes"]


def test_each_consumer_gets_every_change_once(project, pull):
    sweep(project, "A", "B")
    first = pull("erp")
    sweep(project, "A", "B", "C")

    assert (list_skus(first), list_skus(pull("erp")), pull("erp")) == (["A", "B"], ["C"], [])
    assert list_skus(pull("shop")) == ["A", "B", "C"]
    assert list_skus(pull(after=first[0]["change_id"])) == ["B", "C"]


def test_command_prints_a_line_for_each_change_with_every_digit(project):
    project.supplier.serve([{"art": "007\u2028\x1b[2J", "price": "12345678901234567.891"}])
    project.sweep("commerce")

    printed = project.run("changes", "--consumer", "erp").stdout

    price, _stock = (json.loads(line, parse_float=Decimal) for line in printed.splitlines())
    assert "\x1b" not in printed
    assert (price["entity"], price["action"], price["source"]) == ("price", "added", "acme")
    assert (price["sku"], price["amount"]) == ("007\u2028\x1b[2J", Decimal("12345678901234567.891"))


def test_position_stays_if_the_output_cannot_be_written(project, pull, monkeypatch):
    sweep(project, "A")
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        with pytest.raises(ConfigError, match="No position has moved"):
            print_changes("erp", None, snapshot=False)

    assert list_skus(pull("erp")) == ["A"]


def test_second_command_under_one_name_is_refused(project, pull):
    with hold_consumer(project.engine, "erp"), pytest.raises(ConfigError, match="Another command is reading as `erp`"):
        pull("erp")


def test_reader_that_fell_behind_retention_is_told_so_and_can_start_again(project, pull):
    sweep(project, "A")
    pull("behind")
    sweep(project, "A", "B")
    position = pull("punctual")[-1]["change_id"]
    assert expire_all(project) == 2
    sweep(project, "A", "B", "C")

    for reader in ({"consumer": "behind"}, {"after": 0}):
        with pytest.raises(ConfigError, match="retention has deleted"):
            pull(**reader)
    read = "SELECT action FROM changes WHERE change_id > :after ORDER BY change_id"
    assert (project.column(read, after=0), project.column(read, after=position)) == (["expired", "added"], ["added"])
    assert list_skus(pull("punctual")) == ["C"]
    assert sorted(list_skus(pull("behind", snapshot=True))) == sorted(list_skus(pull("new"))) == ["A", "B", "C"]
    assert pull("behind") == pull("new") == []


def test_feed_goes_on_from_the_views_after_its_start_has_expired(project):
    sweep(project, "A", "B")
    expire_all(project)
    mirror = Mirror(project)
    mirror.start_from_views()

    sweep(project, {"art": "A", "title": "Renamed"}, "B")

    assert [(change["action"], change["name"]) for change in mirror.catch_up()] == [("changed", "Renamed")]


def test_position_from_another_database_is_refused(project, pull):
    with pytest.raises(ConfigError, match="the feed ends at 0"):
        pull(after=5)


@pytest.mark.slow
def test_reader_behind_a_pipe_gets_its_changes_again_until_it_acknowledges_them(project, pull):
    sweep(project, "A", "B")
    piped = project.run("changes", "--consumer", "erp")
    assert "the position has not moved" in piped.stderr
    first, last = (json.loads(line)["change_id"] for line in piped.stdout.splitlines())
    assert piped.stderr.rstrip().endswith(f"ingest changes --consumer erp --ack {last}")
    assert project.run("changes", "--consumer", "erp").stdout == piped.stdout

    assert project.run("changes", "--consumer", "erp", "--ack", str(first)).returncode == 0

    assert list_skus(pull("erp")) == ["B"]
    for change_id, cause in ((first, f"is already at {last}"), (last + 1, f"feed ends at {last}")):
        with pytest.raises(ConfigError, match=cause):
            acknowledge("erp", change_id)


@pytest.mark.parametrize("snapshot", [False, True])
def test_full_disk_in_mid_feed_is_explained_and_moves_nothing(project, pull, monkeypatch, snapshot):
    sweep(project, *(f"P{number}" for number in range(300)))
    monkeypatch.setattr(copying, "_ROWS_IN_A_BLOCK", 100)
    with Path("/dev/full").open("w") as full, redirect_stdout(full), pytest.raises(ConfigError, match="No space left"):
        print_changes("erp", None, snapshot=snapshot)
    assert len(pull("erp")) == 300


def test_position_moves_only_if_the_command_succeeds(project, pull):
    sweep(project, "A", "$(touch ran)")
    with pytest.raises(ConfigError, match="exited with 3"):
        pull("erp", command="head -n 1; exit 3")

    assert sorted(list_skus(pull("erp", command="cat"))) == ["$(touch ran)", "A"]
    assert (pull("erp", command="cat"), (project.folder / "ran").exists()) == ([], False)


def test_consumer_of_one_source_cannot_skip_the_others_by_mistake(project, pull):
    project.declare("other")
    sweep(project, "A"), project.sweep(source="other")
    assert [change["source"] for change in pull("erp", source="other")] == ["other"]
    with pytest.raises(ConfigError, match="reads only --source other"):
        pull("erp")
    with pytest.raises(ConfigError, match="No source called `acne`"):
        pull(after=0, source="acne")


@pytest.mark.slow
@pytest.mark.parametrize("by_hand", [False, True])
def test_reader_that_is_ahead_of_a_restored_backup_is_told_to_start_again(project, pull, make_database, by_hand):
    sweep(project, "A")
    assert project.run("db", "backup", "old.dump").returncode == 0
    sweep(project, "A", "B")
    in_backup, lost = (change["change_id"] for change in pull(after=0))
    make_database("template0")
    if by_hand:
        restore = [find_binaries() / "pg_restore", "--dbname", os.environ["INGEST_DATABASE_URL"], "old.dump"]
        subprocess.run(restore, check=True)
    else:
        assert project.run("db", "restore", "old.dump").returncode == 0

    with open_database(Environment.load()) as engine:
        project.use(engine)
        sweep(project, "A", "C", "D", "E")
        with pytest.raises(ConfigError, match=r"restored from an earlier backup\..* Start again"):
            pull(after=lost)
        assert list_skus(pull(after=in_backup)) == ["C", "D", "E"]
        assert len(Mirror(project).catch_up()) == 4


@pytest.mark.slow
def test_consumer_must_say_where_it_is_after_a_restore(project, pull, make_database):
    sweep(project, "A")
    (change,) = pull("erp")
    assert project.run("db", "backup", "old.dump").returncode == 0
    make_database("template0")
    assert project.run("db", "restore", "old.dump").returncode == 0

    with pytest.raises(ConfigError, match=r"position is unknown\..* Start again"):
        pull("erp")
    acknowledge("erp", change["change_id"])
    assert pull("erp") == []
