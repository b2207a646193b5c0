"""The check at the gate."""

import io
import zipfile
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import openpyxl
import pytest
from typer.testing import CliRunner

from ingestion_assets.cli.main import app
from ingestion_assets.demo.registry import BUYER_INN, SELLER_INN, Row, live, write_demo_upd, write_upd
from ingestion_assets.marking.answers import save_answers
from ingestion_assets.marking.deliveries import delivery
from ingestion_assets.marking.deliveries import verification as verifier
from ingestion_assets.marking.deliveries.verdicts import RULES
from ingestion_assets.marking.deliveries.verification import (
    dismiss_failed_deliveries,
    list_due_deliveries,
    verify_dropped,
    verify_import,
)
from ingestion_assets.marking.imports import chunks
from ingestion_assets.marking.imports.drop_folder import import_dropped_files
from ingestion_assets.marking.imports.importer import Importer
from ingestion_assets.operations.problems.review import review_problems
from ingestion_assets.runs.pauses import pause_codes, unpause_codes
from resources.errors import ConfigError
from resources.registry.answers import State
from tests.support.codes import INTRODUCED, RETIRED, ZONE_AT_NOON, make_box, make_codes, pack, write_ukd

UNITS = make_codes(12)
BOX, OTHER_BOX, PALLET = map(make_box, range(3))


def run(*arguments):
    return CliRunner().invoke(app, ["codes", *arguments], catch_exceptions=False)


def verify(codes, content, **options):
    (import_id,) = codes.load("upd.xml", content).import_ids
    return verify_import(codes.project.engine, codes.marking, import_id, **options)


def list_faults(verification):
    return {fault.cis: fault.verdict for fault in verification.faults}


def test_upd_is_followed_to_its_report(project, codes):
    good, retired, anothers, unknown, *packed = UNITS
    codes.states |= {retired: RETIRED, anothers: INTRODUCED | {"ownerInn": "7700000000"}, unknown: None}
    codes.states[BOX] = pack(packed)
    backlog = codes.add([*make_codes(30, start=100), good])[:-1]
    Path("upd.xml").write_bytes(write_upd([Row("=Лампа", 4, units=UNITS[:4]), Row("Патрон", 10, boxes=[BOX])]))

    result = run("verify", "upd.xml", "--report", "report.xlsx")

    assert (result.exit_code, "4 of 13 did not pass" in result.stdout) == (1, True)
    titles, *rows = openpyxl.load_workbook("report.xlsx").worksheets[0].values
    assert titles[:4] == ("cis", "verdict", "line", "product_name")
    assert [row[:4] for row in rows] == [
        (good, "ok", 1, "=Лампа"),
        (retired, "not in circulation: RETIRED", 1, "=Лампа"),
        (anothers, "another owner: 7700000000, not 0000000001", 1, "=Лампа"),
        (unknown, "not found: the registry does not know it", 1, "=Лампа"),
        (BOX, "short box: it holds 8; line 2 says 10, and the codes make 8", 2, "Патрон"),
        *((code, "ok", 2, "Патрон") for code in packed),
    ]
    assert sorted(project.sql("SELECT cis, verdict FROM marking_verdicts")) == sorted(row[:2] for row in rows)
    assert codes.registry.asked == dict.fromkeys([*UNITS, BOX], 1)
    codes.check()
    assert codes.registry.asked == dict.fromkeys([*UNITS, BOX, *backlog], 1)
    assert codes.list_history(retired) == ["RETIRED"]
    assert project.sql(
        "SELECT name, document_number, document_date, seller_inn, seller_name, buyer_inn FROM marking_imports"
        " WHERE kind = 'upd'"
    ) == [("upd.xml", "DEMO-1", date(2026, 3, 2), SELLER_INN, "ООО «Свет»", BUYER_INN)]


