import csv
import gzip
import io
import zipfile
from pathlib import Path

import openpyxl
import pytest

from ingestion_assets.marking.imports import readers
from ingestion_assets.marking.imports.drop_folder import import_dropped_files, list_ready_files
from ingestion_assets.marking.imports.importer import Importer
from resources.errors import ConfigError
from resources.registry.settings import CodeRules
from tests.support.tables import as_saved_by_1c, as_strict, make_ods, make_workbook, make_xls, repack

CODES = ["0104609990000012215a\"b,c;d'e(f<", "0104609990000029215aB3xY", "0104609990000029215a<&x,"]
BOX = "00046099900000000012"


def make_csv(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def make_zip(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name.replace("_", "."), text)
    return content.getvalue()


def make_xlsx(rows):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    workbook.save(content)
    return content.getvalue()


def load(project, name, content, **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    importer = Importer(project.engine, CodeRules())
    importer.import_file(Path(name), **options)
    return importer.counts


def list_codes(project):
    return set(project.column("SELECT cis FROM marking_codes"))


TITLED = [
    ["Отчёт по кодам, 01.03.2026"],
    [],
    ["№", "Товар", "Код маркировки"],
    *([n, "Лампа,\n9 Вт", c] for n, c in enumerate(CODES)),
]
EXPORT = "Filter(productGroup=lp, cis, participantInn=0000000001)\n" + make_csv(
    [["parent", "requestedCis"], *([BOX, c] for c in CODES)]
)
FILES = {
    "lines.txt": "\n".join(CODES),
    "windows.txt": "\ufeff" + "".join(f"{code}\x1d93Q,1z\r\n\r\n" for code in CODES),
    "lines.csv": "CIS\n" + "\n".join(CODES),
    "quoted.csv": make_csv([code] for code in CODES),
    **{f"titled{ord(d)}.csv": make_csv(TITLED, d) for d in ",;\t|"},
    "unquoted.csv": "КИЗ,шт\n" + "".join(f"{code},1\n" for code in CODES),
    "headless.csv": make_csv(([code, "123456"] for code in CODES), ";"),
    "unknown header.csv": make_csv([["Товар", "Марка"], *(["Лампа", code] for code in CODES)], ";"),
    "title and unknown header.csv": make_csv(
        [["Коды маркировки"], ["N", "Марка"], *([1, code] for code in CODES)], ";"
    ),
    "title and padding.csv": make_csv([["Коды маркировки"], *([code, ""] for code in CODES)], ";"),
    "padded.csv": make_csv([["n", "cis"], *([1, code, ""] for code in CODES)], ";"),
    "export.ZIP": make_zip(report_csv=EXPORT),
    "export.csv.gz": gzip.compress(EXPORT.encode()),
    "undoubled.csv": "n\tcis\n" + "".join(f'1\t"{code}"\n' for code in CODES),
    "cp1251.csv": make_csv(TITLED, ";").encode("cp1251"),
    "unicode text.txt": make_csv(TITLED, "\t").encode("utf-16"),
    "old.xls": make_xls({"Коды": TITLED}),
    "open.ods": make_ods({"Коды": TITLED}),
    "saved by 1C.xlsx": as_saved_by_1c(make_workbook({"TDSheet": TITLED})),
    "strict.xlsx": as_strict(make_workbook({"Коды": TITLED})),
    "really xlsx.csv": make_xlsx(TITLED),
    "really csv.xlsx": make_csv(TITLED),
    "sheet.xlsx": make_xlsx([*TITLED[:3], *([1, "Лампа", f"{code}_x001D_93Qw1z"] for code in CODES), []]),
}


@pytest.mark.parametrize("name", FILES)
def test_file_as_users_have_it_and_again(project, name):
    assert load(project, name, FILES[name]) == {"added": 3, "duplicate": 0, "refused": 0}
    assert list_codes(project) == set(CODES)
    assert load(project, name, FILES[name]) == {"added": 0, "duplicate": 3, "refused": 0}


def test_upd_invoice_in_the_encoding_that_it_declares(project):
    invoice = f"""<?xml version="1.0" encoding="windows-1251"?><Файл><СведТов><ДопСведТов>
        <НомСредИдентТов ИдентТрансУпак="{BOX}"><КИЗ>0104609990000029215a&lt;&amp;x,</КИЗ></НомСредИдентТов>
        <НомСредИдентТов><НомУпак>{CODES[1]}</НомУпак></НомСредИдентТов></ДопСведТов></СведТов></Файл>"""
    load(project, "upd.xml", invoice.encode("cp1251"))
    assert list_codes(project) == {BOX, *CODES[1:]}


def test_refused_code_of_a_upd_is_named_by_its_line(project):
    invoice = f'\n<?xml version="1.0"?>\n<!DOCTYPE Файл>\n<Файл><КИЗ>{CODES[1]}</КИЗ>\n<КИЗ>x</КИЗ></Файл>'
    assert load(project, "upd.xml", invoice)["added"] == 1
    assert project.sql("SELECT line, text FROM marking_refusals") == [(5, "x")]


def test_refused_lines_are_kept_once_and_stop_nothing(project):
    for _ in range(2):
        assert load(project, "list.txt", f"{CODES[0]}\n4609990000012\n\n{CODES[1]}\n{CODES[1]}").total() == 4
    assert project.sql("SELECT file, line, text, reason FROM marking_refusals") == [
        ("list.txt", 2, "4609990000012", "a product barcode, not a marking code")
    ]


def test_number_in_a_sheet_is_refused_even_if_it_checks(project):
    assert load(project, "boxes.xlsx", make_xlsx([["КИЗ"], [146099900000000026], [BOX]]))["refused"] == 1
    assert "spreadsheet" in project.column("SELECT reason FROM marking_refusals")[0]


BAD_FILES = {
    "no BOM.csv": (f"cis\n{CODES[1]}".encode("utf-16-le"), "--encoding"),
    "two columns.csv": (f"a;b\n{CODES[1]};{BOX}", "--column"),
    "two headers.csv": (f"КИЗ (короб);КИЗ (товар)\n{BOX};{CODES[1]}", "--column"),
    "open quote.csv": (f'cis;name\n{CODES[1]};"Лампа\n{BOX};Короб', "never closed"),
    "one line.txt": ("0" * 200_000, "over 100,000 characters"),
    "bomb.zip": (make_zip(a_txt="\n" * 30_000_000), "times its size"),
    "bomb.gz": (gzip.compress(b"\n" * 30_000_000), "times its size"),
    "cut.gz": (FILES["export.csv.gz"][:-9], "is damaged"),
    "cut.xlsx": (FILES["sheet.xlsx"][:-100], "is damaged"),
    "other.xlsx": (repack(FILES["sheet.xlsx"], lambda name, content: (name, b"<")), "not a readable workbook"),
    "scan.xls": ("%PDF-1.4", "Save it as"),
    "login.csv": ("<!DOCTYPE html><html>", "a web page"),
    "entities.xml": ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "declares entities"),
    "deep.xml": ("<a>" * 101, "deeper than the limit"),
    "cut.xml": ("<a><КИЗ>", "cut off at line 1"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_unreadable_file_names_its_cause(project, name):
    with pytest.raises(ConfigError, match=BAD_FILES[name][1]):
        load(project, name, BAD_FILES[name][0])


@pytest.mark.parametrize("name", ["export.ZIP", "export.csv.gz"])
def test_unpacked_size_is_limited(project, monkeypatch, name):
    monkeypatch.setattr(readers, "MAX_BYTES", 100)
    with pytest.raises(ConfigError, match="over the limit"):
        load(project, name, FILES[name])


def test_encoding_and_column_can_be_named(project):
    content = f"КИЗ (короб);КИЗ (штука)\n{BOX};{CODES[1]}".encode("cp1251")
    load(project, "list.csv", content, encoding="cp1251", column="киз (штука)")
    assert list_codes(project) == {CODES[1]}


def test_inbox_is_emptied_into_codes_and_refusals(project, codes):
    codes.add([f"]d2{CODES[1]}", "nonsense", None])
    assert list_codes(project) == {CODES[1]}
    assert project.sql("SELECT (SELECT count(*) FROM marking_inbox), count(*) FROM marking_refusals") == [(0, 2)]


def test_drop_folder_takes_only_whole_files(project, codes):
    drop = project.folder / "drop"
    drop.mkdir()
    for name, text in {"good.txt": CODES[0], "bad.xlsx": "?", "coming.txt.part": CODES[1]}.items():
        (drop / name).write_text(text)
    codes.configure(drop_folder="drop", drop_settle_seconds=3600)
    assert list_ready_files(codes.marking) == []

    codes.configure(drop_folder="drop", drop_settle_seconds=0)
    with (drop / "open.txt").open("w") as half_written:
        print(CODES[2], file=half_written, flush=True)
        list(import_dropped_files(codes.marking, Importer(project.engine, CodeRules())))

    assert list_codes(project) == {CODES[0]}
    left = {str(path.relative_to(drop)) for path in drop.rglob("*.*")}
    assert left == {"done/good.txt", "failed/bad.xlsx", "failed/bad.xlsx.error.txt", "coming.txt.part", "open.txt"}


def test_dropped_file_needs_no_encoding_named(project, codes):
    (project.folder / "drop").mkdir()
    (project.folder / "drop" / "codes.csv").write_bytes(FILES["cp1251.csv"])
    codes.configure(drop_folder="drop", drop_settle_seconds=0)
    list(import_dropped_files(codes.marking, Importer(project.engine, CodeRules())))
    assert list_codes(project) == set(CODES)


def test_signature_in_an_archive_is_listed_and_stops_nothing(project):
    counts = load(project, "signed.zip", make_zip(a_txt=CODES[0], a_sgn=b"\x00\xff", b_txt=CODES[1]))
    assert counts == {"added": 2, "duplicate": 0, "refused": 1}


def test_a_zip_member_with_no_name_is_read(project):
    with zipfile.ZipFile("codes.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo(""), CODES[1])
    Importer(project.engine, CodeRules()).import_file(project.folder / "codes.zip")
    assert project.column("SELECT cis FROM marking_codes") == [CODES[1]]
