"""Each dump in `deliveries` has the verdicts that a release's commands gave. They survive, and later ones join them.

To add one: pytest tests/upgrades/test_verdicts.py --save-dump VERSION --release PATH/TO/ITS/ingest
"""

import subprocess
from pathlib import Path

import pytest

from ingestion_assets.demo.registry import BUYER_INN, Row, write_upd
from ingestion_assets.marking.deliveries.verification import read_verification, verify_import
from resources.database.engine import open_database
from resources.settings.environment import Environment
from tests.support.codes import INTRODUCED, RETIRED, make_box, make_codes, pack, write_ukd

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).with_name("deliveries")
A, B, C, D, E, F = make_codes(6)
BOX = make_box(1)
GLUED = "0104609990000029215aB3xYz93Qw1z"
STATES = {
    B: RETIRED,
    BOX: pack([C]),
    GLUED: None,
    F: INTRODUCED | {"expirations": [{"expirationStorageDate": "2020-01-01"}]},
}
FILES = {
    "failed.xml": write_upd([Row("A", 2, [A, B]), Row("B", 1, boxes=[BOX])], "1"),
    "accepted.xml": write_upd([Row("A", 1, [D])], "2"),
    "twice.xml": write_upd([Row("A", 1, [E])] * 2, "3"),
    "ukd.xml": write_ukd([(1, 1, [A, B], [A])], corrects="1"),
    "list.txt": f"{GLUED}\n{F}".encode(),
}
SHOWN = {
    "marking_verdicts": "import_id, cis, verdict, line, product_name, box, status, owner_inn, expires_at",
    "marking_imports": "import_id, name, kind, document_number, verified_at, verdict",
    "marking_changes": "cis, from_status, to_status, new_owner_inn, changed_at",
}


def pytest_generate_tests(metafunc):
    added = metafunc.config.getoption("save_dump")
    metafunc.parametrize("name", [added] if added else sorted(path.stem for path in FOLDER.glob("*.dump")))


def write_dump(project, codes, ingest, path):
    for name, content in FILES.items():
        Path(name).write_bytes(content)
        has_failed = subprocess.run([ingest, "codes", "verify", name]).returncode
        assert has_failed == (name not in ("accepted.xml", "ukd.xml"))
    codes.states[D] = INTRODUCED | {"ownerInn": BUYER_INN}
    Path("again.txt").write_text(D)
    assert subprocess.run([ingest, "codes", "verify", "again.txt"]).returncode == 0
    for view, columns in SHOWN.items():
        project.sql(f"CREATE TABLE shown_{view} AS SELECT {columns} FROM {view}")
    project.sql("DROP SCHEMA IF EXISTS dagster CASCADE")
    assert subprocess.run([ingest, "db", "backup", path]).returncode == 0


def test_verdicts_of_a_release_survive(request, project, codes, make_database, name):
    path, codes.states = FOLDER / f"{name}.dump", dict(STATES)
    if ingest := request.config.getoption("release"):
        assert not path.exists(), "A released dump is never replaced."
        make_database("template0")
        with open_database(Environment.load(), prepare=False) as engine:
            project.use(engine)
            write_dump(project, codes, ingest, path)
    make_database("template0")
    assert project.run("db", "restore", path).returncode == 0

    with open_database(Environment.load()) as engine:
        project.use(engine)
        for view, columns in SHOWN.items():
            assert project.sql(f"SELECT {columns} FROM {view} ORDER BY 1, 2") == project.sql(
                f"TABLE shown_{view} ORDER BY 1, 2"
            )
        assert project.sql("SELECT import_id, verified_at, verdict FROM marking_verifications ORDER BY 1") == (
            project.sql("SELECT import_id, verified_at, verdict FROM shown_marking_imports ORDER BY 1")
        )
        assert project.column("SELECT name FROM marking_imports WHERE accepted_at IS NOT NULL") == ["accepted.xml"]
        first = read_verification(engine, 1)
        assert [fault.cis for fault in first.faults] == [B]

        codes.states |= {B: INTRODUCED, D: INTRODUCED | {"ownerInn": BUYER_INN}}
        assert [verify_import(engine, codes.marking, id_).summary for id_ in (1, 2)] == ["ok", "now yours"]
        assert read_verification(engine, 1, 1) == first
        assert verify_import(engine, codes.marking, 3).faults[0].verdict == "listed twice: on lines 1, 2"
        (ukd,) = codes.load("ukd.xml", FILES["ukd.xml"]).import_ids
        assert {each.cis: each.verdict for each in verify_import(engine, codes.marking, ukd).verdicts} == (
            dict.fromkeys([A, BOX, C], "ok")
        )

        codes.pass_time("100 years")
        codes.check()
        settled = [] if name < "0.3.0" else ["INTRODUCED"]  # Later releases read it the right way at once.
        assert (codes.list_history(GLUED), codes.list_history(GLUED[:-6])) == ([], settled)
        codes.check()
        assert codes.list_history(GLUED[:-6]) == ["INTRODUCED"]
        assert project.column("SELECT cis FROM marking_codes WHERE expires_at < now()") == [F]
