"""Makes quoted JSON readable."""

import re

_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")


def unescape_letters(text: str) -> str:
    """Many servers write every non-Latin letter as an escape. Those of ASCII and of invisible characters stay."""

    def unescape(match: re.Match[str]) -> str:
        character = chr(int(match[1], 16))
        return character if character.isprintable() and not character.isascii() else match[0]

    return _ESCAPE.sub(unescape, text)
