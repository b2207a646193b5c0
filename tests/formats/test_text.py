import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resources.formats import text as text_module
from resources.formats.content import UnreadableFileError
from resources.formats.text import MAX_LINE_CHARACTERS, open_text, read_lines


def read(content):
    with open_text("a.txt", io.BytesIO(content.encode()), "utf-8") as text:
        yield from read_lines("a.txt", text)


@given(st.text("aя\r\n\x1d\u2028", max_size=30), st.integers(1, 5))
def test_lines_are_the_same_wherever_a_block_ends(content, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_module, "_BLOCK_CHARACTERS", block)
        assert list(read(content)) == [line.decode() for line in content.encode().splitlines(keepends=True)]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [("a\x00b", "has a NUL"), ("a" * MAX_LINE_CHARACTERS, "is over"), ("a" * 5 * MAX_LINE_CHARACTERS, "is over")],
    ids=["nul", "long", "very long"],
)
def test_bad_line_far_down_is_named_after_the_lines_before_it(bad, cause):
    lines = []
    with pytest.raises(UnreadableFileError, match=f"line 20001 {cause}"):
        lines.extend(read("good\r\n" * 20_000 + bad + "\r\nmore\r\n"))
    assert len(lines) == 20_000


@pytest.mark.parametrize(
    ("content", "encodings"),
    [
        ("A;5 ₽", ["utf-8", "utf-8-sig", "utf-16"]),
        ("A;20°C", ["utf-8", "utf-8-sig"]),
        ("A;5 шт", ["utf-8", "cp1251"]),
        ("Артикул;Цена\nA;5", ["utf-8", "utf-8-sig", "utf-16", "cp1251"]),
        (f'"Legrand{" " * 40}";"672402{" " * 40}";"Розетка с заземлением"', ["cp1251"]),
        ("Кабель;0104600000000001215abc\x1d91EE06\x1d92abcd", ["utf-8", "cp1251"]),
        ("A;Ноутбук HP;1\xa0100,50;1\xa0200,50;1\xa0300,00\n" * 100, ["utf-8", "cp1251"]),
        ("Артикул;Цена;Остаток\n" + "A;1\xa0100,50;5\n" * 100, ["utf-8", "cp1251"]),
        ("Артикул;Наименование;Цена\nA;Лампа;5\nB;Розетка с заземлением;7", ["cp1251", "cp866"]),
        ("A;Lamp;5;шт\n" * 100, ["cp1251"]),
        ("A;5 кг", ["cp1251"]),
        ("A;£1.50\n" * 100, ["utf-8", "cp1252"]),
        ("A;10 µF;±5%\n" * 100, ["utf-8", "cp1252"]),
        ("Réf;Désignation\nA;Interrupteur à clé\nB;Câble électrique", ["cp1252"]),
        ("Artikel;Größe;Stück", ["utf-8", "cp1252"]),
        ("A;1\n" * 300_000 + "B;по запросу", ["utf-8", "cp1251"]),
    ],
    ids=lambda value: value[:10] if isinstance(value, str) else "",
)
def test_short_text_is_read_in_each_usual_encoding(content, encodings):
    for encoding in encodings:
        with text_module.open_text("list.csv", io.BytesIO(content.encode(encoding)), None) as text:
            assert text.read() == content, encoding
