"""Each dump beside this file was taken in mid-sweep by some release. It must open, whole, and be finished."""

from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from ingestion_assets.demo.simulator import serve
from ingestion_assets.marking.workers import run_flow
from resources.database.engine import open_database
from resources.settings.environment import Environment
from resources.sources.dkc import connector as dkc
from tests.support.codes import INTRODUCED, RETIRED, make_codes
from tests.support.stage import Stage

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parent
CONNECTORS = ("etm", "iek", "systeme", "russvet", "dkc", "rest")
"""Those that every dump has."""
KINDS = ("catalog", "commerce")
CODES = make_codes(30)


@pytest.fixture
def shops(project, codes, monkeypatch):
    codes.configure(batch_size=10, lease_seconds=1)
    shops = {connector: Stage(project, connector, {}, goods=70) for connector in CONNECTORS}
    monkeypatch.setattr(dkc, "read_clock", lambda: shops["dkc"].now)
    with ExitStack() as stack:
        for connector, shop in shops.items():
            # The port differs from run to run, and only a variable that is a secret may change under a cursor.
            monkeypatch.setenv(f"{connector}_KEY", stack.enter_context(serve(shop)))
            shop.url = f"${{{connector}_KEY}}"
            for name in (*KINDS, "calm"):
                shop.declare(f"{connector}_{name}")
        yield shops


def die(sweep):
    raise SystemExit


def stop_halfway_and_save(project, codes, shops, path):
    for connector, shop in shops.items():
        for kind in KINDS:
            shop.sweep_both(f"{connector}_{kind}")
        shop.now += 4 * 3600
        project.sweep("catalog", f"{connector}_commerce")
        for kind in KINDS:
            with suppress(SystemExit):
                project.sweep(kind, f"{connector}_{kind}", on_page=die)
        shop.now -= 4 * 3600
    codes.add(CODES[:20])
    codes.check()
    codes.pass_time()
    codes.add(CODES[20:])
    assert codes.queue.claim("new") and codes.queue.claim("repeat")  # noqa: PT018
    assert project.run("db", "backup", path).returncode == 0


def restore_export_job(project, etm):
    """The simulator is new, but the real supplier would remember."""
    (job,) = project.column(
        "SELECT boundary #>> '{extra,job}' FROM incremental_sync_cursor WHERE source = 'etm_catalog'"
    )
    etm.simulator.jobs[job] = (0, etm.shop.list_goods())


def pytest_generate_tests(metafunc):
    added = metafunc.config.getoption("save_dump")
    names = [added] if added else sorted(path.stem for path in FOLDER.glob("*.dump"))
    assert names, "The dumps are missing."
    metafunc.parametrize("name", names)


def test_dump_opens_and_its_work_is_finished(request, project, codes, shops, make_database, name):
    path = FOLDER / f"{name}.dump"
    if request.config.getoption("save_dump"):
        assert not path.exists(), "A released dump is never replaced."
        stop_halfway_and_save(project, codes, shops, path)
        pytest.skip("Saved. Run the test again to open it, as this ETM allows no second sign-in so soon.")
    make_database(template="template0")
    restored = project.run("db", "restore", path)
    assert restored.returncode == 0, restored.stderr

    with open_database(Environment.load()) as engine:
        project.use(engine)
        assert project.column("SELECT count(*) FROM incremental_sync_cursor") == [2 * len(shops)]
        project.age("1 year")  # So that the test does the same today as when the dump is old.
        for connector, shop in shops.items():
            shop.sweep_both(f"{connector}_calm")
            shop.now += 4 * 3600
            if connector == "etm":
                restore_export_job(project, shop)
            shop.sweep_both(f"{connector}_calm")
            for kind in KINDS:
                sweep = project.sweep(kind, f"{connector}_{kind}")
                assert (sweep.state, sweep.resumed_from, sweep.restart_reason) == ("complete", 2, None)
            project.sweep("commerce", f"{connector}_catalog")
            for kind in KINDS:
                assert project.snapshot(f"{connector}_{kind}") == project.snapshot(f"{connector}_calm")

        history = project.sql("SELECT * FROM marking_code_history ORDER BY cis")
        assert project.column("SELECT count(*) FROM marking_import_codes GROUP BY import_id") == [30]
        codes.states = dict.fromkeys(CODES, INTRODUCED | {"expirationDate": "2030-01-01", "productName": "Renamed"})
        codes.pass_time()
        run_flow(engine, codes.marking, "repeat")
        filled = "SELECT product_name, package_type, count(*) FROM marking_codes WHERE expires_at NOTNULL GROUP BY 1, 2"
        assert project.sql(filled) == [("Renamed", "UNIT", 20)]
        assert (len(history), project.sql("SELECT * FROM marking_code_history ORDER BY cis")) == (20, history)
        assert project.sql("TABLE marking_changes") == []

        codes.states = dict.fromkeys(CODES, RETIRED)
        codes.pass_time()
        codes.check()
        assert codes.count() == {"PROCESSED": 30}
        assert [codes.list_history(code) for code in CODES] == [["INTRODUCED", "RETIRED"]] * 20 + [["RETIRED"]] * 10
