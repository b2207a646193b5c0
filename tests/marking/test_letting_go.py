"""Imports are remembered, so their codes can be untracked or taken back."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from typer.testing import CliRunner

from ingestion_assets.cli.main import app
from ingestion_assets.demo.registry import Row, write_upd
from ingestion_assets.marking.deliveries.verification import verify_import
from ingestion_assets.marking.imports import chunks
from ingestion_assets.marking.queue import make_all_due, read_backlog, retry_failed_codes
from ingestion_assets.marking.untrack import undo_import, untrack_file, untrack_import, untrack_long_gone
from resources.errors import ConfigError
from tests.support.codes import INTRODUCED, RETIRED, make_box, make_codes, pack

pytestmark = pytest.mark.slow

A, B, C, D = make_codes(4)
MEMBERS = "SELECT name, cis, line FROM marking_import_codes JOIN marking_imports USING (import_id) ORDER BY 1, 2"


def list_untracked(project):
    return project.column("SELECT cis FROM marking_codes WHERE NOT is_tracked ORDER BY cis")


def test_import_has_its_codes_whether_or_not_they_were_known(project, codes, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ENTRIES", 2)
    codes.load("first.txt", f"{B}\n\n{A}\n{B}")
    codes.load("first.txt", f"{B}\n\n{A}\n{B}")
    codes.load("station.json", json.dumps({"omsId": "1", "codes": [f"{C}\x1d93Qw1z", A], "blockId": "2"}))
    for rows in ([(A, "order 7"), (D, "order 8"), (B, None)], [(C, " order 7 ")]):
        for code, reference in rows:
            project.sql("INSERT INTO marking_inbox (code, reference) VALUES (:c, :r)", c=code, r=reference)
        codes.add([])
    assert set(project.sql(MEMBERS)) == {
        *[("first.txt", A, 3), ("first.txt", B, 1), ("station.json", C, 1), ("station.json", A, 2)],
        *[("order 7", A, None), ("order 7", C, None), ("order 8", D, None), ("inbox, with no reference", B, None)],
    }
    assert (len(project.sql(MEMBERS)), project.column("SELECT count(*) FROM marking_imports")) == (8, [5])


def test_undo_says_what_will_go_and_removes_what_only_that_import_brought(project, codes):
    codes.add([A])
    (wrong,) = codes.load("wrong.txt", f"{A}\n{B}\n{C}\nnonsense").import_ids
    codes.load("later.txt", C)
    codes.states[B] = RETIRED | {"expirationDate": "2030-01-01"}
    codes.check()

    declined = CliRunner().invoke(app, ["codes", "undo", str(wrong)], input="n\n")
    assert "will remove 1 code and 1 row of history" in declined.stdout
    assert (declined.exit_code, codes.count()) == (1, {"PROCESSED": 3})
    assert CliRunner().invoke(app, ["codes", "undo", str(wrong), "--yes"]).exit_code == 0

    assert project.column("SELECT cis FROM marking_code_history ORDER BY 1") == [A, C]
    assert (B in project.dump(), project.sql("TABLE marking_fact"), project.sql("TABLE marking_refusals")) == (
        (False, [], [])
    )
    assert read_backlog(project.engine).by_status == {"INTRODUCED": 2}
    for unknown in (wrong, 10**30):
        with pytest.raises(ConfigError, match=r"no import .*later\.txt"):
            undo_import(project.engine, unknown)


def test_untracked_code_keeps_its_history_and_nothing_but_an_import_resumes_it(project, codes):
    codes.add([A, B])
    codes.check()
    codes.add([C])
    Path("sold.txt").write_text(f"{A}\n{C}\n{D}")
    assert "Untracked 2 codes" in CliRunner().invoke(app, ["codes", "untrack", "sold.txt"]).stdout
    codes.pass_time("9 days")
    make_all_due(project.engine), retry_failed_codes(project.engine)
    codes.check()
    assert (codes.registry.asked, codes.list_history(A)) == ({A: 1, B: 2}, ["INTRODUCED"])
    backlog = read_backlog(project.engine)
    assert (backlog.untracked, backlog.new, backlog.due, backlog.oldest_due_at) == (2, 0, 0, None)

    codes.add([A, C])
    codes.check()
    assert (codes.registry.asked, list_untracked(project)) == ({A: 2, B: 2, C: 1}, [])


def test_file_is_untracked_with_what_its_boxes_were_found_to_hold(project, codes):
    codes.states[make_box(1)] = pack([A, B])
    (import_id,) = codes.load("upd.xml", write_upd([Row("A", 2, boxes=[make_box(1)])])).import_ids
    verify_import(project.engine, codes.marking, import_id)
    untrack_file(project.engine, codes.marking.settings, Path("upd.xml"))
    assert list_untracked(project) == [make_box(1), A, B]
    assert verify_import(project.engine, codes.marking, import_id).summary == "ok"


@pytest.mark.parametrize(("own_inns", "expected"), [([], [A]), (["0000000001"], [A, B])])
def test_codes_long_retired_or_anothers_are_untracked(project, codes, own_inns, expected):
    codes.configure(untrack_after_days=30, own_inns=own_inns)
    codes.add([A, B, C, D])
    codes.states = {A: RETIRED, B: INTRODUCED | {"ownerInn": "0000000002"}}
    codes.check()
    assert list_untracked(project) == []
    project.sql("UPDATE marking_state SET valid_from = valid_from - interval '31 days'")
    codes.states |= {B: INTRODUCED | {"ownerInn": "0000000003"}, C: RETIRED}
    codes.pass_time()
    codes.check()
    assert list_untracked(project) == expected

    codes.add([A, B])
    assert untrack_long_gone(project.engine, codes.marking.settings) == 0
    project.sql("UPDATE marking_resumption SET resumed_at = resumed_at - interval '31 days'")
    assert untrack_long_gone(project.engine, codes.marking.settings) == len(expected)


def test_all_of_it_is_safe_while_workers_run(project, codes):
    codes.configure(batch_size=20, workers=4)
    everything = make_codes(600)
    kept, sold, checked, wrong = everything[:300], everything[:300:3], everything[1:300:7], everything[150:]
    ids = {name: codes.load(name, "\n".join(c)).import_ids[0] for name, c in (("w", wrong), ("k", kept), ("s", sold))}
    (delivery,) = codes.load("delivery", "\n".join(checked)).import_ids
    with ThreadPoolExecutor(5) as pool:
        work = [
            pool.submit(codes.check),
            pool.submit(untrack_import, project.engine, ids["s"]),
            pool.submit(undo_import, project.engine, ids["w"]),
            pool.submit(codes.load, "again", "\n".join(everything[500:])),
            pool.submit(verify_import, project.engine, codes.marking, delivery),
        ]
    assert [each.result() for each in work][-1].summary == "ok"
    codes.check()
    assert project.column("SELECT cis FROM marking_codes ORDER BY 1") == kept + everything[500:]
    assert list_untracked(project) == sold
    assert project.column("SELECT count(*) FROM marking_codes WHERE is_tracked AND status IS NULL") == [0]
    assert project.column("SELECT count(*) FROM marking_state") == [
        read_backlog(project.engine).by_status["INTRODUCED"]
    ]


def test_jobs_verify_untrack_and_undo(project, codes):
    from ingestion_assets import build_definitions

    definitions = build_definitions()

    def launch(name, **config):
        job = definitions.resolve_job_def(name)
        return job.execute_in_process({"ops": {name: {"config": config}}}, raise_on_error=False).success

    (import_id,) = codes.load("codes.txt", A).import_ids
    assert [launch("verify_delivery", import_id=import_id, owner=inn) for inn in ("0000000001", "0000000002")] == [1, 0]
    assert (launch("untrack_codes"), launch("untrack_codes", file="codes.txt")) == (False, True)
    assert (launch("undo_import", import_id=import_id), list_untracked(project)) == (True, [A])
    assert (launch("undo_import", import_id=import_id, confirm=True), codes.count()) == (True, {})
