"""A delivery among others, and over time: repeats, corrections, acceptance, and what an auditor asks."""

import csv
from pathlib import Path

import pytest

from ingestion_assets.demo.registry import BUYER_INN, Row, write_upd
from ingestion_assets.export import export_view
from ingestion_assets.marking.deliveries.report import describe
from ingestion_assets.marking.deliveries.verification import dismiss_failed_deliveries, read_verification
from ingestion_assets.marking.untrack import undo_import
from tests.marking.test_deliveries import BOX, UNITS, list_faults, run, verify, verify_due
from tests.support.codes import INTRODUCED, RETIRED, pack, write_ukd

A, B, C, D = UNITS[:4]
OURS = INTRODUCED | {"ownerInn": BUYER_INN}


def upd(number, *units, **options):
    return write_upd([Row("A", len(units), units)], number, **options)


def revise(content, element):
    seller = "<СвПрод>".encode("cp1251")
    return content.replace(seller, element.encode("cp1251") + seller)


def see(codes, units, state):
    codes.states |= dict.fromkeys(units, state)
    codes.pass_time()
    codes.check()


def test_codes_of_an_earlier_delivery_fail_the_later_one_alone(project, codes):
    first, second = upd("1", A, B), upd("2", B, C)
    assert verify(codes, first).summary == "ok"
    assert list_faults(verify(codes, second)) == {B: "already delivered: in UPD 1 of 2026-03-02 (import 1)"}
    assert verify(codes, first).summary == "ok"
    assert verify(codes, write_ukd([(1, 2, [A, B], [A, B])], corrects="1")).summary == "ok"
    assert list(list_faults(verify(codes, second))) == [B]
    for import_id in (1, 3):
        undo_import(project.engine, import_id)
    assert verify(codes, second).summary == "ok"


EARLIER = {
    "a list of codes": ([A], False),
    "another buyer's": ([upd("1", A, buyer_inn="7700000000")], False),
    "the same UPD": ([upd("2", A, B)], False),
    "revised away": ([upd("1", A, B), upd("1", B)], False),
    "corrected away": ([upd("1", A, B), write_ukd([(1, 1, [A, B], [B])], corrects="1")], False),
    "left by a correction": ([upd("1", A, B), write_ukd([(1, 1, [A, B], [A])], corrects="1")], True),
    "added by a correction": ([upd("1", B), write_ukd([(1, 2, [B], [A, B])], corrects="1")], True),
    "in a box that was never opened": ([write_upd([Row("A", 1, boxes=[BOX])], "1")], True),
}


@pytest.mark.parametrize("name", EARLIER)
def test_what_counts_as_delivered_before(codes, name):
    codes.states = {A: INTRODUCED | {"parent": BOX}, BOX: pack([A])}
    files, is_repeat = EARLIER[name]
    for number, content in enumerate(files):
        codes.load(f"{number}.xml", content)
    assert [each.kind for each in verify(codes, upd("2", A)).verdicts] == ["already delivered" if is_repeat else "ok"]


def test_goods_that_were_returned_may_come_once_more(codes):
    verify(codes, upd("1", A))
    see(codes, [A], OURS)
    assert verify(codes, upd("2", A)).faults[0].kind == "already delivered"
    codes.states[A] = INTRODUCED
    assert verify(codes, upd("3", A)).summary == "ok"
    assert list_faults(verify(codes, upd("4", A))) == {A: "already delivered: in UPD 3 of 2026-03-02 (import 3)"}


def test_every_verification_is_kept_and_accepted_codes_are_now_yours(project, codes):
    first = verify(codes, upd("1", A, B))
    codes.states = {A: OURS, B: OURS}
    result = run("verify", "upd.xml")
    assert (result.exit_code, "Passed: 2 codes now yours." in result.stdout) == (0, True)
    assert project.column("SELECT verdict FROM marking_verifications ORDER BY verified_at") == ["ok", "now yours"]
    assert project.column("SELECT verdict FROM marking_verdicts") == ["now yours"] * 2
    assert project.column("SELECT verdict FROM marking_verdict_history WHERE verification_id = 1") == ["ok"] * 2
    assert list(describe(read_verification(project.engine, 1, 1))) == list(describe(first))
    assert read_verification(project.engine, 1).summary == "now yours"


