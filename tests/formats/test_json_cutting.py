import pytest

from resources.formats.json import CutRecords, cut_document, decode


def test_pieces_are_the_bytes_that_were_sent_and_the_rest_is_decoded():
    content = '{"data": {"total": 1.10, "items": [{"a": "],{",  "b": 1.50}, 7, {"я": []}]}, "items": [1]}'.encode()
    envelope, pieces = cut_document(content, ["data", "items"])
    assert [bytes(piece).decode() for piece in pieces] == ['{"a": "],{",  "b": 1.50}', "7", '{"я": []}']
    assert repr(list(CutRecords([pieces]))) == repr(decode(content)["data"]["items"])
    assert repr(envelope) == "{'data': {'total': Decimal('1.10'), 'items': []}, 'items': [1]}"


@pytest.mark.parametrize(
    "content",
    [
        b'{"items": [1, 2',
        b'{"items": [NaN]}',
        b'{"items": {}}',
        b'{"items": null}',
        b"{}",
        b"[]",
    ],
)
def test_anything_else_is_left_to_the_ordinary_reader(content):
    assert cut_document(content, ["items"]) is None