def test_verification_asks_again_on_the_same_day_and_takes_an_owner(codes):
    Path("codes.txt").write_text("\n".join(UNITS))
    first = run("verify", "codes.txt")
    assert (first.exit_code, "Owners were not checked" in first.stdout) == (0, True)
    assert run("verify", "codes.txt", "--owner", SELLER_INN).exit_code == 0
    assert run("verify", "codes.txt", "--owner", BUYER_INN).exit_code == 1
    assert codes.registry.asked == dict.fromkeys(UNITS, 3)
    assert codes.list_history(UNITS[0]) == ["INTRODUCED"]


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ({"status": "INTRODUCED_RETURNED", "expirationDate": "2999-01-01T00:00:00.000Z", "ogvs": []}, "ok"),
        ({"status": "APPLIED"}, "not in circulation: APPLIED"),
        ({"ogvs": ["RPN"], "expirationDate": "2020-05-01T22:00:00Z"}, "blocked: by RPN; expired: on 2020-05-02"),
        ({"expirationDate": "2020-05-01"}, "expired: on 2020-05-01"),
        ({"expirationDate": "soon"}, "unknown expiry: the registry gives soon"),
        ({"ownerInn": None}, "unknown owner: the registry names none"),
        ({"ownerInn": BUYER_INN}, "now yours"),
        (
            {"expirations": [{"expirationStorageDate": d} for d in ("2999-01-01", "2020-05-01")]},
            "expired: on 2020-05-01",
        ),
        ({"expirations": [{"expirationStorageDate": "2999-01-01T00:00:00Z"}, {}]}, "ok"),
        ({"expirations": [{"expirationStorageDate": "soon"}]}, "unknown expiry: the registry gives soon"),
        (
            {"expirationDate": "2999-01-01", "expirations": [{"expirationStorageDate": "2020-05-01"}]},
            "expired: on 2020-05-01",
        ),
        ({"expirationDate": "2020-05-01T22:00:00"}, "expired: on 2020-05-01"),
        ({"markWithdraw": True}, "withdrawn: by someone other than its owner"),
        ({"statusEx": "LOST_INVENTORY"}, "not for sale: lost at a stocktaking (LOST_INVENTORY)"),
        ({"statusEx": "RESERVED_NOT_USED"}, "not for sale: reserved, and not to be used (RESERVED_NOT_USED)"),
        ({"partialSaleInfo": {"innerUnitCount": 10, "soldUnitCount": 3, "rest": 7}}, "part sold: 3 of 10"),
        ({"partialSaleInfo": {"innerUnitCount": "10", "rest": 0}}, "part sold: 10 of 10"),
        ({"partialSaleInfo": {"innerUnitCount": 10, "soldUnitCount": 0, "rest": 10}, "markWithdraw": False}, "ok"),
    ],
)
def test_verdict_of_one_code(codes, said, verdict):
    codes.marking = replace(codes.marking, timezone=ZoneInfo("Europe/Moscow"))  # It decides the day of an expiry.
    codes.states[UNITS[0]] = INTRODUCED | said
    assert [each.verdict for each in verify(codes, write_upd([Row("Лампа", 1, UNITS[:1])])).verdicts] == [verdict]


@pytest.mark.parametrize(
    ("spelling", "hours", "verdict"), [("%Y-%m-%d", 0, "ok"), ("%Y-%m-%d", -24, "expired"), ("%FT%T", -1, "expired")]
)
def test_expiry_with_no_zone_is_in_the_configs_and_a_date_lasts_the_day(codes, spelling, hours, verdict):
    codes.marking = replace(codes.marking, timezone=ZoneInfo("Asia/Tokyo" if "T" in spelling else ZONE_AT_NOON))
    expiry = datetime.now(codes.marking.timezone) + timedelta(hours=hours)
    codes.states[UNITS[0]] = INTRODUCED | {"expirationDate": expiry.strftime(spelling)}
    assert [each.kind for each in verify(codes, write_upd([Row("Лампа", 1, UNITS[:1])])).verdicts] == [verdict]


