"""Brings a marking code, as a scanner, a spreadsheet or a person has spelt it, to the form that the registry knows."""

import html
import re
from decimal import Decimal
from functools import lru_cache

from resources.errors import BadRecordError
from resources.registry.settings import CodeRules

GS = "\x1d"
ROUNDED = "destroyed by a spreadsheet, which took it for a number: format the column as text"
QUANTITY_LINE = "a quantity line (02, a GTIN, 37, a count), not a marking code"
COUNT_ALONE = "КолВедМарк="
"""Begins the text of a quantity line that a UPD gives in this attribute."""

_HARMLESS = r"""A-Za-z0-9!"%'()*+,\-./:;=>?"""
_ALPHABET = re.compile(f"[{_HARMLESS}_<&]*")
_WITH_AIS = re.compile(r"01([0-9]{14})21(.*)", re.DOTALL)
# A code with nothing to undo. Its serial does not hold the start of a spelt GS or of an XML entity.
_PLAIN = re.compile(rf"01[0-9]{{14}}21[{_HARMLESS}]*+(?:(?:_(?![xX])|<(?![gG])|&(?![#a-z]))[{_HARMLESS}]*+)*")
_GTIN, _BEFORE_SERIAL = slice(2, 16), 18
_BRACKETED = re.compile(
    r"\(01\)([0-9]{14})\(21\)(.*?)((?:\x1d?\((?:91\).{4}|92\).{44}(?:.{44})?|93\).{4}|(?:8005|3103)\)[0-9]{6}"
    r"|30\)[0-9]{1,8})){0,9})"  # Unbounded, a long line would take quadratic time.
)
_MEASURE = "(?:(?:8005|3103)[0-9]{6})"
_TAIL = re.compile(f"{_MEASURE}?(?:93.{{4}}|91.{{4}}92.{{44}}(?:.{{44}})?)?{_MEASURE}?")
# A count (30) has no fixed length, and a price may hold its digits. So it is looked for only where no other tail fits.
_TAIL_WITH_COUNT = re.compile(f"30[0-9]{{1,8}}{_TAIL.pattern}|{_TAIL.pattern}30[0-9]{{1,8}}")
_NEXT_CELL = re.compile("[,;].*")
_START_OF_TAIL = re.compile("93|30|8005|3103|[,;]")
# These are made of characters that a serial may hold, so they count only where a tail follows.
_SPELT_GS = r"(?:(?i:_x001d_|\\u001d|\\x1d|\{GS\}|<GS>)|&#29;|␝|\^\]|\|ГС\||\xe8)"
_GS_BEFORE_TAIL = re.compile(rf"{_SPELT_GS}(?=9[123][^\x1d]{{4}}|(?:8005|3103)[0-9]{{6}}|30[0-9])")
_ANOTHER_CODE = re.compile(r"""[ \t\r\n]|0[01][0-9]{14}(?:21|[0-9]{4})|[,;|"'][0-9]{14}""")
_QUANTITY_LINE = re.compile(r"\(?02\)?([0-9]{14})\x1d?\(?37\)?([0-9]{0,8})")
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos|#3[489]|#6[02]);")
# With Caps Lock on in the Russian layout, `]d2` comes as `}D2`.
_PREFIX = re.compile(rf"(?:[\]}}](?i:d1|d2|C1))?(?:\x1d|{_SPELT_GS})?")
_SCIENTIFIC = re.compile(r"\d{1,13}(?:[.,]\d+)?[eE]\+?\d+")  # With 14 digits, it may be a pack's GTIN and serial.
_CYRILLIC = re.compile("[А-яЁё]")
_FROM_RUSSIAN_LAYOUT = str.maketrans(
    "йцукенгшщзхъфывапролджэячсмитьбюЙЦУКЕНГШЩЗХЪФЫВАПРОЛДЖЭЯЧСМИТЬБЮ.,?",
    "qwertyuiop[]asdfghjkl;'zxcvbnm,.QWERTYUIOP{}ASDFGHJKL:\"ZXCVBNM<>/?&",
)
# In that layout these keys type letters, so Caps Lock changes them too.
_SHIFTED_PUNCTUATION = str.maketrans(",.;'<>:\"", "<>:\",.;'")