def test_code_that_was_ours_before_its_upd_does_not_pass(codes):
    codes.states[A] = OURS
    for _ in range(2):
        assert list_faults(verify(codes, upd("1", A, B, C))) == {
            A: "another owner: 0000000002 (the buyer), not 0000000001"
        }
        codes.states[B] = OURS


@pytest.mark.parametrize(("has_left", "verdict"), [(False, "another owner"), (True, "now yours")])
def test_upd_for_goods_that_were_ours_before_its_date_does_not_pass(project, codes, has_left, verdict):
    see(codes, codes.add([A]), OURS)
    project.sql("UPDATE marking_state SET valid_from = '2026-02-01'")
    if has_left:
        see(codes, [A], INTRODUCED)
        codes.states[A] = OURS
    assert [each.kind for each in verify(codes, upd("1", A)).verdicts] == [verdict]


def test_upd_with_an_earlier_ones_number_says_that_it_replaces_it(codes):
    verify(codes, upd("1", A, B))
    assert verify(codes, upd("1", B, C)).notes[0].startswith("It replaces import 1 (upd.xml)")


@pytest.mark.parametrize(("after", "faults"), [([B], []), ([], ["wrong quantity"])])
def test_ukd_may_give_codes_to_a_line_that_had_none_but_may_not_leave_it_bare(codes, after, faults):
    codes.load("first.xml", write_upd([Row("A", 1, [A]), Row("B", 1)]))
    verification = verify(codes, write_ukd([(2, 1, [], after) if after else (1, 1, [A], [])]))
    assert [fault.kind for fault in verification.faults] == faults
    assert ("list no codes" in verification.notes[-1]) == (not after)


@pytest.mark.parametrize(
    ("ours", "verdicts"), [([A, B], ["now yours", "now yours", "ok"]), ([A], ["another owner", "ok", "ok"])]
)
def test_ukd_may_add_to_an_accepted_delivery(codes, ours, verdicts):
    codes.load("first.xml", upd("DEMO-1", A, B))
    codes.states = dict.fromkeys(ours, OURS)
    assert [each.kind for each in verify(codes, write_ukd([(1, 3, [A, B], [A, B, C])])).verdicts] == verdicts


def test_ukd_is_a_correction_of_its_upd(project, codes):
    ukd = write_ukd([(1, 1, [A, B], [A])])
    alone = verify(codes, ukd)
    assert [(each.cis, each.verdict) for each in alone.verdicts] == [(A, "ok")]
    assert "UPD DEMO-1 of 2026-03-02 is not imported" in alone.notes[0]
    assert "UKD K1 of 2026-03-05, which corrects UPD DEMO-1 of 2026-03-02." in next(describe(alone))
    assert project.column("SELECT cis FROM marking_codes") == [A]
    assert verify(codes, upd("DEMO-1", A, B)).notes[0] == "It is corrected by import 1 (upd.xml): verify that."
    assert project.sql(
        "SELECT kind, document_number, revision, corrects_import_id FROM marking_imports ORDER BY 1"
    ) == [
        ("ukd", "K1", None, 2),
        ("upd", "DEMO-1", None, None),
    ]


CORRECTIONS = {
    "whole line": ([[(2, 1, [B, C], [C])]], {A: 1, C: 2}),
    "no line number": ([[(None, 1, [B, C], [C])]], {A: 1, C: 2}),
    "only what changes": ([[(2, 2, [B], [D])]], {A: 1, C: 2, D: 2}),
    "price alone": ([[(2, 2, [], [])]], {A: 1, B: 2, C: 2}),
    "new line": ([[(None, 1, [], [D])]], {A: 1, B: 2, C: 2, D: 3}),
    "all returned": ([[(1, 0, [A], []), (2, 0, [B, C], [])]], {}),
    "one after another": ([[(2, 1, [B, C], [C])], [(1, 1, [A], [B])]], {B: 1, C: 2}),
    "quantity without its codes": ([[(2, 1, [], [])]], {A: 1, B: 2, C: 2, None: 2}),
}