GTIN, CASE_GTIN, OTHER_GTIN = "02000000000015", "12000000000012", "04609990000012"
OTHERS = [f"01{OTHER_GTIN}215Other{number:07}" for number in range(3)]
WRONG_QUANTITY = {None: "wrong quantity"}
HUNDRED = INTRODUCED | {"quantityInPack": 100}
MIXED = {BOX: pack([*UNITS[:2], *OTHERS[:2]])}
TWO_BOXES = {BOX: pack(UNITS[:4]), OTHER_BOX: pack(UNITS[4:8])}
ON_A_PALLET = TWO_BOXES | {PALLET: pack([BOX, OTHER_BOX])}
SET = {UNITS[0]: pack(UNITS[1:4], "SET")}
PACKINGS = {
    "pallet": (ON_A_PALLET, [Row("A", "8.000", boxes=[PALLET])], {}),
    "short pallet": (ON_A_PALLET, [Row("A", 9, boxes=[PALLET])], {PALLET: "short box"}),
    "overfull box": (TWO_BOXES, [Row("A", 3, boxes=[BOX])], {BOX: "overfull box"}),
    "box and loose units": (TWO_BOXES, [Row("A", 6, UNITS[8:10], [BOX])], {}),
    "box and its own units": (TWO_BOXES, [Row("A", 4, UNITS[:4], [BOX])], {}),
    "mixed box": (TWO_BOXES, [Row("A", 1, boxes=[BOX]), Row("B", 3, boxes=[BOX])], {}),
    "box on two lines": (TWO_BOXES, [Row("A", 4, boxes=[BOX]), Row("B", 4, boxes=[BOX])], {BOX: "short box"}),
    "unit twice": ({}, [Row("A", 1, UNITS[:1])] * 2, {UNITS[0]: "listed twice", None: "wrong quantity"}),
    "too few units": ({}, [Row("A", 3, UNITS[:2])], {None: "wrong quantity"}),
    "by the carton": (ON_A_PALLET, [Row("A", 2, boxes=[PALLET], unit_code="8751")], {}),
    "by weight": (TWO_BOXES, [Row("A", "2,5", boxes=[BOX], unit_code="166")], {}),
    "set": (SET, [Row("A", 1, UNITS[:1])], {}),
    "empty box": ({BOX: pack([])}, [Row("A", 4, boxes=[BOX])], {BOX: "empty box", None: "wrong quantity"}),
    "unknown box": ({BOX: None}, [Row("A", 4, boxes=[BOX])], {BOX: "not found"}),
    "box inside itself": ({BOX: pack([BOX, UNITS[0]])}, [Row("A", 1, boxes=[BOX])], {}),
    "brackets": ({BOX: pack([f"(01){UNITS[0][2:16]}(21){UNITS[0][18:]}"])}, [Row("A", 1, UNITS[:1], [BOX])], {}),
    "nonsense inside": ({BOX: pack(["?"])}, [Row("A", 1, boxes=[BOX])], {BOX: "bad contents", "?": "not checked"}),
    "retired unit inside": (
        ON_A_PALLET | {UNITS[0]: RETIRED},
        [Row("A", 8, boxes=[PALLET])],
        {UNITS[0]: "not in circulation", BOX: "bad contents", PALLET: "bad contents"},
    ),
    "one code for a pack": ({UNITS[0]: HUNDRED}, [Row("A", 100, UNITS[:1])], {}),
    "a pack as one piece": ({UNITS[0]: HUNDRED}, [Row("A", 1, UNITS[:1])], {}),
    "a pack is not 100 packs": ({UNITS[0]: HUNDRED}, [Row("A", 100, UNITS[:1], unit_code="778")], WRONG_QUANTITY),
    "a pack too few": ({UNITS[0]: HUNDRED}, [Row("A", 200, UNITS[:1])], WRONG_QUANTITY),
    "packs in a box": (
        TWO_BOXES | dict.fromkeys(UNITS, HUNDRED),
        [Row("A", 401, UNITS[4:5], [BOX])],
        {BOX: "overfull box"},
    ),
    "twice on a line": ({}, [Row("A", 1, UNITS[:1] * 2)], {UNITS[0]: "listed twice"}),
    "other goods": ({}, [Row("A", 2, [UNITS[0], OTHERS[0]], gtin=GTIN[1:])], {OTHERS[0]: "other goods"}),
    "other goods in a box": (
        {BOX: pack(OTHERS[:1])},
        [Row("A", 1, boxes=[BOX], gtin=GTIN)],
        {OTHERS[0]: "other goods", BOX: "bad contents"},
    ),
    "the GTIN of a case": ({}, [Row("A", 1, UNITS[:1], gtin=CASE_GTIN)], {}),
    "the GTIN of the pack": ({OTHERS[0]: pack(UNITS[:2], "GROUP")}, [Row("A", 1, OTHERS[:1], gtin=OTHER_GTIN)], {}),
    "the GTIN of its units": ({OTHERS[0]: pack(UNITS[:2], "GROUP")}, [Row("A", 2, OTHERS[:1], gtin=GTIN)], {}),
    "mixed box by GTIN": (MIXED, [Row("A", 2, (), [BOX], gtin=GTIN), Row("B", 2, (), [BOX], gtin=OTHER_GTIN)], {}),
    "mixed box, mixed up": (
        MIXED,
        [Row("A", 1, (), [BOX], gtin=GTIN), Row("B", 3, (), [BOX], gtin=OTHER_GTIN)],
        WRONG_QUANTITY,
    ),
    "mixed box, miscounted by line": (
        TWO_BOXES,
        [Row("A", 1, UNITS[:2], [BOX]), Row("B", 3, UNITS[2:4], [BOX])],
        WRONG_QUANTITY,
    ),
    "mixed box, with its units": (TWO_BOXES, [Row("A", 1, UNITS[:1], [BOX]), Row("B", 3, UNITS[1:4], [BOX])], {}),
    "packs on each other's lines": (
        {UNITS[0]: HUNDRED, OTHERS[0]: HUNDRED},
        [Row("A", 100, UNITS[:1], gtin=OTHER_GTIN), Row("B", 100, OTHERS[:1], gtin=GTIN)],
        {UNITS[0]: "other goods", OTHERS[0]: "other goods"},
    ),
    "damaged code": ({}, [Row("A", 2, [UNITS[0], UNITS[1][:-2]])], {UNITS[1][:-2]: "not a code"}),
    "quantity line": ({}, [Row("A", 1, UNITS[:1]), Row("B", 120, ["020460999000582637120"])], {}),
    "only a quantity line": ({}, [Row("B", 120, ["020460999000582637120"])], {None: "no codes"}),
}