def canonicalize(text: str, rules: CodeRules) -> str:
    """Raises `BadRecordError` with the reason. Letter case is never changed."""
    if _PLAIN.fullmatch(text) and len(text) - _BEFORE_SERIAL in rules.serial_lengths and _has_check_digit(text[_GTIN]):
        return text
    code = _undo_damage(text)
    if match := _WITH_AIS.fullmatch(code):
        _check_digit(match[1], "GTIN")
        return f"01{match[1]}21{_check_serial(_cut_serial(match[2], rules), rules)}"
    if (match := _QUANTITY_LINE.fullmatch(code)) and _has_check_digit(match[1]):
        raise BadRecordError(QUANTITY_LINE)
    if code.isascii() and code.isdigit():
        if len(code) in (8, 12, 13, 14):
            raise BadRecordError("a product barcode, not a marking code")
        if len(code) == 18 or (len(code) == 20 and code.startswith("00")):
            return code if rules.free_form_aggregates else _check_digit(code, "SSCC")
    if _SCIENTIFIC.fullmatch(code):
        raise BadRecordError(ROUNDED)
    is_pack = len(code) in (21, 25, 29) and code.isascii() and code[:14].isdigit() and not _mimics_pack(code)
    if is_pack and (_has_check_digit(code[:14]) or not rules.free_form_aggregates):
        return _check_digit(code[:14], "GTIN") + _check_alphabet(code)[14:21]
    # One that is damaged twice over would be stored in two spellings.
    if rules.free_form_aggregates and 18 <= len(code) <= 74 and _undo_damage(code) == code:
        return _check_alphabet(code)
    raise BadRecordError("not a marking code, a tobacco pack or an SSCC")


def canonicalize_if_known(text: str, rules: CodeRules) -> str | None:
    try:
        return canonicalize(text, rules)
    except BadRecordError:
        return None


def list_other_readings(cis: str, rules: CodeRules) -> list[str]:
    """A short serial with a tail or a CSV's next cell glued on is taken for a long serial. These are the short ones."""
    if not (_START_OF_TAIL.search(cis, _BEFORE_SERIAL) and _WITH_AIS.fullmatch(cis)):
        return []
    cuts = _list_cuts(cis[_BEFORE_SERIAL:], rules, _TAIL, _TAIL_WITH_COUNT, _NEXT_CELL)
    return [cis[: _BEFORE_SERIAL + cut] for cut in cuts]


def list_scanned_readings(cis: str, rules: CodeRules) -> list[str]:
    """The other readings of what a scanner has typed, perhaps with Caps Lock on. The likeliest is the last."""
    spellings = (cis.swapcase().translate(_SHIFTED_PUNCTUATION), cis.swapcase(), cis)
    return [each for code in spellings for each in (code, *list_other_readings(code, rules)) if each != cis]


def find_gtin(cis: str) -> str | None:
    """The one that a canonical code holds. A box's code may hold none."""
    if match := _WITH_AIS.fullmatch(cis):
        return match[1]
    return cis[:14] if len(cis) == 21 and cis[:14].isdigit() else None


def read_quantity_line(text: str) -> tuple[str | None, int]:
    """Its GTIN, if it gives one, and its count."""
    if match := _QUANTITY_LINE.search(text):
        return match[1], int(match[2] or 0)
    return None, int(Decimal(text.rpartition("=")[2])) if text.startswith(COUNT_ALONE) else 0


def _mimics_pack(code: str) -> bool:
    """A pack has no application identifiers, so one in ten of the other labels of its length would pass for one."""
    if match := re.match(r"0[12]([0-9]{14})[0-9]{2}", code):  # A GTIN, then a batch, a date or a count.
        return _has_check_digit(match[1])
    if match := re.match(r"00([0-9]{18})", code):  # An SSCC, and more.
        return _has_check_digit(match[1])
    if match := re.match(r"1([0-9]{14})21", code):  # A code that has lost its first zero.
        return _has_check_digit(match[1])
    # A code that has lost its 01. In its place a pack has a price, which starts with A if under 5,120 roubles.
    return len(code) == 29 and code[14:16] == "21" and code[21] != "A"


