"""What was scanned, against the document."""

from pathlib import Path

import openpyxl
import pytest

from ingestion_assets.demo.registry import Row, live, write_demo_scan, write_demo_upd, write_upd
from ingestion_assets.marking.deliveries.scan import read_scan
from ingestion_assets.marking.deliveries.verification import read_verification
from resources.errors import ConfigError
from tests.marking.test_deliveries import BOX, OTHER_BOX, OTHERS, PALLET, UNITS, count_alone, run, verify
from tests.marking.test_import import make_zip
from tests.support.codes import INTRODUCED, pack, write_ukd

A, B, C, D, E = UNITS[:5]
BEER = "0104609990000029215aB3xYz"
UPD = write_upd([Row("A", 2, [A, BEER]), Row("B", 2, boxes=[BOX])])


def compare(codes, content, *lines):
    Path("scan.txt").write_text("\r\n".join(lines))
    return verify(codes, content, scan=read_scan(Path("scan.txt"), codes.marking.settings))


SCANS = {
    "as listed": ([A, BEER, BOX], {}),
    "box as its units": ([A, BEER, B, C], {}),
    "as typed": ([f"]d2{A}\x1d91EE10\x1d92{'A' * 44}", "0104609990000029215фИ3чНя93Йц1я", f"]C1{BOX}"], {}),
    "box without its 00": ([A, BEER, BOX[2:]], {}),
    "on a pallet that is not listed": ([BEER, PALLET], {}),
    "unit missing": ([BEER, BOX], {A: "missing"}),
    "unit missing from its box": ([A, BEER, B], {C: "missing", BOX: "bad contents"}),
    "box missing": ([A, BEER], dict.fromkeys([BOX, B, C], "missing")),
    "surplus unit": ([A, BEER, BOX, D], {D: "surplus"}),
    "surplus box": ([A, BEER, BOX, OTHER_BOX], {D: "surplus", E: "surplus"}),
    "surplus with a glued tail": ([A, BEER, BOX, f"{BEER[:-1]}q93Qw1z"], {f"{BEER[:-1]}q": "surplus"}),
    "twice": ([A, BEER, f"{BEER}93Qw1z", BOX, BOX], {BEER: "scanned twice", BOX: "scanned twice"}),
    "alone and in its box": ([A, BEER, BOX, B], {B: "scanned twice"}),
    "a barcode": ([A, BEER, BOX, "4609990000012"], {"4609990000012": "unreadable scan"}),
}


@pytest.mark.parametrize("name", SCANS)
def test_scan_is_compared_with_the_upd(project, codes, name):
    codes.states = {BOX: pack([B, C]), OTHER_BOX: pack([D, E]), PALLET: pack([A, BOX]), f"{BEER[:-1]}q93Qw1z": None}
    lines, expected = SCANS[name]
    assert {fault.cis: fault.kind for fault in compare(codes, UPD, *lines).faults} == expected
    assert set(project.column("SELECT cis FROM marking_codes")) == {A, B, C, BEER, BOX}


MARKED = "0104609990000029215a,b;c"


@pytest.mark.parametrize(
    "typed",
    [
        "]D20104609990000029215A,B;C\x1d93qW1Z",
        "ЪВ20104609990000029215ФБИЖС93йЦ1Я",
        "0104609990000029215Ab3XyZ93qW1Z",
    ],
    ids=["latin", "russian", "glued tail"],
)
def test_caps_lock_is_undone_where_the_registry_knows_only_that_reading(codes, typed):
    listed = BEER if "3Xy" in typed else MARKED
    codes.registry.describe = {listed: INTRODUCED}.get
    verification = compare(codes, write_upd([Row("A", 1, [listed])]), typed)
    assert (verification.summary, "Caps Lock" in verification.notes[-1]) == ("ok", True)


def test_code_in_the_other_case_is_another_code_if_the_registry_knows_it(codes):
    assert [f.kind for f in compare(codes, write_upd([Row("A", 1, [A])]), A.swapcase()).faults] == [
        "missing",
        "surplus",
    ]


def test_short_scan_in_the_russian_layout_is_read_in_cp1251(codes):
    Path("scan.txt").write_text(
        "010200000000001521зэЗоУ8\x1d93=еЧд\t\n010200000000001521МК7ЛЖ!\x1d93у8РТ\t\n", "cp1251"
    )
    assert [cis[18:] for cis in read_scan(Path("scan.txt"), codes.marking.settings).lines] == ["p'PjE8", "VR7K:!"]