@pytest.mark.parametrize("name", PACKINGS)
def test_contents_are_compared_with_the_quantity(codes, monkeypatch, name):
    monkeypatch.setattr(chunks, "CHUNK_ENTRIES", 2)
    codes.states, rows, expected = PACKINGS[name]
    assert {fault.cis: fault.kind for fault in verify(codes, write_upd(rows)).faults} == expected


def count_alone(count, gtin=GTIN):
    group = f'<ДопСведТов ГТИН="{gtin}"><НомСредИдентТов КолВедМарк="{count}"/></ДопСведТов>'
    line = f'<СведТов НомСтр="7" НаимТов="Вода" КолТов="{count}">{group}</СведТов></ТаблСчФакт>'
    return write_upd([Row("A", 1, UNITS[:1])]).replace("</ТаблСчФакт>".encode("cp1251"), line.encode("cp1251"))


NOTED = {
    "count alone": ({}, count_alone(24), "a GTIN and a count in place of codes, which are not checked: 7."),
    "two GTINs": ({}, write_upd([Row("A", 2, [UNITS[0], OTHERS[0]])]), "Lines that have codes of several GTINs: 1."),
    "closed pack": ({OTHERS[0]: HUNDRED}, write_upd([Row("A", 100, OTHERS[:1], gtin=GTIN)]), "a GTIN of its own"),
    "no codes": ({}, write_upd([Row("A", 5), Row("B", 1, UNITS[:1])]), "list no codes, and were not checked: 1."),
    "packs as pieces": ({UNITS[0]: HUNDRED}, write_upd([Row("A", 1, UNITS[:1])]), "count packs as pieces"),
    "mixed box": (TWO_BOXES, write_upd([Row("A", 1, (), [BOX]), Row("B", 3, (), [BOX])]), "sum was checked: 1, 2."),
    "new statusEx": ({UNITS[0]: INTRODUCED | {"statusEx": "ODD"}}, write_upd([Row("A", 1, UNITS[:1])]), "statusEx ODD"),
}


@pytest.mark.parametrize("name", NOTED)
def test_what_cannot_be_checked_is_said(project, codes, name):
    codes.configure(own_inns=[BUYER_INN])
    codes.states, content, said = NOTED[name]
    verification = verify(codes, content)
    assert (verification.summary, [said in note for note in verification.notes]) == ("ok", [True])
    assert project.column("SELECT notes FROM marking_verifications") == verification.notes


@pytest.mark.parametrize(("own_inns", "summary"), [([BUYER_INN, "7700000000"], "ok"), (["7700000000"], "1 not ours")])
def test_upd_must_be_addressed_to_us(codes, own_inns, summary):
    upd = write_upd([Row("A", 1, UNITS[:1])])
    assert verify(codes, upd).notes == ["The addressee was not checked, because marking.own_inns is not set."]
    codes.configure(own_inns=own_inns)
    assert verify(codes, upd).summary.endswith(summary)


@pytest.mark.parametrize("chunk_entries", [1, 100])
def test_code_on_three_lines_of_a_list_is_listed_twice(codes, monkeypatch, chunk_entries):
    monkeypatch.setattr(chunks, "CHUNK_ENTRIES", chunk_entries)
    for _ in range(2):
        faults = list_faults(verify(codes, "\n".join([UNITS[0], UNITS[1], UNITS[0], UNITS[0]])))
        assert faults == {UNITS[0]: "listed twice: on lines 1, 3, 4"}


