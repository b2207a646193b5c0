from decimal import Decimal

import pytest

from resources.formats.expressions import Expression
from resources.formats.json import decode

RECORD = decode(
    """{"o": [{"p": 10.5, "n": "a"}, {"p": 9.5, "n": "b"}, {"p": 0.1, "n": "c"}, {"p": 2, "n": "d"}],
    "id": 10001.0, "big": 12345678901234567890.123456789012345678, "text": "0.1",
    "Производитель": {"Description": "IEK", "Полное имя": "ИЭК", "Ед.изм": "шт"},
    "Цены": [{"Тип": "Опт", "Цена": 5}, {"Тип": "Розница `1.5`", "Цена": 7}]}""".encode()
)
BIG = RECORD["big"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("min(o[].p)", Decimal("0.1")),
        ("max(o[].p)", Decimal("10.5")),
        ("sum(o[].p)", Decimal("22.1")),
        ("sum([big, `0.1`])", Decimal("12345678901234567890.223456789012345678")),
        ("avg(o[].p)", Decimal("5.525")),
        ("avg(`[1, 2]`)", Decimal("1.5")),
        ("abs(big)", BIG),
        ("ceil(o[0].p)", 11),
        ("floor(o[0].p)", 10),
        ("sort(o[].p)[1]", 2),
        ("sort_by(o, &p)[0].n", "c"),
        ("min_by(o, &p).n", "c"),
        ("max_by(o, &p).n", "a"),
        ("type(id)", "number"),
        ("to_string(id)", "10001"),
        ("to_string(o[0])", '{"p":10.5,"n":"a"}'),
        ("to_number(o[0].p)", Decimal("10.5")),
        ("to_number(text)", Decimal("0.1")),
        ("to_number('007')", 7),
        ("to_number('many')", None),
        ("o[?p == `0.1`].n | [0]", "c"),
        ("o[?p <= `0.1`].n | [0]", "c"),
        ("length(o[?p > `1e-1`])", 3),
        ("contains(o[].p, `0.1`)", True),
        ("contains(`[0.1]`, o[2].p)", True),
        ("absent || `12345678901234567890.123456789012345678`", BIG),
        ("Производитель.Description", "IEK"),
        ("Производитель.Полное имя", "ИЭК"),
        ('Производитель."Ед.изм"', "шт"),
        ("Цены[?Тип=='Опт'].Цена | [0]", 5),
        ("Цены[?Тип == 'Розница `1.5`'].Цена | [0]", 7),
        ('Цены[?Тип == `"Опт"`].Цена | [0]', 5),
        ("max_by(Цены, &Цена).{ц: Цена}.ц", 7),
    ],
)
def test_expression_is_exact_and_takes_any_alphabet(text, expected):
    found = Expression(text).search(RECORD)
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize(
    "text", ["to_number('NaN')", "ceil(to_number('1e999999999'))", "min(o)", "o[::0]", "id < text"]
)
def test_what_cannot_be_computed_is_refused(text):
    with pytest.raises(ValueError, match="does not fit"):
        Expression(text).search(RECORD)


@pytest.mark.parametrize(
    "text", ["a.b[0].c", "a.b[].c | [0]", "a.b[?c == 'x'].c | [0]", "max_by(a.b, &c).c", "a.b[*].c | [-1]"]
)
def test_lone_element_is_a_list_of_one_only_in_xml(text):
    for elements in ({"c": "x"}, [{"c": "x"}]):
        assert Expression(text, is_for_xml=True).search({"a": {"b": elements}}) == "x"
    assert Expression("a.b[0].c").search({"a": {"b": {"c": "x"}}}) is None