def test_box_that_is_scanned_twice_or_is_surplus_counts_as_its_contents(codes):
    codes.states = {BOX: pack([B, C]), OTHER_BOX: pack([D]), PALLET: pack([BOX])}
    verification = compare(codes, write_upd([Row("A", 2, boxes=[PALLET])]), PALLET, BOX, B, OTHER_BOX)
    assert [(each.listed, each.scanned, each.surplus, each.scanned_twice) for each in verification.tallies] == [
        (2, 3, 1, 2)
    ]
    assert {each.cis: each.box for each in verification.faults} == {BOX: PALLET, B: BOX, D: OTHER_BOX}


def test_demos_scan_is_followed_to_a_statement_of_differences(project, codes):
    codes.registry.describe = live
    Path("upd.xml").write_bytes(write_demo_upd())
    Path("scan.txt").write_bytes(write_demo_scan())

    result = run("verify", "upd.xml", "--scanned", "scan.txt", "--report", "report.xlsx")

    assert result.exit_code == 1
    assert "\n  line 1, Светильник (демо): 5 listed, 5 scanned; 1 missing, 1 surplus, 1 scanned twice" in result.stdout
    workbook = openpyxl.load_workbook("report.xlsx")
    assert list(workbook["Differences"].values)[1:] == [
        (1, "Светильник (демо)", 5, 5, 5, 1, 1, 1, "DEMO-1"),
        (2, "Лампа светодиодная (демо)", 10, 8, 8, 0, 0, 0, "DEMO-1"),
    ]
    assert [(row[4], row[0]) for row in workbook["Faults"].values if "scan" in row[4]] == [
        ("scanned twice: on lines 1, 5 of the scan", 1),
        ("missing: it was not scanned", 1),
        ("surplus: line 6 of the scan has it, and the document does not", 1),
    ]
    kept = read_verification(project.engine, 1)
    assert (kept.scan_name, [tally.differs for tally in kept.tallies]) == ("scan.txt", [True, False])


@pytest.mark.parametrize(("scanned", "is_noted"), [([A], True), ([A, B], False)])
def test_verdict_with_no_scan_says_that_the_last_one_differed(codes, scanned, is_noted):
    upd = write_upd([Row("A", 2, [A, B])])
    compare(codes, upd, *scanned)
    assert verify(codes, upd).notes[0].startswith("The scan scan.txt differed in verification 1") == is_noted


def test_scan_is_compared_with_the_delivery_as_corrected(codes):
    codes.load("first.xml", write_upd([Row("A", 1, [A]), Row("B", 2, [B, C])]))
    ukd = write_ukd([(2, 1, [B, C], [C])])
    assert [(fault.cis, fault.kind) for fault in compare(codes, ukd, A, B, C).faults] == [(B, "surplus")]


@pytest.mark.parametrize(("scanned", "kinds"), [(0, ["missing"]), (1, ["missing"]), (2, []), (3, ["surplus"])])
@pytest.mark.parametrize("gtin", [OTHERS[0][2:16], ""])
def test_line_that_gives_a_count_takes_any_codes_of_its_product(codes, gtin, scanned, kinds):
    faults = compare(codes, count_alone(2, gtin), A, *OTHERS[:scanned]).faults
    assert [(fault.line, fault.kind) for fault in faults] == [(7, kind) for kind in kinds]


def test_nothing_is_called_missing_or_surplus_while_a_box_cannot_be_opened(codes):
    codes.registry.outage_status = 503
    verification = compare(codes, UPD, A, BEER, B, C)
    assert {each.kind for each in verification.verdicts} == {"not checked"}
    assert (verification.verdicts[0].cis, verification.tallies) == (None, [])


@pytest.mark.parametrize(
    ("upd", "scan", "cause"),
    [
        (UPD, "", "holds no codes"),
        (UPD, "4609990000012", "a product barcode"),
        (make_zip(a_xml=UPD, b_xml=write_demo_upd()), A, "several documents"),
    ],
    ids=["empty", "barcodes", "several"],
)
def test_scan_that_cannot_be_compared_is_refused(codes, upd, scan, cause):
    Path("upd").write_bytes(upd)
    Path("scan.txt").write_text(scan)
    with pytest.raises(ConfigError, match=cause):
        run("verify", "upd", "--scanned", "scan.txt")
