"""A code is stored right or refused, never as something else, and never lost in silence."""

import json

import pytest

from ingestion_assets.marking.codes import canonicalize
from ingestion_assets.marking.imports.drop_folder import import_dropped_files
from ingestion_assets.marking.imports.importer import Importer
from resources.errors import BadRecordError, ConfigError
from resources.registry.settings import CodeRules
from tests.marking.test_import import BOX, CODES, list_codes, load, make_xlsx, make_zip

MILK = "0104609990000029215aB3xY"
PLAIN = [f"0104609990000012215Bar0{n}" for n in range(4)]


def add_check_digit(digits):
    return digits + str(-sum(int(d) * (3, 1)[i % 2] for i, d in enumerate(reversed(digits))) % 10)


GTINS = [add_check_digit(f"0460999000{n:03}") for n in range(200)]


def test_quantity_line_in_an_invoice_is_refused(project):
    invoice = f"<Файл><НомУпак>020460999000582637120</НомУпак><КИЗ>{MILK}</КИЗ></Файл>"
    assert load(project, "upd.xml", invoice) == {"added": 1, "duplicate": 0, "refused": 1}
    assert "quantity line" in project.column("SELECT reason FROM marking_refusals")[0]


@pytest.mark.parametrize("free_form", [False, True])
@pytest.mark.parametrize("form", ["02{}37", "02{}375", "02{}37120", "02{}371200000", "(02){}(37)120", "]C102{}37120"])
def test_quantity_line_of_any_product_and_count_is_refused(form, free_form):
    for gtin in GTINS:
        with pytest.raises(BadRecordError, match="quantity line"):
            canonicalize(form.format(gtin), CodeRules(free_form_aggregates=free_form))


@pytest.mark.parametrize(
    "form",
    [
        "01{}10AB1",
        "01{}1726123110AB1",
        "02{}1326010137120",
        "1{}215aB3xY93Qw1z",
        "{}215Kq7mZx2Lp9Rt",
        "{}k7Pq2Zx 1 x",
    ],
)
def test_other_label_of_a_packs_length_is_no_pack(form):
    for gtin in GTINS:
        assert len(form.format(gtin)) in (21, 25, 29)
        with pytest.raises(BadRecordError):
            canonicalize(form.format(gtin), CodeRules())


def test_box_with_a_stray_character_is_no_pack():
    for number in range(200):
        with pytest.raises(BadRecordError):
            canonicalize(f"00{add_check_digit(f'04609990{number:03}000001')},", CodeRules())


def test_box_label_of_a_packs_length_stays_whole_as_a_free_form_aggregate():
    labels = [f"02{gtin}1326010121120" for gtin in GTINS]
    assert [canonicalize(label, CodeRules(free_form_aggregates=True)) for label in labels] == labels


@pytest.mark.parametrize("start", ["00", "01", "02", "10"])
@pytest.mark.parametrize("serial", ["k7Pq2Zx", "21Pq2Zx", "37Pq2Zx"])
def test_pack_may_start_like_an_application_identifier(start, serial):
    pack = add_check_digit(f"{start}46099900001") + serial
    assert canonicalize(f"{pack}AB=UdGVz", CodeRules()) == pack


def test_spelt_separator_with_no_tail_is_not_part_of_the_serial():
    assert canonicalize(f"{MILK}_x001D_", CodeRules()) == MILK


@pytest.mark.parametrize("serial", ["5a&lt;&amp;xY", "5a&gt;3xY\x1d93Qw1z"])
def test_xml_escapes_left_in_are_refused(serial):
    with pytest.raises(BadRecordError, match="XML escapes"):
        canonicalize(f"010460999000002921{serial}", CodeRules())


FULL = [f"{code}\x1d93Qw1z" for code in CODES]
JSON_FILES = {
    "one line": json.dumps(CODES, separators=(",", ":")),
    "indented": "\ufeff\n" + json.dumps(FULL, indent=2).replace("<", "\\u003c"),
    "raw GS": json.dumps(FULL).replace("\\u001d", "\x1d"),
    "order station": json.dumps({"omsId": "7c1f", "codes": FULL, "blockId": "12"}),
    "objects": json.dumps([{"cisInfo": {"parent": BOX, "cis": code}} for code in CODES]),
    "an object a line": "\n".join(json.dumps({"n": 1, "code": code}) for code in CODES),
}