def test_manual_has_the_list_of_rules():
    manual = (Path(__file__).parents[2] / "docs/reference/marking.md").read_text()
    assert "".join(f"| `{rule.name}` | {rule.requires} |\n" for rule in RULES) in manual


def test_older_format_with_a_sole_trader_and_units_listed_in_their_box(project, codes):
    codes.states[BOX] = pack(UNITS[:1])
    upd = f"""<Файл xmlns="urn:x"><Документ><СвСчФакт НомерСчФ="7" ДатаСчФ="31.01.2026">
      <СвПрод><ИдСв><СвИП ИННФЛ="{SELLER_INN}"><ФИО Фамилия="Иванов" Имя="Иван"/></СвИП></ИдСв></СвПрод>
      <ГрузОт><ГрузОтпр><ИдСв><СвЮЛУч ИННЮЛ="7700000000"/></ИдСв></ГрузОтпр></ГрузОт></СвСчФакт>
      <СведТов НомСтр="3" НаимТов="Сыр" ОКЕИ_Тов="166" КолТов="1.2"><ДопСведТов>
      <НомСредИдентТов ИдентТрансУпак="{BOX}" КолВедМарк="2"><КИЗ>{UNITS[0]}</КИЗ><КИЗ>{UNITS[1]}</КИЗ>
      </НомСредИдентТов></ДопСведТов></СведТов></Документ></Файл>"""
    assert list_faults(verify(codes, upd)) == {BOX: "short box: it lacks 1 code that the UPD puts in it"}
    assert project.sql("SELECT document_number, seller_inn, seller_name, buyer_inn FROM marking_imports") == [
        ("7", SELLER_INN, "Иванов Иван", None)
    ]
    assert project.sql("SELECT DISTINCT line, product_name FROM marking_import_codes") == [(3, "Сыр")]


def test_each_upd_of_an_archive_is_verified_and_signatures_are_no_fault(project, codes):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for number in range(2):
            archive.writestr(f"{number}.xml", write_upd([Row("A", 1, [UNITS[number]])], f"N{number}"))
            archive.writestr(f"{number}.sgn", b"\x00")
    Path("both.zip").write_bytes(content.getvalue())
    assert run("verify", "both.zip").exit_code == 0
    assert project.sql("SELECT name, verdict FROM marking_imports ORDER BY 1") == [
        ("both.zip/0.xml", "ok"),
        ("both.zip/1.xml", "ok"),
    ]


@pytest.mark.parametrize("fault", [{"outage_status": 503}, {"omitted": {UNITS[0]}}, {"poison": {UNITS[0]}}])
def test_earlier_answer_does_not_pass_a_code_that_could_not_be_checked(codes, fault):
    upd = write_upd([Row("A", 2, UNITS[:2])])
    assert verify(codes, upd).summary == "ok"
    vars(codes.registry).update(fault)
    assert list_faults(verify(codes, upd))[UNITS[0]].startswith("not checked: ")
    assert "PROCESSING" not in codes.count()


def test_verification_takes_codes_from_a_worker_whose_older_answer_is_dropped(project, codes):
    codes.add(UNITS)
    lease = codes.queue.claim("new")
    codes.states[UNITS[0]] = RETIRED
    assert list(list_faults(verify(codes, write_upd([Row("A", 1, UNITS[:1])])))) == [UNITS[0]]
    older = dict.fromkeys(UNITS, State("INTRODUCED"))
    assert save_answers(project.engine, codes.marking, lease, older, hold=False) == {"late": 12}
    assert codes.check()["checked"] == 11
    assert codes.list_history(UNITS[0]) == ["RETIRED"]


@pytest.mark.slow
def test_code_in_a_final_status_is_asked_about(codes):
    codes.configure(final_statuses=["RETIRED"])
    codes.states = dict.fromkeys(UNITS[:3], RETIRED)
    codes.add(UNITS[:3])
    codes.check()
    del codes.states[UNITS[0]]
    codes.registry.poison = {UNITS[2]}
    faults = verify(codes, write_upd([Row("A", 3, UNITS[:3])])).faults
    assert [fault.kind for fault in faults] == ["not in circulation", "not checked"]
    assert codes.list_history(UNITS[0]) == ["RETIRED", "INTRODUCED"]


