import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingestion_assets.marking.codes import canonicalize
from resources.errors import BadRecordError
from resources.registry.settings import CodeRules

RULES = CodeRules()
SHIRT = "0104609990000012215Kq7mZx2Lp9Rt"
MILK = "0104609990000029215aB3xY"
PUNCTUATED = "0104609990000012215a\"b,c;d'e(f<"
SIGNATURE = "A" * 43 + "="
ALPHABET = "ABCXYZabcxyz0123456789!\"%&'()*+,-./:;<=>?_"


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (SHIRT, SHIRT),
        (f"{SHIRT}\x1d91EE10\x1d92{SIGNATURE}", SHIRT),
        (f"{SHIRT}91EE1092{SIGNATURE}", SHIRT),
        (f"{MILK}91EE10\x1d92{SIGNATURE}", MILK),
        (f"]d2{MILK}\x1d93Qw1z", MILK),
        (f"\x1d{MILK}\x1d93Qw1z", MILK),
        (f"è{MILK}è93Qw1z", MILK),
        (f"{MILK}93Qw1z", MILK),
        (f"{MILK}93Qw1z\x1d", MILK),
        (f"{MILK}ab\x1d93Qw1z", f"{MILK}ab"),
        ("010460999000003621m4Tn8Wq8005199000\x1d93Zx9a", "010460999000003621m4Tn8Wq"),
        *((f"{MILK}{gs}93Qw1z", MILK) for gs in ("_x001D_", "\\u001d", "{GS}", "<GS>", "&#29;", "␝", "^]", "|ГС|")),
        ("(01)04609990000029(21)5aB3xY(93)Qw1z", MILK),
        ("(01)04609990000029(21)5aB3xY(30)100(93)Qw1z", MILK),
        *((f"{SHIRT}{tail}", SHIRT) for tail in ("30100", "3010093Qw1z", "30100\x1d93Qw1z", "93Qw1z305", "<GS>3010")),
        (f"{SHIRT}3010091EE1092{SIGNATURE}", SHIRT),
        ("010460999000003621m4Tn8Wq800519300093Zx9a", "010460999000003621m4Tn8Wq"),
        ("(01)04609990000012(21)5a(10)b(93)cd", "0104609990000012215a(10)b(93)cd"),
        ("0104609990000029215фИ3чН93Йц1я", MILK),
        ("ъв20104609990000029215фИ3чН_x001D_93Йц1я", MILK),
        ("0104609990000029215Ab3Xy", "0104609990000029215Ab3Xy"),
        ("0104609990000012215<GS>Zx2Lp9Rt", "0104609990000012215<GS>Zx2Lp9Rt"),
        (PUNCTUATED, PUNCTUATED),
        ('"0104609990000012215a""b,c;d\'e(f<"', PUNCTUATED),
        ("010460999000003621m4Tn8Wq\x1d8005199000\x1d93Zx9a", "010460999000003621m4Tn8Wq"),
        ("00000046999016k7Pq2ZxAB=UdGVz", "00000046999016k7Pq2Zx"),
        ("00000046999016k7Pq2ZxAB=U", "00000046999016k7Pq2Zx"),
        ("(00)046099900000000012", "00046099900000000012"),
        ("046099900000000012", "046099900000000012"),
        (f"\ufeff {MILK}\u00a0\t", MILK),
    ],
)
def test_spellings(typed, expected):
    assert canonicalize(typed, RULES) == expected


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ("0104609990000013215Kq7mZx2Lp9Rt", "wrong GTIN check digit"),
        ("0104609990000012215Kq7mZx2L", "unknown length"),
        ("010460999000001221", "no serial"),
        ("4609990000012", "product barcode"),
        ("4,60999E+16", "spreadsheet"),
        ("0104609990000012215Kq7mZ#2Lp9Rt", "outside the alphabet"),
        ("0104609990000012215Кq7mZx2Lp9Rt", "mixes Cyrillic and Latin"),
        *((gap.join([f"{MILK}\x1d93Qw1z"] * 2), "several codes") for gap in ("", " ", "\n")),
        ("046099900000000013", "wrong SSCC check digit"),
    ],
)
def test_refusals(typed, reason):
    with pytest.raises(BadRecordError, match=reason):
        canonicalize(typed, RULES)


def test_rules_can_be_widened():
    rules = CodeRules(serial_lengths=[7, 9], free_form_aggregates=True)
    assert canonicalize("0104609990000012215Kq7mZx2L", rules) == "0104609990000012215Kq7mZx2L"
    assert canonicalize(f"{MILK}q93Qw1z", rules) == f"{MILK}q"
    assert canonicalize("PALLET-2026-000017-A", rules) == "PALLET-2026-000017-A"


@given(
    st.sampled_from([6, 7, 13, 20]).flatmap(lambda size: st.text(ALPHABET, min_size=size, max_size=size)),
    st.sampled_from(["", "\x1d93Qw1z", "_x001D_93Qw1z", f"91EE1092{SIGNATURE}"]),
)
def test_any_serial_survives_its_tail(serial, tail):
    assert canonicalize(f"010460999000001221{serial}{tail}", RULES) == f"010460999000001221{serial}"


def test_a_packs_serial_may_look_like_an_exponent():
    assert canonicalize("0460999000002912e3456", CodeRules()) == "0460999000002912e3456"


def test_line_of_endless_bracketed_tails_is_refused():
    with pytest.raises(BadRecordError):
        canonicalize("(01)04609990000029(21)5aB3xY" + "(93)Qw1z" * 50_000 + "(", CodeRules())
