"""Spoils a good input. Most changes follow its syntax, so that they get past the first check to what lies behind."""

import io
import json
import re
import zipfile
from contextlib import suppress

from tests.support.tables import repack

PIECES = [
    *"\x00\x1d\r\n\t \"',.;:|<>&()[]{}=%*?/\\-09Aя²٣İ\ufeff\u2028",
    *("91", "92", "93", "21", "8005", "E+17", "_x001D_", "&#0;", "&#xD800;", "\\ud800", "<a>", "<a/>", "<![", "<?"),
    *("-1", "0", "0,0", "16384", "1048576", "2147483648", "9" * 30, "9" * 5000, "1e999", "1e-999", "1e9999999999999"),
    *("NaN", "inf", "true", "null", "[]", "{}", "0001-01-01T00:00:00+14:00", "9999-12-31", "30.02.2026", "24:00"),
    *("utf-16", "utf-7", "shift_jis", "idna", "hex", "undefined", "XFD1048576"),
]
VALUES = [None, True, 0, -1, 0.5, 1e300, 10**30, "", "\ud800", [], {}, [None], [[]], [{}]]
SPANS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        rb"\d+",
        rb"[\w\x80-\xff-]+",
        rb"[^;,\t\n]+",
        rb"[^\n]+\n?",
        rb'(?<=[=:]")[^"]*|(?<=: )[^,}]*',  # The value of an attribute or of a key.
        rb' [^\s="]{1,40}="[^"]*"',
        rb"(?<=>)[^<]+",
        rb"<([^\s<>/]{1,80})(?: [^<>]{0,200})?(?:/>|>.{0,2000}?</\1>)",
    )
]
MAX_BYTES = 200_000


def mutate(random, content):
    if content.startswith(b"PK") and random.random() < 0.9:  # Past the checksums. A long member has more to spoil.
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        members = [member for member in members if not re.search("theme|docProps|meta", member.filename, re.I)]
        (chosen,) = random.choices(members, [member.file_size for member in members])
        return repack(
            content, lambda name, member: (name, mutate(random, member) if name == chosen.filename else member)
        )
    if content.startswith((b"[", b"{")) and random.random() < 0.6:
        with suppress(ValueError):
            return json.dumps(_replace_value(random, json.loads(content))).encode()
    for _ in range(random.choice([1, 1, 1, 2, 3, 8])):
        content = _change(random, content) if len(content) < 20_000 else content
    return content[:MAX_BYTES]


def _replace_value(random, value):
    """The JSON stays valid, and one value in it gets another type or text."""
    if isinstance(value, dict | list) and value and random.random() < 0.9:
        key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = _replace_value(random, value[key])
        return value
    text = _change(random, str(value).encode()).decode(errors="replace")
    return random.choice([text, text, random.choice(PIECES), random.choice(VALUES), [value], {"a": value}])


def _change(random, content):
    if random.random() < 0.2 or not (spans := [match.span() for match in random.choice(SPANS).finditer(content)]):
        start = random.randint(0, len(content))
        spans = [(start, start + size) for size in (0, 1, 1, 4, len(content) // 3)]
    start, end = random.choice(spans)
    old, other, piece = content[start:end], content[slice(*random.choice(spans))], random.choice(PIECES).encode()
    if random.random() < 0.03:  # A long run shows what takes quadratic time, and what recurses.
        new = old + random.choice([piece, old])[:100] * random.choice([100, 2000, 30_000])
    else:
        noise = random.randbytes(min(len(old), 4) or 1)
        new = random.choice([b"", piece, piece, piece, old + piece, piece + old, old * 2, other, other + old, noise])
    return content[:start] + new + content[end:]
