import gc
import tracemalloc
from io import BytesIO

import pytest

from resources.formats import xml
from resources.formats.xml import MAX_RECORD_BYTES, MissingPathError, XmlError, parse_document, read_records


def read(content, path="stock.row", encoding=None):
    content = content.encode() if isinstance(content, str) else content
    return list(read_records(BytesIO(content), path.split("."), encoding))


def test_records_have_local_names_attributes_text_and_lists():
    content = """
        <s:stock xmlns:s="urn:s"><date>today</date>
          <s:row s:art="007" xmlns="urn:d">
            <qty> 01.50 </qty><note/><gone xsi:nil="true"/>
            <price currency="EUR">12</price>
            <tag>a &amp; b</tag><tag><![CDATA[<c>]]></tag><tag/>
            <row><qty>2</qty></row>
          </s:row>
          <other><row art="elsewhere"/></other>
          <row>bare</row><row/>
        </s:stock>"""

    assert read(content) == [
        {
            "@art": "007",
            "qty": "01.50",
            "note": None,
            "gone": None,
            "price": {"@currency": "EUR", "#text": "12"},
            "tag": ["a & b", "<c>", None],
            "row": {"qty": "2"},
        },
        {"#text": "bare"},
        {},
    ]


@pytest.mark.parametrize("name", ["Cable <b>3x2.5</b> NYM", "<b>Cable</b> 3x2.5 NYM", "Cable 3x2.5 <b>NYM</b>"])
def test_text_around_markup_is_kept_whole(name):
    [record] = read(f"<stock><row><name>{name}</name></row></stock>")

    assert record.keys() == {"name"}
    assert record["name"]["#text"] == "Cable 3x2.5 NYM"


def test_a_whole_document_has_the_same_values_under_its_root():
    assert parse_document(b'<stock next="2"><row>1</row><row a="b"/></stock>') == {
        "stock": {"@next": "2", "row": ["1", {"@a": "b"}]}
    }
    assert parse_document(b"<error>denied</error>") == {"error": "denied"}


@pytest.mark.parametrize("content", ["<stock/>", "<stock><total>0</total></stock>"])
def test_a_parent_without_records_is_an_empty_list(content):
    assert read(content) == []


@pytest.mark.parametrize("path", ["row", "prices.row", "stock.rows.row", "stock.item"])
def test_a_wrong_path_is_refused_with_what_is_there(path):
    with pytest.raises(MissingPathError, match=rf"nothing at {path}\. It has stock"):
        read("<stock><row/><row/></stock>", path)


@pytest.mark.parametrize(
    ("declared", "written"),
    [
        ("windows-1251", "cp1251"),
        ("KOI8-R", "koi8-r"),
        ("utf8", "utf-8"),
        ("UTF-16", "utf-16"),
        ("GBK", "gbk"),
        ("windows-1251", "utf-8-sig"),
    ],
)
def test_the_stated_encoding_is_honoured(declared, written):
    content = f'<?xml version="1.0" encoding="{declared}"?><stock>{"<row>Щит</row>" * 10_000}</stock>'

    assert read(content.encode(written)) == [{"#text": "Щит"}] * 10_000


@pytest.mark.parametrize("padding", [0, 200_000])
@pytest.mark.parametrize(
    ("declared", "written", "text"),
    [
        ("utf-8", "cp1251", "Щит распределительный"),
        ("utf-8", "cp1252", "Größe der Tür"),
        ("utf-16", "utf-8", "Щит"),
        ("windows-1251", "utf-8", "Щит"),
        ("ISO-8859-1", "utf-8", "Größe"),
        ("ISO-8859-1", "cp1251", "Щит распределительный"),
        ("ISO-8859-1", "latin-1", "Größe"),
        ("koi8-r", "koi8-r", "Щит распределительный"),
    ],
)
def test_the_bytes_overrule_a_wrong_declaration(declared, written, text, padding):
    content = f'<?xml version="1.0" encoding="{declared}"?><stock>{" " * padding}<row>{text}</row></stock>'

    assert read(content.encode(written)) == [{"#text": text}]


def test_a_stray_byte_is_refused_with_its_line_and_the_encoding_can_be_named():
    with pytest.raises(XmlError, match=r"not utf-8 text at line 3\. Set `encoding`"):
        read("<stock>\n<row>Щит</row>\n<row>".encode() + b"\xd9</row></stock>")
    assert read("<stock><row>Щит</row></stock>".encode("cp866"), encoding="cp866") == [{"#text": "Щит"}]