@pytest.mark.parametrize("row", [Row("A", 4, UNITS[:4]), Row("A", 4, boxes=[BOX])])
def test_too_many_codes_are_refused(codes, monkeypatch, row):
    for module in (verifier, delivery):
        monkeypatch.setattr(module, "MAX_CODES", 3)
    codes.states = TWO_BOXES
    with pytest.raises(ConfigError, match="too many to verify"):
        verify(codes, write_upd([row]))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--owner", "77"], "10 or 12"), (["--report", "a.csv"], "workbook"), (["--report", "in.xlsx"], "overwrite")],
)
def test_bad_flag_is_refused_before_anything_is_imported(project, codes, flags, cause):
    Path("in.xlsx").write_text(UNITS[0])
    with pytest.raises(ConfigError, match=cause):
        run("verify", "in.xlsx", *flags)
    assert codes.count() == {}


def drop(codes, name, content):
    codes.configure(drop_folder="drop", drop_settle_seconds=0)
    codes.marking.drop_folder.mkdir(exist_ok=True)
    (codes.marking.drop_folder / name).write_bytes(content)
    list(import_dropped_files(codes.marking, Importer(codes.project.engine, codes.marking.settings)))
    return verify_due(codes)


def verify_due(codes):
    """Returns the open problem with deliveries, if there is one."""
    project = codes.project
    list(verify_dropped(project.engine, codes.marking, None, is_unattended=True))
    problems = review_problems(project.engine, project.config).open_problems
    return next((problem for problem in problems if problem.check_name == "deliveries"), None)


def test_demos_delivery_is_a_problem_until_it_is_dismissed(project, codes):
    codes.registry.describe = live
    problem = drop(codes, "delivery.xml", write_demo_upd())
    assert "1 not in circulation, 1 another owner, 1 not found, 1 short box" in problem.cause
    assert list_due_deliveries(project.engine) == []
    dismiss_failed_deliveries(project.engine)
    assert verify_due(codes) is None


def test_corrected_upd_ends_the_problem_and_another_does_not(codes):
    codes.states[UNITS[0]] = RETIRED
    assert drop(codes, "a.xml", write_upd([Row("A", 1, UNITS[:1])], "7"))
    assert drop(codes, "b.xml", write_upd([Row("A", 1, UNITS[1:2])], "8"))
    assert drop(codes, "list.txt", UNITS[0].encode()).figure == 1
    assert drop(codes, "c.xml", write_upd([Row("A", 1, UNITS[2:3])], "7")) is None


@pytest.mark.parametrize("ukd_comes_first", [False, True])
def test_ukd_ends_the_problem_only_if_it_mends_the_whole_delivery(codes, ukd_comes_first):
    codes.states = dict.fromkeys(UNITS[:2], RETIRED)
    files = {
        "upd.xml": write_upd([Row("A", 1, UNITS[:1]), Row("B", 2, UNITS[1:3])]),
        "ukd.xml": write_ukd([(2, 1, UNITS[1:3], UNITS[2:3])]),
    }
    problem = [drop(codes, name, files[name]) for name in sorted(files, reverse=not ukd_comes_first)][-1]
    assert (problem.figure, "UKD K1: 1 of 2 did not pass" in problem.cause) == (1, True)
    assert drop(codes, "last.xml", write_ukd([(1, 0, UNITS[:1], [])], "K2")) is None


def test_dropped_upd_waits_out_a_pause_and_an_outage(project, codes):
    pause_codes(project.engine)
    assert (drop(codes, "a.xml", write_upd([Row("A", 1, UNITS[:1])])), codes.registry.asked) == (None, {})
    unpause_codes(project.engine)
    codes.registry.outage_status = 503
    first = verify_due(codes)
    assert ("1 not checked" in first.cause, list_due_deliveries(project.engine)) == (True, [])
    project.sql("UPDATE marking_import SET verify_at = now()")
    assert verify_due(codes).gravity == first.gravity
    codes.registry.outage_status = None
    project.sql("UPDATE marking_import SET verify_at = now()")
    assert verify_due(codes) is None


def test_rejected_secret_is_not_sent_again_for_the_next_upd(codes):
    codes.registry.secret = "another"
    drop(codes, "a.xml", write_upd([Row("A", 1, UNITS[:1])], "7"))
    codes.registry.secret = "demo-secret"
    assert "rejected" in drop(codes, "b.xml", write_upd([Row("A", 1, UNITS[1:2])], "8")).cause
    assert codes.registry.asked == {}