@pytest.mark.parametrize("name", CORRECTIONS)
def test_ukd_is_verified_as_the_delivery_that_it_leaves(codes, name):
    codes.load("first.xml", write_upd([Row("A", 1, [A]), Row("B", 2, [B, C])]))
    ukds, lines = CORRECTIONS[name]
    verification = [verify(codes, write_ukd(changes, f"K{number}")) for number, changes in enumerate(ukds)][-1]
    assert {each.cis: each.line for each in verification.verdicts} == lines
    assert [fault.kind for fault in verification.faults] == ["wrong quantity"] * (None in lines)


def test_ukd_may_unpack_a_box_and_mend_a_damaged_code(codes):
    codes.states[BOX] = pack([A, B])
    codes.load("first.xml", write_upd([Row("A", 2, boxes=[BOX]), Row("B", 1, [C[:-2]])]))
    verification = verify(codes, write_ukd([(1, 1, [A, B], [A]), (None, 1, [C[:-2]], [C])]))
    assert [(each.cis, each.line, each.verdict) for each in verification.verdicts] == [(A, 1, "ok"), (C, 2, "ok")]


@pytest.mark.parametrize("element", ['<ИспрСчФ НомИспрСчФ="2"/>', '<ИспрДок НомИспр="2" ДатаИспр="04.03.2026"/>'])
def test_revised_upd_replaces_the_original_whichever_comes_first(project, codes, element):
    assert verify(codes, revise(upd("1", A), element)).summary == "ok"
    original = verify(codes, revise(upd("1", A, B), '<ИспрСчФ ДефНомИспрСчФ="-"/>'))
    assert (original.summary, "corrected by import 1" in original.notes[0]) == ("ok", True)
    assert project.sql("SELECT revision, corrects_import_id FROM marking_imports ORDER BY 1") == [(2, 2), (None, None)]


def test_delivery_whose_codes_do_not_become_ours_is_a_warning(project, codes):
    codes.configure(own_inns=[BUYER_INN])
    codes.states[BOX] = pack([A, B])
    verify(codes, write_upd([Row("A", 3, [C], [BOX])]))
    verify(codes, upd("2", D, buyer_inn="7700000000"))
    accepted = "SELECT import_id FROM marking_imports WHERE accepted_at IS NOT NULL ORDER BY 1"
    see(codes, [A, B], OURS)
    see(codes, [BOX], {"status": "DISAGGREGATION"})
    dismiss_failed_deliveries(project.engine)  # It is not overdue yet, so this is not about it.
    assert (verify_due(codes), project.column(accepted)) == (None, [])

    project.sql(
        "UPDATE marking_import SET imported_at = imported_at - interval '11 days',"
        " dismissed_at = dismissed_at - interval '11 days'"
    )
    problem = verify_due(codes)
    assert (problem.severity, problem.figure, "UPD DEMO-1" in problem.cause) == ("warning", 1, True)
    dismiss_failed_deliveries(project.engine)
    assert verify_due(codes) is None

    see(codes, [A], RETIRED | {"ownerInn": None})
    assert project.column(accepted) == []
    codes.states[BOX] = pack([A, B]) | OURS
    verify(codes, write_ukd([(1, 2, [C], [])]))
    assert project.column(accepted) == [1, 3]


def test_show_names_the_deliveries_and_export_recalls_the_past(project, codes):
    codes.states[BOX] = pack([A])
    verify(codes, write_upd([Row("A", 1, [B]), Row("B", 1, boxes=[BOX])], "7"))
    (moment,) = project.column("SELECT now()")
    codes.states[A] = RETIRED
    verify(codes, upd("8", A, C))

    shown = " ".join(run("show", A).stdout.split())
    assert "import 1 (upd.xml), UPD 7 of 2026-03-02 from ООО «Свет», on line 2, in a box. Last verdict: ok." in shown
    assert "UPD 8 of 2026-03-02 from ООО «Свет», on line 1. Last verdict: not in circulation" in shown
    export_view(project.engine, "marking_codes", Path("then.csv"), ["package_type = 'UNIT'"], moment)
    rows = csv.DictReader(Path("then.csv").read_text().splitlines())
    assert {row["cis"]: (row["status"], row["gtin"]) for row in rows} == dict.fromkeys([A, B], ("INTRODUCED", A[2:16]))
