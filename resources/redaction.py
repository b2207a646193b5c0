"""Keeps secrets out of text that is shown or stored."""

import re
import traceback
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from resources.errors import IngestError

_PLACEHOLDER = re.compile(r"\$\{(\w+)(\|url)?\}")
_SHORTEST_DISTINCTIVE = 6
_BACKSLASH = r"(?i:\\(?:u005c)*|%(?:25)*5c|&(?:amp;)*#(?:0*92|x0*5c);)"
# An atomic group and not `++`, which Python before 3.11.5 gets wrong after a group.
_BACKSLASHES = f"(?>{_BACKSLASH}+)"
_NOT_AFTER_BACKSLASH = r"(?i:(?<!\\)(?<!%5c)(?<!%255c)(?<!u005c)(?<!#92;)(?<!#x5c;))"
_ENTITY_NAMES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}
_SHORT_ESCAPES = {"\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}

_KEY_PARAMETER = re.compile(
    r"(?i)(?!sort|order|group).*(key|token|secret|pass(w(or)?d)?|pwd|auth|sig(nature)?|hash|sid)"
)
_RANDOM_TEXT = re.compile(r"(?=[a-zA-Z]*[0-9])(?=[0-9]*[a-zA-Z])[a-zA-Z0-9]{12}")
_WORD = r"(?:[^\W\d_]{1,14}\d{0,2}|\d{1,8})"
_PLAIN_FILE_NAME = re.compile(rf"{_WORD}(?:[-_. ()]+{_WORD})*\)?\.[a-zA-Z]{{2,4}}")
_RANDOM_CASE = re.compile(r"[a-z][A-Z].*[a-z][A-Z]")
_SUFFIX = re.compile(r"(?i)(\.(csv|tsv|txt|xlsx?|ods|xml|yml|json|zip|gz))*$")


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
        spellings = "|".join(f"(?P<_{name}>{_match_any_encoding(self._values[name])})" for name in names)
        # Placeholders match first and are left alone, so concealing twice changes nothing.
        self._pattern = re.compile(rf"\$\{{(?:{'|'.join(names)})(?:\|url)?\}}|{spellings or '(?!)'}")

    def conceal(self, text: str) -> str:
        """Replace each secret, plain or escaped any number of times for a URL, JSON or HTML, with `${NAME}`."""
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


def _match_any_encoding(secret: str) -> str:
    """Each round of escaping adds backslashes, so a run of them in the secret matches a run of any length."""
    pattern = ""
    for backslashes, character in re.findall(r"(?s)(\\*)([^\\]|\Z)", secret):
        # A match starts at the first of a run, or a long run would be read again from each of its backslashes.
        run = _BACKSLASHES if pattern else _NOT_AFTER_BACKSLASH + _BACKSLASHES
        if character:
            pattern += _match_character(character, run, is_after_backslash=bool(backslashes))
        elif backslashes:
            pattern += run
    # A very short secret is a part of many innocent words, so it counts only when it stands alone.
    return pattern if len(secret) >= _SHORTEST_DISTINCTIVE else rf"(?<![^\W_]){pattern}(?![^\W_])"


def _match_character(character: str, backslashes: str, *, is_after_backslash: bool) -> str:
    if character.isascii() and character.isalnum():
        return backslashes + character if is_after_backslash else character
    encoded = character.encode(errors="replace")
    code = ord(character)
    names = [
        f"(?:#|%(?:25)*23)(?:0*{code}|x0*{code:x})",
        *([_ENTITY_NAMES[character]] if character in _ENTITY_NAMES else []),
    ]
    entity = f"(?:{'|'.join(names)})(?:;|%(?:25)*3b)"
    in_url = "".join(f"%(?:25)*{byte:02x}" for byte in encoded)
    plus = r"|\+|%(?:25)*2b" if character == " " else ""
    plain = rf"(?i:{in_url}|(?:&|%(?:25)*26)(?:amp;)*{entity}{plus})|{re.escape(character)}"
    # As JSON, JavaScript and Python spell it after a backslash.
    in_utf16 = character.encode("utf-16-be", errors="surrogatepass").hex(" ", 2).split()
    escapes = [
        f"u0026(?:amp;)*{entity}",
        _BACKSLASHES.join(f"u{unit}" for unit in in_utf16),
        _BACKSLASHES.join(f"x{byte:02x}" for byte in encoded),
        f"x{code:02x}|u{code:08x}",
        *([_SHORT_ESCAPES[character]] if character in _SHORT_ESCAPES else []),
    ]
    escaped = f"{backslashes}(?:(?i:{'|'.join(escapes)})|{plain})"
    return escaped if is_after_backslash else f"(?:{plain}|{escaped})"


def find_url_keys(urls: Iterable[str]) -> dict[str, str]:
    """What looks like a key in addresses, by a name for `Secrets`: a parameter such as `token`, or a random segment."""
    keys = []
    for url in urls:
        path, _, query = url.partition("?")
        segments = re.sub(r"^\w+://[^/]*", "", path).split("/")
        keys += [unquote(segment) for segment in segments if _RANDOM_TEXT.search(segment)]
        keys += [value for name, value in parse_qsl(query) if _KEY_PARAMETER.fullmatch(name)]
    distinct = dict.fromkeys(key for key in keys if len(key) >= _SHORTEST_DISTINCTIVE and "{" not in key)
    return {f"url_key_{number}": key for number, key in enumerate(distinct, 1)}


def find_typed_keys(settings: Any, known: Collection[str]) -> dict[str, str]:
    """What looks like a key in what dumped settings send, but for `known` secrets."""

    def find(value: Any, name: str, is_sent: bool) -> Iterator[str]:
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else ((name, item) for item in value):
                yield from find(item, str(key), is_sent or key in ("headers", "body", "params", "options"))
        elif is_sent and isinstance(value, str):
            if name.lower().endswith(("authorization", "cookie")):  # As in `Bearer KEY` and `session=KEY; lang=ru`.
                yield from (re.sub(r"^\s*[\w.-]+[ =]+(?=[^=])", "", each) for each in value.split(";"))
            elif _KEY_PARAMETER.fullmatch(name) and "{" not in value:
                yield value

    keys = [key for key in find(settings, "", False) if len(key) >= _SHORTEST_DISTINCTIVE and key not in known]
    return {f"typed_key_{number}": key for number, key in enumerate(dict.fromkeys(keys), 1)}


def hide_url(url: str, secrets: Secrets) -> str:
    """A link to a file is often all that it takes to get it. So only its host, and a name that is words, are shown."""
    parts = urlsplit(url)
    folder, _, name = parts.path.rpartition("/")
    is_from_secret = name not in secrets.conceal(url)
    name = unquote(name)
    if is_from_secret or not _PLAIN_FILE_NAME.fullmatch(name) or _RANDOM_TEXT.search(name) or _RANDOM_CASE.search(name):
        folder, name = "", "…" + name.removeprefix(_SUFFIX.sub("", name))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/{'…/' if folder else ''}{name}"


def conceal_url_parts(text: str, urls: Iterable[str]) -> str:
    """For a server's reply, which may repeat any part of the links that led to it."""
    found = {part for url in urls for part in re.split(r"[/?&;=#]", re.sub(r"^\w+://[^/?]*", "", url))}
    found |= {_SUFFIX.sub("", part) for part in found}
    parts = sorted((unquote(part) for part in found if len(part) >= _SHORTEST_DISTINCTIVE), key=len, reverse=True)
    return re.sub("|".join(map(_match_any_encoding, parts)) or "(?!)", "…", text)


def printable(text: str) -> str:
    """Outside text as one harmless line: no terminal escapes, NULs or lone surrogates."""
    return "".join(c if c.isprintable() else "\ufffd" for c in " ".join(text.split()))


def shorten(text: str, limit: int = 200) -> str:
    """The start of outside text, for a message. Conceal first: half a secret is not recognised."""
    return printable(text[:limit]) + ("…" if len(text) > limit else "")


def explain_error(error: Exception, secrets: Secrets) -> str:
    """Ours are their message. Any other is a bug, most likely a plug-in's, so it keeps its traceback."""
    if isinstance(error, IngestError):
        return printable(secrets.conceal(str(error)))
    lines = secrets.conceal("".join(traceback.format_exception(error, chain=False))).splitlines()
    return "\n".join(["An unexpected error:", *map(printable, lines)])
