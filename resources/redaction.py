"""Keeps secrets out of text that is shown or stored."""

import html
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

_PLACEHOLDER = re.compile(r"\$\{(\w+)(\|url)?\}")
_SHORTEST_DISTINCTIVE = 6


class Secrets:
    """Finds secrets by value, not by the name of the parameter that carries them."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = {name: value for name, value in values.items() if value}
        self._compile()

    def add(self, name: str, value: str) -> None:
        """Learn of a token. The one that it replaces stays secret too."""
        if self._values.get(name, value) != value:
            self._values[f"old_{name}"] = self._values[name]
        self._values[name] = value
        self._compile()

    def _compile(self) -> None:
        names = sorted(self._values, key=lambda name: -len(self._values[name]))
        spellings = "|".join(f"(?P<_{name}>{_match_any_spelling(self._values[name])})" for name in names)
        # Placeholders match first and are left alone, so concealing twice changes nothing.
        self._pattern = re.compile(rf"\$\{{(?:{'|'.join(names)})(?:\|url)?\}}|{spellings or '(?!)'}")

    def conceal(self, text: str) -> str:
        """Replace each secret, plain or escaped for a URL, JSON or HTML, with `${NAME}`."""
        return self._pattern.sub(self._make_placeholder, text)

    def conceal_within(self, value: Any) -> Any:
        """Conceal every string and key of a JSON value."""
        if isinstance(value, dict):
            return {self.conceal(key): self.conceal_within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.conceal_within(item) for item in value]
        if isinstance(value, int) and str(value) in self._values.values():
            return self.conceal(str(value))
        return self.conceal(value) if isinstance(value, str) else value

    def reveal(self, text: str) -> str:
        """Undo `conceal` with today's values, so that a saved link outlives a change of secret."""
        return _PLACEHOLDER.sub(self._fill_placeholder, text)

    def _make_placeholder(self, match: re.Match[str]) -> str:
        if match.lastgroup is None:
            return match[0]
        name = match.lastgroup[1:]
        return f"${{{name}}}" if match[0] == self._values[name] else f"${{{name}|url}}"

    def _fill_placeholder(self, match: re.Match[str]) -> str:
        value = self._values.get(match[1])
        if value is None:
            return match[0]
        return quote(value, safe="") if match[2] else value


def _match_any_spelling(secret: str) -> str:
    pattern = "".join(_match_character(character) for character in secret)
    # A very short secret is a part of many innocent words, so it counts only when it stands alone.
    return pattern if len(secret) >= _SHORTEST_DISTINCTIVE else rf"(?<![^\W_]){pattern}(?![^\W_])"


def _match_character(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    percent = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace"))
    in_json = re.escape(json.dumps(character)[1:-1])
    plus = r"|\+" if character == " " else ""
    in_html = rf"&#0*{ord(character)};|&#x0*{ord(character):x};|{re.escape(html.escape(character))}"
    return rf"(?:(?i:{percent}|{in_json}|{in_html}|\\u{ord(character):04x})|\\?{re.escape(character)}{plus})"


def printable(text: str) -> str:
    """Outside text as one harmless line: no terminal escapes, NULs or lone surrogates."""
    return "".join(c if c.isprintable() else "\ufffd" for c in " ".join(text.split()))


def shorten(text: str, limit: int = 200) -> str:
    """The start of outside text, for a message. Conceal first: half a secret is not recognised."""
    return printable(text[:limit]) + ("…" if len(text) > limit else "")
