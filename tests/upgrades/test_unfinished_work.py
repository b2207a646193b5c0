"""Each dump in `unfinished` was written by a release's commands: holds, half-done sweeps, a reader in mid-feed.

To add one: pytest tests/upgrades/test_unfinished_work.py --save-dump VERSION --release PATH/TO/ITS/ingest
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from ingestion_assets.cli.changes import print_changes
from resources.database.embedded import find_binaries
from resources.database.engine import open_database
from resources.settings.environment import Environment
from tests.support.files import CATALOG, declare_file
from tests.support.mirror import Mirror
from tests.support.supplier import Answer, make_skus

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).with_name("unfinished")
VIEWS = ("products", "prices", "stock", "product_history", "price_history", "stock_history", "price_changes")
WITH_CONSTANT = {"fields": CATALOG["fields"] | {"brand": {"value": "EKF"}, "pack_size": {"value": 0}}}


def pytest_generate_tests(metafunc):
    added = metafunc.config.getoption("save_dump")
    metafunc.parametrize("name", [added] if added else sorted(path.stem for path in FOLDER.glob("*.dump")))


def make_offers(count, price, start=0):
    return [
        {"art": sku, "title": "Lamp", "_brand": "EKF", "price": price, "stock": 5} for sku in make_skus(count, start)
    ]


def make_table(numbers, price, name):
    """`_unit` is a real column, which only looks like a constant."""
    return "Артикул;Наименование;Цена;_unit\n" + "".join(f"P{number:04};{name};{price};шт\n" for number in numbers)


def declare(project, has_files):
    for name in ("held", "half"):
        # Only a secret may change under a cursor.
        project.declare(name, catalog={"fields": {"sku": "art", "brand": "title"}}, base_url="${SUPPLIER_KEY}")
    del project.sources["acme"]
    project.save()
    if has_files:
        declare_file(project, make_table(range(1, 20), 11, "Лампа белая"), catalog=WITH_CONSTANT)


def write_dump(project, ingest, path, has_files):
    def run(*arguments, **options):
        return subprocess.run([ingest, *arguments], stdout=options.get("stdout", subprocess.PIPE)).returncode

    def sweep(source, *pages, kinds=("catalog", "commerce")):
        project.supplier.serve(*pages)
        return [run("sweep", source, "--kind", kind) for kind in kinds]

    assert sweep("held", make_offers(50, 10)) + sweep("half", make_offers(20, 10), make_offers(20, 10, 20)) == [0] * 4
    if has_files:
        with Path("read.jsonl").open("w") as file:
            assert run("changes", "--consumer", "erp", stdout=file) == 0
        newer = Path("list.csv").read_text()
        for content in (make_table(range(20), 10, "Лампа"), newer):  # P0000 is missed once.
            Path("list.csv").write_text(content)
            assert sweep("acme") == [0, 0]
    assert sweep("held", make_offers(20, 10)) == [0, 0]
    assert sweep("half", make_offers(20, 11), Answer(status=503), kinds=["commerce"]) == [1]
    for view in VIEWS + ("changes",) * has_files:
        project.sql(f"CREATE TABLE shown_{view} AS SELECT to_jsonb(v) AS shown FROM {view} v")
    if has_files:
        project.sql("UPDATE swept_file SET name = 'list.csv', parts = ARRAY['list.csv']")
    project.sql("DROP SCHEMA dagster CASCADE")
    assert run("db", "backup", path) == 0


def list_differences(project, view):
    """From what the release showed, but for new columns, and the constants that 0.2.0 put in a table's attributes."""
    return project.sql(f"""
        WITH old AS (
            SELECT CASE WHEN shown ->> 'source' <> 'acme' THEN shown
                   ELSE shown #- '{{attributes,_brand}}' #- '{{attributes,_pack_size}}' END AS shown
            FROM shown_{view}
        ),
        new AS (
            SELECT (SELECT jsonb_object_agg(key, value) FROM jsonb_each(to_jsonb(v)) WHERE (TABLE old LIMIT 1) ? key)
            FROM {view} v
        )
        (TABLE old EXCEPT ALL TABLE new) UNION ALL (TABLE new EXCEPT ALL TABLE old)
    """)


def test_work_that_a_release_left_unfinished_goes_on(
    request, project, supplier, make_database, monkeypatch, capfd, name
):
    path, has_files = FOLDER / f"{name}.dump", name != "0.1.0"
    monkeypatch.setenv("SUPPLIER_KEY", supplier.url)
    declare(project, has_files)
    if ingest := request.config.getoption("release"):
        assert not path.exists(), "A released dump is never replaced."
        make_database("template0")
        with open_database(Environment.load(), prepare=False) as engine:
            project.use(engine)
            write_dump(project, ingest, path, has_files)
    make_database("template0")
    # As in an upgrade in place. `ingest db restore` would forget the reader's position.
    restore = [find_binaries() / "pg_restore", "--no-owner", "--no-privileges", "--single-transaction", path]
    subprocess.run([*restore, "--dbname", os.environ["INGEST_DATABASE_URL"]], check=True)

    with open_database(Environment.load()) as engine:
        project.use(engine)
        for view in VIEWS + ("changes",) * has_files:
            assert list_differences(project, view) == [], view
        assert bool(project.sql("SELECT FROM shown_products WHERE shown -> 'attributes' ? '_pack_size'")) == (
            name == "0.2.0"
        )
        mirror = Mirror(project)
        mirror.catch_up() if has_files else mirror.start_from_views()

        held = project.sql("SELECT source, entity, reason, count(*) FROM held_changes GROUP BY 1, 2, 3 ORDER BY 2")
        assert held == [("held", entity, "missing", 30) for entity in ("price", "product", "stock")]
        project.approve(source="held")
        assert [change["action"] for change in mirror.catch_up()] == ["removed"] * 90

        supplier.serve(make_offers(20, 11), make_offers(20, 11, 20))
        sweep = project.sweep("commerce", "half")
        assert (sweep.resumed_from, sweep.records, sweep.changed, sweep.missing) == (2, 40, 40, 0)
        assert len(mirror.catch_up()) == 20
        project.undo(source="half"), mirror.catch_up()
        assert project.sql("SELECT amount, count(*) FROM price_history WHERE source = 'half' GROUP BY 1") == [(10, 40)]

        if has_files:
            project.sweep("commerce")
            removals = [("P0000", "removed")] * 2 if name < "0.3.0" else []  # Later, its first miss retired it.
            assert [(change["sku"], change["action"]) for change in mirror.catch_up()] == removals
            assert project.column("SELECT is_active FROM products WHERE (source, sku) = ('acme', 'P0000')") == [False]
            attributes = project.column("SELECT DISTINCT attributes FROM product_history WHERE source = 'acme'")
            assert attributes == [{"_unit": "шт"}]
            capfd.readouterr()
            print_changes("erp", None, snapshot=False)
            read = [json.loads(line)["change_id"] for line in capfd.readouterr().out.splitlines()]
            assert read == [change["change_id"] for change in mirror.received[270:]]
