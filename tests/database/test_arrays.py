"""What PostgreSQL reads from the arrays that we spell."""

import json
from decimal import Decimal

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from resources.database.arrays import to_array, to_json_array

TEXTS = st.text(st.sampled_from('\\"nu0{}[], \t\n\r\b\f\x01\x1f\x7fЯ😀\u2028%:'), max_size=8)
shares_the_database = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def read_back(project, values, sql_type):
    spell = to_json_array if sql_type == "jsonb" else to_array
    return project.column(f"SELECT unnest(CAST(:values AS {sql_type}[]))", values=spell(values))


@shares_the_database
@given(values=st.lists(st.none() | TEXTS))
@example(values=["NULL", "null", None, "", " ", "\\n", "\n", "\\\n", "\\u0001", "\\"])
def test_any_text_stays_as_it_is(project, values):
    assert read_back(project, values, "text") == values


@shares_the_database
@given(values=st.lists(TEXTS | st.dictionaries(TEXTS, TEXTS | st.lists(TEXTS, max_size=2), max_size=3), max_size=3))
def test_any_document_stays_as_it_is(project, values):
    assert read_back(project, values, "jsonb") == values


def test_numbers_keep_every_digit(project):
    values = [Decimal("12345678901234567890.123456789012345678"), None, Decimal("1.10"), Decimal("1E+3"), 7, "2.50"]
    assert [number and str(number) for number in read_back(project, values, "numeric")] == [
        "12345678901234567890.123456789012345678",
        None,
        "1.10",
        "1000",
        "7",
        "2.50",
    ]


def test_lists_of_one_length_do_not_become_more_elements(project):
    values = [["1", "2"], ("3", "4")]
    assert list(map(json.loads, read_back(project, values, "text"))) == [["1", "2"], ["3", "4"]]