@pytest.mark.parametrize("form", JSON_FILES)
def test_json_is_read_whole_whatever_its_name(project, form):
    assert load(project, "codes.csv", JSON_FILES[form]) == {"added": 3, "duplicate": 0, "refused": 0}
    assert list_codes(project) == set(CODES)


def test_long_json_list_on_one_line_is_read_and_its_bad_items_are_refused(project):
    codes = [f"0104609990000012215{n:05}" for n in range(5000)]
    assert load(project, "codes.json", json.dumps([*codes, None, "x"])) == {"added": 5000, "duplicate": 0, "refused": 2}


@pytest.mark.parametrize(
    "content",
    [
        '*"' + '","'.join(PLAIN[:3]) + '" *',
        'codes = ["' + '","'.join(PLAIN[:3]) + '"]',
        f"1;{PLAIN[0]}\n" * 300 + f"2;{PLAIN[1]};{PLAIN[2]}",
        f"see {PLAIN[0]};\n1;{PLAIN[1]}\n2;{PLAIN[2]}",
    ],
)
def test_no_code_is_lost_in_silence(project, content):
    load(project, "codes.txt", content)
    accounted_for = " ".join([*list_codes(project), *project.column("SELECT text FROM marking_refusals")])
    assert [code in accounted_for for code in PLAIN[:3]] == [True] * 3


def test_commas_between_lines_are_not_part_of_the_serials(project):
    load(project, "codes.txt", ",\n".join(PLAIN))
    assert list_codes(project) == set(PLAIN)


def test_rounded_boxes_are_refused_even_where_one_checks(project):
    rounded = [f"1460999000001{n:02}000" for n in range(30)]
    assert load(project, "boxes.csv", "\n".join([*rounded, BOX])) == {"added": 1, "duplicate": 0, "refused": 30}


REFUSED_FILES = {
    "empty.txt": ("", "holds no codes"),
    "header.csv": ("Товар;Код маркировки\n;\n", "holds no codes"),
    "empty.zip": (make_zip(), "holds no codes"),
    "empty.json": ("[]", "holds no codes"),
    "names.xlsx": (make_xlsx([["Товар"], ["Лампа"]]), "holds no codes: the sheet has no column"),
    "other.xml": (f"<a><b>{MILK}</b></a>", "holds no codes: the XML has no КИЗ"),
    "barcodes.csv": ("".join(f"{gtin};12;pcs\n" for gtin in GTINS), "table of product barcodes"),
    "cut.json": (json.dumps(PLAIN)[:-9], "cut off .line 1"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "two keys.json": (json.dumps({"boxes": [BOX], "units": PLAIN}), "both `boxes` and `units`"),
}


@pytest.mark.parametrize("name", REFUSED_FILES)
def test_file_that_gives_nothing_or_is_ambiguous_is_an_error(project, name):
    with pytest.raises(ConfigError, match=REFUSED_FILES[name][1]):
        load(project, name, REFUSED_FILES[name][0])
    assert list_codes(project) == set()


def test_dropped_file_with_only_refused_lines_fails_with_its_line_and_reason(project, codes):
    drop = project.folder / "drop"
    drop.mkdir()
    (drop / "a.txt").write_text(f"nonsense\n{MILK}")
    (drop / "b.txt").write_text("\n4609990000012\nnonsense")
    codes.configure(drop_folder="drop", drop_settle_seconds=0)

    (_, good), (_, bad) = import_dropped_files(codes.marking, Importer(project.engine, CodeRules()))

    assert good is None
    assert "b.txt, line 2: a product barcode" in bad
    assert (drop / "failed" / "b.txt").exists()


def test_json_number_with_an_exponent_may_be_rounded_and_is_refused(project):
    counts = load(project, "codes.json", f'["{PLAIN[0]}", 146099900000000019, 146099900000000019e0]')
    assert counts == {"added": 2, "duplicate": 0, "refused": 1}