def _undo_damage(text: str) -> str:
    code = text.strip(" \t\r\n\ufeff\u00a0\u200b")  # A bare strip() would take GS for a space.
    if len(code) > 1 and code[0] == code[-1] == '"':
        code = code[1:-1].replace('""', '"').strip(" ")
    code = _GS_BEFORE_TAIL.sub(GS, code)
    if not code.isascii() and _CYRILLIC.search(code) and re.search("[0-9]{14}", code):
        if re.search(
            "[A-Za-z]", code
        ):  # No layout types both, so this is a look-alike, and the letter meant is unknown.
            raise BadRecordError("it mixes Cyrillic and Latin letters")
        code = code.translate(_FROM_RUSSIAN_LAYOUT)
    if not code[:1].isdigit():
        code = _PREFIX.sub("", code, count=1)
        if match := _BRACKETED.fullmatch(code):
            return f"01{match[1]}21{match[2]}{GS if match[3] else ''}"
        if re.fullmatch(r"\(00\)[0-9]{18}", code):
            return f"00{code[4:]}"
    return code


def _cut_serial(rest: str, rules: CodeRules) -> str:
    serial, separator, tail = rest.partition(GS)
    if not serial:
        raise BadRecordError("no serial")
    if _ANOTHER_CODE.search(tail):
        raise BadRecordError("several codes, or other text, in one line or cell")
    if separator and not tail.startswith("92"):  # Before 92 comes 91, whose GS may be lost.
        rest = serial
    rest = rest.replace(GS, "")
    if rest[-7:].lower() == "_x001d_" and len(rest) - 7 in rules.serial_lengths:  # GS, whose tail was cut off.
        return rest[:-7]
    if len(rest) in rules.serial_lengths:
        return rest
    cuts = _list_cuts(rest, rules, _TAIL) or _list_cuts(rest, rules, _TAIL_WITH_COUNT)
    if not cuts and separator and len(rest) <= 20:  # GS vouches for a serial of any length.
        return rest
    # Of several cuts the longest is taken, if the registry can later be asked about the others.
    if not cuts or not set(cuts[1:]) <= set(_list_cuts(rest[: cuts[0]], rules, _TAIL, _TAIL_WITH_COUNT)):
        _check_alphabet(rest)
        raise BadRecordError(
            "a serial of unknown length, probably cut short; if it is whole, add to marking.serial_lengths"
        )
    return rest[: cuts[0]]


def _list_cuts(text: str, rules: CodeRules, *tails: re.Pattern[str]) -> list[int]:
    """The lengths of serial that leave a whole tail, the longest first."""
    lengths = sorted({length for length in rules.serial_lengths if length < len(text)}, reverse=True)
    return [length for length in lengths if any(tail.fullmatch(text, length) for tail in tails)]


def _check_serial(serial: str, rules: CodeRules) -> str:
    unescaped = _ENTITY.sub(lambda entity: html.unescape(entity[0]), serial)
    if unescaped != serial and len(unescaped) in rules.serial_lengths:
        raise BadRecordError("XML escapes such as &lt; were left in the serial")
    return _check_alphabet(serial)


def _check_alphabet(text: str) -> str:
    if not _ALPHABET.fullmatch(text):
        raise BadRecordError("a character outside the alphabet of marking codes")
    return text


@lru_cache(maxsize=4096)  # Codes come in lots of one product.
def _has_check_digit(digits: str) -> bool:
    raw = digits.encode()
    return (sum(raw[-1::-2]) + 3 * sum(raw[-2::-2]) - 2 * len(raw) * ord("0")) % 10 == 0


def _check_digit(digits: str, name: str) -> str:
    if not _has_check_digit(digits):
        raise BadRecordError(f"a wrong {name} check digit")
    return digits