def test_a_doctype_loads_and_its_dtd_is_not_read(tmp_path):
    dtd = tmp_path / "shops.dtd"
    dtd.write_text('<!ATTLIST row read CDATA "yes">')

    assert read(f'\n\n<?xml version="1.0"?><!DOCTYPE stock SYSTEM "{dtd}"><stock><row/></stock>') == [{}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('\n<?xml version="1.0"?>\n<stock>\n<row>a & b</row></stock>', "malformed at line 4"),
        ("<stock><row>a<br></row></stock>", "malformed at line 1: mismatched tag"),
        ("<stock/>\n<stock/>", "malformed at line 2"),
        ('<!DOCTYPE stock SYSTEM "shops.dtd"><stock><row art="a&nbsp;b"/></stock>', "undefined entity"),
        ('<!DOCTYPE stock [<!ENTITY a "b">]><stock><row>&a;</row></stock>', "declares entities"),
        ("<stock>\n<row/>\n<row>1", "cut off at line 3"),
        ("<stock>\n<row a=", "cut off at line 2"),
        ("<stock><row>Щ".encode()[:-1], "cut off at line 1"),
        ("<!doctype html><title>Sign in</title>", "login page"),
        ("<!-- x -->\n<HTML lang=ru>", "login page"),
        ('{"error": "denied"}', "not XML: it starts with"),
        (" \n", "is empty"),
        ('<?xml version="1.0" encoding="zip"?><stock/>', "encoding, zip, is unknown"),
        ("<stock>" + "<a>" * 200, "limit of 100 elements"),
        ("<stock><row>" + "<a>" * 200, "limit of 100 elements"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_an_unreadable_document_is_refused_with_its_cause(content, message):
    with pytest.raises(XmlError, match=message):
        read(content)


@pytest.mark.slow
@pytest.mark.parametrize("opening", [b"<stock><row>", b"<stock><!--"])
def test_an_endless_element_is_refused_without_reading_it_all(opening):
    file = BytesIO(opening + b"a" * 2 * MAX_RECORD_BYTES)

    with pytest.raises(XmlError, match="limit of 16 MB"):
        list(read_records(file, ["stock", "row"]))
    assert file.tell() < MAX_RECORD_BYTES * 1.1


def test_memory_does_not_grow_with_the_file():
    row = b"<row><name>" + b"a" * 2000 + b"</name></row><skipped>" + b"b" * 2000 + b"</skipped>"
    file = BytesIO(b"<stock>" + row * 5000 + b"</stock>")

    tracemalloc.start()
    count = sum(1 for _ in read_records(file, ["stock", "row"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert count == 5000
    assert peak < 2_000_000


def cut(content):
    return list(xml.cut_elements(BytesIO(content), [("stock", "row")]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "windows-1251"])
@pytest.mark.parametrize(
    "odd",
    [
        "<row><![CDATA[</row><row>1</row> <row>2</row>]]></row>",
        "<row><!-- ]]> </row><row>1</row><row> --></row>",
        "<row><?note </row><row>1</row><row> ?></row>",
        "<!-- <row>1</row><row>2</row><row>3</row> -->",
        "<row><row>1</row><row>2</row><row>3</row></row>",
        "<other><row>1</row><row>2</row><row>3</row></other>",
        '<row a="1"/><row/><row\n>&lt;&#1071;</row >text<rows>2</rows>',
        '<s:row xmlns:s="urn:s"><row>1</row><row>2</row></s:row><s:row>3</s:row>',
    ],
)
def test_records_that_are_cut_out_are_those_that_are_read(monkeypatch, odd, encoding):
    rows = "<row><name>Кабель</name></row>\r\n" * 20
    content = f'<?xml version="1.0" encoding="{encoding}"?><stock>{rows}{odd}{rows}</stock>'.encode(encoding)
    whole = list(xml.read_elements(BytesIO(content), [("stock", "row")]))

    for size in range(100, 200, 7):
        monkeypatch.setattr(xml, "_READ_BYTES", size)
        found = cut(content)
        assert xml.parse_elements(found) == whole
        assert sum(isinstance(each, xml.Fragment) for each in found) > 5


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("bad", ["<row>a & b</row>", "<row>&nbsp;</row>", "<row><a></row>", "<row/></row>", "<row>"])
def test_a_fault_among_records_that_are_cut_out_has_its_true_line(monkeypatch, bad, line_end):
    monkeypatch.setattr(xml, "_READ_BYTES", 100)
    rows = ["<row>", "1</row>"] * 20
    content = line_end.join(['<!DOCTYPE stock SYSTEM "a.dtd">', "<stock>", *rows, bad, *rows, "</stock>"]).encode()

    with pytest.raises(XmlError, match=f"malformed at line {84 if bad == '<row>' else 43}:"):
        xml.parse_elements(cut(content))


def test_a_declared_type_of_attribute_holds_for_every_record(monkeypatch):
    monkeypatch.setattr(xml, "_READ_BYTES", 100)
    content = b"<!DOCTYPE stock [<!ATTLIST row a NMTOKEN #IMPLIED>]><stock>" + b'<row a=" 1 "></row>' * 20 + b"</stock>"

    assert [value for _, value in xml.parse_elements(cut(content))[1:]] == [{"@a": "1"}] * 20


def test_the_limit_of_a_record_is_not_for_many_together(monkeypatch):
    monkeypatch.setattr(xml, "_READ_BYTES", 100)
    monkeypatch.setattr(xml, "MAX_RECORD_BYTES", 500)

    assert len(xml.parse_elements(cut(b"<stock>" + b"<row>1</row>" * 200 + b"</stock>"))) == 201
    with pytest.raises(XmlError, match="longer than the limit"):
        cut(b"<stock>" + b"<row>1</row>" * 20 + b"<row>" + b"1" * 300_000 + b"</row></stock>")


def test_parsing_fragments_leaves_no_garbage_as_a_sweep_seldom_collects_it(monkeypatch):
    monkeypatch.setattr(xml, "_READ_BYTES", 100)
    found = cut(b"<stock>" + b"<row>%b</row>" % (b"1" * 1000) * 1000 + b"</stock>")
    gc.disable()
    tracemalloc.start()
    try:
        xml.parse_elements(found)
        assert tracemalloc.get_traced_memory()[0] < 500_000
    finally:
        tracemalloc.stop()
        gc.enable()
