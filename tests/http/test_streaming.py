import gc
import io
import json
import tracemalloc

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from resources.errors import SupplierError
from resources.formats.json import DECODER, CutRecords, JsonError, JsonStream
from tests.support.supplier import Answer

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


class Trickle(io.StringIO):
    """Gives a few characters at a time, so that values are cut at every place."""

    def __init__(self, text, step):
        super().__init__(text)
        self.step = step

    def read(self, size):
        return super().read(self.step)


@pytest.mark.slow
@given(st.lists(JSON, max_size=5), JSON, JSON, st.integers(1, 9), st.sampled_from([None, 1]))
def test_stream_reads_what_the_decoder_reads(records, before, after, step, indent):
    text = json.dumps({"before": before, "data": {"rows": records, "after": after}}, indent=indent)
    expected = DECODER.decode(text)
    stream = JsonStream(Trickle(text, step), ("data", "rows"))
    assert list(stream) == expected["data"]["rows"]
    expected["data"]["rows"] = []
    assert stream.envelope == expected


TRAPS = [
    '{"id": 1.10, "parts": [{"id": 2}, {"id": 3}]}',
    '{"id": "], {\\"id\\": "}',
    '{"id": NaN}',
    '{"id": "\\ud800"}',
    '{"id": 1e99999}',
    '{"id": 123456789012345678901234567890}',
    '{"id": "a\tb"}',
    '{"other": 1}',
    "7",
]


@pytest.mark.parametrize("trap", TRAPS)
@pytest.mark.parametrize("step", [50, 90, 130, 10_000])
def test_records_that_are_decoded_together_are_the_same(trap, step):
    rows = ", ".join([*(f'{{"id": {number}}}' for number in range(5)), trap] * 4)
    text = f'{{"rows": [{rows}], "others": [{{"id": 8}}, {{"id": 9}}]}}'
    for document in (text, text.replace('"id": 8', '"no": 8').replace('"id": 9', '"no": 9')):
        expected = DECODER.decode(document)
        stream = JsonStream(Trickle(document, step), ("rows",))
        assert repr(list(stream)) == repr(expected["rows"])
        assert stream.envelope == expected | {"rows": []}
        runs = JsonStream(Trickle(document, step), ("rows",), cuts=True).read_runs()
        assert repr(list(CutRecords(runs))) == repr(expected["rows"])


@pytest.mark.parametrize("cuts", [False, True])
@pytest.mark.parametrize("flaw", ['{"id": 01}', '{"id": 1,}', '{"id": "\\x"}', '{"id": tru}', ""])
def test_flaw_among_records_that_are_decoded_together_is_reported(flaw, cuts):
    text = "[" + '{"id": 1},\n' * 5 + flaw + ',\n{"id": 1}' * 5 + "]"
    with pytest.raises(JsonError, match="line 6"):
        list(JsonStream(io.StringIO(text), (), cuts=cuts))


def test_number_too_long_to_decode_fails_a_large_reply_and_stores_nothing(project, supplier):
    supplier.serve(Answer(stream_records(1500, b',{"art": %s},{"art": 1}]}' % (b"9" * 5000))))
    with pytest.raises(SupplierError, match="not the JSON expected"):
        project.sweep()
    assert project.active_skus() == []


def test_no_truncated_document_is_accepted():
    text = '{"items": [{"a": 1}, 23, "x"], "next": null}'
    for length in range(len(text)):
        with pytest.raises(JsonError, match=r"(?i)expect|unterminated"):
            list(JsonStream(Trickle(text[:length], 3), ("items",)))


def test_flaw_is_reported_with_its_line_however_much_was_read_before():
    with pytest.raises(JsonError, match="line 51: Expecting value"):
        list(JsonStream(Trickle("[" + "1,\n" * 50 + "oops]", 7), ()))


def stream_records(count, ending):
    yield b'{"items": ['
    for number in range(count):
        yield b'%s{"art": %d, "text": "%s"}' % (b"," if number else b"", number, b"x" * 2000)
    yield ending


@pytest.mark.slow
def test_large_reply_is_stored_without_being_held_in_memory(project, supplier):
    project.declare(catalog={"cursor": {"kind": "opaque", "next": "next"}})
    supplier.serve(Answer(stream_records(20_000, b'], "next": "?page=2"}')), "A")
    tracemalloc.start()
    try:
        sweep = project.sweep()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sweep.added == 20_001
    assert peak < 20_000_000, "half of the reply's size"


def test_replies_are_freed_without_the_garbage_collector(project, supplier):
    def count_replies():
        return sum(type(item) is httpx.Response for item in gc.get_objects())

    supplier.serve(*([sku] for sku in "ABCDE"))
    gc.disable()
    try:
        before = count_replies()
        assert project.sweep().added == 5
        assert count_replies() == before
    finally:
        gc.enable()


def test_large_reply_that_is_cut_short_stores_nothing(project, supplier):
    supplier.serve(Answer(stream_records(2000, b"")))
    with pytest.raises(SupplierError, match="not the JSON expected"):
        project.sweep()
    assert project.active_skus() == []
