"""A fault at the registry marks no code, and where a code can be read in two ways the registry settles it."""

import dagster as dg
import pytest

from ingestion_assets import build_definitions
from ingestion_assets.demo.registry import Row, write_upd
from ingestion_assets.marking.imports.drop_folder import dismiss_failed_files, import_dropped_files
from ingestion_assets.marking.imports.importer import Importer
from ingestion_assets.marking.queue import approve_vanished_codes, read_backlog, retry_failed_codes
from ingestion_assets.marking.untrack import undo_import
from ingestion_assets.operations.problems.review import review_problems
from ingestion_assets.runs.failures import note_failure, read_failures
from ingestion_assets.runs.pauses import CODES
from resources.errors import IngestError
from tests.marking.test_deliveries import run, verify
from tests.support.codes import INTRODUCED, RETIRED, make_codes
from tests.support.supplier import Answer

BEER = "0104609990000029215aB3xYz"
GLUED = f"{BEER}93Qw1z"


def materialize(flow):
    job = build_definitions().resolve_implicit_global_asset_job_def()
    return job.execute_in_process(asset_selection=[dg.AssetKey(["marking", flow])], raise_on_error=False)


@pytest.mark.parametrize(
    ("known", "new", "is_rechecked"), [(85, 200, True), (85, 2, False), (3, 2, True), (0, 5, False)]
)
def test_wrong_group_holds_known_and_new_codes_until_it_is_mended(project, codes, known, new, is_rechecked):
    codes.add(make_codes(known))
    codes.check()
    codes.configure(pg="lp")
    if is_rechecked:
        codes.pass_time()
        codes.check()
    codes.states[codes.add(make_codes(new, start=100))[0]] = None
    codes.check()
    held = new + known * is_rechecked
    assert (read_backlog(project.engine).held, "NOT_FOUND" in codes.count("status")) == (held, False)

    codes.configure(pg="radio")
    retry_failed_codes(project.engine)
    codes.check()
    assert codes.count("status") == {"INTRODUCED": known + new - 1, "NOT_FOUND": 1}


def test_registry_that_has_lost_its_codes_gives_a_delivery_no_verdict(project, codes):
    known, new = codes.add(make_codes(3)), make_codes(2, start=10)
    codes.check()
    codes.states = dict.fromkeys(new)
    assert [fault.kind for fault in verify(codes, new[0]).faults] == ["not found"]
    codes.states |= dict.fromkeys(known)
    assert [fault.kind for fault in verify(codes, new[1]).faults] == ["not checked"]
    assert codes.list_history(new[1]) == []
    approve_vanished_codes(project.engine)
    codes.check()
    assert codes.list_history(new[1]) == ["NOT_FOUND"]


@pytest.mark.parametrize("answer", [Answer([]), Answer(status=400)])
def test_no_answer_about_a_few_codes_is_an_outage(project, codes, supplier, answer):
    codes.configure(base_url=supplier.url)
    codes.add(make_codes(4))
    supplier.answer = lambda request: answer
    with pytest.raises(IngestError, match="the rest stay due"):
        codes.check()
    assert (codes.count(), project.column("SELECT attempts FROM marking_batch")) == ({"NEW": 4}, [0])


@pytest.mark.slow
def test_only_a_real_answer_is_a_recovery_and_a_run_names_its_changes(project, codes):
    code, *_ = codes.registry.omitted = codes.add(make_codes(4))
    note_failure(project.engine, CODES, "error", "It is down.", None)
    materialize("new")
    verify(codes, code)
    assert CODES in [failure.subject for failure in read_failures(project.engine)]

    codes.registry.omitted = set()
    codes.pass_time()
    codes.check()
    codes.pass_time()
    codes.states[code] = RETIRED
    (materialization,) = materialize("repeat").asset_materializations_for_node("marking__repeat")
    assert CODES not in [failure.subject for failure in read_failures(project.engine)]
    changes = [record.data for record in materialization.metadata["latest_changes"].records]
    assert [(change["cis"], change["to_status"]) for change in changes] == [(code, "RETIRED")]


@pytest.mark.parametrize("is_verified", [False, True])
@pytest.mark.parametrize("has_right_one", [False, True])
def test_glued_tail_is_settled_and_one_code_remains(project, codes, has_right_one, is_verified):
    other, long_serial = make_codes(1)[0], f"{BEER[:-1]}q93Qw1z"
    codes.states[GLUED] = None
    codes.add([BEER] * has_right_one)
    upd = write_upd([Row("A", 3, [GLUED, other, long_serial])])
    (import_id,) = codes.load("upd.xml", upd).import_ids
    assert verify(codes, upd).summary == "ok" if is_verified else codes.check()["checked"] == 3

    expected = sorted((cis, "INTRODUCED") for cis in (BEER, other, long_serial))
    for _ in range(2):
        assert project.sql("SELECT cis, status FROM marking_codes ORDER BY 1") == expected
        assert read_backlog(project.engine).by_status == {"INTRODUCED": 3}
        assert verify(codes, upd).summary == "ok"
    members = project.column("SELECT cis FROM marking_import_codes WHERE import_id = :id ORDER BY 1", id=import_id)
    assert (members, run("show", GLUED).stdout.startswith(f"{BEER}:")) == ([cis for cis, _ in expected], True)
    assert undo_import(project.engine, import_id).codes == 3 - has_right_one


def test_csv_of_one_line_that_is_also_a_code_is_settled(codes):
    codes.states[f"{BEER};12345"] = None
    assert [(each.cis, each.verdict) for each in verify(codes, f"{BEER};12345").verdicts] == [(BEER, "ok")]
    assert codes.count("cis") == {BEER: 1}


def test_code_that_neither_reading_finds_is_settled_when_one_appears(codes):
    codes.states = {GLUED: None, BEER: None}
    codes.add([GLUED])
    codes.check()
    assert codes.list_history(GLUED) == ["NOT_FOUND"]
    codes.states[BEER] = INTRODUCED
    for _ in range(2):
        codes.pass_time()
        codes.check()
    assert (codes.count("cis"), codes.list_history(BEER)) == ({BEER: 1}, ["INTRODUCED"])


@pytest.mark.parametrize(("good", "bad", "warnings"), [(1, 999, 1), (1, 2, 1), (60, 40, 1), (100, 2, 0)])
def test_dropped_file_with_many_bad_lines_is_a_warning(project, codes, good, bad, warnings):
    codes.configure(drop_folder="drop", drop_settle_seconds=0)
    codes.marking.drop_folder.mkdir()
    (codes.marking.drop_folder / "a.txt").write_text("\n".join(make_codes(good) + ["nonsense"] * bad))
    list(import_dropped_files(codes.marking, Importer(project.engine, codes.marking.settings)))

    def list_problems():
        return [p for p in review_problems(project.engine, project.config).open_problems if p.check_name]

    said = f"{bad} of {good + bad:,} lines are not codes"
    assert [(p.severity, said in p.cause) for p in list_problems()] == [("warning", True)] * warnings
    dismiss_failed_files(project.engine)
    assert (list_problems(), codes.count()) == ([], {"NEW": good})
